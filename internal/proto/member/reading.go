package member

import (
	"log/slog"
	"time"

	"github.com/seqcast/seqcast/internal/proto/cursor"
	"github.com/seqcast/seqcast/internal/proto/knowledge"
	"github.com/seqcast/seqcast/internal/proto/ordered"
	"github.com/seqcast/seqcast/internal/proto/wire"
	"github.com/seqcast/seqcast/internal/topic/keyhash"
	"github.com/seqcast/seqcast/transport"
)

const (
	// commitPatience is how long a hand-over waits for Commit once the application has come back for more.
	commitPatience = 5 * time.Second
	// A reader is starved when it has got nothing for starvedAfter while a peer's is ahead.
	// After a seek it first gets readerGrace to find its streams, unless it was already stuck.
	starvedAfter = DeadAfter
	readerGrace  = knowledge.ShortWait
	// A reader that has stopped is asked for its cursor once more after tidiedAfter, when it has folded the streams that ended.
	tidiedAfter = 30 * time.Second
)

// Reader is one subscription, which serves all the slots held. The machine
// asks it only inside Attend and Commit.
type Reader interface {
	// Cursor returns the place just after all that it has returned. That is costly.
	Cursor() *cursor.Cursor
	// Passed counts what has moved its cursor besides messages and gaps: events, and what a selection left out.
	Passed() uint64
}

// reading is where the reader stands. It starts at the slot that is furthest behind.
type reading struct {
	reader  Reader // nil if there is none, or it has yet to seek
	resumed wire.Time
	// ahead is where a slot stands, for as long as that is past the reader.
	ahead positions
	// listing is a cursor of the reader that lists the stream last asked about in wasFolded.
	listing *cursor.Cursor
	// active is the slots that the reader serves, and unhandled those with messages returned since Commit.
	active, unhandled slotSet
	gapUnhandled      bool
	overdueAt         wire.Time // zero unless a hand-over waits for Commit

	// at is the reader's cursor when it was last taken, and saved means that it has been committed.
	at       *cursor.Cursor
	saved    bool
	returned bool // a message or gap since then
	passed   uint64
	lookAt   wire.Time // when to take it although nothing has moved, or 0
	// reference, for evenOut, is the last cursor committed since the reader has had time to find its streams, or nil.
	reference *cursor.Cursor

	last sighting
	// reached is the time of last, or 0 if the reader has gone back since.
	reached wire.Time
	// attended is the last Attend, and lastThen what last was at the time.
	attended wire.Time
	lastThen sighting
	// keptUp is when the reader was last seen to get messages, or to lack none.
	keptUp  wire.Time
	starved bool
}

// Duties is what Attend asks of the driver.
type Duties struct {
	// CommitNow means that a hand-over has just begun to wait for Commit.
	CommitNow bool
	// Seek, if not nil, is where the reader must go on from. Move it there and call Resume before any other call.
	Seek *cursor.Cursor
}

// forget stops using the reader.
func (r *reading) forget() {
	r.reader = nil
	r.active = slotSet{}
	r.ahead = positions{}
	r.listing = nil
	r.reference = nil
}

// look brings at up to date, which costs nothing if the reader has not moved.
func (r *reading) look() {
	passed := r.reader.Passed()
	if r.returned || passed != r.passed {
		r.lookAt = r.attended.Add(tidiedAfter)
	} else if r.at != nil {
		return
	}
	r.at = r.reader.Cursor()
	r.passed = passed
	r.returned = false
	r.saved = false
}

// Admit reports whether a message from the reader is this member's to handle.
func (m *Machine) Admit(message *transport.Message) bool {
	r := &m.reading
	r.returned = true
	r.last = sighting{message.Stream, message.Sequence, wire.Time(message.Time.UnixNano())}
	r.reached = r.last.Time
	if ordered.IsGap(message) {
		m.Gap()
		return true
	}
	slot := keyhash.Slot(message, Slots)
	if !r.active.has(slot) {
		return false
	}
	if c := r.ahead[slot]; c != nil && (c.Covers(message.Position) || r.wasFolded(c, message)) {
		return false
	}
	r.unhandled.add(slot)
	return true
}

// wasFolded reports whether a slot's cursor has finished a message's stream, and no longer lists it.
func (r *reading) wasFolded(c *cursor.Cursor, message *transport.Message) bool {
	if !c.MayHaveFolded(message) {
		return false
	}
	if r.listing == nil || !r.listing.Lists(message.Stream) {
		r.listing = r.reader.Cursor()
	}
	return c.HasFolded(message.Stream, r.listing)
}

