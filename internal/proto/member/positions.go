package member

import (
	"slices"

	"github.com/seqcast/seqcast/internal/proto/cursor"
)

// positions is each slot's cursor, or nil. Cursors are shared and never changed.
// Merging only moves them forward, so positions of one founding can be merged in any order.
type positions [Slots]*cursor.Cursor

// group is the slots that stand at one cursor, which may be nil.
type group struct {
	slots  slotSet
	cursor *cursor.Cursor
}

// groups divides slots by their cursor, in the order of each group's first slot.
func (p *positions) groups(which slotSet) (groups []group) {
	for slot := range which.all() {
		i := slices.IndexFunc(groups, func(g group) bool { return g.cursor == p[slot] })
		if i < 0 {
			i = len(groups)
			groups = append(groups, group{cursor: p[slot]})
		}
		groups[i].slots.add(slot)
	}
	return groups
}

func (p *positions) set(which slotSet, c *cursor.Cursor) {
	for slot := range which.all() {
		p[slot] = c
	}
}

// advance moves slots up to c, and reports whether any moved.
func (p *positions) advance(which slotSet, c *cursor.Cursor) (moved bool) {
	return p.move(which, func(from *cursor.Cursor) *cursor.Cursor {
		if from == nil {
			return c
		}
		return cursor.Later(from, c)
	})
}

// backTo moves slots back to a reader, in the streams that it has abandoned.
func (p *positions) backTo(reader *cursor.Cursor) {
	var known slotSet
	for slot, c := range p {
		if c != nil {
			known.add(slot)
		}
	}
	p.move(known, func(from *cursor.Cursor) *cursor.Cursor { return from.BackTo(reader) })
}

// move replaces the cursors of slots, and reports whether any changed.
func (p *positions) move(which slotSet, next func(from *cursor.Cursor) *cursor.Cursor) (moved bool) {
	var distinct []*cursor.Cursor
	for _, g := range p.groups(which) {
		to := next(g.cursor)
		if to != g.cursor {
			moved = true
		}
		// Slots that have come level share one cursor again, or every hand-over would split them for good.
		if i := slices.IndexFunc(distinct, to.Level); i >= 0 {
			to = distinct[i]
		} else {
			distinct = append(distinct, to)
		}
		p.set(g.slots, to)
	}
	return moved
}

// merge moves slots up to where other has them, and reports whether any moved.
func (p *positions) merge(which slotSet, other *positions) (moved bool) {
	for _, g := range other.groups(which) {
		if g.cursor != nil && p.advance(g.slots, g.cursor) {
			moved = true
		}
	}
	return moved
}

// earliest returns a cursor that has yet to read all that any of the slots has yet to.
func (p *positions) earliest(which slotSet) *cursor.Cursor {
	groups := p.groups(which)
	start := groups[0].cursor
	for _, g := range groups[1:] {
		start = cursor.Earlier(start, g.cursor)
	}
	return start
}
