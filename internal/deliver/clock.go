package deliver

import (
	"slices"
	"time"

	"github.com/seqcast/seqcast/internal/presence"
	"github.com/seqcast/seqcast/internal/recv"
	"github.com/seqcast/seqcast/internal/wire"
	"github.com/seqcast/seqcast/transport"
)

const (
	maxAnchors = 8
	// Clocks within agreement of each other are taken to be the same, as a
	// measure of their difference would be no better than they are.
	agreement = 100 * time.Millisecond
	// A clock that seems to have gone forward by less than minStep may only have read a message late.
	minStep = 2 * time.Second
)

// anchor is how far another node's clock led ours. No running node's clock
// ever steps, so after a restart an anchor shows whether ours was set meanwhile.
type anchor struct {
	node wire.NodeID
	lead time.Duration
}

// lead returns how far the clock of a stream's publisher is ahead of ours.
func lead(s *recv.Stream) time.Duration {
	if d := s.PublisherTime(0).Sub(0); d.Abs() >= agreement {
		return d
	}
	return 0
}

// compareClocks takes an anchor from a logger's Hello or from a status.
func (u *Subscription) compareClocks(now wire.Time, in *presence.Input) {
	hello, isHello := in.Body.(*wire.Hello)
	fromLogger := isHello && hello.Role == wire.RoleLogger
	if !fromLogger && in.Header.Type != wire.TypeStatus || u.ep.Groggy(now) {
		return
	}
	c, a := u.Cursor, anchor{in.Header.Sender(), in.Header.Time.Sub(now)}
	same := func(other anchor) bool { return other.node == a.node }
	if i := slices.IndexFunc(u.inherited, same); i >= 0 {
		if step := u.inherited[i].lead - a.lead; step < -agreement || step > minStep {
			u.shift(now, step-agreement) // early rather than late
		}
		u.inherited = nil
	}
	// Loggers go first, as they outlive publishers. The others take turns in what room is left.
	switch i := slices.IndexFunc(c.anchors, same); {
	case i >= 0:
		c.anchors[i] = a
	case isHello:
		c.anchors = slices.Insert(c.anchors[:min(len(c.anchors), maxAnchors-1)], 0, a)
	default:
		c.anchors = append(c.anchors[:min(len(c.anchors), maxAnchors-1)], a)
	}
}

// shift moves the cursor's times to a clock that has been set forward by step.
func (u *Subscription) shift(now wire.Time, step time.Duration) {
	c := u.Cursor
	move := func(t *wire.Time) {
		if *t != 0 {
			*t = max(t.Add(step), 1)
		}
	}
	move(&c.Since)
	move(&c.BeganAfter)
	move(&c.forgotten)
	for id, e := range c.streams {
		if e.state != reading {
			move(&e.finished)
			c.streams[id] = e
		}
	}
	u.bygone = presence.Recent[transport.StreamID, bool]{}
	u.Recv.Relist(now, u.listSince())
}

// checkClock does what it can for a cursor whose start is in the future, with no anchor left.
func (u *Subscription) checkClock(now wire.Time) {
	if step := u.opened.Sub(u.Cursor.Since); step < -agreement && u.Cursor.Since > now {
		u.ep.Warn(now, "the clock has been set back since the cursor was taken, and no node of that time is running: streams that are new to the cursor are read from now")
		u.shift(now, step)
	}
	u.inherited = nil
}

// listSince returns the time before which a dead stream is of no interest, or 0.
func (u *Subscription) listSince() wire.Time {
	if u.Position.Sequence == 0 && u.Cursor.At == 0 && u.Cursor.BeganAfter == 0 {
		return u.Cursor.Since
	}
	return 0
}
