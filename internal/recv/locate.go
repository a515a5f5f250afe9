package recv

import (
	"time"

	"github.com/seqcast/seqcast/internal/presence"
	"github.com/seqcast/seqcast/internal/wire"
)

const (
	// A search with no exact answer settles for the best one after this many rounds.
	locateRounds = 8
	locateWait   = 2 * time.Millisecond
)

// search is the asking of all repairers where to start a stream.
type search struct {
	point    wire.Point
	live     bool
	best     wire.Mark
	answered uint64
	rounds   int
	askAt    wire.Time
}

// Locate finds the datagram to start from so as to miss nothing from point on,
// and calls the follower's Located. Failing an exact answer it starts early,
// at worst from the stream's beginning, or if live from what it has heard itself.
func (r *Receiver) Locate(now wire.Time, s *Stream, point wire.Point, live bool) {
	s.search = &search{point: point, live: live, best: wire.Mark{Next: 1}}
	r.Poke(s, now)
}

func (r *Receiver) locate(now wire.Time, s *Stream) {
	q := s.search
	var spare [presence.MaxLoggers + 1]*repairer
	waiting := !r.ep.Settled(now) || s.publisher == nil && !s.Finished() && now.Sub(s.Alive) < staleAfter
	for _, p := range r.sources(s, spare[:0]) {
		if q.answered&p.bit() == 0 {
			waiting = true
			if now >= q.askAt && q.rounds < locateRounds {
				r.query(now, p, &wire.Query{Stream: s.Stream, Point: q.point})
			}
		}
	}
	if now >= q.askAt {
		q.rounds++
		q.askAt = now.Add(locateWait << q.rounds)
	}
	if waiting && q.rounds <= locateRounds {
		s.due = min(s.due, q.askAt)
		return
	}
	if q.live {
		q.best = s.Mark
		if x := r.unknown[s.Stream]; x != nil && len(x.early) > 0 && x.early[0].Header.Number <= s.Mark.Number {
			q.best = wire.Mark{Number: x.early[0].Header.Number - 1, Next: x.early[0].Header.Sequence}
		}
	}
	s.follower.Located(now, q.best)
}

func (r *Receiver) located(now wire.Time, from *repairer, m *wire.Located) {
	s := r.streams[m.Stream]
	if s == nil || r.source(s, from.source) != from {
		return
	}
	q := s.search
	if q == nil {
		// It does not know the stream, which also answers an inquest.
		if s.answered |= from.bit(); r.judge(now, s) {
			s.follower.Changed(now)
		}
		return
	}
	if !s.plausible(now, m.Mark.Number) || q.point.Sequence != 0 && m.Mark.Next > q.point.Sequence {
		r.ep.Counts.Malformed++
		return
	}
	if m.Exact {
		s.follower.Located(now, m.Mark)
		return
	}
	if q.answered |= from.bit(); m.Mark.Number > q.best.Number {
		q.best = m.Mark
	}
	r.Poke(s, now)
}
