package e2e

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqcast/seqcast/internal/driver"
	"github.com/seqcast/seqcast/internal/driver/archive"
	"github.com/seqcast/seqcast/internal/proto/wire"
	"github.com/seqcast/seqcast/internal/store"
	"github.com/seqcast/seqcast/internal/store/memfs"
	"github.com/seqcast/seqcast/internal/test/rig"
	"github.com/seqcast/seqcast/internal/topic/pattern"
	"github.com/seqcast/seqcast/logger"
	"github.com/seqcast/seqcast/publisher"
	"github.com/seqcast/seqcast/subscriber"
	"github.com/seqcast/seqcast/testnet"
	"github.com/seqcast/seqcast/transport"
)

func TestStabilityNeedsThatManyDistinctLoggers(t *testing.T) {
	l := newLAN(t)
	dir, host := t.TempDir(), l.Host("log1")
	first := rig.Logger(t, host, logger.Config{Dir: dir})
	_, topic := l.publish(publisher.Config{})
	rig.Publish(t, topic, 100, 10)
	require.NoError(t, topic.WaitStable(rig.Context(t), topic.Last(), 1))

	// A restart is the same disk, so it does not count twice.
	require.NoError(t, first.Close())
	rig.Logger(t, host, logger.Config{Dir: dir})
	rig.Publish(t, topic, 100, 10)
	require.NoError(t, topic.WaitStable(rig.Context(t), topic.Last(), 1))
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	err := topic.WaitStable(ctx, topic.Last(), 2)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.ErrorContains(t, err, "loggers that have answered: 1")
	require.Zero(t, topic.Stable(2).Sequence)

	rig.Logger(t, l.Host("log2"), logger.Config{})
	require.NoError(t, topic.WaitStable(rig.Context(t), topic.Last(), 2))
	require.Equal(t, topic.Last(), topic.Stable(2))
}

func TestFullWindowWaitsForLoggersAndEvictsNothing(t *testing.T) {
	l := newLAN(t)
	_, topic := l.publish(publisher.Config{Stable: 1, Window: 256 << 10})
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	var err error
	for err == nil {
		_, err = topic.Send(ctx, transport.Message{Data: rig.Payload(topic.Last().Sequence+1, 1000)})
	}
	require.ErrorIs(t, err, publisher.ErrWindowFull)
	require.Less(t, topic.Last().Sequence, transport.Sequence(262))

	rig.Logger(t, l.Host("log"), logger.Config{})
	rig.Publish(t, topic, 2000, 1000)
	l.subscribe(subscriber.Config{From: subscriber.FromStart()}).expect(1, topic.Last().Sequence, 1000)
}

func TestLoggersFillEachOthersHolesAfterThePublisherHasGone(t *testing.T) {
	l := newLAN(t)
	hosts := []*testnet.Host{l.Host("log0"), l.Host("log1")}
	apart := l.Partition(hosts[0], hosts[1], testnet.All)
	var faults []*testnet.Fault
	var loggers []*logger.Logger
	for i, host := range hosts {
		rig.Block(host, l.pub, testnet.Unicast)
		faults = append(faults, dropping(host, func(h *wire.Header) bool { return h.Type == wire.TypeData && int(h.Number)%10 == i }))
		loggers = append(loggers, rig.Logger(t, host, logger.Config{}))
	}
	pub, topic := l.publish(publisher.Config{Linger: 500 * time.Millisecond, Rate: 1000})
	rig.Eventually(t, "both have joined", func() bool { return loggers[0].Stats().Streams == 1 && loggers[1].Stats().Streams == 1 })
	awaitHeartbeats(t, hosts...) // nothing that both miss can be repaired
	rig.Publish(t, topic, 100, perDatagram)
	require.NoError(t, pub.Close())
	require.NotZero(t, loggers[0].Stats().Missing)
	for _, fault := range append(faults, apart) {
		fault.Remove()
	}

	late := rig.Logger(t, l.Host("log2"), logger.Config{})
	for _, log := range append(loggers, late) {
		rig.Eventually(t, "it has everything", func() bool { return log.Stats().Receive.Datagrams == 100 })
	}
	for _, log := range loggers {
		require.NoError(t, log.Close())
	}
	l.subscribe(subscriber.Config{From: subscriber.FromStart()}).expect(1, 100, perDatagram)
}

