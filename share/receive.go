package share

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/seqcast/seqcast/internal/deliver"
	"github.com/seqcast/seqcast/internal/selection"
	"github.com/seqcast/seqcast/subscriber"
	"github.com/seqcast/seqcast/transport"
)

// commitPatience is how long a hand-over waits for Commit once the application has come back for more.
const commitPatience = 5 * time.Second

// reading is one subscriber that serves all the slots held. It starts at the
// slot that is furthest behind. Only the goroutine that receives writes reader,
// ahead and the context.
type reading struct {
	reader *subscriber.Subscriber
	// ahead is where a slot stands, for as long as that is past the reader.
	ahead positions
	// active is the slots that the reader serves, and unhandled those with messages returned since Commit.
	active, unhandled slotSet
	gapUnhandled      bool
	overdueAt         time.Time // zero unless a hand-over waits for Commit

	delivered, lost, gaps uint64

	// wanted asks the goroutine that receives to call attend, and cancel ends its wait.
	wanted atomic.Bool
	parent <-chan struct{}
	ctx    context.Context
	cancel context.CancelFunc
}

// Receive waits for the next message of this member's keys and copies it into
// message, which the caller owns. Errors are as for subscriber.Subscriber.Receive.
// Every member reports a gap, as nobody can tell whose keys were in it.
func (m *Member) Receive(ctx context.Context, message *transport.Message) error {
	for {
		if m.ctx == nil || ctx.Done() != m.parent || m.ctx.Err() != nil {
			if err := ctx.Err(); err != nil {
				return err
			}
			m.watch(ctx)
		}
		if m.wanted.Load() {
			if _, err := m.attend(); err != nil {
				return err
			}
		}
		if m.reader == nil {
			<-m.ctx.Done()
			continue
		}
		switch err := m.reader.Receive(m.ctx, message); {
		case err == nil:
			if m.admit(message) {
				return nil
			}
		case !errors.Is(err, m.ctx.Err()):
			return m.report(err)
		}
	}
}

// TryReceive is Receive without the wait. It reports false when nothing is
// ready, and also when a hand-over starts to wait for Commit. Either way that
// is the moment to commit.
func (m *Member) TryReceive(message *transport.Message) (bool, error) {
	for {
		if m.wanted.Load() {
			if commitNow, err := m.attend(); commitNow || err != nil {
				return false, err
			}
		}
		if m.reader == nil {
			return false, nil
		}
		if ok, err := m.reader.TryReceive(message); !ok {
			return false, m.report(err)
		}
		if m.admit(message) {
			return true, nil
		}
	}
}

// Commit declares that everything returned so far has been handled. It does not
// wait: the other members learn of it within 250 ms, and the loggers within a second.
func (m *Member) Commit() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.failure != nil {
		return m.failure
	}
	return m.commit()
}

func (m *Member) commit() error {
	if m.reader == nil {
		return nil
	}
	at, err := deliver.ParseCursor(m.reader.Cursor())
	if err != nil {
		return err
	}
	moved := m.committed.advance(m.active, at)
	if m.ahead != (positions{}) {
		for c, which := range m.ahead.groups(m.active) {
			if c == nil {
				continue
			}
			moved = m.committed.advance(which, c) || moved
			if deliver.Later(at, c) == at {
				for slot := range which.all() {
					m.ahead[slot] = nil
				}
			}
		}
	}
	m.outbox.unshared, m.outbox.unlogged = m.outbox.unshared || moved, m.outbox.unlogged || moved
	m.unhandled, m.gapUnhandled, m.overdueAt = slotSet{}, false, time.Time{}
	m.release(m.roster.surplus)
	return nil
}

// admit reports whether a message is this member's to handle.
func (m *Member) admit(message *transport.Message) bool {
	slot := selection.Slot(message, slots)
	if c := m.ahead[slot]; c != nil && c.Covers(message.Position) {
		return false
	}
	m.mu.Lock()
	ours := m.active.has(slot)
	if ours {
		m.unhandled.add(slot)
		m.delivered++
	}
	m.mu.Unlock()
	return ours
}

// report counts err if it is a gap.
func (m *Member) report(err error) error {
	if err == nil {
		return nil
	}
	if gap := (*transport.GapError)(nil); errors.As(err, &gap) {
		m.mu.Lock()
		m.gapUnhandled, m.gaps, m.lost = true, m.gaps+1, m.lost+gap.Count()
		m.mu.Unlock()
	}
	return err
}

// release gives up slots at their committed positions. The lock is held.
func (m *Member) release(which slotSet) {
	if !which.empty() {
		m.roster.release(which)
		m.active, m.unhandled = m.active.without(which), m.unhandled.without(which)
		m.nudge()
	}
}

// interrupt has the goroutine that receives call attend. The lock is held.
func (m *Member) interrupt() {
	if m.wanted.Store(true); m.cancel != nil {
		m.cancel()
	}
}

func (m *Member) watch(ctx context.Context) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.cancel != nil {
		m.cancel()
	}
	m.parent = ctx.Done()
	m.ctx, m.cancel = context.WithCancel(ctx)
}

// attend does what only the goroutine that receives may do, and reports whether a hand-over has just begun to wait for Commit.
func (m *Member) attend() (commitNow bool, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.failure != nil {
		return false, m.failure
	}
	switch now := time.Now(); {
	case m.unhandled.empty() && !m.gapUnhandled:
		// Keep up with the others' messages, or quiet slots would fall behind the loggers' retention.
		if err := m.commit(); err != nil {
			return false, err
		}
	case m.roster.surplus.empty():
		m.overdueAt = time.Time{}
	case m.overdueAt.IsZero():
		m.overdueAt, commitNow = now.Add(commitPatience), true
	case now.After(m.overdueAt):
		m.log.Warn("handing keys over from the last commit, so their later messages repeat; call Commit whenever TryReceive reports false", slog.Duration("waited", commitPatience))
		m.release(m.roster.surplus)
	}
	if m.roster.held != m.active {
		if err := m.reopen(); err != nil {
			return false, err
		}
	}
	m.wanted.Store(false)
	return commitNow, nil
}

// reopen goes back for the slots that have been gained.
func (m *Member) reopen() error {
	var next positions
	for slot := range m.roster.held.all() {
		next[slot] = m.committed[slot]
	}
	if m.reader != nil {
		at, err := deliver.ParseCursor(m.reader.Cursor())
		if err != nil {
			return err
		}
		next.advance(m.active, at)
		for c, which := range m.ahead.groups(m.active) {
			if c != nil {
				next.advance(which, c)
			}
		}
	}
	var start *deliver.Cursor
	for c := range next.groups(m.roster.held) {
		if start == nil {
			start = c
		}
		start = deliver.Earlier(start, c)
	}
	c := m.config
	c.From, c.Cursor = subscriber.From{}, start.Append(nil)
	var reader *subscriber.Subscriber
	err := m.home.Do(func() (err error) {
		reader, err = subscriber.Open(c)
		return err
	})
	if err != nil {
		return err
	}
	if m.reader != nil {
		m.reader.Close()
	}
	m.reader, m.ahead, m.active = reader, next, m.roster.held
	return nil
}
