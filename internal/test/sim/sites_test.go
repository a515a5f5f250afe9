package sim

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seqcast/seqcast/internal/proto/wire"
	"github.com/seqcast/seqcast/internal/read/deliver"
	"github.com/seqcast/seqcast/internal/store"
	"github.com/seqcast/seqcast/internal/topic/feedid"
	"github.com/seqcast/seqcast/transport"
)

// twoSites is a source with a logger and a publisher, and a far site with a reader that keeps no position.
type twoSites struct {
	*sites
	near, far *site
	log       *logger
	pub       *publisher
	in        *bridgeIn
	reader    *farReader

	messages int
	gaps     []transport.GapError
	events   map[deliver.Event]int
}

func scriptSites(t *testing.T, retention store.Options, steps func(c *twoSites)) {
	script(t, func(w *world) {
		c := &twoSites{sites: newSites(w), events: map[deliver.Event]int{}}
		c.near, c.far = c.addSite(), c.addSite()
		c.log = c.addLoggerAt(c.near, retention)
		c.pub = c.addPublisherAt(c.near, settings{Window: smallWindow})
		c.in = c.addBridge(c.near, c.far)
		c.reader = c.addReaderAt(c.far)
		c.reader.got = c.count
		for _, p := range []program{c.log, c.pub, c.in.out, c.in, c.reader} {
			p.start()
		}
		c.run(time.Second)
		steps(c)
	})
}

func (c *twoSites) count(out deliver.Outcome, m *transport.Message) {
	switch {
	case out.Message:
		c.messages++
	case out.Gap != nil:
		c.gaps = append(c.gaps, *out.Gap)
	default:
		c.events[out.Event]++
	}
	if c.pub.feedID == (transport.StreamID{}) {
		c.reader.check(out, m)
	}
}

func (c *twoSites) stats() (lag time.Duration, behind uint64) {
	s := c.in.machine.Stats(c.in.log.node.clock())
	return s.Lag, s.Behind
}

func TestACutOfTenMinutesIsStaleAndThenLosesNothing(t *testing.T) {
	scriptSites(t, store.Options{}, func(c *twoSites) {
		c.pub.feed("md.0", 10)
		c.run(20 * time.Second)
		require.Zero(t, c.events[deliver.Stale], "an idle stream has its heartbeats")
		c.in.cut(10 * time.Minute)
		c.pub.end(c.pub.feed("md.0", 500))
		c.run(time.Minute)
		c.pub.feed("md.0", 500)
		c.run(8 * time.Minute)
		lag, _ := c.stats()
		assert.InDelta(t, 9*60, lag.Seconds(), 2)
		assert.Equal(t, 10, c.messages)
		assert.Equal(t, 1, c.events[deliver.Stale])
		c.run(time.Minute + 2*time.Second)
		lag, behind := c.stats()
		assert.Less(t, lag, time.Second)
		assert.Zero(t, behind)
		assert.Equal(t, 1010, c.messages)
		assert.Empty(t, c.gaps)
	})
}

func TestAFarReaderWaitsForADeadBridgeUntilItIsRetired(t *testing.T) {
	scriptSites(t, store.Options{}, func(c *twoSites) {
		c.pub.feed("md.0", 1)
		c.run(time.Second)
		apart := c.drop
		c.drop = func(from, to *node, h *wire.Header) bool {
			return apart(from, to, h) || to.host == c.reader.host && h.Type == wire.TypeData && h.Number == 2
		}
		c.pub.feed("md.0", 2)
		c.run(100 * ms)
		c.in.stop(false)
		c.run(3 * time.Minute)
		require.Empty(t, c.gaps)
		require.True(t, c.reader.node.warned("waiting for log "+c.in.log.id.String()))

		c.reader.got = func(out deliver.Outcome, _ *transport.Message) {
			if out.Gap != nil {
				c.gaps = append(c.gaps, *out.Gap)
			}
		}
		c.drop = nil // so that the operator is heard at every site
		c.retire(c.in.log.id)
		c.drop = apart
		c.run(2 * time.Minute)
		require.Len(t, c.gaps, 2)
		assert.Equal(t, transport.CauseAbandoned, c.gaps[1].Cause)
	})
}

