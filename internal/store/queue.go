package store

import (
	"slices"
	"time"

	"github.com/seqcast/seqcast/internal/proto/pace"
	"github.com/seqcast/seqcast/internal/proto/wire"
)

const (
	chunkBytes = 256 << 10
	// Spare chunks that were not needed for spareLife go, or one catch-up would cost its memory for good.
	spareLife = 10 * time.Second
	// keptSpares always stay, so that an ordinary burst allocates nothing.
	keptSpares = 8
)

// queue is the frames that wait for Write, in chunks that are used again.
type queue struct {
	chunks, spare []*chunk
	next          uint32 // the next chunk's start; it wraps
	bytes         int
	latest        wire.Time // of the last Append or Describe, for Close
	unneeded      int       // spares, since the last shed
	sheds         pace.Gate
}

type chunk struct {
	start  uint32 // the offset that places give to frames[0]
	frames []byte
	items  []item
	closed bool // to Append, so the writer may use it without the lock
	// The items and the bytes that are already written.
	doneItems, doneBytes int
}

type item struct {
	stream *stream
	number wire.Number
}

// Append copies a datagram, whose header is h, to the queue. One that is held
// or expired is ignored. It reports false when the queue is full, the size is
// not a datagram's, or the store is closed or read-only.
func (s *Store) Append(h *wire.Header, datagram []byte, now wire.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	badSize := len(datagram) < wire.HeaderSize || len(datagram) > wire.MaxDatagram
	if s.closed || s.options.ReadOnly || badSize {
		return false
	}
	st := s.find(h.Stream)
	if st.held.Contains(h.Number) || st.expired.Contains(h.Number) {
		return true
	}
	if s.queue.bytes+len(datagram) > s.options.QueueBytes {
		return false
	}
	if st == &noStream {
		st = s.stream(h.Stream)
	}
	s.enqueue(st, h.Number, datagram)
	s.queue.latest = s.fromCaller(now)
	return true
}

// enqueue adds a datagram that is not held. It needs mu.
func (s *Store) enqueue(st *stream, n wire.Number, datagram []byte) {
	size := frameOverhead + len(datagram)
	c := s.queue.tail(size)
	if st.queued == nil {
		st.queued = new(part)
	}
	st.queued.add(n, place{c.start + uint32(len(c.frames)), uint16(size)})
	st.held.Add(one(n))
	c.frames = appendFrame(c.frames, kindDatagram, datagram)
	c.items = append(c.items, item{st, n})
	s.queue.bytes += len(datagram)
}

// trimQueued frees the queue's part of a stream that is unlikely to need it again. It needs mu.
func (st *stream) trimQueued() {
	if st.queued != nil && len(st.queued.runs) == 0 && st.entry.Status.Ended {
		st.queued = nil
	}
}

// Room returns how many more bytes of datagrams the queue takes.
func (s *Store) Room() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.options.QueueBytes - s.queue.bytes
}

// tail returns a chunk with room for size bytes.
func (q *queue) tail(size int) *chunk {
	if n := len(q.chunks); n > 0 {
		if c := q.chunks[n-1]; !c.closed && len(c.frames)+size <= chunkBytes {
			return c
		}
	}
	var c *chunk
	if n := len(q.spare); n > 0 {
		c, q.spare = q.spare[n-1], q.spare[:n-1]
		q.unneeded = min(q.unneeded, n-1)
	} else if len(q.chunks) > 1 {
		c = &chunk{frames: make([]byte, 0, chunkBytes)} // a busy store skips the gradual growth
	} else {
		c = new(chunk)
	}
	*c = chunk{start: q.next, frames: c.frames[:0], items: c.items[:0]}
	q.next += chunkBytes
	q.chunks = append(q.chunks, c)
	return c
}

func (q *queue) pop() {
	q.spare = append(q.spare, q.chunks[0])
	q.chunks = slices.Delete(q.chunks, 0, 1)
}

func (q *queue) shed(now wire.Time) {
	if q.sheds.Pass(now, spareLife) {
		q.spare = slices.Delete(q.spare, 0, max(q.unneeded-keptSpares, 0))
		q.unneeded = len(q.spare)
	}
}

func (q *queue) datagram(p place) []byte {
	c := q.chunks[(p.offset-q.chunks[0].start)/chunkBytes]
	return frame(c.frames[p.offset-c.start:][:p.size]).body()
}
