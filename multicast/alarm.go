package multicast

import (
	"math"
	"sync"
	"sync/atomic"
	"time"
)

const never = math.MaxInt64

// alarm keeps one timer set to the earliest deadline asked of it. Later
// deadlines cost nothing: the waiter wakes early and asks again.
type alarm struct {
	epoch time.Time
	due   atomic.Int64 // nanoseconds from epoch, or never

	mu  sync.Mutex
	arm func(time.Duration) // sets the timer; nil once stopped
}

func newAlarm(arm func(time.Duration)) *alarm {
	a := &alarm{epoch: time.Now(), arm: arm}
	a.due.Store(never)
	return a
}

// within makes the alarm ring no later than d from now.
func (a *alarm) within(d time.Duration) {
	d = max(d, 1) // zero would disarm a timerfd
	deadline := int64(time.Since(a.epoch) + d)
	if deadline < 0 || deadline >= a.due.Load() { // negative: beyond the clock's range
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.arm != nil && deadline < a.due.Load() {
		a.due.Store(deadline)
		a.arm(d)
	}
}

// reset makes the alarm ring d from now, whatever it was set to.
func (a *alarm) reset(d time.Duration) {
	d = min(max(d, 1), never/2)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.arm != nil {
		a.due.Store(int64(time.Since(a.epoch) + d))
		a.arm(d)
	}
}

// take reports whether the alarm has rung, and clears it if so.
func (a *alarm) take() bool {
	due := a.due.Load()
	if due == never || due > int64(time.Since(a.epoch)) {
		return false
	}
	a.due.CompareAndSwap(due, never)
	return true
}

func (a *alarm) stop() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.arm = nil
}
