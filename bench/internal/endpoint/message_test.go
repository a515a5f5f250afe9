package endpoint

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTallyAcceptsOnlyAWholeRoundInOrder(t *testing.T) {
	other := firstLabel(1)
	for name, c := range map[string]struct {
		lanes   int
		joining bool
		labels  []label
		err     string
	}{
		"whole":                 {1, false, []label{0, 1, 2 | lastMark}, ""},
		"two lanes":             {2, false, []label{0, other, 1 | lastMark, other + 1 | lastMark}, ""},
		"late start of warm-up": {1, true, []label{5, 6 | lastMark}, ""},
		"late start":            {1, false, []label{5}, "5 in place of 0"},
		"gap":                   {1, false, []label{0, 2 | lastMark}, "2 in place of 1"},
		"gap in warm-up":        {1, true, []label{5, 7}, "7 in place of 6"},
		"duplicate":             {1, false, []label{0, 0}, "0 in place of 1"},
		"unknown lane":          {1, false, []label{other}, "foreign"},
	} {
		t.Run(name, func(t *testing.T) {
			tally, data := newTally(c.lanes, c.joining), make([]byte, 32)
			for i, l := range c.labels {
				l.put(data)
				require.Equal(t, i < len(c.labels)-1, tally.add(data), "message %d", i)
			}
			if c.err != "" {
				require.ErrorContains(t, tally.err, c.err)
				return
			}
			require.NoError(t, tally.err)
			require.EqualValues(t, len(c.labels), tally.messages)
			require.EqualValues(t, 32*len(c.labels), tally.bytes)
		})
	}
}
