package nak

import (
	"math"
	"time"
)

// Time is an instant on the caller's monotonic clock, in nanoseconds.
type Time int64

// Never is later than every other Time.
const Never Time = math.MaxInt64

// Add returns t plus d.
func (t Time) Add(d time.Duration) Time { return t + Time(d) }

// Sub returns how long after u that t is.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t - u) }

// RoundTrip estimates how long to wait for an answer, as RFC 6298 does.
type RoundTrip struct{ mean, deviation time.Duration }

// Sample records the time that an answer to a first request took.
func (r *RoundTrip) Sample(d time.Duration) {
	if r.mean == 0 {
		r.mean, r.deviation = d, d/2
		return
	}
	r.deviation += ((r.mean - d).Abs() - r.deviation) / 4
	r.mean += (d - r.mean) / 8
}

// Timeout returns the wait before a retry, or 0 before the first sample.
func (r *RoundTrip) Timeout() time.Duration { return r.mean + 4*r.deviation }
