package recv

import (
	"slices"
	"time"

	"github.com/seqcast/seqcast/internal/wire"
)

const (
	// After pollAfter without a heartbeat, repairers are asked for the
	// stream's status, which also keeps data coming when only multicast is cut.
	pollAfter  = 1500 * time.Millisecond
	staleAfter = 3500 * time.Millisecond
	// The same for a sparse stream, which also may lose two heartbeats in a row.
	sparsePollAfter  = 4 * time.Second
	sparseStaleAfter = 9500 * time.Millisecond
	// AbandonAfter is how long nobody may have heard a publisher before it is taken for dead.
	AbandonAfter = 10 * time.Second
	// inquestPolls is how often silent loggers are asked for a dead stream's tail.
	inquestPolls = 8
	// pollsPerSweep bounds the streams polled at once.
	pollsPerSweep = 256
)

// inquest is the search for a dead stream's highest datagram.
type inquest struct {
	polls    int
	answered uint64 // the sources that have said what they have
	// awaitJournal means that the publisher's journal is running, and may hold the only copy of the tail.
	awaitJournal bool
}

// beat notes that the publisher was heard on the stream's group.
func (r *Receiver) beat(now wire.Time, s *Stream) {
	s.heard, s.Alive = now, now
	if s.Stale || s.Abandoned {
		s.Stale = false
		r.judge(now, s)
		s.follower.Changed(now)
	}
}

// overdue reports whether the stream's group has been silent for long enough to poll, and to call it stale.
func (s *Stream) overdue(now wire.Time) (late, stale bool) {
	silence := now.Sub(s.heard)
	if s.Sparse {
		return silence >= sparsePollAfter, silence >= sparseStaleAfter
	}
	return silence >= pollAfter, silence >= staleAfter
}

func (s *Stream) dead(now wire.Time) bool { return s.Superseded || now.Sub(s.Alive) >= AbandonAfter }

// judge decides whether a stream is abandoned, and reports whether that changed.
func (r *Receiver) judge(now wire.Time, s *Stream) (changed bool) {
	was := s.Abandoned
	switch {
	case s.Ended || !s.dead(now):
		s.Abandoned, s.polls, s.answered = false, 0, 0
	case !was && (s.Superseded || !r.ep.Groggy(now)):
		s.Abandoned = r.ep.Settled(now) && s.polls > 0 && (s.polls >= inquestPolls || r.allAnswered(s))
	}
	if was && !s.Abandoned || !s.isActive && s.publisher != nil {
		r.activate(now, s)
	}
	return was != s.Abandoned
}

func (r *Receiver) allAnswered(s *Stream) bool {
	journal := !s.awaitJournal
	for _, p := range r.ranked {
		answered := s.answered&p.bit() != 0
		if p.covers(s) && !answered && !p.logger.Left {
			return false
		}
		journal = journal || answered && p.logger.Journal && s.holders&p.bit() != 0
	}
	return journal
}

// succeed deals with the stream that a new one names as its predecessor.
func (r *Receiver) succeed(now wire.Time, s *Stream) {
	running := now.Sub(s.Alive) < staleAfter
	if old := r.streams[s.Predecessor]; old != nil {
		r.supersede(now, old, running)
	} else if x := r.stranger(now, s.Predecessor); x != nil {
		x.superseded, x.awaitJournal = true, running
	}
}

func (r *Receiver) supersede(now wire.Time, s *Stream, journalRunning bool) {
	if s.Ended {
		return
	}
	// The journal may know more of the tail than those who were asked before.
	s.Superseded, s.Abandoned, s.inquest = true, false, inquest{awaitJournal: journalRunning}
	r.activate(now, s)
	r.poll(now, s)
}

func (r *Receiver) poll(now wire.Time, s *Stream) {
	if s.dead(now) {
		s.polls++
	}
	query := &wire.Query{Stream: s.Stream}
	for _, p := range r.ranked {
		if (p.covers(s) || p.logger.Journal && s.awaitJournal) && s.answered&p.bit() == 0 {
			r.query(now, p, query)
		}
	}
	if s.publisher != nil && !s.Superseded {
		r.query(now, s.publisher, query)
	}
}

// sweep does the work that needs no precise timer.
func (r *Receiver) sweep(now wire.Time) {
	polled, from, count := 0, r.pollFrom, len(r.active)
	for i := range count {
		at := (from + i) % count
		s := r.active[at]
		if s.removed {
			continue
		}
		s.tolerance -= s.tolerance / 8
		changed := r.judge(now, s)
		late, stale := s.overdue(now)
		if !s.Finished() && !r.ep.Groggy(now) && !s.Stale && stale {
			s.Stale, changed = true, true
		}
		if changed {
			s.follower.Changed(now)
		}
		if s.Finished() || polled == pollsPerSweep {
			continue
		}
		if late || s.dead(now) {
			r.poll(now, s)
		} else if s.publisher == nil && now.Sub(s.Alive) < pollAfter {
			r.ep.Send(now, r.ep.Control(), &wire.Query{Stream: s.Stream})
		} else {
			continue
		}
		if polled++; polled == pollsPerSweep {
			r.pollFrom = at + 1
		}
	}
	r.active = slices.DeleteFunc(r.active, func(s *Stream) bool {
		// An ended stream stays for a while, as its publisher may be waiting for acknowledgements.
		done := s.Finished() && len(s.Tracker.Holes()) == 0 && now.Sub(s.Alive) >= staleAfter
		if s.isActive = !s.removed && !done; !s.isActive {
			r.release(s)
		}
		return !s.isActive
	})
	r.probe(now)
}
