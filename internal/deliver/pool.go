package deliver

import (
	"github.com/seqcast/seqcast/internal/wire"
	"github.com/seqcast/seqcast/transport"
)

// sizes are the capacities of held datagrams: small, Ethernet, jumbo.
var sizes = [...]int{192, 1408, wire.MaxDatagram}

// heldOverhead is about what a held datagram costs besides its payload.
const heldOverhead = 80

// maxSlab bounds the held datagrams that are allocated at once.
const maxSlab = 128

// held is a datagram that waits for the reader.
type held struct {
	payload  []byte
	sequence transport.Sequence
	number   wire.Number
	time     wire.Time
	offset   uint16
	class    uint8
}

// pool reuses held datagrams, the most recently freed first, as that one is still in the CPU's cache.
type pool struct {
	free  int // bytes of the budget not in use
	spare [len(sizes)][]*held
	made  [len(sizes)]int
}

func cost(class uint8) int { return sizes[class] + heldOverhead }

func (p *pool) get(h *wire.Header, payload []byte) *held {
	var class uint8
	for len(payload) > sizes[class] {
		class++
	}
	if len(p.spare[class]) == 0 {
		p.grow(class)
	}
	spare := p.spare[class]
	d := spare[len(spare)-1]
	p.spare[class] = spare[:len(spare)-1]
	p.free -= cost(class)
	d.payload = append(d.payload[:0], payload...)
	d.sequence, d.number, d.time, d.offset = h.Sequence, h.Number, h.Time, h.Offset
	return d
}

// grow makes spares, more at a time as more have been needed.
func (p *pool) grow(class uint8) {
	count := min(max(p.made[class], 1), maxSlab, max(p.free/cost(class), 1))
	p.shed(count * cost(class))
	p.made[class] += count
	slab, bytes := make([]held, count), make([]byte, count*sizes[class])
	for i := range slab {
		slab[i] = held{payload: bytes[i*sizes[class]:][:0:sizes[class]], class: class}
		p.spare[class] = append(p.spare[class], &slab[i])
	}
}

// shed lets go of spares of other sizes once all of them together would pass the budget.
func (p *pool) shed(need int) {
	for class, spare := range p.spare {
		need += len(spare) * cost(uint8(class))
	}
	if need > p.free {
		p.spare = [len(sizes)][]*held{}
	}
}

func (p *pool) put(d *held) {
	p.free += cost(d.class)
	p.spare[d.class] = append(p.spare[d.class], d)
}
