package share

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqcast/seqcast/subscriber"
	"github.com/seqcast/seqcast/testnet"
	"github.com/seqcast/seqcast/transport"
)

func TestARecallWithNoProgressSaysWhatItAwaits(t *testing.T) {
	t.Parallel()
	h := testnet.New(t, testnet.Config{}).Host("alone")
	m := &Member{side: transport.Network{Interfaces: []string{h.Interface()}}, log: slog.Default()}
	// With no logger, discovery takes far longer than this patience.
	err := h.Do(func() error {
		_, _, err := m.readCheckpoints("positions", subscriber.FromStart(), time.Nanosecond)
		return err
	})
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.ErrorContains(t, err, "waiting for the list of streams, with 0 loggers known")
}

func TestTheStreamFurthestBehindIsNamedFirst(t *testing.T) {
	late := transport.StreamID{2}
	stats := subscriber.Stats{Streams: []subscriber.StreamStats{{Stream: transport.StreamID{1}}, {Stream: late, Lag: 7}}}
	require.Contains(t, awaited(stats), "2 streams: "+late.String()+" (7 unread")
}
