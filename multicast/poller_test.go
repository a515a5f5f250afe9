package multicast

import (
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

// emptyPoller closes itself after the limit, which fails a Wait that hangs.
func emptyPoller(t *testing.T) *Poller {
	p, err := NewPoller(false)
	require.NoError(t, err)
	watchdog := time.AfterFunc(limit, func() { _ = p.Close() })
	t.Cleanup(func() {
		watchdog.Stop()
		require.NoError(t, p.Close())
	})
	return p
}

func TestWaitSleepsUntilItsTimeout(t *testing.T) {
	p := emptyPoller(t)
	p.WakeAfter(time.Hour)
	for range 3 {
		waits := 0
		for end := time.Now().Add(10 * time.Millisecond); time.Now().Before(end); waits++ {
			require.NoError(t, p.Wait(max(0, time.Until(end))))
		}
		assert.Less(t, waits, 5, "Wait spun")
	}
}

func TestWakeIsNeverLost(t *testing.T) {
	p := emptyPoller(t)
	p.Wake()
	require.NoError(t, p.Wait(-1))

	for _, wake := range []func(){p.Wake, func() { p.WakeAfter(0) }, func() { p.WakeAfter(5 * time.Microsecond) }} {
		var posted atomic.Int32
		taken := make(chan struct{})
		go func() {
			for range taken {
				posted.Add(1)
				wake()
			}
		}()
		for round := range int32(500) {
			taken <- struct{}{}
			for posted.Load() <= round {
				require.NoError(t, p.Wait(-1))
			}
		}
		close(taken)
	}
}

func TestWakeAfterKeepsTheLastDeadlineGiven(t *testing.T) {
	p := emptyPoller(t)
	start := time.Now()
	p.WakeAfter(never)
	p.WakeAfter(5 * time.Millisecond)
	require.NoError(t, p.Wait(time.Hour))
	assert.GreaterOrEqual(t, time.Since(start), 5*time.Millisecond)
}

func TestWaitSeesDataAfterABusySpell(t *testing.T) {
	a, b := pair(t, false)
	b.packets = b.packets[:1]
	for range 20 {
		for range 10 {
			a.say(groupA, "busy")
		}
		for range 10 {
			b.expect("busy")
		}
		time.AfterFunc(time.Millisecond, func() { assert.NoError(t, a.socket.Send(groupA, []byte("late"), 0)) })
		b.expect("late")
	}
}

func TestAFloodedSocketStarvesNoOther(t *testing.T) {
	bothModes(t, func(t *testing.T, spin bool) {
		for _, sockets := range []int{1, 10} {
			a, b := pair(t, spin)
			b.packets = b.packets[:1]
			a.say(b.socket.Addr(), "resolve")
			b.expect("resolve")
			for range 100 {
				a.say(groupA, "flood")
			}
			b.expect("flood")
			for range sockets {
				quiet := listen(t, b.link)
				require.NoError(t, b.Add(quiet))
				a.say(quiet.Addr(), "quiet")
			}
			for reads := 0; sockets > 0; reads++ {
				require.Less(t, reads, 5000)
				a.say(groupA, "flood") // as fast as it is read, so it never runs dry
				if b.next().text == "quiet" {
					sockets--
				}
				runtime.Gosched()
			}
		}
	})
}

func TestCloseEndsReadAndWaitAndLeavesNoGoroutine(t *testing.T) {
	bothModes(t, func(t *testing.T, spin bool) {
		a, b := pair(t, spin)
		others := goleak.IgnoreCurrent()
		b.join(groupB)
		require.NoError(t, b.Add(listen(t, b.link)))
		var started, ended sync.WaitGroup
		for _, call := range []func() error{
			func() error { return b.Wait(-1) },
			func() error { _, err := b.Read(b.packets); return err },
			func() error { b.Wake(); b.WakeAfter(time.Microsecond); return b.Join(b.link, groupA) },
		} {
			started.Add(1)
			ended.Go(func() {
				err := call()
				for started.Done(); err == nil; runtime.Gosched() {
					err = call()
				}
				assert.ErrorIs(t, err, net.ErrClosed)
			})
		}
		started.Wait()
		require.NoError(t, b.Close())
		ended.Wait()
		goleak.VerifyNone(t, others)
		assert.ErrorIs(t, b.Add(listen(t, b.link)), net.ErrClosed)

		b.say(a.socket.Addr(), "an added socket stays open")
		a.expect("an added socket stays open")
	})
}

func TestCloseEndsASleepingWait(t *testing.T) {
	p := emptyPoller(t)
	time.AfterFunc(5*time.Millisecond, func() { assert.NoError(t, p.Close()) })
	assert.ErrorIs(t, p.Wait(-1), net.ErrClosed)
}

func TestAClosedSocketLeavesItsPoller(t *testing.T) {
	bothModes(t, func(t *testing.T, spin bool) {
		a, b := pair(t, spin)
		assert.ErrorContains(t, b.Add(b.socket), "already added")
		a.say(b.socket.Addr(), "hot")
		b.expect("hot")
		require.NoError(t, b.socket.Close())
		assert.ErrorIs(t, b.Add(b.socket), net.ErrClosed)

		heir := listen(t, b.link) // likely to reuse the descriptor
		a.say(heir.Addr(), "not polled")
		for range 2 {
			a.say(groupA, "polled")
			b.expect("polled")
		}
	})
}

func TestAShortBufferIsRefusedAndLosesNothing(t *testing.T) {
	a, b := pair(t, false)
	a.say(groupA, "whole")
	require.Eventually(t, func() bool {
		_, err := b.Read([]Packet{{Buffer: make([]byte, 2)}})
		return err != nil
	}, limit, time.Millisecond)
	b.expect("whole")
}
