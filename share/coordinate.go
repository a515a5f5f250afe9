package share

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/seqcast/seqcast/transport"
)

const (
	// Positions go into a beat when they have news, and otherwise every positionsEvery.
	positionsEvery = 2 * time.Second
	// They are logged when they have moved, at most every checkpointEvery, and
	// otherwise every refreshEvery, so that retention never takes the last copy.
	checkpointEvery = time.Second
	refreshEvery    = time.Minute
)

// outbox is when the peers and the loggers were last told, and whether they are owed positions.
type outbox struct {
	beatAt, sharedAt, loggedAt time.Time
	unshared, unlogged         bool
}

// absorb merges the positions of a beat or checkpoint.
func (m *Member) absorb(message *transport.Message) (s standing, hadPositions, ok bool) {
	s, p, err := decodeBeat(message.Data)
	if err != nil {
		m.warnOnce.Do(func() {
			m.log.Warn("ignoring unreadable messages on the share's own topics; run the same release on all members", slog.String("error", err.Error()))
		})
		return s, false, false
	}
	if p != nil {
		m.mu.Lock()
		m.committed.merge(p)
		m.mu.Unlock()
	}
	return s, p != nil, true
}

// listen feeds the roster with the peers' beats until the member closes.
func (m *Member) listen() {
	var message transport.Message
	var gap *transport.GapError
	for {
		switch err := m.peers.Receive(context.Background(), &message); {
		case errors.As(err, &gap):
			m.mu.Lock()
			m.roster.missed(gap.Stream)
			m.mu.Unlock()
		case err != nil:
			m.fail(err)
			return
		case message.Stream != m.roster.self:
			if s, hadPositions, ok := m.absorb(&message); ok {
				m.mu.Lock()
				m.roster.hear(time.Now(), message.Stream, s, hadPositions)
				m.mu.Unlock()
				m.nudge()
			}
		}
	}
}

// coordinate beats and hands slots over whatever the application is doing, so
// that a slow handler is never taken for dead.
func (m *Member) coordinate() {
	ticker := time.NewTicker(beatEvery / 4)
	defer ticker.Stop()
	for {
		if err := m.tell(m.step(time.Now())); err != nil {
			m.fail(err)
			return
		}
		select {
		case <-ticker.C:
		case <-m.nudged:
		case <-m.done:
			return
		}
	}
}

func (m *Member) nudge() {
	select {
	case m.nudged <- struct{}{}:
	default:
	}
}

// telling is what is due to be sent.
type telling struct {
	standing                standing
	positions               positions
	beat, share, checkpoint bool
}

func (m *Member) step(now time.Time) (t telling) {
	m.mu.Lock()
	defer m.mu.Unlock()
	r, o := m.roster, &m.outbox
	r.step(now)
	if r.settled && m.start != nil {
		o.unlogged = m.committed == positions{} && m.committed.advance(allSlots, m.start)
		m.start = nil
	}
	m.release(r.surplus.without(m.unhandled))
	if r.settled && (r.mine.without(r.held).empty() || now.Sub(r.started) >= aloneAfter) {
		m.joined()
	}
	if t.beat = r.news || now.Sub(o.beatAt) >= beatEvery; t.beat {
		if t.share = r.news || o.unshared || now.Sub(o.sharedAt) >= positionsEvery; t.share {
			o.sharedAt, o.unshared = now, false
		}
		o.beatAt, t.standing = now, r.standing()
		m.interrupt()
	}
	since := now.Sub(o.loggedAt)
	if t.checkpoint = r.settled && (o.unlogged && since >= checkpointEvery || since >= refreshEvery); t.checkpoint {
		o.loggedAt, o.unlogged = now, false
	}
	t.positions = m.committed
	return t
}

// tell sends the checkpoint first: whoever joins too late for a last beat then finds that.
func (m *Member) tell(t telling) error {
	if t.checkpoint {
		data, err := encodeBeat(standing{}, &t.positions)
		if err != nil {
			return err
		}
		if err := m.checkpoints.Publish("", data); err != nil {
			return err
		}
	}
	if !t.beat {
		return nil
	}
	var p *positions
	if t.share {
		p = &t.positions
	}
	data, err := encodeBeat(t.standing, p)
	if err != nil {
		return err
	}
	return m.beats.Publish("", data)
}

// fail makes err the final result of Receive, unless there is one already.
func (m *Member) fail(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.failure == nil {
		m.failure = err
	}
	m.interrupt()
	m.joined()
}
