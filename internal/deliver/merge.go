package deliver

import (
	"cmp"
	"maps"
	"slices"

	"github.com/seqcast/seqcast/transport"
)

// Covers reports whether the cursor has passed p in a stream that it lists.
func (c *Cursor) Covers(p transport.Position) bool {
	e, known := c.streams[p.Stream]
	return known && (e.state == ended || p.Sequence < e.next)
}

// Later returns a cursor that has read all that a or b has. It changes
// neither, and returns a, or else b, itself if that one will do.
func Later(a, b *Cursor) *Cursor {
	if a == b {
		return a
	}
	c := earlierStart(a, b)
	c.forgotten = max(a.forgotten, b.forgotten)
	maps.Copy(c.streams, a.streams)
	for id, e := range b.streams {
		if have, known := c.streams[id]; !known || have.compare(e) < 0 {
			c.streams[id] = e
		}
	}
	maps.DeleteFunc(c.streams, func(_ transport.StreamID, e entry) bool { return c.forgot(e) })
	return c.or(a, b)
}

// Earlier returns a cursor that has yet to read all that a or b has yet to.
// It changes neither, and returns a, or else b, itself if that one will do.
func Earlier(a, b *Cursor) *Cursor {
	if a == b {
		return a
	}
	c := earlierStart(a, b)
	c.forgotten = min(a.forgotten, b.forgotten)
	for _, pair := range [...][2]*Cursor{{a, b}, {b, a}} {
		for id, e := range pair[0].streams {
			other, known := pair[1].streams[id]
			if known && e.compare(other) <= 0 || !known && pair[1].forgot(e) {
				c.streams[id] = e
			}
		}
	}
	return c.or(a, b)
}

// earlierStart returns an empty cursor with the rule for unlisted streams that
// reaches further back, as reading too much is better than missing something.
// The rule keeps its own anchors, which say whose clock it is on.
func earlierStart(a, b *Cursor) *Cursor {
	from := func(c *Cursor) uint64 { return uint64(cmp.Or(c.At, c.Since)) }
	if cmp.Or(cmp.Compare(from(a), from(b)), cmp.Compare(a.Since, b.Since), cmp.Compare(a.BeganAfter, b.BeganAfter), cmp.Compare(len(b.anchors), len(a.anchors))) >= 0 {
		a = b
	}
	c := NewCursor(a.Since, a.At)
	c.BeganAfter, c.position, c.anchors = a.BeganAfter, a.position, a.anchors
	return c
}

func (c *Cursor) forgot(e entry) bool {
	return e.state != reading && c.forgotten != 0 && e.finished <= c.forgotten
}

// or returns the first of the others that is level with c, and failing that c.
func (c *Cursor) or(others ...*Cursor) *Cursor {
	if i := slices.IndexFunc(others, c.Level); i >= 0 {
		return others[i]
	}
	return c
}

// Level reports whether two cursors have read the same, whenever they did.
func (c *Cursor) Level(o *Cursor) bool {
	return c.Since == o.Since && c.At == o.At && c.BeganAfter == o.BeganAfter && c.position == o.position &&
		c.forgotten == o.forgotten && maps.EqualFunc(c.streams, o.streams, func(a, b entry) bool { return a.compare(b) == 0 })
}

// compare orders two entries of one stream by how far they have got.
func (e entry) compare(other entry) int {
	rank := [...]int{reading: 0, abandoned: 1, ended: 2}
	return cmp.Or(cmp.Compare(e.next, other.next), cmp.Compare(rank[e.state], rank[other.state]),
		cmp.Compare(e.last, other.last), cmp.Compare(e.notBefore, other.notBefore))
}
