package mold

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seqcast/seqcast/nak"
	"github.com/seqcast/seqcast/transport"
)

// tracedFramer notes a framer's packets as SESSION:SEQUENCE+COUNT.
type tracedFramer struct {
	framer
	t     *testing.T
	trace []string
}

func newFramer(t *testing.T, name string) *tracedFramer {
	f := &tracedFramer{t: t, framer: framer{name: name, room: 100, memory: 1000, linger: time.Second, began: func(Session, transport.Sequence) {}}}
	f.send = func(datagram []byte) {
		h, _ := parseHeader(datagram)
		f.trace = append(f.trace, fmt.Sprintf("%s:%d+%d", h.session, h.first, h.count))
	}
	f.start(0)
	return f
}

func (f *tracedFramer) add(stream byte, session string, sequences ...transport.Sequence) {
	m := transport.Message{Position: transport.Position{Stream: transport.StreamID{stream}}}
	if padded := padSession(session); session != "" {
		m.Headers = []transport.Header{{Name: sessionHeader, Value: padded[:]}}
	}
	for _, m.Sequence = range sequences {
		require.NoError(f.t, f.message(0, &m))
	}
}

// expect ignores a packet that repeats the one before.
func (f *tracedFramer) expect(want string) {
	f.t.Helper()
	f.flush(0)
	assert.Equal(f.t, want, strings.Join(slices.Compact(f.trace), " "))
	f.trace = nil
}

func TestFeedKeepsTheFirstStreamsSequencesAndNumbersOthersOn(t *testing.T) {
	f := newFramer(t, "")
	f.add(0xAB, "", 50, 51)
	f.gap(0, &transport.GapError{Stream: transport.StreamID{0xAB}, First: 52, Last: 54})
	f.add(0xAB, "", 55)
	f.add(2, "", 1, 2)
	f.expect("AB00000000:50+0 AB00000000:50+2 AB00000000:55+3")
	for sequence, want := range map[transport.Sequence]transport.Position{7: {Stream: [16]byte{0xAB}, Sequence: 7}, 57: {Stream: [16]byte{2}, Sequence: 2}} {
		s, _ := f.current.numbers.from(sequence)
		assert.Equal(t, want, s.start)
	}
	assert.Equal(t, transport.Sequence(52), f.current.recent.gather(header{first: 51, count: 9}, 100, nil).next, "an answer stops at a hole")
	assert.True(t, f.current.recent.gather(header{first: 52, count: 9}, 100, nil).empty())
}

func TestFeedFollowsTheExchangeAcrossGatewaysAndSessions(t *testing.T) {
	f := newFramer(t, "")
	f.add(1, "MON", 10, 11)
	f.add(2, "MON", 11, 12)
	f.add(3, "MON", 20)
	f.gap(0, &transport.GapError{Stream: transport.StreamID{3}, First: 21, Last: 22})
	f.add(4, "TUE", 1)
	f.add(2, "MON", 13)
	f.expect("MON:10+0 MON:10+3 MON:20+1 MON:23+65535 TUE:1+0 TUE:1+1")
	assert.Equal(t, []uint64{2, 9}, []uint64{f.stats.Repeated, f.stats.Lost})
}

func TestNamedFeedIsOneSessionWithHeartbeatsAndARepeatedEnd(t *testing.T) {
	f := newFramer(t, "N")
	second := nak.Time(time.Second)
	f.tick(second)
	f.expect("N:1+0")
	f.add(1, "MON", 1)
	f.add(9, "", 1)
	f.add(1, "MON", 2)
	f.add(2, "TUE", 1)
	f.expect("N:1+0 N:1+4")
	f.tick(second - 1)
	f.expect("")
	f.tick(second)
	f.end(second)
	f.expect("N:5+0 N:5+65535")
	f.tick(2 * second)
	f.expect("N:5+65535")
	request := header{padSession("N"), 4, 1}
	assert.NotNil(t, f.find(request))
	f.tick(3 * second)
	assert.Nil(t, f.find(request))
}

func TestOneRequestersBudgetLeavesOthersTheirs(t *testing.T) {
	d, greedy := newDesk(), netip.MustParseAddr("10.0.0.1")
	for range budget {
		require.True(t, d.admit(0, greedy))
	}
	assert.False(t, d.admit(0, greedy))
	assert.True(t, d.admit(0, greedy.Next()))
	assert.True(t, d.admit(nak.Time(budgetPeriod), greedy))
}
