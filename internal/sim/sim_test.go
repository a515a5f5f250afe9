package sim

import (
	"flag"
	"io"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	seeds = flag.String("seeds", "1-300", "the seed, or the range FIRST-LAST, to run")
	story = flag.Bool("story", false, "print every step")
)

const maxFailures = 100

func storyWriter() io.Writer {
	if *story {
		return os.Stdout
	}
	return nil
}

func TestSeedsKeepThePromises(t *testing.T) {
	low, high, isRange := strings.Cut(*seeds, "-")
	if !isRange {
		high = low
	}
	first, err := strconv.ParseUint(low, 10, 64)
	require.NoError(t, err)
	last, err := strconv.ParseUint(high, 10, 64)
	require.NoError(t, err)

	defer debug.SetGCPercent(debug.SetGCPercent(1000)) // a run keeps little
	var sum Outcome
	for seed, failures := first, 0; seed <= last; seed++ {
		out, err := Run(seed, storyWriter())
		sum = Outcome{0, sum.Packets + out.Packets, sum.Messages + out.Messages, sum.Gaps + out.Gaps, sum.Fetched + out.Fetched, sum.Audits + out.Audits}
		if err != nil {
			t.Errorf("seed %d: %v\nreplay it with: go test ./internal/sim -run Seeds -seeds %[1]d -story", seed, err)
			failures++
			require.Less(t, failures, maxFailures, "stopped at seed %d", seed)
		}
	}
	t.Logf("seeds %d to %d: %d packets, %d messages delivered, %d gaps, %d datagrams over TCP, %d disks audited",
		first, last, sum.Packets, sum.Messages, sum.Gaps, sum.Fetched, sum.Audits)
	if last-first >= 200 {
		assert.Positive(t, min(sum.Messages, sum.Gaps, sum.Fetched, sum.Audits), "the scenarios no longer reach part of the protocol")
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	traces := map[uint32]bool{}
	for seed := range uint64(30) {
		first, firstErr := Run(seed, nil)
		again, againErr := Run(seed, io.Discard)
		require.Equal(t, first, again, "seed %d", seed)
		require.Equal(t, firstErr, againErr, "seed %d", seed)
		traces[first.Trace] = true
	}
	assert.Len(t, traces, 30)
}
