package cursor

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqcast/seqcast/internal/proto/wire"
	"github.com/seqcast/seqcast/transport"
)

func TestLaterCoversWhatEitherDoesAndEarlierWhatBothDo(t *testing.T) {
	const streams, length = 4, 6
	r := rand.New(rand.NewPCG(1, 2))
	random := func() *Cursor {
		c := New(wire.Time(1+r.IntN(3)), 0)
		for id := range byte(streams) {
			switch e := (Entry{Topic: "t", Next: transport.Sequence(1 + r.IntN(length))}); r.IntN(4) {
			case 0:
				c.Streams[transport.StreamID{id}] = e
			case 1:
				c.Streams[transport.StreamID{id}] = Entry{State: Abandoned, Next: e.Next, Finished: 9}
			case 2:
				c.Streams[transport.StreamID{id}] = Entry{State: Ended, Next: length + 1, Finished: 9}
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
	remembers, forgot := New(1, 0), New(1, 0)
	remembers.Streams[id], forgot.Forgotten = Entry{State: Ended, Next: 5, Finished: 7}, 8
	require.True(t, Earlier(remembers, forgot).Covers(transport.Position{Stream: id, Sequence: 4}))
	require.Same(t, forgot, Later(remembers, forgot))
}

func TestWhenAStreamWasFinishedIsNoProgress(t *testing.T) {
	id := transport.StreamID{1}
	behind, ahead := New(1, 0), New(1, 0)
	behind.Streams[id], ahead.Streams[id] = Entry{State: Ended, Next: 5, Finished: 9}, Entry{State: Ended, Next: 5, Finished: 7}
	require.Same(t, ahead, Later(ahead, behind))
	ahead.Rewind(transport.StreamID{2}, "t", 3)
	require.Same(t, ahead, Later(behind, ahead))
}

// Each of a log's streams has its serial as its id and time, but for one whose clock is slow.
func TestMergingFoldedCursorsPassesNothingThatWasNotRead(t *testing.T) {
	const streams, slow = 12, 9
	r := rand.New(rand.NewPCG(3, 4))
	lastTime := func(serial byte) wire.Time {
		if serial == slow {
			return 1
		}
		return wire.Time(serial)
	}
	done := func(c *Cursor, serial byte) bool {
		if e, listed := c.Streams[transport.StreamID{serial}]; listed {
			return e.State == Ended
		}
		return c.hasFolded(Entry{Filing: Filing{Serial: wire.Revision(serial), LastTime: lastTime(serial)}})
	}
	random := func() *Cursor {
		c := New(1, 0)
		c.Fold = Fold{Log: wire.LoggerID{1}, Through: wire.Revision(r.IntN(streams))}
		for serial := byte(1); serial <= streams; serial++ {
			e := Entry{Topic: "t", Next: 2, Filing: Filing{Serial: wire.Revision(serial), LastTime: lastTime(serial)}}
			passed := c.Fold.Passes(e.Serial)
			switch kind := r.IntN(4); {
			case kind == 0:
				c.Streams[transport.StreamID{serial}] = e
			case kind == 1:
				e.State, e.Next = Ended, 3
				c.Streams[transport.StreamID{serial}] = e
			case passed:
				c.Fold.Latest = max(c.Fold.Latest, e.LastTime)
			}
		}
		return c
	}
	for range 2000 {
		a, b := random(), random()
		later, earlier := Later(a, b), Earlier(a, b)
		for serial := byte(1); serial <= streams; serial++ {
			require.Equal(t, done(a, serial) || done(b, serial), done(later, serial))
			require.Equal(t, done(a, serial) && done(b, serial), done(earlier, serial))
		}
	}
}

func TestGoingBackToAReaderChangesOnlyWhatItHasAbandoned(t *testing.T) {
	live, dead, behind, unlisted := transport.StreamID{1}, transport.StreamID{2}, transport.StreamID{3}, transport.StreamID{4}
	reader, c := New(1, 0), New(1, 0)
	reader.Streams = map[transport.StreamID]Entry{
		live:     {Topic: "t", Next: 5},
		dead:     {State: Abandoned, Next: 5},
		behind:   {State: Abandoned, Next: 5},
		someFeed: {State: Abandoned, Next: 5},
	}
	c.Streams = map[transport.StreamID]Entry{
		live:     {Topic: "t", Next: 9},
		dead:     {Topic: "t", Next: 9, Filing: Filing{Serial: 7}},
		behind:   {Topic: "t", Next: 2},
		someFeed: {State: Abandoned, Next: 9},
		unlisted: {State: Ended, Next: 9, Finished: 1},
	}
	before, want := c.Clone(), c.Clone()
	want.Streams[dead] = Entry{State: Abandoned, Next: 5, Filing: Filing{Serial: 7}}
	back := c.BackTo(reader)
	require.Equal(t, want, back)
	require.Equal(t, before, c)
	require.Same(t, back, back.BackTo(reader))
}
