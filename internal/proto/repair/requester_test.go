package repair

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqcast/seqcast/internal/proto/contract"
	"github.com/seqcast/seqcast/internal/proto/presence"
	"github.com/seqcast/seqcast/internal/proto/wire"
)

func TestARequesterThatHasStoppedAskingKeepsOnlyItsCounts(t *testing.T) {
	s := &Server{ep: new(presence.Endpoint), requesters: map[requesterKey]*requester{}}
	now := wire.Time(time.Hour)
	ask := func(addr string) *requester {
		r := s.identify(now, contract.Addr{At: netip.MustParseAddrPort(addr)}, "t")
		r.Naks++
		return r
	}
	gone, busy := ask("10.0.0.1:1"), ask("10.0.0.2:1")
	gone.backoff.lowered, busy.backoff.lowered = minRate, minRate
	for range 3 * requesterIdle / time.Second {
		now = now.Add(time.Second)
		s.Tick(now)
		ask("10.0.0.2:1")
	}
	require.Nil(t, gone.backoff)
	require.Equal(t, minRate, busy.backoff.rate())
	require.Equal(t, maxRate, ask("10.0.0.1:1").backoff.rate())
	require.EqualValues(t, 2, s.Stats().Requesters[1].Naks)
}