// ServesItsPortion reports whether the reader serves all the slots that are due to this member.
func (m *Machine) ServesItsPortion() bool {
	r := m.roster
	return r.planned == r.epoch && r.mine.or(r.held).without(m.reading.active).empty()
}

// Gap notes that the application has been given a gap, which stays to be reported until it commits.
func (m *Machine) Gap() {
	m.reading.returned = true
	m.reading.gapUnhandled = true
}

// Commit declares that all that was admitted has been handled.
func (m *Machine) Commit() {
	r := &m.reading
	if r.reader != nil {
		r.look()
		if !r.saved {
			m.save()
		}
	}
	r.unhandled = slotSet{}
	r.gapUnhandled = false
	r.overdueAt = 0
	m.release(m.roster.surplus)
}

// save moves the committed positions of the active slots up to where they stand.
func (m *Machine) save() {
	r := &m.reading
	r.saved = true
	movedByReader := m.committed.positions.advance(r.active, r.at)
	movedBefore := m.committed.positions.merge(r.active, &r.ahead)
	if movedByReader || movedBefore {
		m.moved()
	}
	if r.attended.Sub(r.resumed) >= readerGrace {
		r.reference = r.at
	}
	for _, g := range r.ahead.groups(r.active) {
		if g.cursor != nil && cursor.Later(r.at, g.cursor) == r.at {
			r.ahead.set(g.slots, nil)
		}
	}
}

// release gives up slots at their committed positions.
func (m *Machine) release(which slotSet) {
	m.roster.release(which)
	m.reading.active = m.reading.active.without(which)
	m.reading.unhandled = m.reading.unhandled.without(which)
}

// Attend does what may be done only while the application is back for more.
func (m *Machine) Attend(now wire.Time) (d Duties) {
	r := &m.reading
	if r.lookAt != 0 && now >= r.lookAt {
		r.lookAt = 0
		r.at = nil
	}
	switch {
	case r.unhandled.empty() && !r.gapUnhandled:
		// Keep up with the others' messages, or quiet slots would fall behind the loggers' retention.
		m.Commit()
	case m.roster.surplus.empty():
		r.overdueAt = 0
	case r.overdueAt == 0:
		r.overdueAt = now.Add(commitPatience)
		d.CommitNow = true
	case now > r.overdueAt:
		m.config.Log.Warn("handing keys over from the last commit, so their later messages repeat; call Commit whenever TryReceive reports false", slog.Duration("waited", commitPatience))
		m.release(m.roster.surplus)
	}
	m.checkStarved(now)
	if m.roster.held != r.active {
		d.Seek = m.goBack()
	}
	return d
}

// goBack returns where a reader must start to serve all the slots held.
func (m *Machine) goBack() *cursor.Cursor {
	r, held := &m.reading, m.roster.held
	var next positions
	next.merge(held, &m.committed.positions)
	if r.reader != nil {
		r.look()
		next.advance(r.active, r.at)
		next.merge(r.active, &r.ahead)
	}
	r.forget()
	r.ahead = next
	return next.earliest(held)
}

// Resume takes the reader, once it stands where Attend asked.
func (m *Machine) Resume(now wire.Time, reader Reader) {
	r := &m.reading
	r.reader = reader
	if now.Sub(r.keptUp) < starvedAfter {
		r.resumed = now
	}
	r.reached = 0
	r.active = m.roster.held
	r.at = nil
}

// checkStarved finds a member that hears its peers, but no publisher or logger.
// They would otherwise leave its keys to it for as long as that lasts.
func (m *Machine) checkStarved(now wire.Time) {
	r := &m.reading
	wasAway := now.Sub(r.attended) > pauseGap
	if wasAway || r.last != r.lastThen || !m.behindAPeer() {
		r.keptUp = now
	}
	r.attended = now
	r.lastThen = r.last

	starved := now.Sub(max(r.keptUp, r.resumed.Add(readerGrace))) >= starvedAfter
	if starved == r.starved {
		return
	}
	r.starved = starved
	m.roster.news = true
	if starved {
		m.config.Log.Warn("the other members get messages that this one does not, so they take over its keys; check its path to the publishers and loggers")
	}
}

func (m *Machine) behindAPeer() bool {
	r := &m.reading
	if r.reader == nil || r.at == nil {
		return false
	}
	for _, p := range m.roster.peers {
		seen := transport.Position{Stream: p.Last.Stream, Sequence: p.Last.Sequence}
		if p.Last.Time > r.reached && !r.at.Covers(seen) {
			return true
		}
	}
	return false
}
