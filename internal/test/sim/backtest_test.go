package sim

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAnEndIsNotReachedWhileAnIdlePublisherCannotBeHeard(t *testing.T) {
	script(t, func(w *world) {
		c := &backtests{world: w, troubled: true}
		l, p := w.startLogger(), w.startPublisher(roomyWindow)
		p.feed("md.a", 3)
		u := c.addTester(plan{until: epoch.Add(2 * time.Second), memory: 1 << 20})
		u.start()
		w.run(time.Second)
		w.partition(9*time.Second, bothNets, p.host, l.host)
		s := p.feed("md.a", 2).stream
		w.run(8 * time.Second)
		require.True(t, u.hasEnd())
		require.True(t, u.node.warned(s.Stream.String()), "the wait should name the stream")
		c.finish()
	})
}

func TestAnEndInTheFutureTakesAStreamThatOnlyALogHeardOf(t *testing.T) {
	script(t, func(w *world) {
		c := &backtests{world: w, troubled: true}
		w.startLogger()
		u := c.addTester(plan{until: epoch.Add(3 * time.Second), memory: 1 << 20})
		u.start()
		w.run(1500 * ms)
		w.cut(3*time.Second, u.host)
		s := w.visit("md.a", 3, 0)
		c.await("until ends", u, func() bool { return !u.hasEnd() })
		require.True(t, u.committed.told[s].ended)
	})
}

func TestAStatusThatIsReadLateDoesNotBringAnEndOfNowForward(t *testing.T) {
	script(t, func(w *world) {
		c := &backtests{world: w, troubled: true}
		w.startLogger()
		p := w.addPublisher(settings{Window: roomyWindow})
		p.host.offset = time.Hour
		p.start()
		w.run(time.Second)
		s := p.feed("md.a", 3).stream
		w.run(100 * ms)
		u := c.addTester(plan{untilNow: true, memory: 1 << 20})
		u.start()
		w.run(5 * ms)
		w.pause(time.Second, u.node)
		w.run(200 * ms)
		w.pause(3*time.Second, p.node)
		c.await("until ends", u, func() bool { return !u.hasEnd() })
		require.EqualValues(t, 3, u.committed.told[s].passed)
	})
}

// manyRuns logs 600 streams, one every 400 µs from the first second on.
func manyRuns(w *world) *backtests {
	w.startLogger()
	p := w.startPublisher(roomyWindow)
	w.run(time.Second)
	for i := range 600 {
		p.end(p.feed(fmt.Sprint("md.", i%7), 2))
	}
	p.close()
	w.run(20 * time.Second)
	return &backtests{world: w}
}

func TestOnlyAMergeOfTooManyStreamsBeforeItsEndFails(t *testing.T) {
	replay := func(p plan) error {
		w := newWorld(1)
		return w.play(func() {
			c := manyRuns(w)
			p.memory = 1 << 20
			u := c.addTester(p)
			u.start()
			u.machine.Recv.Backlog = 100
			c.await("until ends", u, func() bool { return !u.hasEnd() })
		})
	}
	early, late := epoch.Add(1020*ms), epoch.Add(1150*ms)
	require.NoError(t, replay(plan{until: late}))
	require.NoError(t, replay(plan{until: early, byTime: true}))
	require.ErrorContains(t, replay(plan{until: late, byTime: true}), "cannot merge more than 100 streams")
}

func TestAMergeOfManyRunsFetchesOnlyThoseThatAreNear(t *testing.T) {
	script(t, func(w *world) {
		c := manyRuns(w)
		u := c.addTester(plan{byTime: true, until: epoch.Add(1100 * ms), memory: 64 << 20, slowness: 10 * ms})
		u.start()
		most := 0
		for u.hasEnd() {
			w.run(10 * ms)
			most = max(most, u.machine.Held())
			require.Less(t, w.now, time.Minute)
		}
		require.Less(t, most, 100*2*1500)
		require.InDelta(t, 250, len(u.committed.told), 50)
		c.finish() // which needs the cursor not to have folded the later runs away
		require.Len(t, u.told, 600)
	})
}

