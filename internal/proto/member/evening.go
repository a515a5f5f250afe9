package member

import "time"

const (
	// spareGroups is how many different positions there may be, beyond one for each member, before they are evened out.
	spareGroups = 8
	// A reader that has not heard of a stream unheardAfter its last sign of life is not merely late.
	unheardAfter = 30 * time.Second
)

// evenOut keeps the positions small. Members can stop at different places in a dead publisher's stream, and each
// such stream may double the groups for good. Going back loses nothing, and repeats only if that stream turns up again.
func (m *Machine) evenOut() {
	r, committed := &m.reading, &m.committed.positions
	hasFoundItsStreams := r.lastSaved != nil && r.savedAt.Sub(r.resumed) >= readerGrace
	if !hasFoundItsStreams || len(committed.groups(allSlots)) <= 1+len(m.roster.peers)+spareGroups {
		return
	}
	deadBefore := r.savedAt.Add(-unheardAfter)
	committed.backTo(r.lastSaved, deadBefore)
	r.ahead.backTo(r.lastSaved, deadBefore)
}
