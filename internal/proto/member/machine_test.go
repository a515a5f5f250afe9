package member

import (
	"encoding/binary"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqcast/seqcast/internal/proto/cursor"
	"github.com/seqcast/seqcast/internal/proto/recv"
	"github.com/seqcast/seqcast/internal/proto/wire"
	"github.com/seqcast/seqcast/transport"
)

// stillReader stands at one cursor, and counts how often it is asked for it.
type stillReader struct {
	at    *cursor.Cursor
	asked int
}

func (r *stillReader) Cursor() *cursor.Cursor {
	r.asked++
	return r.at.Clone()
}

func (*stillReader) Passed() uint64 { return 0 }

// bus runs machines that hear each other at once, with no logger.
type bus struct {
	t        *testing.T
	now      wire.Time
	machines []*Machine
	reader   stillReader
	sent     int // bytes
}

func (b *bus) join() *Machine {
	m := New(b.now, Config{Self: memberID{byte(len(b.machines) + 1)}, Start: cursor.New(today, 0), Log: slog.New(slog.DiscardHandler)})
	b.machines = append(b.machines, m)
	b.search(m, nil, nil)
	return m
}

// search runs a member's next search, in which each step has these loggers and that gap.
func (b *bus) search(m *Machine, loggers []recv.Logger, gap *transport.GapError) {
	m.SeeLoggers(loggers)
	s := m.NextSearch(b.now)
	require.NotNil(b.t, s)
	for !s.Done() {
		if gap != nil {
			s.Gap(b.now, gap)
		}
		s.CaughtUp()
		s.Poll(b.now, loggers, false)
	}
	m.Searched(b.now, s)
}

func (b *bus) run(d time.Duration) {
	for end := b.now.Add(d); b.now < end; b.now = b.now.Add(beatEvery) {
		for _, m := range b.machines {
			out, err := m.Tick(b.now)
			require.NoError(b.t, err)
			b.sent += len(out.Beat) + len(out.Checkpoint)
			for _, peer := range b.machines {
				if out.Beat != nil {
					peer.Hear(b.now, m.config.Self, out.Beat)
				}
			}
			duties := m.Attend(b.now)
			if duties.Seek != nil {
				m.Resume(b.now, &b.reader)
			}
			m.Commit()
		}
	}
}

func newBus(t *testing.T) *bus {
	return &bus{t: t, now: today, reader: stillReader{at: cursor.New(today, 0)}}
}

func TestAnIdleShareTouchesNoCursor(t *testing.T) {
	b := newBus(t)
	for i := range uint32(10_000) {
		var id transport.StreamID
		binary.BigEndian.PutUint32(id[:], i)
		b.reader.at.Rewind(id, "jobs", 2)
	}
	first := b.join()
	b.join()
	b.run(tidiedAfter + 10*time.Second)
	held, _ := first.Held()
	require.Equal(t, Slots/2, held)
	require.True(t, first.committed.positions[0].Level(b.reader.at))

	const idle = 3 * time.Minute
	asked, sent := b.reader.asked, b.sent
	allocations := testing.AllocsPerRun(1, func() { b.run(idle / 2) })
	require.Equal(t, asked, b.reader.asked)
	beats := float64(2 * idle / 2 / beatEvery)
	require.Less(t, allocations/beats, 50.0, "to parse a cursor takes an allocation for each stream")
	require.Less(t, b.sent-sent, 2*7*len(first.outbox.positions), "each logs them once a minute, and beats them less often")
}

func TestACursorThatShrinksAfterTheLastMessageIsStillCommitted(t *testing.T) {
	b := newBus(t)
	m := b.join()
	b.run(2 * time.Second)
	asked := b.reader.asked
	m.Admit(new(transport.Message))
	b.run(time.Second)
	require.Equal(t, asked+1, b.reader.asked)
	b.run(10 * tidiedAfter)
	require.Equal(t, asked+2, b.reader.asked)
}

