package nak

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// modelSize is the numbers that the models cover, one element for each.
const modelSize = 80

func randomRange(r *rand.Rand, lowest uint64) Range[uint64] {
	first := lowest + r.Uint64N(modelSize-lowest)
	return Range[uint64]{first, min(first+r.Uint64N(1<<r.IntN(5)), modelSize-1)}
}

func TestSetAgreesWithAnArrayOfFlags(t *testing.T) {
	for seed := range uint64(50) {
		r := rand.New(rand.NewPCG(seed, 0))
		var set Set[uint64]
		var model [modelSize]bool
		for step := range 100 {
			span, add := randomRange(r, 0), r.IntN(2) == 0
			if add {
				set.Add(span)
			} else {
				set.Remove(span)
			}
			for i := range span.Len() {
				model[span.First+i] = add
			}
			var want Set[uint64]
			for n := range uint64(modelSize) {
				if model[n] != set.Contains(n) {
					t.Fatalf("seed %d, step %d: wrong about %d in %v", seed, step, n, set)
				}
				if model[n] && n > 0 && model[n-1] {
					want[len(want)-1].Last = n
				} else if model[n] {
					want = append(want, Range[uint64]{n, n})
				}
			}
			require.True(t, slices.Equal(want, set), "seed %d, step %d: got %v, want %v", seed, step, set, want)
			want = slices.DeleteFunc(want, func(x Range[uint64]) bool { return x.Last < span.First })
			require.True(t, slices.Equal(want, set.From(span.First)))
		}
	}
}
