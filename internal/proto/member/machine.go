package member

import (
	"encoding/json"
	"log/slog"
	"time"

	"github.com/seqcast/seqcast/internal/proto/cursor"
	"github.com/seqcast/seqcast/internal/proto/wire"
)

const (
	// Positions go into a beat when they have news, and otherwise every positionsEvery.
	// Large ones go less often, so that an idle member sends at most idleBytes a second.
	positionsEvery = 2 * time.Second
	idleBytes      = 8 << 10
	// They are logged when they have moved, at most every checkpointEvery, and otherwise
	// every refreshEvery, as a logger of release 1 lets the last checkpoint expire.
	checkpointEvery = time.Second
	refreshEvery    = time.Minute
)

// Config describes a member.
type Config struct {
	// Self is the stream that it beats on.
	Self memberID
	// Start is where the share starts if it has no positions.
	Start *cursor.Cursor
	Log   *slog.Logger
}

// Machine is one run of a member.
type Machine struct {
	config    Config
	roster    *roster
	committed table
	recall    recall
	reading   reading
	outbox    outbox
	joined    bool
	warned    bool // of unreadable beats
}

// outbox is when the peers and the loggers were last told, and whether they are owed positions.
type outbox struct {
	beatAt, sharedAt, loggedAt wire.Time
	unshared, unlogged         bool
	// positions is the committed ones, encoded, or nil if they have moved since.
	positions json.RawMessage
}

// Output is what to publish, if not nil. The checkpoint goes first: whoever
// joins too late for a last beat then finds that.
type Output struct {
	Checkpoint, Beat []byte
	// Attend asks for a call of Attend in the application's next turn.
	Attend bool
	// Joined means that the member has taken its place, or has warned of what it waits for.
	Joined bool
	// Due is when to call Tick again.
	Due wire.Time
}

// New returns a member that beats at its first Tick.
func New(now wire.Time, c Config) *Machine {
	return &Machine{config: c, roster: newRoster(c.Self, now), recall: recall{due: true}}
}

// Held returns how many slots the member holds, and how many of them it is to hand over.
func (m *Machine) Held() (held, surplus int) { return m.roster.held.count(), m.roster.surplus.count() }

// Urgent reports whether Tick has something to send that should not wait until it is due.
func (m *Machine) Urgent() bool { return m.roster.news }

// Hear takes a message of the topic of beats.
func (m *Machine) Hear(now wire.Time, from memberID, data []byte) {
	if from == m.config.Self {
		return
	}
	if err := m.hear(now, from, data); err != nil {
		m.warnUnreadable(err)
	}
}

func (m *Machine) hear(now wire.Time, from memberID, data []byte) error {
	b, err := parseBeat(data)
	if err != nil {
		return err
	}
	if b.Positions == nil {
		m.roster.hear(now, from, b.Standing, false)
		return nil
	}
	sum := b.digest()
	if p := m.roster.find(from); p == nil || p.merged != sum {
		t, err := b.table()
		if err != nil {
			return err
		}
		m.absorb(t)
	}
	m.roster.hear(now, from, b.Standing, true)
	if p := m.roster.find(from); p != nil {
		p.merged = sum
	}
	return nil
}

// Missed takes a gap in a peer's beats.
func (m *Machine) Missed(from memberID) { m.roster.missed(from) }

func (m *Machine) warnUnreadable(err error) {
	if !m.warned {
		m.warned = true
		m.config.Log.Warn("ignoring unreadable messages on the share's own topics; run the same release on all members", slog.String("error", err.Error()))
	}
}

// absorb merges the positions of a peer or a log.
func (m *Machine) absorb(t *table) {
	if t.empty() {
		return
	}
	switch m.committed.merge(t) {
	case unchanged:
	case filled, advanced:
		m.outbox.positions = nil
	case replaced:
		if m.reading.reader != nil {
			m.config.Log.Warn("earlier positions of the share have turned up; going back to them, so what was handled meanwhile repeats")
		}
		m.refounded()
	case restarted:
		m.config.Log.Warn("the share was founded twice, once with no logger in reach, and it is not certain which came first; starting again from the oldest data that is held; check the members' clocks")
		m.refounded()
	}
}

