package repair

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/seqcast/seqcast/internal/proto/contract"
	"github.com/seqcast/seqcast/internal/proto/pace"
	"github.com/seqcast/seqcast/internal/proto/wire"
	"github.com/seqcast/seqcast/transport"
)

const (
	// burstTime is how much unused budget is saved up.
	burstTime = 20 * time.Millisecond
	// maxRequesters bounds the table. Past it, newcomers share one entry.
	maxRequesters = 4096
	requesterIdle = 10 * time.Second
	// progressPeriod is long enough for a requester to ask for all its holes again.
	progressPeriod = 250 * time.Millisecond
)

type requesterKey struct {
	addr  contract.Addr
	topic string
}

// requester is one node's requests for one topic.
type requester struct {
	transport.Requester
	budget  pace.Budget
	backoff *backoff // nil while it is idle, as that is nearly all of its memory
	last    wire.Time
	// The lowest datagram that it has asked for in this period, and in the one before.
	periods              pace.Gate
	lowest, lowestBefore wire.Number
}

// movesOn reports whether a request ends a period in which the requester's oldest hole was a new one.
func (r *requester) movesOn(now wire.Time, m *wire.Nak) bool {
	first := m.Ranges[0].First
	if !r.periods.Pass(now, progressPeriod) {
		r.lowest = min(r.lowest, first)
		return false
	}
	moved := r.lowest != r.lowestBefore
	r.lowestBefore = r.lowest
	r.lowest = first
	return moved
}

func (s *Server) afford(now wire.Time, r *request, count uint64) bool {
	take := func(b *pace.Budget, rate int) bool {
		return b.Take(now, time.Duration(count)*time.Second/time.Duration(rate), burstTime)
	}
	if count == 0 {
		return true
	}
	return take(&r.who.budget, r.who.backoff.rate()) && (r.nak.Logger || take(&s.budget, s.Rate))
}

func (s *Server) identify(now wire.Time, from contract.Addr, topic string) *requester {
	key := requesterKey{from, topic}
	r := s.requesters[key]
	if r == nil && len(s.requesters) >= maxRequesters && s.trims.Pass(now, time.Second) {
		maps.DeleteFunc(s.requesters, func(_ requesterKey, r *requester) bool { return r.isIdle(now) })
	}
	if r == nil && len(s.requesters) >= maxRequesters {
		key = requesterKey{}
		r = s.requesters[key]
	}
	if r == nil {
		r = &requester{Requester: transport.Requester{Addr: key.addr.At, Topic: key.topic}}
		s.requesters[key] = r
	}
	if r.backoff == nil {
		r.backoff = new(backoff)
	}
	r.last = now
	return r
}

func (r *requester) isIdle(now wire.Time) bool { return now.Sub(r.last) > requesterIdle }

// restRequesters keeps only the counts of those that have stopped asking, as every restart makes a new one.
func (s *Server) restRequesters(now wire.Time) {
	if !s.rests.Pass(now, requesterIdle) {
		return
	}
	for _, r := range s.requesters {
		if r.isIdle(now) {
			r.backoff = nil
		}
	}
}

// Stats returns what the server has done.
func (s *Server) Stats() transport.RepairStats {
	stats := s.Counts
	for key, r := range s.requesters {
		r.Name, _ = s.names.Get(key.addr)
		stats.Requesters = append(stats.Requesters, r.Requester)
	}
	slices.SortFunc(stats.Requesters, func(a, b transport.Requester) int {
		return cmp.Or(cmp.Compare(b.Naks, a.Naks), a.Addr.Compare(b.Addr), cmp.Compare(a.Topic, b.Topic))
	})
	return stats
}
