package sim

// The judge of sites compares what a reader gets of other sites' streams with the ledger, and with the
// disks at their source. A reader's own site is the business of the other plots.

import (
	"fmt"
	"slices"
	"time"

	"github.com/seqcast/seqcast/internal/proto/wire"
	"github.com/seqcast/seqcast/internal/read/deliver"
	"github.com/seqcast/seqcast/transport"
)

const (
	// settledBy is how long a new node takes to hear those that run.
	settledBy = 20 * time.Millisecond
	// clockSlack is more than the links of a history hide of a publisher's clock.
	clockSlack = 300 * time.Millisecond
)

func (c *sites) originOf(s *stream) *site { return c.of[s.publisher.host] }

func (c *sites) allBridgesRun(at *site) bool {
	isDown := func(in *bridgeIn) bool { return c.of[in.log.host] == at && (!in.log.running() || in.log.node.paused) }
	return !slices.ContainsFunc(c.bridges, isDown)
}

func (c *sites) isBridged(from, to *site) bool {
	return slices.ContainsFunc(c.bridges, func(in *bridgeIn) bool { return c.of[in.out.host] == from && c.of[in.log.host] == to })
}

// logsHold reports whether one of the source's loggers has a whole message on its disk.
func (c *sites) logsHold(s *stream, q transport.Sequence) bool {
	span := s.span(q)
	if span.First == 0 || s.whole(span.Last) <= q {
		return false
	}
	return slices.ContainsFunc(c.originOf(s).loggers, func(l *logger) bool {
		synced, _ := l.last.Synced(s.Stream, nil)
		rest := synced.From(span.First)
		return len(rest) > 0 && rest[0].First <= span.First && rest[0].Last >= span.Last
	})
}

func (u *farReader) check(out deliver.Outcome, m *transport.Message) {
	id := out.Stream
	switch {
	case out.Message:
		id = m.Stream
	case out.Gap != nil:
		id = out.Gap.Stream
	case out.Event == deliver.CaughtUp:
		u.checkCaughtUp()
	}
	s := u.c.byID[id]
	switch {
	case s == nil && out.Gap != nil && u.site.hasLostBridge && id == (transport.StreamID{}):
		// The retired log may have had streams that the reader never heard of.
	case s == nil && out.Gap != nil:
		u.c.fail("a bridge loses nothing", "%s is told: %v", u.node.name, out.Gap)
	case s == nil || u.c.originOf(s) == u.site:
	case out.Message:
		u.checkMessage(s, m)
	case out.Gap != nil && out.Gap.Cause == transport.CauseAbandoned:
		u.checkAbandoned(s, out.Gap)
	case out.Gap != nil:
		u.checkGap(s, out.Gap)
	case out.Event == deliver.Ended:
		u.checkEnded(s)
	}
}

// firstWanted returns the first sequence of a stream that the reader must get.
func (u *farReader) firstWanted(s *stream) transport.Sequence {
	if u.fromStart {
		return s.first
	}
	return s.since(u.opened)
}

// move takes the reader past some sequences, which must be the next.
func (u *farReader) move(s *stream, first, next transport.Sequence) {
	p, begun := u.places[s]
	onlyAbandoned := p.abandoned && !p.delivered
	// A gap may take in messages from before the start, and the rest of those are then passed over.
	passesUnwanted := !p.delivered && p.next < first && first <= u.firstWanted(s)
	if begun && first != p.next && !onlyAbandoned && !passesUnwanted {
		u.c.fail("once and in order across a bridge", "%s gets %s:%d where %d is next", u.node.name, s.name, first, p.next)
	}
	if !begun && first > u.firstWanted(s) {
		u.c.fail("no silent loss across a bridge", "%s begins %s at %d, not %d", u.node.name, s.name, first, u.firstWanted(s))
	}
	p.next, p.abandoned = next, false
	u.places[s] = p
}

// knowsAges is false once a log may have read a status late, and so understates a stream's age.
func (u *farReader) knowsAges() bool {
	wasPaused := func(in *bridgeIn) bool { return !u.c.calm(u.c.now+1, in.log.host) }
	return !u.c.isRough && !slices.ContainsFunc(u.c.bridges, wasPaused)
}

func (u *farReader) checkMessage(s *stream, m *transport.Message) {
	c, sent := u.c, s.message(m.Sequence)
	if sent == nil || sent.skipped || !sent.equals(m) {
		c.fail("the right bytes across a bridge", "%s gets %s:%d, which was not sent so", u.node.name, s.name, m.Sequence)
	}
	if !u.fromStart && u.knowsAges() && sent.at < u.opened-clockSlack {
		c.fail("now is now across a bridge", "%s opened at %v, and gets %s:%d of %v", u.node.name, u.opened, s.name, m.Sequence, sent.at)
	}
	u.move(s, m.Sequence, m.Sequence+1)
	p := u.places[s]
	p.delivered = true
	u.places[s] = p
	for _, later := range c.streams {
		wasOver := s.ended != 0 && s.ended+clockSlack < later.began
		if u.knowsAges() && later.Topic == s.Topic && wasOver && u.places[later].delivered {
			c.fail("runs keep their order across a bridge", "%s gets %s:%d after %s, which began when that had ended", u.node.name, s.name, m.Sequence, later.name)
		}
	}
}

