//go:build !seqcast_portable

package multicast

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// hushedWait starts a Wait, hushes it once it sleeps, and sends it a datagram.
func hushedWait(t *testing.T, from, to *node) <-chan error {
	done := make(chan error, 1)
	go func() { done <- to.Wait(time.Hour) }()
	require.Eventually(t, to.engine.parker.waiting.Load, time.Minute, time.Millisecond)
	to.Hush(true)
	from.say(groupA, "unheard")
	select {
	case err := <-done:
		t.Fatalf("the wait ended, with %v", err)
	case <-time.After(30 * time.Millisecond):
	}
	return done
}

func TestAHushedWaitEndsWhenTheHushDoes(t *testing.T) {
	a, b := pair(t, false)
	done := hushedWait(t, a, b)
	b.Hush(false)
	require.NoError(t, <-done)
	b.expect("unheard")
}

func TestAHushEndsWithItsWait(t *testing.T) {
	a, b := pair(t, false)
	done := hushedWait(t, a, b)
	b.Wake()
	require.NoError(t, <-done)
	b.expect("unheard")
	time.AfterFunc(time.Millisecond, func() { a.say(groupA, "heard") })
	require.NoError(t, b.Wait(time.Hour))
	b.expect("heard")
}