func TestAMergeCatchesUpThoughSomeStreamAlwaysWaits(t *testing.T) {
	script(t, func(w *world) {
		c := &backtests{world: w}
		w.startLogger()
		idle, busy := w.startPublisher(roomyWindow), w.startPublisher(roomyWindow)
		idle.feed("md.a", 1)
		u := c.addTester(plan{byTime: true, memory: 1 << 20})
		w.after(100*ms, u.start)
		s := busy.feed("md.b", 3000).stream
		require.False(t, u.machine.Behind())
		lag := w.now - s.message(u.next(s)-1).at
		require.Less(t, lag, 20*ms, "it should ask the idle publisher, and not wait for heartbeats")
		c.finish()
	})
}

func TestAMergeKeepsAStreamsOrderWhenItsClockStepsBack(t *testing.T) {
	script(t, func(w *world) {
		c := &backtests{world: w}
		w.startLogger()
		steady, stepping := w.startPublisher(roomyWindow), w.startPublisher(roomyWindow)
		w.run(time.Second)
		for round := range 6 {
			if round == 3 {
				stepping.node.base = stepping.node.base.Add(-25 * ms)
			}
			steady.feed("md.a", 2)
			stepping.feed("md.b", 2)
			w.run(10 * ms)
		}
		s := stepping.topics["md.b"]
		require.Less(t, s.datagrams[6].Time, s.datagrams[5].Time)
		w.run(time.Second)
		c.addTester(plan{byTime: true, untilNow: true, pace: 2, memory: 1 << 20}).start()
		c.finish()
		require.Equal(t, 24, w.Messages)
	})
}

func TestACopyThatWaitsForAnEarlierOneDoesNotHoldUpAnEndBeforeItBegan(t *testing.T) {
	script(t, func(w *world) {
		c := &backtests{world: w}
		w.startLogger()
		first, second := w.startPublisher(roomyWindow), w.startPublisher(roomyWindow)
		c.feed = feedOf(3)
		c.copyOf(first, 1)
		w.run(time.Second)
		end := first.node.clock()
		w.run(time.Second)
		c.forward(first, 1, 4, false)
		w.run(100 * ms)
		first.stop(false)
		w.run(2 * time.Second)
		c.forward(second, 1, 4, false)
		w.run(15 * time.Second)
		u := c.addTester(plan{byTime: true, until: end, memory: 1 << 20, slowness: time.Second})
		u.start()
		w.run(100 * ms)
		// The next run knows the copies from its cursor, by name alone.
		u.commit()
		w.cut(2*time.Second, u.host)
		u.slowness = ms
		w.restart(0, u, true)
		w.run(20 * time.Second)
		require.False(t, u.hasEnd(), "it has reached its end")
	})
}

func TestALaterCopyWhoseClockIsBehindDoesNotHoldUpTheEnd(t *testing.T) {
	for _, byTime := range []bool{false, true} {
		t.Run(fmt.Sprint("by time ", byTime), func(t *testing.T) {
			script(t, func(w *world) {
				c := &backtests{world: w, troubled: true, feed: feedOf(9)}
				w.startLogger()
				first, second := w.startPublisher(roomyWindow), w.addPublisher(settings{Window: roomyWindow})
				second.host.offset = -10 * time.Second
				second.start()
				w.run(time.Second)
				c.forward(first, 1, 4, false)
				w.run(time.Second)
				end := first.node.clock()
				w.run(time.Second)
				c.forward(first, 4, 7, false)
				w.run(100 * ms)
				first.stop(false)
				w.run(2 * time.Second)
				c.forward(second, 1, 10, false)
				w.run(15 * time.Second)
				u := c.addTester(plan{byTime: byTime, until: end, memory: 1 << 20})
				u.start()
				c.await("until ends", u, func() bool { return !u.hasEnd() })
				c.finish()
				require.Equal(t, 9, w.Messages)
			})
		})
	}
}
