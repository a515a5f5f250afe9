//go:build !seqcast_portable

package multicast

import (
	"runtime"
	"time"
)

const (
	// pollFor is about what sleeping and being woken costs the two ends together.
	pollFor = 50 * time.Microsecond
	// A heavy feed comes in bursts with longer pauses, so each byte earns pollPerByte more, up to maxPoll.
	pollPerByte = 4 * time.Nanosecond
	maxPoll     = 300 * time.Microsecond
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
	earned        time.Duration
}

func (e *eagerness) limit() time.Duration { return max(pollFor, e.earned) }

// worthPolling takes the bytes that were read since the last wait.
func (e *eagerness) worthPolling(bytes int64) bool {
	if e.earned = min(e.earned+time.Duration(bytes)*pollPerByte, maxPoll); !e.short || bytes == 0 {
		return false
	}
	e.skip = max(e.skip-1, -1)
	return e.skip < 0
}

func (e *eagerness) polled(found bool, took time.Duration) {
	e.earned = max(e.earned-took, 0)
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

// slept notes whether polling would probably have saved the sleep.
func (e *eagerness) slept(d time.Duration) {
	if e.short = d < 2*e.limit(); !e.short {
		e.earned = 0
	}
}
