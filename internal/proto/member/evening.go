package member

// spareGroups is how many different positions there may be, beyond one for each member, before they are evened out.
const spareGroups = 8

// evenOut keeps the positions small. Members can stop at different places in a dead publisher's stream, and each
// such stream may double the groups for good. Going back loses nothing, and repeats only if that stream turns up again.
func (m *Machine) evenOut() {
	r, committed := &m.reading, &m.committed.positions
	if r.reference != nil && len(committed.groups(allSlots)) > 1+len(m.roster.peers)+spareGroups {
		committed.backTo(r.reference)
		r.ahead.backTo(r.reference)
	}
}