func TestPositionsFoundLostAfterAProvisionalStartMeanTheOldestData(t *testing.T) {
	b := newBus(t)
	m := b.join()
	b.run(2 * time.Second)
	require.Zero(t, m.committed.positions[0].At)
	b.search(m, answering, &transport.GapError{Stream: transport.StreamID{9}, First: 1, Last: 3})
	duties := m.Attend(b.now)
	require.EqualValues(t, 1, duties.Seek.At)
}

func TestWithNoLoggerTheCheckpointsOfAMemberThatLeftAreNotMissed(t *testing.T) {
	b := newBus(t)
	m := b.join()
	b.run(2 * time.Second)
	before := m.committed.founding
	b.search(m, []recv.Logger{{Log: logA}}, &transport.GapError{Stream: transport.StreamID{9}, First: 1, Last: 3})
	require.Equal(t, before, m.committed.founding)
}

func TestExpiredCheckpointsOfASettledShareChangeNothing(t *testing.T) {
	b := newBus(t)
	m := b.join()
	b.search(m, answering, nil)
	b.run(2 * time.Second)
	founded := m.committed.founding.Time
	b.search(m, []recv.Logger{{Log: logB, Records: true, Listed: true}}, &transport.GapError{Stream: transport.StreamID{9}, First: 1, Last: 3})
	require.Equal(t, founding{Time: founded, Since: today, Searched: []wire.LoggerID{logA, logB}}, m.committed.founding)
}

func TestTwoThatFoundAShareAtOnceAgreeBeforeEitherReads(t *testing.T) {
	b := newBus(t)
	first := b.join()
	b.now++
	second := b.join()
	b.run(aloneAfter)
	var beats [][]byte
	for i, m := range b.machines {
		out, err := m.Tick(b.now.Add(time.Duration(i)))
		require.NoError(t, err)
		require.False(t, m.committed.empty())
		held, _ := m.Held()
		require.Zero(t, held)
		beats = append(beats, out.Beat)
	}
	first.Hear(b.now, second.config.Self, beats[1])
	second.Hear(b.now, first.config.Self, beats[0])
	require.Equal(t, first.committed.founding, second.committed.founding)
}

// Each publisher dies with a last message that only one member got, and then the keys change hands.
func TestDeadPublishersDoNotSplitThePositionsForGood(t *testing.T) {
	for name, lucky := range map[string]func(c *cursor.Cursor, id transport.StreamID){
		"it read further": func(c *cursor.Cursor, id transport.StreamID) {
			c.Streams[id] = cursor.Entry{State: cursor.Abandoned, Next: 9}
		},
		"it knew of more": func(c *cursor.Cursor, id transport.StreamID) {
			c.Streams[id] = cursor.Entry{State: cursor.Abandoned, Next: 5, Last: 3}
		},
		"it died too": func(c *cursor.Cursor, id transport.StreamID) { c.Rewind(id, "jobs", 9) },
	} {
		t.Run(name, func(t *testing.T) {
			b := newBus(t)
			m := b.join()
			b.join()
			b.run(2 * readerGrace)
			for death := range 8 {
				id := transport.StreamID{byte(1 + death)}
				b.reader.at.Streams[id] = cursor.Entry{State: cursor.Abandoned, Next: 5}
				further := b.reader.at.Clone()
				lucky(further, id)
				var itsKeys slotSet
				for slot := range Slots {
					if slot>>death&1 == 1 {
						itsKeys.add(slot)
					}
				}
				for _, each := range b.machines {
					each.committed.positions.advance(itsKeys, further)
					each.reading.ahead.merge(each.reading.active, &each.committed.positions)
					each.Gap()
				}
				b.run(time.Second)
			}
			require.LessOrEqual(t, len(m.committed.positions.groups(allSlots)), 2+spareGroups)
			require.LessOrEqual(t, len(m.reading.ahead.groups(allSlots)), 2+spareGroups)
			for _, at := range m.committed.positions {
				require.Same(t, at, cursor.Later(at, b.reader.at), "no slot goes back before the reader")
			}
		})
	}
}
