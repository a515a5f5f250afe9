package nak

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTimeoutFollowsTheFormulaAndSettlesOnASteadyRoundTrip(t *testing.T) {
	var r RoundTrip
	assert.Zero(t, r.Timeout())
	r.Sample(8 * time.Millisecond)
	assert.Equal(t, 24*time.Millisecond, r.Timeout())
	r.Sample(16 * time.Millisecond) // mean 9, deviation 5
	assert.Equal(t, 29*time.Millisecond, r.Timeout())
	for range 200 {
		r.Sample(time.Millisecond)
	}
	assert.InDelta(t, time.Millisecond, r.Timeout(), float64(time.Microsecond))
}
