package sim

import (
	"sort"
	"time"

	"github.com/seqcast/seqcast/internal/deliver"
	"github.com/seqcast/seqcast/internal/wire"
	"github.com/seqcast/seqcast/transport"
)

const (
	// ageSlack is how well two nodes agree on an age, when neither is paused.
	ageSlack = 200 * time.Millisecond
	// Hosts that have been calm for settleTime have no excuse for not hearing each other.
	settleTime = 4 * time.Second
)

// track is what one subscriber has been told of one stream.
type track struct {
	next             transport.Sequence // 0 before any message or gap
	begun, delivered bool
	ended, abandoned bool
}

// owed returns the first sequence that the subscriber must be told of.
func (u *subscriber) owed(s *stream) transport.Sequence {
	switch from := u.w.byID[u.position.Stream]; {
	case from == s:
		return max(u.position.Sequence, s.first)
	case s.blurred && u.at == 0:
		return s.next()
	case from != nil && !from.blurred && s.began > from.began+ageSlack && u.w.calm(never, u.w.hosts...):
		return s.first
	case u.at != 0:
		if i := sort.Search(len(s.datagrams), func(i int) bool { return s.datagrams[i].Time >= u.at }); i < len(s.datagrams) {
			return s.datagrams[i].Sequence
		}
		return s.next()
	}
	return s.since(u.opened - u.ago)
}

// advance checks that what starts at q comes next, and returns the track.
func (u *subscriber) advance(s *stream, q transport.Sequence) track {
	w, t := u.w, u.tracks[s]
	switch {
	case !u.node.ep.Topics.Match(s.Topic):
		w.fail("only what was selected", "%s got %s on %s", u.node.name, s.name, s.Topic)
	case t.ended || q < t.next:
		w.fail("once and in order", "%s got %s:%d after all up to %d, ended %t", u.node.name, s.name, q, t.next-1, t.ended)
	case q > t.next && t.delivered:
		w.fail("no silent loss", "%s got %s:%d with no word of %d", u.node.name, s.name, q, t.next)
	case q > max(t.next, u.owed(s)):
		w.fail("no silent loss at the start", "%s starts %s at %d, but is owed it from %d", u.node.name, s.name, q, max(t.next, u.owed(s)))
	}
	return t
}

func (u *subscriber) checkMessage(m *transport.Message) {
	w, s := u.w, u.w.byID[m.Stream]
	if s == nil {
		return // a forged stream
	}
	t := u.advance(s, m.Sequence)
	sent := s.message(m.Sequence)
	if sent == nil || sent.skipped || m.Topic != s.Topic || !sent.equals(m) {
		w.fail("the right bytes", "%s got %v, which %s did not have", u.node.name, m, s.name)
	}
	if !t.delivered {
		w.tell("%s delivers %s from %d", u.node.name, s.name, m.Sequence)
		u.checkStart(s, m, sent)
		u.checkSuccession(s)
	}
	w.Messages++
	t.next, t.delivered, t.abandoned = m.Sequence+1, true, false
	u.tracks[s] = t
}

// checkStart verifies that a first message is not from before the chosen start.
func (u *subscriber) checkStart(s *stream, m *transport.Message, sent *message) {
	var early bool
	switch {
	case u.position.Sequence != 0:
		early = s.Stream == u.position.Stream && m.Sequence < u.position.Sequence
	case u.at != 0:
		early = wire.Time(m.Time.UnixNano()) < u.at
	default:
		early = !s.blurred && sent.at < u.opened-u.ago-ageSlack && u.w.calm(never, u.w.hosts...)
	}
	if early {
		u.w.fail("starts where asked", "%s got %s:%d, which was published at %v", u.node.name, s.name, m.Sequence, sent.at)
	}
}

// checkSuccession verifies that a stream's predecessor has been read, if it could be known.
func (u *subscriber) checkSuccession(s *stream) {
	w, old := u.w, u.w.byID[s.Predecessor]
	if old == nil || old.blurred {
		return
	}
	t := u.tracks[old]
	if t.ended || t.abandoned {
		return
	}
	if t.begun && u.machine.Recv.Find(old.Stream) != nil || w.mild && w.calm(never, u.host, s.publisher.host) && s.publisher.running() && u.owed(old) < w.recorded(old) {
		w.fail("predecessor first", "%s got %s before the end of %s", u.node.name, s.name, old.name)
	}
}

