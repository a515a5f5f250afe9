package deliver

import (
	"github.com/seqcast/seqcast/internal/wire"
	"github.com/seqcast/seqcast/transport"
)

// sizes are the capacities of held datagrams: small, Ethernet, jumbo.
var sizes = [...]int{192, 1408, wire.MaxDatagram}

// heldOverhead is about what a held datagram costs besides its payload.
const heldOverhead = 80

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
}

func cost(class uint8) int { return sizes[class] + heldOverhead }

func (p *pool) get(h *wire.Header, payload []byte) *held {
	var class uint8
	for len(payload) > sizes[class] {
		class++
	}
	var d *held
	if spare := p.spare[class]; len(spare) > 0 {
		d, p.spare[class] = spare[len(spare)-1], spare[:len(spare)-1]
	} else {
		d = &held{payload: make([]byte, 0, sizes[class]), class: class}
		p.shed(cost(class))
	}
	p.free -= cost(class)
	d.payload = append(d.payload[:0], payload...)
	d.sequence, d.number, d.time, d.offset = h.Sequence, h.Number, h.Time, h.Offset
	return d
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
