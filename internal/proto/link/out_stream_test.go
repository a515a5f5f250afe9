package link

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqcast/seqcast/internal/proto/presence"
	"github.com/seqcast/seqcast/internal/proto/wire"
)

func TestAStreamKeepsNothingOfABacklogThatHasLeft(t *testing.T) {
	heap := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	s := &outStream{out: new(Out), held: map[wire.Number][]byte{}}
	before := heap()
	for n := range wire.Number(maxWindow) {
		s.Accept(0, &presence.Input{Header: wire.Header{Number: 1 + n}, Datagram: []byte{1}})
	}
	for n := range wire.Number(maxWindow) {
		require.NotNil(t, s.take(1+n))
	}
	require.Less(t, heap()-before, int64(maxWindow*8))
	require.Zero(t, s.out.free)
}