func TestASourceThatRestartsWithoutItsLoggerAbandonsNothing(t *testing.T) {
	scriptSites(t, store.Options{}, func(c *twoSites) {
		c.pub.feed("md.0", 10)
		c.run(2 * time.Second)
		c.restart(5*time.Second, c.in.out, false)
		c.pub.feed("md.0", 10)
		c.pub.close()
		c.run(time.Second)
		c.restart(3*time.Minute, c.log, true)
		c.run(2 * time.Minute)
		require.Equal(t, 10, c.messages)
		c.run(2 * time.Minute)
		assert.Equal(t, 20, c.messages)
		assert.Equal(t, 1, c.events[deliver.Ended])
		assert.Empty(t, c.gaps)
	})
}

func TestAStreamThatTheSourceHasForgottenIsAbandoned(t *testing.T) {
	scriptSites(t, store.Options{}, func(c *twoSites) {
		c.pub.feed("md.0", 10)
		c.run(2 * time.Second)
		c.restart(5*time.Second, c.in.out, false)
		c.pub.stop(false)
		old := c.log.id
		c.wipe(0, c.log)
		c.run(time.Minute)
		require.Empty(t, c.gaps, "the old log may have more")
		c.retireAt(c.near, old)
		c.run(5 * time.Second)
		require.Len(t, c.gaps, 1)
		assert.Equal(t, transport.CauseAbandoned, c.gaps[0].Cause)
		assert.EqualValues(t, 11, c.gaps[0].First)
	})
}

func TestWhatExpiresAtTheSourceDuringACutIsAnExactGapAndALoss(t *testing.T) {
	scriptSites(t, store.Options{Retain: 2 * time.Second, SegmentBytes: 16 << 10}, func(c *twoSites) {
		c.pub.feed("md.0", 10)
		c.run(time.Second)
		c.in.cut(30 * time.Second)
		c.run(15 * time.Second)
		c.pub.feed("md.0", 300)
		c.run(20 * time.Second)
		require.Len(t, c.gaps, 1)
		gap := c.gaps[0]
		assert.Equal(t, transport.CauseExpired, gap.Cause)
		assert.EqualValues(t, 11, gap.First)
		assert.EqualValues(t, 310, c.messages+int(gap.Last-gap.First+1))
		assert.ErrorContains(t, c.in.log.recorder.Health(c.in.log.node.clock()), "for good")
	})
}

func TestWhatExpiredBeforeABridgeBeganIsNoLossOfTheFarLogs(t *testing.T) {
	scriptSites(t, store.Options{Retain: 2 * time.Second, SegmentBytes: 16 << 10}, func(c *twoSites) {
		c.pub.feed("md.0", 300)
		c.run(10 * time.Second)
		third := c.addSite()
		in, log := c.addBridge(c.near, third), c.addLoggerAt(third, store.Options{})
		for _, p := range []program{log, in.out, in} {
			p.start()
		}
		c.run(3 * time.Minute)
		for _, l := range []*logger{in.log, log} {
			require.Greater(t, l.holds(c.streams[0])[0].First, wire.Number(1))
			assert.NoError(t, l.recorder.Health(l.node.clock()))
		}
	})
}

func TestACopyThatIsHeldUpOnTheLinkIsNoGapInItsFeed(t *testing.T) {
	scriptSites(t, store.Options{}, func(c *twoSites) {
		slow := c.addPublisherAt(c.near, settings{Window: roomyWindow})
		slow.start()
		c.pub.feedID = feedid.Named("md.0", "day")
		slow.feedID = c.pub.feedID
		leader := c.pub.feed("md.0", 10)
		slow.feed("md.0", 10)
		c.run(time.Second)
		c.pub.skip(leader, 5)
		c.pub.feed("md.0", 5)
		c.run(100 * ms)
		c.in.cut(time.Minute)
		slow.feed("md.0", 10)
		c.run(59 * time.Second)
		require.Empty(t, c.gaps)
		c.run(5 * time.Second)
		require.Equal(t, 20, c.messages)

		c.pub.skip(leader, 5)
		c.pub.feed("md.0", 1)
		c.run(10 * time.Second)
		require.Len(t, c.gaps, 1, "a copy that stands still at the source is given up as it is there")
	})
}

