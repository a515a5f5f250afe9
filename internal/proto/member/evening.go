package member

import "github.com/seqcast/seqcast/internal/proto/cursor"

// spareGroups is how many different positions there may be, beyond one for each member, before they are evened out.
const spareGroups = 8

// evenOut keeps the positions small. Members can stop at different places in a dead publisher's stream, and each
// such stream may double the groups for good. Going back loses nothing, and repeats only if that stream turns up again.
func (m *Machine) evenOut() {
	r, committed := &m.reading, &m.committed.positions
	hasFoundItsStreams := r.savedAt != nil && r.attended.Sub(r.resumed) >= readerGrace
	if !hasFoundItsStreams || len(committed.groups(allSlots)) <= 1+len(m.roster.peers)+spareGroups {
		return
	}
	floor := committed.earliest(allSlots).Clone()
	for id, e := range r.savedAt.Streams {
		if e.State == cursor.Reading {
			floor.Streams[id] = e // so no slot goes back in it
		}
	}
	committed.backTo(floor)
	r.ahead.backTo(floor)

	// Each member puts its own slots back where its reader is.
	committed.advance(r.active, r.savedAt)
	for _, p := range m.roster.peers {
		p.merged = digest{}
	}
}