func TestLoggerRepairsFromDiskWhatHasLeftItsMemory(t *testing.T) {
	l := newLAN(t)
	host := l.Host("log")
	log := rig.Logger(t, host, logger.Config{Memory: 64 << 10})
	dropping(l.sub, originals(5))
	rig.Partition(l.pub, l.sub, testnet.Unicast)
	wait := rig.Block(l.sub, host, testnet.Unicast)
	sub := l.subscribe(subscriber.Config{})
	_, topic := l.publish(publisher.Config{Rate: 5000})
	rig.Publish(t, topic, 200, perDatagram)
	require.NoError(t, topic.WaitStable(rig.Context(t), topic.Last(), 1))
	wait.Remove()
	sub.expect(1, 200, perDatagram)
	require.NotZero(t, log.Stats().Repair.Repairs)
}

func TestLoggerRecordsOnlyItsTopicsAndNothingMarkedNoLog(t *testing.T) {
	l := newLAN(t)
	log := rig.Logger(t, l.Host("log"), logger.Config{Topics: []string{"md.#"}})
	pub := rig.Publisher(t, l.pub, publisher.Config{NoLog: []string{"*.scratch"}})
	for _, name := range []string{"other", "md.scratch", "md.kept"} {
		rig.Publish(t, rig.Topic(t, pub, name), 1, 10)
	}
	kept, scratch := rig.Topic(t, pub, "md.kept"), rig.Topic(t, pub, "md.scratch")
	require.NoError(t, kept.WaitStable(rig.Context(t), kept.Last(), 1))
	require.ErrorIs(t, scratch.WaitStable(t.Context(), scratch.Last(), 1), transport.ErrInvalid)
	require.NoError(t, pub.Close())
	require.Equal(t, 1, log.Stats().Streams)
}

func TestSecondLoggerOnADirectoryIsRefused(t *testing.T) {
	testnet.Isolated(t)
	dir := t.TempDir()
	first, err := logger.Open(logger.Config{Dir: dir})
	require.NoError(t, err)
	defer first.Close()
	_, err = logger.Open(logger.Config{Dir: dir})
	require.ErrorIs(t, err, store.ErrLocked)
}

func TestBadDiskIsLoudStopsAcknowledgementsAndRewindsNothing(t *testing.T) {
	for name, set := range map[string]func(*memfs.FS, bool){
		"failing": (*memfs.FS).SetFailing,
		"full": func(disk *memfs.FS, full bool) {
			disk.SetCapacity(map[bool]int64{true: 1, false: 1 << 40}[full])
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLAN(t)
			var log logText
			disk := memfs.New()
			all, _ := pattern.ParseTopics([]string{"#"})
			network := transport.Network{Log: log.logger()}
			rig.Open(t, l.Host("log"), &network, func() (*archive.Archive, error) {
				return archive.Open(archive.Config{Node: driver.Config{Network: network, Topics: all}, Dir: "log", Memory: 8 << 20, Store: store.Options{FS: disk, QueueBytes: 256 << 10}})
			})
			l.sub.Loss(0.1)
			rig.Partition(l.pub, l.sub, testnet.Unicast)
			sub := l.subscribe(subscriber.Config{})
			_, topic := l.publish(publisher.Config{Rate: 10_000})
			rig.Publish(t, topic, 100, 1000)
			require.NoError(t, topic.WaitStable(rig.Context(t), topic.Last(), 1))

			set(disk, true)
			rig.Publish(t, topic, 1000, 1000)
			sub.expect(1, 1100, 1000)
			rig.Eventually(t, "it says so", func() bool { return log.count("level=ERROR") == 1 })
			require.EqualValues(t, 100, topic.Stable(1).Sequence)

			set(disk, false)
			require.NoError(t, topic.WaitStable(rig.Context(t), topic.Last(), 1))
			require.Equal(t, 1, log.count("written again"))
		})
	}
}

func TestJournalDeliversAnEarlierRunBeforeTheNewOne(t *testing.T) {
	l := newLAN(t)
	dir := t.TempDir()
	log := rig.Logger(t, l.Host("log"), logger.Config{})
	sub := l.subscribe(subscriber.Config{})
	cut := l.pub.Cut()
	pub, topic := l.publish(publisher.Config{Journal: dir})
	rig.Publish(t, topic, 1000, 1000)
	require.NoError(t, topic.WaitStable(rig.Context(t), topic.Last(), 0))
	require.NoError(t, pub.Close())
	cut.Remove()

	pub, topic = l.publish(publisher.Config{Journal: dir})
	rig.Publish(t, topic, 10, 20)
	sub.expect(1, 1000, 1000)
	sub.expect(1, 10, 20)
	require.NoError(t, pub.Close())
	require.Equal(t, 2, log.Stats().Streams)
	require.Zero(t, log.Stats().Missing)
}