func TestAStreamThatCameBackWhileItsLoggerWasDownIsStillAbandoned(t *testing.T) {
	scriptSites(t, store.Options{}, func(c *twoSites) {
		c.isRough = true
		c.pub.feed("md.0", 10)
		c.run(2 * time.Second)
		c.pub.stop(false)
		c.restart(5*time.Second, c.in.out, false)
		c.restart(30*time.Second, c.log, false)
		back := c.addBridge(c.far, c.near)
		back.out.start()
		back.start()
		c.run(time.Minute)
		require.Len(t, c.gaps, 1)
		assert.Equal(t, transport.CauseAbandoned, c.gaps[0].Cause)
	})
}

func TestAStreamThatTwoSitesHaveOnlyFromEachOtherIsAbandoned(t *testing.T) {
	scriptSites(t, store.Options{}, func(c *twoSites) {
		c.isRough = true
		c.pub.feed("md.0", 10)
		c.run(2 * time.Second)
		c.pub.stop(false)
		c.restart(5*time.Second, c.in.out, false)
		old := c.log.id
		c.wipe(0, c.log)
		back := c.addBridge(c.far, c.near)
		back.out.start()
		back.start()
		c.run(time.Minute)
		require.Empty(t, c.gaps, "the old log may have more")
		c.retireAt(c.near, old)
		c.run(5 * time.Second)
		require.Len(t, c.gaps, 1)
		assert.Equal(t, transport.CauseAbandoned, c.gaps[0].Cause)
	})
}

func TestAStreamThatOnlyTheSendingEndHeardIsAbandonedThoughItComesBack(t *testing.T) {
	scriptSites(t, store.Options{}, func(c *twoSites) {
		c.isRough = true
		back := c.addBridge(c.far, c.near)
		back.out.start()
		back.start()
		c.run(time.Second)
		areApart := c.drop
		c.drop = func(from, to *node, h *wire.Header) bool {
			return areApart(from, to, h) || from.host == c.pub.host && to.host != c.in.out.host
		}
		c.pub.feed("md.0", 10)
		c.run(100 * ms)
		c.pub.stop(false)
		c.run(time.Minute)
		require.NotZero(t, back.crossed, "it has come back")
		require.Len(t, c.gaps, 1)
		assert.Equal(t, transport.CauseAbandoned, c.gaps[0].Cause)
		assert.Equal(t, 10, c.messages)
	})
}

func TestNoStreamCrossesIntoASiteThatItHasBeenAt(t *testing.T) {
	scriptSites(t, store.Options{}, func(c *twoSites) {
		third := c.addSite()
		onward := c.addBridge(c.far, third)
		backward := []*bridgeIn{c.addBridge(third, c.near), c.addBridge(third, c.far), c.addBridge(c.far, c.near)}
		for _, in := range append(backward, onward) {
			in.out.start()
			in.start()
		}
		c.run(time.Second)
		c.pub.feed("md.0", 100)
		c.run(time.Second)
		c.pub.stop(false)
		c.run(12 * time.Second)
		assert.EqualValues(t, len(c.streams[0].datagrams), c.in.crossed)
		assert.Equal(t, c.in.crossed, onward.crossed)
		for _, in := range backward {
			assert.Zero(t, in.crossed)
			assert.Empty(t, in.log.recorder.Imported())
		}
		assert.Equal(t, 1, c.events[deliver.Abandoned], "no sign of life goes round")
	})
}

func TestAPublisherThatOnlySeemedDeadHoldsUpNoNewStream(t *testing.T) {
	scriptSites(t, store.Options{}, func(c *twoSites) {
		c.pub.feed("md.0", 1)
		c.run(time.Second)
		c.cut(20*time.Second, c.pub.host, c.log.host)
		c.run(15 * time.Second)
		other := c.addPublisherAt(c.near, settings{Window: roomyWindow})
		other.start()
		other.feed("md.0", 1)
		c.run(10 * time.Second)
		assert.Equal(t, 2, c.messages)
	})
}

func TestASlowBridgeSkipsWhatOneBesideItHasBrought(t *testing.T) {
	scriptSites(t, store.Options{}, func(c *twoSites) {
		slow := c.addBridge(c.near, c.far)
		slow.rate = 30_000
		slow.out.start()
		slow.start()
		c.run(time.Second)
		c.pub.feed("md.0", 3000) // over a minute of that link
		c.run(10 * time.Second)
		assert.Less(t, slow.crossed, uint64(500))
		c.in.stop(false)
		c.pub.feed("md.0", 10)
		c.run(2 * time.Second)
		assert.Equal(t, 3010, c.messages)
	})
}
