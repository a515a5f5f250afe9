package deliver

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"time"

	"github.com/seqcast/seqcast/internal/wire"
	"github.com/seqcast/seqcast/transport"
)

// A cursor is stored big-endian, as
//
//	"SQCU" version(2) since(8) at(8) beganAfter(8) forgotten(8) position(24) count(4) entry... anchor... crc32(4)
//	entry = stream(16) state(1) next(8) last(8) finished(8) notBefore(8) topicSize(1) topic
//	anchor = node(16) lead(8)
const (
	cursorMagic   = "SQCU"
	cursorVersion = 1
	cursorHead    = 4 + 2 + 4*8 + 24 + 4
	entryHead     = 16 + 1 + 4*8 + 1
	anchorSize    = 16 + 8
	// maxEntries bounds a cursor. Past it, the quarter that finished first is forgotten.
	maxEntries = 1 << 17
)

type state uint8

const (
	reading state = iota
	ended
	abandoned
)

type entry struct {
	state    state
	topic    string // while reading
	next     transport.Sequence
	last     wire.Number // the highest datagram known when it was abandoned
	finished wire.Time
	// notBefore, on the publisher's clock, is set until a start from a time has been reached.
	notBefore wire.Time
}

// Cursor is how far each stream has been read, and where to start any other.
type Cursor struct {
	// Other streams are read from At, on their publisher's clock, or if that
	// is 0 from Since, on ours. Those that began after BeganAfter, on ours,
	// are read whole, unless that is 0.
	Since, At, BeganAfter wire.Time

	forgotten wire.Time // streams last alive before this may have been read already
	streams   map[transport.StreamID]entry
	position  transport.Position // where to start, until its stream has been found
	anchors   []anchor
}

// NewCursor returns a cursor that has read nothing.
func NewCursor(since, at wire.Time) *Cursor {
	return &Cursor{Since: since, At: at, streams: map[transport.StreamID]entry{}}
}

// Clone returns an independent copy.
func (c *Cursor) Clone() *Cursor {
	clone := *c
	clone.streams, clone.anchors = maps.Clone(c.streams), slices.Clone(c.anchors)
	return &clone
}

func (c *Cursor) ids() []transport.StreamID {
	return slices.SortedFunc(maps.Keys(c.streams), func(a, b transport.StreamID) int { return bytes.Compare(a[:], b[:]) })
}

func (c *Cursor) finish(id transport.StreamID, e entry) {
	if c.streams[id] = e; len(c.streams) <= maxEntries {
		return
	}
	ids := slices.DeleteFunc(c.ids(), func(id transport.StreamID) bool { return c.streams[id].state == reading })
	slices.SortStableFunc(ids, func(a, b transport.StreamID) int { return cmp.Compare(c.streams[a].finished, c.streams[b].finished) })
	for _, id := range ids[:len(ids)/4] {
		c.forgotten = max(c.forgotten, c.streams[id].finished)
		delete(c.streams, id)
	}
}

// Append encodes the cursor.
func (c *Cursor) Append(b []byte) []byte {
	start := len(b)
	b = binary.BigEndian.AppendUint16(append(b, cursorMagic...), cursorVersion)
	for _, t := range [...]wire.Time{c.Since, c.At, c.BeganAfter, c.forgotten} {
		b = binary.BigEndian.AppendUint64(b, uint64(t))
	}
	b = binary.BigEndian.AppendUint64(append(b, c.position.Stream[:]...), uint64(c.position.Sequence))
	b = binary.BigEndian.AppendUint32(b, uint32(len(c.streams)))
	for _, id := range c.ids() {
		e := c.streams[id]
		b = append(append(b, id[:]...), byte(e.state))
		for _, v := range [...]uint64{uint64(e.next), uint64(e.last), uint64(e.finished), uint64(e.notBefore)} {
			b = binary.BigEndian.AppendUint64(b, v)
		}
		b = append(append(b, byte(len(e.topic))), e.topic...)
	}
	for _, a := range c.anchors {
		b = binary.BigEndian.AppendUint64(append(b, a.node[:]...), uint64(a.lead))
	}
	return binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b[start:]))
}

var errCursorDamaged = errors.New("the cursor is damaged; restore it, or remove it and choose where to start")

// ParseCursor decodes what Append wrote.
func ParseCursor(b []byte) (*Cursor, error) {
	if len(b) < len(cursorMagic)+2 || string(b[:4]) != cursorMagic {
		return nil, errors.New("this is not a seqcast cursor")
	}
	if version := binary.BigEndian.Uint16(b[4:]); version > cursorVersion {
		return nil, fmt.Errorf("the cursor has format %d and this release reads up to %d; upgrade seqcast", version, cursorVersion)
	}
	end := len(b) - 4
	if end < cursorHead || crc32.ChecksumIEEE(b[:end]) != binary.BigEndian.Uint32(b[end:]) {
		return nil, errCursorDamaged
	}
	at := func(b []byte, i int) uint64 { return binary.BigEndian.Uint64(b[i:]) }
	c := NewCursor(wire.Time(at(b, 6)), wire.Time(at(b, 14)))
	c.BeganAfter, c.forgotten = wire.Time(at(b, 22)), wire.Time(at(b, 30))
	c.position = transport.Position{Stream: transport.StreamID(b[38:]), Sequence: transport.Sequence(at(b, 54))}
	count, rest := binary.BigEndian.Uint32(b[62:]), b[cursorHead:end]
	for ; count > 0; count-- {
		if len(rest) < entryHead || len(rest) < entryHead+int(rest[entryHead-1]) {
			return nil, errCursorDamaged
		}
		size := entryHead + int(rest[entryHead-1])
		e := entry{state(rest[16]), string(rest[entryHead:size]), transport.Sequence(at(rest, 17)), wire.Number(at(rest, 25)), wire.Time(at(rest, 33)), wire.Time(at(rest, 41))}
		if e.state > abandoned || e.next == 0 || e.next > wire.MaxNumber || e.state == reading && transport.CheckTopic(e.topic) != nil {
			return nil, errCursorDamaged
		}
		c.streams[transport.StreamID(rest[:16])], rest = e, rest[size:]
	}
	if len(rest)%anchorSize != 0 || len(rest) > maxAnchors*anchorSize || min(c.Since, c.At, c.BeganAfter, c.forgotten) < 0 || c.position.Sequence > wire.MaxNumber {
		return nil, errCursorDamaged
	}
	for b := range slices.Chunk(rest, anchorSize) {
		c.anchors = append(c.anchors, anchor{wire.NodeID(b), time.Duration(at(b, 16))})
	}
	return c, nil
}
