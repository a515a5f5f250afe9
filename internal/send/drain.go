package send

import (
	"slices"
	"time"

	"github.com/seqcast/seqcast/internal/wire"
)

const (
	// Once a logger has everything, the others are given otherLoggers to say
	// the same, and subscribers shortQuiet to hear the end. Without one,
	// subscribers must have been quiet for longQuiet: several of their retries.
	otherLoggers = 100 * time.Millisecond
	shortQuiet   = 15 * time.Millisecond
	longQuiet    = 300 * time.Millisecond
)

// Drained reports whether an ended stream no longer needs its publisher, given
// when anyone last asked for data.
func (p *Sender) Drained(now wire.Time, s *Stream, lastRequest wire.Time) bool {
	expected, missing := false, false
	for _, l := range p.ep.Loggers() {
		if l != nil && l.Present(now) && !l.Journal && !s.status.NoLog && l.Topics.Match(s.Topic()) {
			expected = true
			missing = missing || !slices.ContainsFunc(s.receipts, func(r receipt) bool { return r.node == l.ID && r.complete != 0 })
		}
	}
	quiet := now.Sub(max(s.endedAt, lastRequest))
	if p.Journal && !s.status.NoLog && !s.journaled || !p.ep.Settled(now) {
		return false
	}
	for _, r := range s.receipts {
		if r.complete != 0 && (!missing || now.Sub(r.complete) >= otherLoggers) && quiet >= shortQuiet {
			return true
		}
	}
	return !expected && quiet >= longQuiet
}
