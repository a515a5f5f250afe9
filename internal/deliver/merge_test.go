package deliver

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqcast/seqcast/internal/wire"
	"github.com/seqcast/seqcast/transport"
)

func TestLaterCoversWhatEitherDoesAndEarlierWhatBothDo(t *testing.T) {
	const streams, length = 4, 6
	r := rand.New(rand.NewPCG(1, 2))
	random := func() *Cursor {
		c := NewCursor(wire.Time(1+r.IntN(3)), 0)
		for id := range byte(streams) {
			switch e := (entry{topic: "t", next: transport.Sequence(1 + r.IntN(length))}); r.IntN(4) {
			case 0:
				c.streams[transport.StreamID{id}] = e
			case 1:
				c.streams[transport.StreamID{id}] = entry{state: abandoned, next: e.next, finished: 9}
			case 2:
				c.streams[transport.StreamID{id}] = entry{state: ended, next: length + 1, finished: 9}
			}
		}
		return c
	}
	for range 500 {
		a, b := random(), random()
		later, earlier := Later(a, b), Earlier(a, b)
		for id := range byte(streams) {
			for sequence := range transport.Sequence(length) {
				p := transport.Position{Stream: transport.StreamID{id}, Sequence: sequence + 1}
				require.Equal(t, a.Covers(p) || b.Covers(p), later.Covers(p))
				require.Equal(t, a.Covers(p) && b.Covers(p), earlier.Covers(p))
			}
		}
		require.Equal(t, min(a.Since, b.Since), later.Since)
		require.Equal(t, later.Append(nil), Later(b, a).Append(nil))
		require.Same(t, later, Later(later, a))
		require.Same(t, earlier, Earlier(earlier, b))
	}
}

func TestAStreamThatOneCursorHasForgottenStaysFinished(t *testing.T) {
	id := transport.StreamID{1}
	remembers, forgot := NewCursor(1, 0), NewCursor(1, 0)
	remembers.streams[id], forgot.forgotten = entry{state: ended, next: 5, finished: 7}, 8
	require.True(t, Earlier(remembers, forgot).Covers(transport.Position{Stream: id, Sequence: 4}))
	require.Same(t, forgot, Later(remembers, forgot))
}

func TestWhenAStreamWasFinishedIsNoProgress(t *testing.T) {
	id := transport.StreamID{1}
	behind, ahead := NewCursor(1, 0), NewCursor(1, 0)
	behind.streams[id], ahead.streams[id] = entry{state: ended, next: 5, finished: 9}, entry{state: ended, next: 5, finished: 7}
	require.Same(t, ahead, Later(ahead, behind))
	ahead.Rewind(transport.StreamID{2}, "t", 3)
	require.Same(t, ahead, Later(behind, ahead))
}
