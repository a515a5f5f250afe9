//go:build !seqcast_portable

package multicast

import (
	"runtime"
	"time"
)

const (
	// pollFor is about what sleeping and being woken costs the two ends together.
	pollFor = 50 * time.Microsecond
	// shortSleep is a sleep that polling would probably have saved.
	shortSleep = 2 * pollFor
	// crowdedTurn is longer than one look takes unless something else has run.
	crowdedTurn = 10 * time.Microsecond
	maxPenalty  = 1023
)

// eagerness decides when a waiter polls before it sleeps: only while data keeps
// coming within moments, and ever more rarely while polling finds nothing or
// others need this core.
type eagerness struct {
	short         bool // the last wait was
	skip, penalty int
}

func (e *eagerness) worthPolling(gotData bool) bool {
	if !e.short || !gotData {
		return false
	}
	e.skip = max(e.skip-1, -1)
	return e.skip < 0
}

func (e *eagerness) polled(found bool) {
	switch {
	case found:
		e.penalty /= 2
	case runtime.GOMAXPROCS(0) == 1:
		e.skip, e.penalty = maxPenalty, maxPenalty
	default:
		e.penalty = min(2*e.penalty+1, maxPenalty)
		e.skip = e.penalty
	}
}

func (e *eagerness) slept(d time.Duration) { e.short = d < shortSleep }
