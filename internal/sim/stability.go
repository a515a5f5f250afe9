package sim

import (
	"slices"
	"time"

	"github.com/seqcast/seqcast/internal/wire"
	"github.com/seqcast/seqcast/transport"
)

// audit checks what the publisher calls stable against what a power cut would
// leave on each disk at this moment.
func (p *publisher) audit() {
	w := p.w
	for _, t := range p.open() {
		survivors := map[*logger]wire.Set{}
		has := func(l *logger, n wire.Number) bool {
			if _, ok := survivors[l]; !ok && !l.flipped {
				survivors[l] = l.survivors(t.stream)
			}
			return l.flipped || survivors[l].Contains(n)
		}
		var sum transport.Sequence
		for k := 1; k <= len(w.loggers); k++ {
			sum += p.sender.StableAt(t.out, k)
		}
		if sum == t.audited && p.journal == nil {
			continue
		}
		t.audited = sum
		for k := 0; k <= len(w.loggers); k++ {
			stable := p.sender.StableAt(t.out, k)
			if stable < t.first || k == 0 && p.journal == nil {
				continue
			}
			for n := t.through(stable); n > 0; n-- {
				copies := 0
				for _, l := range w.loggers {
					if !l.journal && k > 0 && has(l, n) {
						copies++
					}
				}
				if copies < k || p.journal != nil && !has(p.journal, n) {
					w.fail("stable means synced", "%s:%d is called stable at %d, but #%d survives a power cut on %d loggers, or not in the journal", t.name, stable, k, n, copies)
				}
			}
		}
	}
}

// unstable returns a stream that is on more disks than its publisher knows, and urges the loggers.
func (p *publisher) unstable() (lagging *stream) {
	for _, out := range slices.Clone(p.sender.Streams()) {
		s, k := p.w.byID[out.ID()], 0
		synced := func(l *logger) bool {
			set, _ := l.recorder.Store.Vouched(s.Stream, nil)
			return len(set) == 1 && set[0].Len() == uint64(len(s.datagrams))
		}
		for _, l := range p.w.loggers {
			if l.running() && l.records(s) && synced(l) {
				k++
			}
		}
		if (p.journal == nil && k > 0 || p.journal != nil && synced(p.journal)) && p.sender.StableAt(out, k) < out.Last() {
			p.await(&topic{out: out}, time.Millisecond)
			lagging = s
		}
	}
	return lagging
}

// through returns the last datagram that a message needs, given that it ends its record.
func (s *stream) through(q transport.Sequence) wire.Number {
	span := s.span(q)
	if span.Last > span.First && s.datagrams[span.First].Sequence == q+1 {
		return span.Last
	}
	return span.First
}
