package e2e

import (
	"net/netip"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqcast/seqcast/internal/rig"
	"github.com/seqcast/seqcast/multicast"
	"github.com/seqcast/seqcast/publisher"
	"github.com/seqcast/seqcast/subscriber"
	"github.com/seqcast/seqcast/testnet"
	"github.com/seqcast/seqcast/transport"
)

var _ = netip.Addr{}
var _ multicast.Config

func BenchmarkThroughput(b *testing.B) {
	net := testnet.New(b, testnet.Config{})
	sub := rig.Subscriber(b, net.Host("sub"), subscriber.Config{Topics: []string{"feed"}})
	pub := rig.Publisher(b, net.Host("pub"), publisher.Config{})
	topic := rig.Topic(b, pub, "feed")
	data, ctx := make([]byte, 32), rig.Context(b)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	b.ResetTimer()
	start := time.Now()
	go func() {
		for range b.N {
			if err := topic.Publish("", data); err != nil {
				b.Error(err)
			}
		}
	}()
	var m transport.Message
	for range b.N {
		if err := sub.Receive(ctx, &m); err != nil {
			require.NoError(b, err)
		}
	}
	b.StopTimer()
	runtime.ReadMemStats(&after)
	b.ReportMetric(float64(b.N)/time.Since(start).Seconds(), "msg/s")
	b.Log(after.Mallocs-before.Mallocs, pub.Stats().Datagrams, sub.Stats().Receive)
}