func (u *subscriber) checkGap(g *transport.GapError) {
	w, s := u.w, u.w.byID[g.Stream]
	if s == nil {
		return
	}
	w.tell("%s reports %s %d to %d %s", u.node.name, s.name, g.First, g.Last, g.Cause)
	w.Gaps++
	first := max(g.First, s.first)
	t := u.advance(s, first)
	splits := func(q transport.Sequence) bool { return s.message(q) != nil && s.message(q).joined }
	if t.delivered && splits(first) && u.lost[s] != nil && first != u.committed[s].next || splits(g.Last+1) {
		w.fail("batches are whole", "%s: %v", u.node.name, g)
	}
	if g.Cause == transport.CauseAbandoned {
		u.checkAbandoned(s, g)
		t.next, t.abandoned = first, true
		u.tracks[s] = t
		return
	}
	if g.Last < g.First || g.Last >= s.next() || g.First < s.first && !u.unsure[s] {
		w.fail("gaps are exact", "%s: %v, but %s runs from %d to %d", u.node.name, g, s.name, s.first, s.next()-1)
	}
	for q := first; q <= g.Last; q++ {
		if g.Cause == transport.CauseUpstream && !s.message(q).skipped ||
			g.Cause != transport.CauseUpstream && (g.Cause == transport.CauseUnreadable || u.lost[s] == nil || !overlaps(*u.lost[s], s.span(q))) {
			w.fail("gaps are exact", "%s: %v, but %s:%d was not lost in that way", u.node.name, g, s.name, q)
		}
	}
	t.next, t.abandoned = g.Last+1, false
	u.tracks[s] = t
}

func (u *subscriber) checkAbandoned(s *stream, g *transport.GapError) {
	w := u.w
	if g.Last != 0 || g.First > s.next() {
		w.fail("gaps are exact", "%s: %v, but %s stops before %d", u.node.name, g, s.name, s.next())
	}
	if s.publisher.running() && s.ended == 0 && (w.mild || w.calm(settleTime+100*u.pace, u.host, s.publisher.host)) {
		w.fail("gaps are justified", "%s abandoned %s, whose publisher is alive and in reach", u.node.name, s.name)
	}
}

// checkLoss verifies that datagrams which are given up could not have been had.
func (u *subscriber) checkLoss(s *stream, r wire.Range, cause transport.Cause) {
	w := u.w
	w.tell("%s gives up %s %v %s", u.node.name, s.name, r, cause)
	if u.lost[s] == nil {
		u.lost[s] = new(wire.Set)
	}
	u.lost[s].Add(r)
	if cause == transport.CauseDeadline && u.giveUp > 0 {
		return
	}
	if w.mild && s.publisher.running() {
		w.fail("no gap under mild faults", "%s gave up %s %v as %s, which its publisher still has", u.node.name, s.name, r, cause)
	}
	for _, l := range w.loggers {
		if !l.running() || !u.node.knows(l.node) || !w.calm(settleTime, u.host, l.host) {
			continue
		}
		for _, held := range l.held[0][s] {
			both := wire.Range{First: max(held.First, r.First), Last: min(held.Last, r.Last)}
			if both.First <= both.Last && !l.flipped && overlaps(l.held[1][s], both) && overlaps(l.holds(s), both) {
				w.fail("gaps are justified", "%s gave up %s %v as %s, but %s has %v", u.node.name, s.name, r, cause, l.node.name, both)
			}
		}
	}
}

func (u *subscriber) checkEvent(out deliver.Outcome) {
	w, s := u.w, u.w.byID[out.Stream]
	if s == nil {
		return
	}
	w.tell("%s has event %d of %s", u.node.name, out.Event, s.name)
	t := u.tracks[s]
	switch out.Event {
	case deliver.Began:
		t.begun = true
	case deliver.Ended:
		if s.ended == 0 {
			w.fail("ends are real", "%s was told that %s has ended", u.node.name, s.name)
		}
		if !t.ended {
			u.advance(s, s.next())
		}
		t.ended = true
	}
	u.tracks[s] = t
}

func (u *subscriber) checkRefusal(err error) {
	u.w.tell("%s cannot start: %v", u.node.name, err)
	if s := u.w.byID[u.position.Stream]; s == nil || u.w.mild && s.publisher.running() && u.w.loss == 0 && u.w.calm(never, u.w.hosts...) {
		u.w.fail("starts where asked", "%s: %v", u.node.name, err)
	}
	u.refused = true
}

// checkMemory allows each stream a few datagrams beyond the budget, so that it can always move.
func (u *subscriber) checkMemory() {
	const floor = 16 * (wire.MaxDatagram + 128)
	if held := u.machine.Held(); held < 0 || held > u.memory && held > u.memory+floor*len(u.machine.Progress()) {
		u.w.fail("bounded memory", "%s holds %d bytes with a budget of %d", u.node.name, held, u.memory)
	}
}
