package cursor

import (
	"cmp"
	"maps"
	"slices"

	"github.com/seqcast/seqcast/internal/proto/knowledge"
	"github.com/seqcast/seqcast/internal/topic/feedid"
	"github.com/seqcast/seqcast/transport"
)

// Later returns a cursor that has read all that a or b has, and never more. It
// changes neither, and returns a, or else b, itself if that one will do.
func Later(a, b *Cursor) *Cursor {
	if a == b {
		return a
	}
	c := earlierStart(a, b)
	c.Forgotten = max(a.Forgotten, b.Forgotten)
	ahead, behind := a, b
	if a.Fold.compare(&b.Fold) < 0 {
		ahead, behind = b, a
	}
	sameLog := ahead.Fold.same(&behind.Fold)
	c.Fold = ahead.Fold
	if sameLog {
		c.Fold.Through = max(a.Fold.Through, b.Fold.Through)
		c.Fold.Alive = max(a.Fold.Alive, b.Fold.Alive)
	}
	for id, e := range ahead.Streams {
		_, listed := behind.Streams[id]
		if listed || !sameLog || !behind.hasFolded(e) {
			c.Streams[id] = e
		}
	}
	for id, e := range behind.Streams {
		if ahead.Fold.Log != behind.Fold.Log {
			e.Serial = 0
		}
		have, listed := ahead.Streams[id]
		// With no serial it may be taken for folded wrongly, and is then read again.
		mayBeFolded := e.Serial == 0 && e.LastTime != 0 && e.LastTime <= ahead.Fold.Latest && behind.Fold.Through <= ahead.Fold.Through
		switch {
		case listed:
			c.Streams[id] = have.further(e)
		case !ahead.hasFolded(e) && !mayBeFolded:
			c.Streams[id] = e
		}
	}
	maps.DeleteFunc(c.Streams, func(_ transport.StreamID, e Entry) bool { return c.forgot(e) })
	return c.reuse(a, b)
}

// Earlier returns a cursor that has yet to read all that a or b has yet to.
// It changes neither, and returns a, or else b, itself if that one will do.
func Earlier(a, b *Cursor) *Cursor {
	if a == b {
		return a
	}
	c := earlierStart(a, b)
	c.Forgotten = min(a.Forgotten, b.Forgotten)
	c.Fold = earlierFold(&a.Fold, &b.Fold)
	for _, pair := range [...][2]*Cursor{{a, b}, {b, a}} {
		own, other := pair[0], pair[1]
		for id, e := range own.Streams {
			theirs, listed := other.Streams[id]
			foldedThere := own.Fold.same(&other.Fold) && other.hasFolded(e)
			if own.Fold.Log != c.Fold.Log {
				e.Serial = 0
			}
			doneThere := other.forgot(e) || foldedThere
			looksFolded := e.Serial == 0 && e.LastTime <= c.Fold.Latest && c.Fold.Latest != 0 && !feedid.IsFeed(id)
			switch {
			case listed && e.compare(theirs) <= 0, !listed && doneThere:
				e.Filing = e.With(c.Streams[id].Filing)
				c.Streams[id] = e
			case !listed && e.State == Reading && looksFolded:
				// Left out, it might pass for folded.
				c.Streams[id] = Entry{Topic: e.Topic, Next: 1}
			}
		}
	}
	return c.reuse(a, b)
}

// BackTo returns a cursor that is no further than reader in the streams which that has abandoned.
// It changes neither, and returns c itself if that will do. No entry is dropped, as it could then pass for folded.
func (c *Cursor) BackTo(reader *Cursor) *Cursor {
	back := c.Clone()
	for id, e := range c.Streams {
		// A feed's next copy brings it level.
		if theirs := reader.Streams[id]; theirs.State == Abandoned && theirs.compare(e) < 0 && !feedid.IsFeed(id) {
			theirs.Filing = e.Filing
			back.Streams[id] = theirs
		}
	}
	return back.reuse(c)
}

// earlierStart returns an empty cursor with the logs of both, and the rule for unlisted
// streams that reaches further back, as reading too much is better than missing something.
// The rule keeps its own anchors and boot, which say whose clock it is on.
func earlierStart(a, b *Cursor) *Cursor {
	from := func(c *Cursor) uint64 { return uint64(cmp.Or(c.At, c.Since)) }
	order := cmp.Or(cmp.Compare(from(a), from(b)), cmp.Compare(a.Since, b.Since),
		cmp.Compare(a.BeganAfter, b.BeganAfter), cmp.Compare(len(b.Anchors), len(a.Anchors)))
	if order >= 0 {
		a, b = b, a
	}
	c := New(a.Since, a.At)
	c.BeganAfter = a.BeganAfter
	c.Position = a.Position
	c.Anchors = a.Anchors
	c.Boot = a.Boot
	c.SetLogs(slices.Concat(a.Logs, b.Logs), slices.Concat(a.Retired, b.Retired))
	return c
}

func (c *Cursor) forgot(e Entry) bool {
	return e.State != Reading && c.Forgotten != 0 && cmp.Or(e.Alive, e.Finished) <= c.Forgotten
}

// reuse returns the first of the others that is level with c, and failing that c.
func (c *Cursor) reuse(others ...*Cursor) *Cursor {
	if i := slices.IndexFunc(others, c.Level); i >= 0 {
		return others[i]
	}
	return c
}

// Level reports whether two cursors have read the same, whenever they did, and know the same logs.
func (c *Cursor) Level(o *Cursor) bool {
	sameStart := c.Since == o.Since && c.At == o.At && c.BeganAfter == o.BeganAfter && c.Position == o.Position
	samePast := c.Forgotten == o.Forgotten && c.Fold.compare(&o.Fold) == 0
	sameLog := func(a, b knowledge.Log) bool { return a.ID == b.ID && a.Evidence == b.Evidence }
	sameEntry := func(a, b Entry) bool { return a.compare(b) == 0 }
	return sameStart && samePast && slices.Equal(c.Retired, o.Retired) &&
		slices.EqualFunc(c.Logs, o.Logs, sameLog) && maps.EqualFunc(c.Streams, o.Streams, sameEntry)
}

// compare orders two entries of one stream by how far they have got.
func (e Entry) compare(other Entry) int {
	rank := [...]int{Reading: 0, Abandoned: 1, Ended: 2}
	return cmp.Or(cmp.Compare(e.Next, other.Next), cmp.Compare(rank[e.State], rank[other.State]),
		cmp.Compare(e.Last, other.Last), cmp.Compare(e.NotBefore, other.NotBefore))
}

// further returns the entry that has got further, with what either knows of the stream.
func (e Entry) further(other Entry) Entry {
	known := e.With(other.Filing)
	if e.compare(other) < 0 {
		e = other
	}
	e.Filing = known
	return e
}
