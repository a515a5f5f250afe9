package deliver

import (
	"fmt"
	"slices"
	"time"

	"github.com/seqcast/seqcast/internal/recv"
	"github.com/seqcast/seqcast/internal/wire"
	"github.com/seqcast/seqcast/transport"
)

const (
	// revivedWithin is how recently a publisher must have been heard for its abandoned stream to be taken up again.
	revivedWithin = 3 * time.Second
	// Beyond manyStreams, a busy subscription orders them once in orderShare for each.
	manyStreams = 1024
	orderShare  = 4 * time.Microsecond
)

// wants reports whether the stream has, or may come to have, anything for this subscription.
func (u *Subscription) wants(now wire.Time, s *recv.Stream) bool {
	entry, known := u.Cursor.streams[s.Stream]
	switch {
	case known && entry.state == abandoned:
		return s.Last > entry.last || !s.Superseded && now.Sub(s.Alive) < revivedWithin
	case known:
		return entry.state == reading
	case s.Alive < u.Cursor.forgotten:
		return false
	}
	if bygone, _ := u.bygone.Get(s.Stream); bygone {
		return false
	}
	origin := u.origin(s)
	if s.Ended && s.LastTime < origin {
		u.bygone.Put(s.Stream, true, maxStreams)
	}
	return s.LastTime >= origin || !s.Ended && s.PublisherTime(s.Alive) >= origin
}

// origin returns the time, on the publisher's clock, from which messages are wanted.
func (u *Subscription) origin(s *recv.Stream) wire.Time {
	switch c := u.Cursor; {
	case c.BeganAfter != 0 && s.Start > c.BeganAfter.Add(lead(s)):
		return 0
	case c.At != 0:
		return c.At
	default:
		return s.PublisherTime(c.Since) // by age, so that the two clocks need not agree
	}
}

// settle runs once the loggers have told what streams there are.
func (u *Subscription) settle(now wire.Time) {
	u.checkClock(now)
	if u.Position.Sequence != 0 {
		if u.failure = u.resolve(); u.failure != nil {
			return
		}
	}
	// Nobody knows these, but silence is no report: follow them until they show up or are abandoned.
	for _, id := range u.Cursor.ids() {
		if entry := u.Cursor.streams[id]; entry.state == reading && u.Recv.Find(id) == nil && u.ep.Topics.Match(entry.topic) {
			u.Recv.Adopt(now, &wire.Status{Descriptor: wire.Descriptor{Stream: id, Topic: entry.topic}, Mark: wire.Mark{Next: 1}, Clock: now})
		}
	}
	u.open = true
}

// resolve turns a starting position into the cursor's terms.
func (u *Subscription) resolve() error {
	matches := slices.DeleteFunc(slices.Clone(u.streams), func(f *stream) bool {
		return u.Position.Stream != transport.StreamID{} && f.Stream.Stream != u.Position.Stream
	})
	switch {
	case len(matches) == 0:
		return fmt.Errorf("cannot start at sequence %d: no logger or publisher knows such a stream on these topics; check the topic and the stream, or start from a time", u.Position.Sequence)
	case len(matches) > 1:
		return fmt.Errorf("cannot start at sequence %d: %d streams match, such as %s and %s; name one as STREAM:SEQUENCE",
			u.Position.Sequence, len(matches), matches[0].Stream.Stream, matches[1].Stream.Stream)
	}
	f := matches[0]
	u.Cursor.streams[f.Stream.Stream] = entry{topic: f.Topic, next: u.Position.Sequence}
	u.Cursor.position = transport.Position{}
	u.Cursor.BeganAfter = max(f.Start.Add(-lead(f.Stream)), 1)
	return nil
}

// place gives each new stream its start.
func (u *Subscription) place(now wire.Time) {
	if len(u.streams) <= manyStreams {
		u.order(now) // first, or a stream's opening burst would meet the small window of one that waits
	}
	fresh := u.fresh
	u.fresh, u.reorder = nil, true
	for _, f := range fresh {
		s := f.Stream
		if u.Replay && !u.wants(now, s) {
			u.drop(f)
			continue
		}
		entry, known := u.Cursor.streams[s.Stream]
		origin, tail := u.origin(s), s.Mark.Number == s.Last
		if !known && u.Cursor.At == 0 && s.Start < origin && s.Predecessor != (transport.StreamID{}) {
			u.bygone.Put(s.Predecessor, true, maxStreams)
		}
		if entry.notBefore != 0 && entry.next == 1 {
			origin, known, entry.next = entry.notBefore, false, 0
		}
		f.assembly.want, f.assembly.notBefore = entry.next, entry.notBefore
		switch {
		case known && entry.next == 1, !known && s.Start >= origin:
			f.Located(now, wire.Mark{Next: 1})
		case known && entry.next >= s.Mark.Next && s.Publisher != wire.NodeID{}, !known && s.LastTime < origin && tail && !s.Finished() && s.Silence == 0:
			f.Located(now, s.Mark)
		case known:
			u.Recv.Locate(now, s, wire.Point{Sequence: entry.next})
		default:
			f.assembly.notBefore = origin
			u.Recv.Locate(now, s, wire.Point{Time: origin})
		}
	}
}

// mayOrder keeps order, which looks at every stream, from crowding out delivery when there are very many.
func (u *Subscription) mayOrder(now wire.Time) bool {
	return len(u.streams) <= manyStreams || now >= u.orderAt || !u.Ready()
}

// order works out which streams must wait. A stream waits for its predecessor,
// and for any on its topic that was over before it began, so that successive
// runs of a publisher are read one after the other.
func (u *Subscription) order(now wire.Time) {
	u.reorder, u.waiting, u.orderAt = false, 0, now.Add(time.Duration(len(u.streams))*orderShare)
	follows := func(f *stream) bool {
		return f.Predecessor != transport.StreamID{} && (u.Recv.Find(f.Predecessor) != nil || u.Recv.Seeking(f.Predecessor))
	}
	// Times are compared on our clock, by one measure for all of a publisher's streams.
	leads := map[wire.NodeID]time.Duration{}
	for _, f := range u.streams {
		if d, ok := leads[f.Publisher]; !ok || lead(f.Stream) > d {
			leads[f.Publisher] = lead(f.Stream)
		}
	}
	firstOver := map[string]wire.Time{}
	for _, f := range u.streams {
		f.over = f.isOver(now)
		// Leaving out those that follow another rules out a cycle when clocks disagree.
		end := max(f.LastTime, f.Start).Add(-leads[f.Publisher])
		if at, ok := firstOver[f.Topic]; f.over && !follows(f) && (!ok || end < at) {
			firstOver[f.Topic] = end
		}
	}
	for _, f := range u.streams {
		at, ok := firstOver[f.Topic]
		was := f.cleared
		f.cleared = f.flowing || !follows(f) && (!ok || at >= f.Start.Add(-leads[f.Publisher]))
		if f.seeking = !f.cleared && u.Recv.Seeking(f.Predecessor); f.seeking {
			u.waiting++
		}
		if f.cleared && !was {
			f.Changed(now)
			u.Recv.Poke(f.Stream, now)
		}
	}
}

// soughtInVain reports whether the search for some stream's predecessor has ended.
func (u *Subscription) soughtInVain() bool {
	return slices.ContainsFunc(u.streams, func(f *stream) bool { return f.seeking && !u.Recv.Seeking(f.Predecessor) })
}
