package sim

import (
	"slices"
	"time"

	"github.com/seqcast/seqcast/internal/proto/wire"
	"github.com/seqcast/seqcast/internal/topic/feedid"
	"github.com/seqcast/seqcast/transport"
)

const mergedFeedTopic = "md.feed"

// mergedFeed is a redundant feed among a backtest's streams. As a stream, it has the messages that its copies share.
type mergedFeed struct {
	stream
	// lacking means that some copy skips or starts late. The first copy never does.
	lacking bool
}

// feedOf returns a feed that has so many empty messages to send.
func feedOf(count int) *mergedFeed {
	id := feedid.Named(mergedFeedTopic, "day")
	return &mergedFeed{stream: stream{Descriptor: wire.Descriptor{Stream: id}, name: "the feed", first: 1, messages: make([]message, count)}}
}

// addFeed has every publisher send a copy of a feed, each a little earlier or later than the others.
func (c *backtests) addFeed(length time.Duration) {
	w := c.world
	f := feedOf(0)
	f.lacking = c.chance(0.4)
	c.feed = f
	c.copyOf(c.publishers[0], 1)
	for range 2 + c.rand.IntN(12) {
		c.after(c.between(0, length), func() {
			first := f.next()
			for range 1 + c.rand.IntN(pick(w, 3, 30)) {
				size := c.rand.IntN(pick(w, 20, 20, 900, 3000))
				f.messages = append(f.messages, message{Message: transport.Message{Data: content[f.next():][:size]}})
			}
			after := f.next()
			for i, p := range c.publishers {
				mayLack := f.lacking && i > 0
				c.after(pick(w, 0, c.between(0, 5*time.Millisecond), c.between(0, 200*time.Millisecond)), func() { c.forward(p, first, after, mayLack) })
			}
		})
	}
}

// forward brings a publisher's copy up to just before a sequence.
func (c *backtests) forward(p *publisher, first, after transport.Sequence, mayLack bool) {
	if !p.running() || p.node.paused {
		return
	}
	if !mayLack {
		first = 1
	}
	t := c.copyOf(p, first)
	defer func() { p.label = nil }()
	for t.next() < after {
		if mayLack && c.chance(0.05) {
			p.skip(t, 1)
			continue
		}
		p.label = func(m *transport.Message) { *m = c.feed.message(t.next()).Message }
		p.publish(t, 0)
	}
}

// copyOf returns a publisher's copy, which it starts at first if there is none.
func (c *backtests) copyOf(p *publisher, first transport.Sequence) *topic {
	p.feedID = c.feed.Stream
	defer func() { p.feedID = transport.StreamID{} }() // its other topics are plain
	return p.topic(mergedFeedTopic, first)
}

// source returns what a subscriber's stream id stands for.
func (c *backtests) source(id transport.StreamID) *stream {
	if c.feed != nil && id == c.feed.Stream {
		return &c.feed.stream
	}
	return c.byID[id]
}

// sourceOf returns the feed for a copy, and any other stream itself.
func (c *backtests) sourceOf(s *stream) *stream { return c.source(feedid.Lasting(s.Stream)) }

func (c *backtests) isFeed(s *stream) bool { return c.feed != nil && s == &c.feed.stream }

// carriers returns the streams that were sent for a source.
func (c *backtests) carriers(source *stream) []*stream {
	return slices.DeleteFunc(slices.Clone(c.streams), func(s *stream) bool { return c.sourceOf(s) != source })
}

// knowsAllCopies reports whether every publisher's copy was logged before this run.
func (u *tester) knowsAllCopies() bool {
	copies := u.c.carriers(&u.c.feed.stream)
	return len(copies) >= len(u.c.publishers) && !slices.ContainsFunc(copies, func(s *stream) bool { return !u.run.logged[s] })
}

// checkEarliest verifies that a merge has taken a feed's message from the copy that sent it first.
func (u *tester) checkEarliest(carrier *stream, q transport.Sequence, at wire.Time) {
	c := u.c
	if u.untilNow && c.skewed != 0 {
		return // the earliest by its clock may have come after the end
	}
	for _, s := range c.carriers(&c.feed.stream) {
		other, sent := s.timeOf(q)
		// A copy that lacks something is taken up again only after the datagram that supplies that.
		from := carrier.datagrams[carrier.span(q).First-1].Sequence
		if sent && other < at && u.run.logged[s] && u.mustKnow(s) && !c.troubled && s.hasAll(from, q) {
			c.fail("a feed has its earliest times", "%s got %d from %s, though %s had sent it %v before", u.host.name, q, carrier.name, s.name, at.Sub(other))
		}
	}
}

func (s *stream) hasAll(first, last transport.Sequence) bool {
	for q := first; q <= last; q++ {
		if m := s.message(q); m == nil || m.skipped {
			return false
		}
	}
	return true
}
