package mold

import (
	"encoding/binary"

	"github.com/seqcast/seqcast/transport"
)

// MoldUDP64 1.00, with all numbers big-endian:
//
//	packet  = session[10] sequence[8] count[2] count*(size[2] data)
//	request = session[10] sequence[8] count[2]
//
// A packet's count is 0 for a heartbeat and 0xFFFF for the end of the session.
// Both carry the next sequence.
const (
	headerSize = 20
	sizePrefix = 2
	endCount   = 0xFFFF
	maxCount   = endCount - 1
	// maxSequence is the highest sequence at which a stream can start.
	maxSequence = 1 << 61
)

// header is the start of a packet, or a whole request.
type header struct {
	session Session
	first   transport.Sequence
	count   uint16
}

func parseHeader(b []byte) (h header, ok bool) {
	if len(b) < headerSize {
		return h, false
	}
	h = header{Session(b), transport.Sequence(binary.BigEndian.Uint64(b[10:])), binary.BigEndian.Uint16(b[18:])}
	return h, h.first >= 1 && h.first <= maxSequence
}

func (h header) append(b []byte) []byte {
	b = binary.BigEndian.AppendUint64(append(b, h.session[:]...), uint64(h.first))
	return binary.BigEndian.AppendUint16(b, h.count)
}

// run is the messages from first to just before next, each behind its size.
type run struct {
	first, next transport.Sequence
	body        []byte
}

func (r run) empty() bool { return r.first == r.next }

// pop takes the first message off a run that is not empty.
func (r *run) pop() []byte {
	end := sizePrefix + int(binary.BigEndian.Uint16(r.body))
	data := r.body[sizePrefix:end]
	r.first, r.body = r.first+1, r.body[end:]
	return data
}

// push adds a message of up to 65,535 bytes.
func (r *run) push(data []byte) {
	r.body = append(binary.BigEndian.AppendUint16(r.body, uint16(len(data))), data...)
	r.next++
}

// from returns the run without the messages before sequence.
func (r run) from(sequence transport.Sequence) run {
	for r.first < sequence && !r.empty() {
		r.pop()
	}
	return r
}

// packet is a decoded packet. Its body points into the bytes it came from.
type packet struct {
	session Session
	run
	end bool
}

// parsePacket accepts only a packet that its messages fill exactly.
func parsePacket(b []byte) (packet, bool) {
	h, ok := parseHeader(b)
	if !ok {
		return packet{}, false
	}
	p := packet{h.session, run{h.first, h.first, b[headerSize:]}, h.count == endCount}
	if !p.end {
		p.next += transport.Sequence(h.count)
	}
	at := 0
	for range p.next - p.first {
		if at+sizePrefix > len(p.body) {
			return packet{}, false
		}
		at += sizePrefix + int(binary.BigEndian.Uint16(p.body[at:]))
	}
	return p, at == len(p.body)
}

func (p packet) append(b []byte) []byte {
	h := header{p.session, p.first, uint16(p.next - p.first)}
	if p.end {
		h.count = endCount
	}
	return append(h.append(b), p.body...)
}
