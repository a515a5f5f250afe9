package deliver

import (
	"time"

	"github.com/seqcast/seqcast/internal/proto/pace"
	"github.com/seqcast/seqcast/internal/proto/wire"
	"github.com/seqcast/seqcast/transport"
)

// class is the capacity of a buffered datagram, as an index into sizes.
type class uint8

const (
	inPlace class = iota // its payload lies in a read buffer
	small
	ethernet
	jumbo
	readBuffer // a buffer that one read filled with many datagrams
)

// readBufferSize is the size of a node's read buffers.
const readBufferSize = 64 << 10

var sizes = [...]int{inPlace: 0, small: 192, ethernet: 1408, jumbo: wire.MaxDatagram, readBuffer: readBufferSize}

const (
	// heldOverhead is about what a buffered datagram costs besides its payload.
	heldOverhead = 80
	// What is allocated at once is at most maxSlab buffered datagrams, and slabBytes.
	maxSlab   = 128
	slabBytes = 1 << 20
	// Read buffers are kept only while runReserve is free, as one datagram can pin a whole read buffer.
	readBufferReserve = 4 << 20
	// Spares that were not needed for spareLife go, or one backlog would cost its memory for good.
	spareLife = 10 * time.Second
)

// buffered is a datagram that waits for the reader.
type buffered struct {
	payload    []byte
	sequence   transport.Sequence
	number     wire.Number
	time       wire.Time
	arrived    wire.Time // or 0
	in         *buffered // the read buffer that it lies in
	users      int32     // of a read buffer
	generation uint32
	offset     uint16
	class      class
}

// pool reuses buffered datagrams, the most recently freed first, as that one is still in the CPU's cache.
type pool struct {
	free       int // bytes of the budget not in use
	spare      [len(sizes)][]*buffered
	made       [len(sizes)]int
	generation uint32    // moves on when spares are shed
	lent       *buffered // stands for the buffer between Lend and Reclaim
	leastFree  int       // since the last review
	reviews    pace.Gate
}

func (c class) cost() int { return sizes[c] + heldOverhead }

func classOf(payload []byte) class {
	c := small
	for len(payload) > sizes[c] {
		c++
	}
	return c
}

// Lend says that the datagrams which come until Reclaim lie in one buffer, and
// may stay there. That saves a copy, which is dear when a backlog has outgrown the CPU's cache.
func (sub *Subscription) Lend() {
	if p := &sub.pool; p.free >= readBufferReserve {
		p.lent = p.take(readBuffer)
		p.lent.users = 1
	}
}

// Reclaim returns the buffer that was lent or, if datagrams are kept in it, another.
func (sub *Subscription) Reclaim(buffer []byte) []byte {
	if r := sub.pool.lent; r != nil {
		if sub.pool.lent = nil; r.users > 1 {
			r.payload, buffer = buffer[:0], r.payload[:readBufferSize]
		}
		sub.pool.leave(r)
	}
	return buffer
}

func (p *pool) get(h *wire.Header, payload []byte) (d *buffered) {
	if p.lent != nil && !h.Sealed { // a sealed payload is opened elsewhere
		d = p.take(inPlace)
		d.payload = payload
		d.in = p.lent
		p.lent.users++
	} else {
		d = p.take(classOf(payload))
		d.payload = append(d.payload[:0], payload...)
	}
	d.sequence = h.Sequence
	d.number = h.Number
	d.time = h.Time
	d.offset = h.Offset
	return d
}

func (p *pool) take(c class) *buffered {
	if len(p.spare[c]) == 0 {
		p.grow(c)
	}
	last := len(p.spare[c]) - 1
	d := p.spare[c][last]
	p.spare[c] = p.spare[c][:last]
	p.free -= c.cost()
	p.leastFree = min(p.leastFree, p.free)
	return d
}

// grow makes spares, more at a time as more have been needed.
func (p *pool) grow(c class) {
	count := min(max(p.made[c], 1), maxSlab, max(min(p.free, slabBytes)/c.cost(), 1))
	if idle := p.idle(); idle > 0 && count*c.cost()+idle > p.free {
		p.shed() // those of other sizes would pass the budget
	}
	p.made[c] += count
	slab, bytes := make([]buffered, count), make([]byte, count*sizes[c])
	for i := range slab {
		slab[i] = buffered{payload: bytes[i*sizes[c]:][:0:sizes[c]], generation: p.generation, class: c}
		p.spare[c] = append(p.spare[c], &slab[i])
	}
}

// idle returns the bytes of the spares.
func (p *pool) idle() (bytes int) {
	for c, spare := range p.spare {
		bytes += len(spare) * class(c).cost()
	}
	return bytes
}

// shed lets go of all spares. Those in use are not reused either, as one of them would keep its whole slab.
func (p *pool) shed() {
	p.spare = [len(sizes)][]*buffered{}
	p.generation++
}

// review starts the pool afresh if most of it, and more than a slab, has lain idle since the last review.
func (p *pool) review(now wire.Time) {
	if !p.reviews.Pass(now, spareLife) {
		return
	}
	needed := p.free - p.leastFree
	if unneeded := p.idle() - needed; unneeded > max(needed, slabBytes) {
		p.shed()
		p.made = [len(sizes)]int{}
	}
	p.leastFree = p.free
}

func (p *pool) put(d *buffered) {
	if r := d.in; r != nil {
		d.payload, d.in = nil, nil
		p.leave(r)
	}
	if p.free += d.class.cost(); d.generation == p.generation {
		p.spare[d.class] = append(p.spare[d.class], d)
	}
}

func (p *pool) putAll(items []item) {
	for i := range items {
		if d := items[i].datagram; d != nil {
			p.put(d)
		}
	}
}

func (p *pool) leave(r *buffered) {
	if r.users--; r.users == 0 {
		p.put(r)
	}
}
