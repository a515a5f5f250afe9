package store

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqcast/seqcast/internal/proto/wire"
)

func TestTheQueueKeepsOnlyTheChunksThatItHasLatelyNeeded(t *testing.T) {
	var q queue
	now := wire.Time(time.Hour)
	made := map[*chunk]bool{}
	use := func(chunks int, length time.Duration) {
		for range length / time.Second {
			for range chunks {
				c := q.tail(1)
				c.closed = true
				made[c] = true
			}
			now = now.Add(time.Second)
			q.shed(now)
			for range chunks {
				q.pop()
			}
		}
	}
	use(100, 3*spareLife)
	require.Len(t, made, 100, "a steady load allocates once")
	use(1, 3*spareLife)
	require.Len(t, q.spare, 1+keptSpares)
	require.Len(t, made, 100)
}
