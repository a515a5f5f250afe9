package deliver

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqcast/seqcast/internal/proto/wire"
)

func TestDatagramsKeptInPlaceSurviveLaterReadsWithinTheBudget(t *testing.T) {
	const budget, size = readBufferReserve + 8*readBufferSize, 1408
	random := rand.New(rand.NewPCG(1, 1))
	sub := &Subscription{pool: pool{free: budget}}
	buffer := make([]byte, readBufferSize)
	var kept []*buffered
	var number wire.Number
	classes := map[class]int{}
	release := func(i int) {
		require.Equal(t, bytes.Repeat([]byte{byte(kept[i].number)}, size), kept[i].payload)
		sub.pool.put(kept[i])
		kept = slices.Delete(kept, i, i+1)
	}
	for range 500 {
		sub.Lend()
		for payload := range slices.Chunk(buffer[:44*size], size) {
			number++
			copy(payload, bytes.Repeat([]byte{byte(number)}, size))
			if random.IntN(20) == 0 {
				d := sub.pool.get(&wire.Header{Number: number}, payload)
				kept = append(kept, d)
				classes[d.class]++
			}
		}
		buffer = sub.Reclaim(buffer)
		require.Len(t, buffer, readBufferSize)
		require.Positive(t, sub.pool.free)
		for len(kept) > 20 {
			release(random.IntN(len(kept)))
		}
	}
	for len(kept) > 0 {
		release(0)
	}
	require.Equal(t, budget, sub.pool.free)
	require.Positive(t, classes[inPlace])
	require.Positive(t, classes[ethernet], "copies, once few datagrams pin many runs")
}

func TestSparesOfChangingSizesStayWithinTheBudget(t *testing.T) {
	const budget = 1 << 20
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	random, p, payload := rand.New(rand.NewPCG(2, 2)), pool{free: budget}, make([]byte, sizes[ethernet])
	kept := make([]*buffered, 0, budget/heldOverhead)
	drain := func(down int) {
		random.Shuffle(len(kept), func(i, j int) { kept[i], kept[j] = kept[j], kept[i] })
		for _, d := range kept[down:] {
			p.put(d)
		}
		kept = slices.Delete(kept, down, len(kept))
	}
	before := heap()
	for round := range 40 {
		for p.free > budget/4 {
			kept = append(kept, p.get(&wire.Header{}, payload[:sizes[small+class(round%2)]]))
		}
		drain(len(kept) / 3)
	}
	drain(0)
	require.Less(t, heap()-before, budget*5/4)
	runtime.KeepAlive(&p)
	runtime.KeepAlive(kept)
}

func TestThePoolKeepsOnlyWhatItHasLatelyNeeded(t *testing.T) {
	p, payload, now := pool{free: 64 << 20}, make([]byte, sizes[ethernet]), wire.Time(time.Hour)
	backlogs := func(datagrams int) {
		for range 3 * spareLife / time.Second {
			held := make([]item, datagrams)
			for i := range held {
				held[i].datagram = p.get(new(wire.Header), payload)
			}
			p.putAll(held)
			now = now.Add(time.Second)
			p.review(now)
		}
	}
	backlogs(10_000)
	require.Zero(t, p.generation, "a steady load allocates once")
	backlogs(10)
	require.Less(t, p.idle(), slabBytes)
	backlogs(1)
	require.EqualValues(t, 1, p.generation, "a small pool stays")
}
