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
	// maxLook is the most that the time between two looks counts towards quiet.
	maxLook = 5 * time.Millisecond
)

// draining is the wait of a publisher that is closing.
type draining struct {
	looked    wire.Time
	quietFrom wire.Time
}

// Drained reports whether the streams, all ended, no longer need their publisher, given when
// its journal was last asked for data. Call it often: a stall between calls is no
// sign of quiet, as requests may be unread, or held up by what stalled the caller.
func (p *Sender) Drained(now, journalAsked wire.Time) bool {
	if stall := now.Sub(p.looked) - maxLook; p.looked != 0 && stall > 0 {
		p.quietFrom = p.quietFrom.Add(stall)
	}
	p.looked, p.quietFrom = now, max(p.quietFrom, p.Server.LastRequest, journalAsked)
	for _, s := range p.streams {
		p.quietFrom = max(p.quietFrom, s.endedAt)
	}
	return !slices.ContainsFunc(p.streams, func(s *Stream) bool { return !p.drained(now, s) })
}

func (p *Sender) drained(now wire.Time, s *Stream) bool {
	expected, missing := false, false
	for _, l := range p.ep.Loggers() {
		if l != nil && l.Present(now) && !l.Journal && !s.status.NoLog && l.Topics.Match(s.Topic()) {
			expected = true
			missing = missing || !slices.ContainsFunc(s.receipts, func(r receipt) bool { return r.node == l.ID && r.complete != 0 })
		}
	}
	quiet := now.Sub(p.quietFrom)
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