// refounded follows a change of founding. Nothing that the reader has passed counts any more.
func (m *Machine) refounded() {
	m.reading.forget()
	m.moved()
	// Two that found the share at once must learn of each other before either takes a slot.
	m.roster.newEpoch()
}

// moved notes that this member has positions that others lack.
func (m *Machine) moved() {
	m.outbox.positions = nil
	m.outbox.unshared = true
	m.outbox.unlogged = true
}

// Tick beats and hands slots over. Call it whatever the application is doing,
// so that a slow handler is never taken for dead.
func (m *Machine) Tick(now wire.Time) (Output, error) {
	r := m.roster
	r.step(now, !m.committed.empty())
	if r.settled && m.found(now) {
		r.step(now, true)
	}
	m.warnOfTakeovers()
	m.release(r.surplus.without(m.reading.unhandled))

	inPlace := r.mine.without(r.held).empty() || now.Sub(r.started) >= aloneAfter
	if r.settled && (inPlace && !m.committed.empty() || m.recall.waiting) {
		m.joined = true
	}
	return m.output(now)
}

func (m *Machine) warnOfTakeovers() {
	r := m.roster
	for _, l := range r.lost {
		m.config.Log.Warn("taking over the keys of a member, as "+l.reason+"; what it has not committed repeats", slog.String("member", l.id.String()))
	}
	if r.split {
		m.config.Log.Warn("the members disagree on who is there, so this one takes the keys that nobody seems to hold, and messages may repeat; run seqcast doctor")
	}
	r.lost = nil
	r.split = false
}

func (m *Machine) output(now wire.Time) (out Output, err error) {
	out.Joined = m.joined
	o := &m.outbox
	sinceLogged := now.Sub(o.loggedAt)
	logDue := o.unlogged && sinceLogged >= checkpointEvery || sinceLogged >= refreshEvery
	if logDue && m.roster.settled && !m.committed.empty() {
		o.loggedAt = now
		o.unlogged = false
		if out.Checkpoint, err = m.encode(standing{}); err != nil {
			return out, err
		}
	}
	if m.roster.news || now.Sub(o.beatAt) >= beatEvery {
		out.Attend = true
		out.Beat, err = m.beat(now)
	}
	out.Due = o.beatAt.Add(beatEvery)
	if o.unlogged && o.loggedAt.Add(checkpointEvery) > now {
		out.Due = min(out.Due, o.loggedAt.Add(checkpointEvery))
	}
	return out, err
}

func (m *Machine) beat(now wire.Time) ([]byte, error) {
	o := &m.outbox
	repeatEvery := max(positionsEvery, time.Duration(len(o.positions))*time.Second/idleBytes)
	withPositions := m.roster.news || o.unshared || now.Sub(o.sharedAt) >= repeatEvery
	s := m.roster.standing()
	s.Last = m.reading.last
	s.Starved = m.reading.starved
	o.beatAt = now
	if !withPositions {
		return json.Marshal(beat{Standing: s})
	}
	o.sharedAt = now
	o.unshared = false
	return m.encode(s)
}

// encode returns a beat with the committed positions.
func (m *Machine) encode(s standing) (_ []byte, err error) {
	if m.outbox.positions == nil {
		m.evenOut() // before they are sent, or the peers would hand the differences back
		if m.outbox.positions, err = encodePositions(&m.committed.positions); err != nil {
			return nil, err
		}
	}
	b := beat{Standing: s, Positions: m.outbox.positions}
	if !m.committed.empty() {
		b.Founding = &m.committed.founding
	}
	return json.Marshal(b)
}

// Leave returns the member's last words. It commits nothing.
func (m *Machine) Leave() (out Output, err error) {
	m.reading.forget()
	if m.roster.settled && !m.committed.empty() {
		if out.Checkpoint, err = m.encode(standing{}); err != nil {
			return out, err
		}
	}
	out.Beat, err = m.encode(standing{Leaving: true})
	return out, err
}
