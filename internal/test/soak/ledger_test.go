package main

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqcast/seqcast/transport"
)

var testStream = transport.StreamID{15: 1}

func got(who string, first, last transport.Sequence) (records []record) {
	for n := first; n <= last; n++ {
		m := content(transport.Position{Stream: testStream, Sequence: n})
		r := delivery(&m)
		r.From = who
		records = append(records, r)
	}
	return records
}

func lost(who string, first, last transport.Sequence) []record {
	return []record{{Kind: gap, From: who, Stream: testStream, First: first, Last: last}}
}

func unanswered(who string, first, last transport.Sequence) []record {
	records := lost(who, first, last)
	records[0].Cause = transport.CauseUnanswered
	return records
}

func news(k kind, who string) []record { return []record{{Kind: k, From: who}} }

// audit enters the steps after 100 messages were sent, of which 90 are safe.
func audit(reader role, steps [][]record) error {
	readers := []spec{{Name: "a", Role: reader}}
	if reader == shareRole {
		readers = append(readers, spec{Name: "b", Role: reader})
	}
	l := newLedger(readers)
	sent := record{Kind: sending, From: "pub", Stream: testStream, Last: 100, Safe: 90}
	for _, r := range append([]record{sent}, slices.Concat(steps...)...) {
		if err := l.enter(r); err != nil {
			return err
		}
	}
	return l.owed()
}

func TestLedgerAllowsOnlyWhatIsPromised(t *testing.T) {
	type steps = [][]record
	kill, crash, commit := news(exited, "pub"), news(exited, "a"), news(committed, "a")
	closed := []record{{Kind: ended, From: "pub", Stream: testStream, Last: 100, Safe: 100}, kill[0]}
	out, back := news(loggersOut, "logger"), news(loggersBack, "logger")
	silence, heard := news(silenced, "pub"), news(heardAgain, "pub")
	spare := []record{{Kind: sending, From: "spare", Stream: testStream, Last: 110, Spare: true}}
	mark, down := news(marked, "a"), news(shareDown, "a")
	m := content(transport.Position{Stream: testStream, Sequence: 1})
	m.Data[3] ^= 1
	damaged := delivery(&m)
	damaged.From = "a"

	for _, c := range []struct {
		name   string
		reader role
		steps  steps
		want   string
	}{
		{"everything once", plainRole, steps{got("a", 1, 100), closed}, ""},
		{"nothing at all", plainRole, steps{closed}, "never got message 1 "},
		{"the last one missing", plainRole, steps{got("a", 1, 99), closed}, "never got message 100"},
		{"one skipped", plainRole, steps{got("a", 1, 5), got("a", 7, 100)}, "6 was due"},
		{"one repeated", plainRole, steps{got("a", 1, 5), got("a", 5, 100)}, "6 was due"},
		{"one damaged", plainRole, steps{{damaged}}, "content is wrong"},
		{"one invented", plainRole, steps{got("a", 1, 101)}, "never published"},
		{"a gap in a live stream", plainRole, steps{got("a", 1, 94), lost("a", 95, 96)}, "may be lost"},
		{"a gap in what was safe", plainRole, steps{got("a", 1, 89), kill, lost("a", 90, 96)}, "may be lost"},
		{"gaps after what was safe", plainRole, steps{got("a", 1, 90), kill, lost("a", 91, 92), got("a", 93, 95), lost("a", 96, 0)}, ""},
		{"a tail that hides what was safe", plainRole, steps{got("a", 1, 89), kill, lost("a", 90, 0)}, "never got message 90"},
		{"a tail after a spare copy's death", plainRole, steps{spare, got("a", 1, 95), news(exited, "spare"), lost("a", 96, 0)}, "not killed"},
		{"a gap after it", plainRole, steps{spare, got("a", 1, 95), news(exited, "spare"), lost("a", 96, 97)}, "may be lost"},
		{"what only the spare sent", plainRole, steps{spare, got("a", 1, 100), closed}, "never got message 101"},
		{"a death not reported", plainRole, steps{got("a", 1, 95), kill}, "never told"},
		{"a closed stream abandoned", plainRole, steps{got("a", 1, 100), closed, lost("a", 101, 0)}, "not killed"},
		{"a tail while cut off", plainRole, steps{got("a", 1, 5), news(cutOff, "a"), lost("a", 6, 0), got("a", 6, 100)}, ""},
		{"a repeat after the cursor", durableRole, steps{got("a", 1, 5), commit, got("a", 6, 9), crash, commit, crash, got("a", 6, 100)}, ""},
		{"a repeat before the cursor", durableRole, steps{got("a", 1, 5), commit, crash, got("a", 5, 100)}, "cursor after 5"},
		{"a skip across a crash", durableRole, steps{got("a", 1, 5), crash, got("a", 7, 100)}, "read up to 5"},
		{"a hand-over with repeats", shareRole, steps{got("a", 1, 70), crash, got("b", 50, 100)}, ""},
		{"a hand-over that skips", shareRole, steps{got("a", 1, 70), got("b", 72, 100)}, "never got message 71"},
		{"a tail of a silent publisher", plainRole, steps{got("a", 1, 5), silence, lost("a", 6, 0), heard, got("a", 6, 100)}, ""},
		{"a silent publisher never resumed", plainRole, steps{got("a", 1, 5), silence, lost("a", 6, 0), heard}, "never got message 6"},
		{"a gap of a silent publisher", plainRole, steps{got("a", 1, 5), silence, unanswered("a", 6, 9)}, "may be lost"},
		{"a tail after the silence", plainRole, steps{got("a", 1, 5), silence, heard, lost("a", 6, 0)}, "not killed"},
		{"a tail for another's silence", plainRole, steps{got("a", 1, 5), news(silenced, "other"), lost("a", 6, 0)}, "not killed"},
		{"a gap while cut off", plainRole, steps{got("a", 1, 5), news(cutOff, "a"), unanswered("a", 6, 9)}, "may be lost"},
		{"unanswered with no holder in reach", plainRole, steps{closed, out, unanswered("a", 1, 9), got("a", 10, 100)}, ""},
		{"another cause with no holder in reach", plainRole, steps{closed, out, lost("a", 1, 9)}, "only silent"},
		{"unanswered with the publisher in reach", plainRole, steps{out, unanswered("a", 1, 9)}, "may be lost"},
		{"unanswered with the loggers back", plainRole, steps{closed, out, back, unanswered("a", 1, 9)}, "may be lost"},
		{"a cursor that passes absent loggers", durableRole, steps{closed, out, unanswered("a", 1, 9)}, "must wait"},
		{"a share that passes absent loggers", shareRole, steps{closed, out, unanswered("a", 1, 9)}, "must wait"},
		{"a tail that the loggers make good", durableRole, steps{got("a", 1, 5), closed, out, lost("a", 6, 0), back, got("a", 6, 100)}, ""},
		{"a tail that they do not", durableRole, steps{got("a", 1, 5), closed, out, lost("a", 6, 0), back}, "never got message 6"},
		{"a share restarted near its place", shareRole, steps{got("a", 1, 50), mark, got("a", 51, 70), down, got("b", 51, 100)}, ""},
		{"a share restarted far back", shareRole, steps{got("a", 1, 50), mark, got("a", 51, 70), down, got("b", 50, 100)}, "handled up to 50"},
		{"a share restarted from now", shareRole, steps{got("a", 1, 50), mark, down, got("b", 60, 100)}, "never got message 51"},
		{"members that stop apart in what was not safe", shareRole, steps{got("a", 1, 92), got("b", 97, 97), kill, lost("b", 98, 0), lost("a", 93, 0)}, ""},
		{"a hole before every member's tail", shareRole, steps{got("a", 1, 92), got("b", 97, 97), kill, lost("b", 98, 0)}, "never got message 93"},
		{"a key out of order", shareRole, steps{got("a", 2, 64), got("b", 65, 65)}, "no member has had 1,"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if err := audit(c.reader, c.steps); c.want == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, c.want)
			}
		})
	}
}

