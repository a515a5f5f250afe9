package sim

import (
	"fmt"
	"time"

	"github.com/seqcast/seqcast/internal/proto/wire"
	"github.com/seqcast/seqcast/transport"
)

const (
	// settleTime is how long two hosts must have been in touch for one to be blamed for not asking the other.
	settleTime = 4 * time.Second
	// heldFor is how long a logger must have had a datagram for others to be blamed for not getting it.
	heldFor = 2 * time.Second
)

func (u *subscriber) checkGap(g *transport.GapError) {
	w, s := u.w, u.w.byID[g.Stream]
	if g.Stream == (transport.StreamID{}) {
		u.checkUnread(g)
	}
	if s == nil {
		return
	}
	w.tell("%s reports %s %d to %d %s", u.node.name, s.name, g.First, g.Last, g.Cause)
	w.Gaps++
	first := max(g.First, s.first)
	t := u.advance(s, first)
	splits := func(q transport.Sequence) bool { return s.message(q) != nil && s.message(q).joined }
	if t.delivered && splits(first) && first != u.committed[s].next || splits(g.Last+1) {
		w.fail("batches are whole", "%s: %v", u.node.name, g)
	}
	if t.abandoned = g.Cause == transport.CauseAbandoned; t.abandoned {
		u.checkAbandoned(s, g)
		t.forfeit = u.checkTail(s, g, max(first, u.owed(s)))
		u.checkRest(s, max(first, u.owed(s)), t.forfeit)
		t.next = first
	} else {
		u.checkRange(s, g)
		t.next = g.Last + 1
	}
	u.tracks[s] = t
}

// checkUnread verifies that a gap for a whole catalogue comes of the user's own decision.
func (u *subscriber) checkUnread(g *transport.GapError) {
	u.w.tell("%s reports a log that it could not read, %s", u.node.name, g.Cause)
	clear(u.exists) // it stands for any stream that is not found again
	u.unlistedGaps++
	if u.giveUp == 0 && len(u.w.retired) == 0 && !u.node.hasMissedPublisher() {
		u.w.fail("gaps are justified", "%s: %v, with no deadline and no log retired", u.node.name, g)
	}
}

// checkRange verifies that each message of a gap is lost, and for that cause.
func (u *subscriber) checkRange(s *stream, g *transport.GapError) {
	w := u.w
	// Only the first datagram, or a status sent after it, tells that sequences began later than 1.
	toldOfFirst := u.sighting(s).first == s.first
	if g.Last < g.First || g.Last >= s.next() || g.First < s.first && toldOfFirst {
		w.fail("gaps are exact", "%s: %v, but %s runs from %d to %d", u.node.name, g, s.name, s.first, s.next()-1)
	}
	if g.Cause == transport.CauseUnreadable || g.Cause == transport.CauseDeadline && u.giveUp == 0 {
		w.fail("gaps are exact", "%s: %v, which cannot be the cause", u.node.name, g)
	}
	var judged wire.Range
	for q := max(g.First, s.first); q <= g.Last; q++ {
		if g.Cause != transport.CauseUpstream {
			if span := s.span(q); span != judged {
				judged = span
				u.checkLoss(s, span, g)
			}
		} else if !s.message(q).skipped {
			w.fail("gaps are exact", "%s: %v, but %s:%d was not skipped", u.node.name, g, s.name, q)
		}
	}
}

// checkLoss verifies that at least one of the datagrams of a message could not be had.
func (u *subscriber) checkLoss(s *stream, span wire.Range, g *transport.GapError) {
	var check, why string
	for n := span.Last; n >= span.First; n-- {
		if check, why = u.objection(s, n, g); check == "" {
			return
		}
	}
	u.w.fail(check, "%s: %v, but of %s #%d, %s", u.node.name, g, s.name, span.First, why)
}