func (u *farReader) checkGap(s *stream, gap *transport.GapError) {
	u.move(s, gap.First, gap.Last+1)
	for q := gap.First; q <= gap.Last; q++ {
		sent := s.message(q)
		switch {
		case sent == nil:
			u.c.fail("the same gaps across a bridge", "%s is told of %s:%d, which was never sent", u.node.name, s.name, q)
		case gap.Cause == transport.CauseUpstream && !sent.skipped:
			u.c.fail("the same gaps across a bridge", "%s is told that %s:%d was skipped", u.node.name, s.name, q)
		case gap.Cause != transport.CauseUpstream && u.c.logsHold(s, q):
			u.c.fail("a bridge loses nothing", "%s is told %q, and a logger at the source has %s:%d", u.node.name, gap, s.name, q)
		}
	}
}

func (u *farReader) checkAbandoned(s *stream, gap *transport.GapError) {
	c := u.c
	if _, begun := u.places[s]; begun {
		u.move(s, gap.First, gap.First)
	}
	p := u.places[s]
	u.places[s] = farPlace{next: max(p.next, gap.First), abandoned: true, delivered: p.delivered}
	if !c.outsWereNeverCut() {
		return // as any subscriber that is cut off, the sending end then takes a publisher for dead
	}
	// With two logs, the tail that only an absent one has comes later. A bridge into the source is one.
	isAtSource := func(in *bridgeIn) bool { return c.of[in.log.host] == c.originOf(s) }
	hasOneLog := len(c.originOf(s).loggers) == 1 && !slices.ContainsFunc(c.bridges, isAtSource)
	hasMore := hasOneLog && c.logsHold(s, max(gap.First, u.firstWanted(s)))
	if s.publisher.running() && s.ended == 0 || hasMore {
		c.fail("only the source abandons", "%s is told %q; its publisher runs %t", u.node.name, gap, s.publisher.running())
	}
}

func (c *sites) outsWereNeverCut() bool {
	return !slices.ContainsFunc(c.bridges, func(in *bridgeIn) bool { return !c.calm(c.now+1, in.out.host) })
}

func (u *farReader) checkEnded(s *stream) {
	p, begun := u.places[s]
	if s.ended == 0 || begun && p.delivered && p.next != s.next() || !begun && u.firstWanted(s) < s.next() {
		u.c.fail("the same ends across a bridge", "%s is told that %s has ended, at %d of %d", u.node.name, s.name, p.next, s.next())
	}
	u.places[s] = farPlace{next: s.next(), ended: true, delivered: p.delivered}
}

// checkCaughtUp holds a replay to what the neighbouring sites had when it began.
func (u *farReader) checkCaughtUp() {
	c := u.c
	if !u.mustKnowAll || c.isRough {
		return
	}
	u.mustKnowAll = false
	for _, s := range c.streams {
		last := s.since(u.started-leavesWithin-time.Millisecond) - 1
		isOwed := c.isBridged(c.originOf(s), u.site) && last >= u.firstWanted(s) && c.logsHold(s, last)
		if isOwed && u.places[s].next <= last {
			c.fail("caught up is true across a bridge", "%s has caught up without %s:%d", u.node.name, s.name, last)
		}
	}
}

// checkRelayed sees each datagram that a bridge multicasts.
func (c *sites) checkRelayed(in *bridgeIn, datagram []byte) {
	var h wire.Header
	c.must(h.Parse(datagram))
	hasHeardItsSite := !c.isRough && c.calm(c.now+1, in.log.host) // or it may get a stream back once, which readers know by its id
	if s := c.byID[h.Stream]; hasHeardItsSite && c.originOf(s) == c.of[in.log.host] {
		c.fail("bridges do not loop", "%s sends %s #%d back to its own site", in.log.host.name, s.name, h.Number)
	}
}

// firstOwed says what some reader has yet to be told, or returns "".
func (c *sites) firstOwed() string {
	for _, u := range c.readers {
		for _, s := range c.streams {
			if owed := u.owed(s); owed != "" {
				return fmt.Sprintf("%s lacks %s of %s, and is at %+v", u.host.name, owed, s.name, u.places[s])
			}
		}
	}
	return ""
}

func (u *farReader) owed(s *stream) string {
	c := u.c
	if c.originOf(s) == u.site || u.node == nil {
		return ""
	}
	p, begun := u.places[s]
	for q := s.next() - 1; q >= max(p.next, u.firstWanted(s)); q-- {
		if c.logsHold(s, q) {
			return fmt.Sprint("message ", q)
		}
	}
	isOver := s.ended != 0 || !s.publisher.running()
	if begun && isOver && !p.ended && !p.abandoned {
		return "the end"
	}
	return ""
}

// checkLinksFallQuiet lets what is on its way arrive, and then expects nothing more to cross.
func (c *sites) checkLinksFallQuiet() {
	crossed := func() (sum uint64) {
		for _, in := range c.bridges {
			sum += in.crossed
		}
		return sum
	}
	deadline := c.now + longestOutage
	for before := uint64(1<<64 - 1); before != crossed() || slices.ContainsFunc(c.bridges, (*bridgeIn).isLagging); c.run(time.Second) {
		if before = crossed(); c.now > deadline {
			c.fail("links fall quiet", "long after the last message, datagrams still cross or a link shows a lag")
		}
	}
}
