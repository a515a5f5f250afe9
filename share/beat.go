package share

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/seqcast/seqcast/internal/deliver"
)

// beat is what members tell each other, as JSON. A checkpoint on the logged topic is a beat with positions alone.
type beat struct {
	Standing  standing `json:"standing,omitzero"`
	Positions []group  `json:"positions,omitempty"`
}

// standing is a member's part in the roster.
type standing struct {
	Epoch   uint64  `json:"epoch"`
	Settled bool    `json:"settled,omitempty"`
	Leaving bool    `json:"leaving,omitempty"`
	Held    slotSet `json:"held"`
	// Heard lists its peers, each with the last epoch that it heard from them.
	Heard map[memberID]uint64 `json:"heard,omitempty"`
}

// group is the slots that stand at one cursor, which may be absent.
type group struct {
	Slots  slotSet `json:"slots"`
	Cursor []byte  `json:"cursor,omitempty"`
}

// positions is each slot's cursor, or nil. Cursors are shared and never changed.
// They only move forward, so tables can be merged in any order.
type positions [slots]*deliver.Cursor

// advance moves slots up to c, and reports whether any moved.
func (p *positions) advance(which slotSet, c *deliver.Cursor) (moved bool) {
	merged := map[*deliver.Cursor]*deliver.Cursor{nil: c}
	var from, to *deliver.Cursor
	var distinct []*deliver.Cursor
	for slot := range which.all() {
		if to == nil || p[slot] != from {
			from = p[slot]
			if to = merged[from]; to == nil {
				to = deliver.Later(from, c)
				// Slots that have come level share one cursor again, or every hand-over would split them for good.
				if i := slices.IndexFunc(distinct, to.Level); i >= 0 {
					to = distinct[i]
				} else {
					distinct = append(distinct, to)
				}
				merged[from] = to
			}
		}
		p[slot], moved = to, moved || to != from && (from == nil || !to.Level(from))
	}
	return moved
}

func (p *positions) merge(other *positions) {
	for c, which := range other.groups(allSlots) {
		if c != nil {
			p.advance(which, c)
		}
	}
}

func (p *positions) groups(which slotSet) map[*deliver.Cursor]slotSet {
	groups := map[*deliver.Cursor]slotSet{}
	for slot := range which.all() {
		set := groups[p[slot]]
		set.add(slot)
		groups[p[slot]] = set
	}
	return groups
}

// encodeBeat leaves the positions out if p is nil.
func encodeBeat(s standing, p *positions) ([]byte, error) {
	b := beat{Standing: s}
	if p != nil {
		equal := map[string]slotSet{}
		for c, which := range p.groups(allSlots) {
			var text string
			if c != nil {
				text = string(c.Append(nil))
			}
			equal[text] = equal[text].or(which)
		}
		for text, which := range equal {
			b.Positions = append(b.Positions, group{which, []byte(text)})
		}
	}
	return json.Marshal(b)
}

// decodeBeat returns nil positions for a beat that has none.
func decodeBeat(data []byte) (standing, *positions, error) {
	var b beat
	if err := json.Unmarshal(data, &b); err != nil {
		return standing{}, nil, err
	}
	if len(b.Positions) > slots || len(b.Standing.Heard) > maxMembers {
		return standing{}, nil, fmt.Errorf("it lists more than %d positions or members", slots)
	}
	if len(b.Positions) == 0 {
		return b.Standing, nil, nil
	}
	p := new(positions)
	for _, g := range b.Positions {
		if len(g.Cursor) == 0 {
			continue
		}
		c, err := deliver.ParseCursor(g.Cursor)
		if err != nil {
			return standing{}, nil, err
		}
		p.advance(g.Slots, c)
	}
	if *p != (positions{}) && slices.Contains(p[:], nil) {
		return standing{}, nil, errors.New("it has positions for only some slots")
	}
	return b.Standing, p, nil
}