// objection returns the promise that giving up a datagram breaks, if any. The
// subscriber decided at some time since it last wanted it, so a fact counts
// against it only if it has held from then until now.
func (u *subscriber) objection(s *stream, n wire.Number, gap *transport.GapError) (check, why string) {
	w, g := u.w, u.sighting(s)
	if g.taken.Contains(n) {
		return "gaps are exact", "it had a copy"
	}
	d := u.awaited(s, n)
	expired := gap.Cause == transport.CauseExpired
	// A deadline runs for a whole hole, from its first datagram.
	holeOpened := u.awaited(s, max(s.span(gap.First).First, 1)).learned
	if u.giveUp > 0 && w.now-holeOpened >= u.giveUp && !expired {
		return "", ""
	}
	if s.inWindow(n) && g.own <= d.wanted {
		if w.inTouch(u.host, s.publisher.host, unicast, d.wanted-settleTime) {
			return "gaps are justified", "its publisher has it and is in reach"
		}
		if expired {
			return "expired means refused", "its publisher has it"
		}
	}
	for _, dir := range w.directories {
		if check, why := u.objectionOf(dir, s, n, d.wanted, expired); check != "" {
			return check, fmt.Sprint(dir.owner.host.name, " ", why)
		}
	}
	return "", ""
}

func (u *subscriber) awaited(s *stream, n wire.Number) awaited {
	if known := u.sighting(s).datagrams; int(n) <= len(known) {
		return known[n-1]
	}
	return awaited{u.node.started, u.node.started}
}

// objectionOf is the part of objection that concerns one log.
func (u *subscriber) objectionOf(d *directory, s *stream, n wire.Number, wanted instant, expired bool) (check, why string) {
	refused := u.sighting(s).wasRefused(d.id, n)
	if refused && d.hasTwin() {
		return "", "" // a copy answers for the original
	}
	known := u.knows(d, s, wanted)
	switch {
	case u.inReach(d, wanted) && d.hasHeld(s, n, wanted-heldFor):
		return "gaps are justified", "has it and is in reach"
	case known && !refused && u.keptSince <= wanted && d.hasHeld(s, n, wanted-heldFor):
		return "a position passes nothing that a log holds", "has it"
	case known && !refused && expired:
		return "expired means refused", "never said that it is gone"
	}
	return "", ""
}

// inReach reports whether the subscriber could have asked a directory's logger, from well before then until now.
func (u *subscriber) inReach(d *directory, at instant) bool {
	if !u.hasMet(d, at) {
		return false
	}
	restarted := d.runs > 1 && d.owner.node.started > at-settleTime
	return !restarted && u.w.inTouch(u.host, d.owner.host, unicast, at-settleTime)
}

// checkTail judges the messages from next on that were known to exist when a stream was
// abandoned, as the gap stands for their loss too. It returns the sequence after them.
func (u *subscriber) checkTail(s *stream, gap *transport.GapError, next transport.Sequence) transport.Sequence {
	known := u.sighting(s).datagrams
	for len(known) > 0 && known[len(known)-1].learned >= u.filledAt {
		known = known[:len(known)-1]
	}
	end := s.whole(wire.Number(len(known)))
	for q := next; q < end; q++ {
		u.checkLoss(s, s.span(q), gap)
	}
	return end
}

// checkAbandoned verifies that the publisher was out of reach.
func (u *subscriber) checkAbandoned(s *stream, gap *transport.GapError) {
	w, g, at := u.w, u.sighting(s), u.filledAt
	g.taken = nil
	if gap.Last != 0 || gap.First > s.next() {
		w.fail("gaps are exact", "%s: %v, but %s stops before %d", u.node.name, gap, s.name, s.next())
	}
	alive := s.publisher.running() && s.ended == 0
	if alive && g.own < at && w.inTouch(u.host, s.publisher.host, everyWay, at-settleTime) {
		w.fail("abandoned means unheard", "%s abandoned %s, whose publisher is alive and in reach", u.node.name, s.name)
	}
}

// checkRest verifies that no log in reach has the next message of an abandoned stream.
// Those before forfeit may have passed the user's deadline, which checkTail has judged.
func (u *subscriber) checkRest(s *stream, next, forfeit transport.Sequence) {
	w, at := u.w, u.filledAt
	if u.giveUp > 0 {
		next = max(next, forfeit)
	}
	for _, d := range w.directories {
		if !d.hasTwin() && u.inReach(d, at) && u.hasMet(d, at-settleTime) && d.hasHeldMessage(s, next, at-settleTime) {
			w.fail("gaps are justified", "%s abandoned %s at %d, which %s has", u.node.name, s.name, next, d.owner.host.name)
		}
	}
}
