package repair

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/seqcast/seqcast/internal/presence"
	"github.com/seqcast/seqcast/internal/wire"
	"github.com/seqcast/seqcast/transport"
)

const (
	// requesterRate is the datagrams a second that one requester may have of one topic.
	requesterRate = 100_000
	// burstTime is how much unused budget is saved up.
	burstTime = 20 * time.Millisecond
	// maxRequesters bounds the table. Past it, newcomers share one entry.
	maxRequesters = 4096
	requesterIdle = 10 * time.Second
)

// bucket is a budget, kept as the time up to which it is spent.
type bucket struct{ spent wire.Time }

func (b *bucket) take(now wire.Time, count uint64, rate int) bool {
	if b.spent > now {
		return false
	}
	b.spent = max(b.spent, now.Add(-burstTime)).Add(time.Duration(count) * time.Second / time.Duration(rate))
	return true
}

type requesterKey struct {
	addr  presence.Addr
	topic string
}

// requester is one node's requests for one topic.
type requester struct {
	transport.Requester
	budget bucket
	last   wire.Time
}

func (s *Server) afford(now wire.Time, r *request, count uint64) bool {
	return count == 0 || r.who.budget.take(now, count, requesterRate) && (r.nak.Logger || s.budget.take(now, count, s.Rate))
}

func (s *Server) identify(now wire.Time, from presence.Addr, topic string) *requester {
	key := requesterKey{from, topic}
	r := s.requesters[key]
	if r == nil && len(s.requesters) >= maxRequesters && now >= s.trimAt {
		s.trimAt = now.Add(time.Second)
		maps.DeleteFunc(s.requesters, func(_ requesterKey, r *requester) bool { return now.Sub(r.last) > requesterIdle })
	}
	if r == nil && len(s.requesters) >= maxRequesters {
		key = requesterKey{}
		r = s.requesters[key]
	}
	if r == nil {
		r = &requester{Requester: transport.Requester{Addr: key.addr.At, Topic: key.topic}}
		s.requesters[key] = r
	}
	r.last = now
	return r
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