func TestEachShareMustRecoverWhatWasSentBeforeAnOutageEnded(t *testing.T) {
	l := newLedger([]spec{{Name: "a", Role: shareRole, Share: "x"}, {Name: "b", Role: shareRole, Share: "y"}})
	enter := func(records ...record) {
		for _, r := range records {
			require.NoError(t, l.enter(r))
		}
	}
	enter(record{Kind: sending, From: "pub", Stream: testStream, Last: 10})
	sent := l.sent()
	enter(record{Kind: sending, From: "pub", Stream: testStream, Last: 20})
	enter(got("a", 1, 10)...)
	enter(got("b", 1, 9)...)
	require.ErrorContains(t, l.lacking(sent), "share y never got message 10")
	enter(got("b", 10, 10)...)
	require.NoError(t, l.lacking(sent))
}

func TestFarReaderIsOwedWhatTheSourceSent(t *testing.T) {
	l := newLedger(slices.DeleteFunc(slices.Clone(cast), func(s spec) bool { return s.Bridge != 1 }))
	sent := record{Kind: sending, From: "pub", Stream: testStream, Last: 10}
	for _, r := range slices.Concat([]record{sent}, got("far-1", 1, 9), news(cutOff, "bridge-in-1"), news(exited, "bridge-out-1")) {
		require.NoError(t, l.enter(r))
	}
	require.ErrorContains(t, l.owed(), "far-1 never got message 10")
	require.ErrorContains(t, l.enter(lost("far-1", 10, 0)[0]), "not killed", "a bridge's failure excuses no tail")
	require.ErrorContains(t, l.enter(unanswered("far-1", 10, 10)[0]), "may be lost")
	require.NoError(t, l.enter(got("far-1", 10, 10)[0]))
	require.NoError(t, l.owed())
}
