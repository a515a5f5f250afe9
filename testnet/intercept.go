package testnet

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"
)

// Datagram is a UDP datagram on its way to a host. Its slices are lent for the
// call and must not be changed: clone what you keep.
type Datagram struct {
	Source, Destination netip.AddrPort
	Payload             []byte
	Frame               []byte // The whole Ethernet frame, with valid checksums.
}

const (
	ethernetHeader = 14
	minIPHeader    = 20
	udpHeader      = 8
	maxDelay       = time.Hour
)

// parseDatagram accepts a frame that holds one whole UDP datagram over IPv4.
func parseDatagram(frame []byte) (Datagram, bool) {
	const etherTypeIPv4, fragmentBits = 0x0800, 0x3fff
	u16 := binary.BigEndian.Uint16
	if len(frame) < ethernetHeader+minIPHeader || u16(frame[12:]) != etherTypeIPv4 {
		return Datagram{}, false
	}
	ip := frame[ethernetHeader:]
	header := int(ip[0]&0x0f) * 4
	if ip[9] != protocolUDP || u16(ip[6:])&fragmentBits != 0 || header < minIPHeader || len(ip) < header+udpHeader {
		return Datagram{}, false
	}
	udp := ip[header:]
	length := int(u16(udp[4:]))
	if length < udpHeader || length > len(udp) {
		return Datagram{}, false
	}
	return Datagram{
		Source:      netip.AddrPortFrom(netip.AddrFrom4([4]byte(ip[12:])), u16(udp)),
		Destination: netip.AddrPortFrom(netip.AddrFrom4([4]byte(ip[16:])), u16(udp[2:])),
		Payload:     udp[udpHeader:length],
		Frame:       frame,
	}, true
}

// passage is one frame in a forwarder, and what is to become of it.
type passage struct {
	datagram Datagram
	isUDP    bool
	copies   int
	delay    time.Duration
}

// stage is a fault's share of one forwarder.
type stage struct {
	mu      *sync.Mutex // Shared by the fault's stages, so that act never runs twice at once.
	act     func(*passage, *rand.Rand) (hit bool)
	random  *rand.Rand
	removed bool
	count   atomic.Uint64
}

func (s *stage) apply(p *passage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.removed && p.copies > 0 && s.act(p, s.random) {
		s.count.Add(1)
	}
}

func (h *Host) intercept(what string, act func(*passage, *rand.Rand) bool) *Fault {
	h.net.t.Helper()
	mu := new(sync.Mutex)
	return h.fault(what, func(l *link) (part, error) { return l.intercept(&stage{mu: mu, act: act}) })
}

// Drop shows choose each UDP datagram on its way to the host, singly even in
// offload mode, and drops those for which it returns true. One that always
// returns false is a capture. IP fragments pass unseen.
//
// Calls come one at a time from another goroutine, and none after Remove has
// returned. choose must be quick and must not call the fault's own methods.
func (h *Host) Drop(choose func(Datagram) bool) *Fault {
	h.net.t.Helper()
	if choose == nil {
		h.must("Drop", errors.New("the function is nil; to drop all UDP use Loss(1)"))
	}
	return h.intercept("Drop", func(p *passage, _ *rand.Rand) bool {
		if !p.isUDP || !choose(p.datagram) {
			return false
		}
		p.copies = 0
		return true
	})
}

// Delay holds all of the host's incoming packets, TCP included, for at least d,
// in order. Timers may add about a millisecond.
func (h *Host) Delay(d time.Duration) *Fault {
	h.net.t.Helper()
	h.must("Delay", inRange(d, 0, maxDelay))
	return h.intercept("Delay", func(p *passage, _ *rand.Rand) bool {
		p.delay += d
		return true
	})
}

// Reorder holds each of the host's incoming UDP datagrams for d with
// probability p, so that later ones overtake it.
func (h *Host) Reorder(p float64, d time.Duration) *Fault {
	h.net.t.Helper()
	h.must("Reorder probability", inRange(p, 0, 1))
	h.must("Reorder time", inRange(d, 1, maxDelay))
	return h.intercept("Reorder", sometimes(p, func(p *passage) { p.delay += d }))
}

// Duplicate delivers each of the host's incoming UDP datagrams twice with
// probability p.
func (h *Host) Duplicate(p float64) *Fault {
	h.net.t.Helper()
	h.must("Duplicate", inRange(p, 0, 1))
	return h.intercept("Duplicate", sometimes(p, func(p *passage) { p.copies++ }))
}

func sometimes(probability float64, change func(*passage)) func(*passage, *rand.Rand) bool {
	return func(p *passage, random *rand.Rand) bool {
		if !p.isUDP || random.Float64() >= probability {
			return false
		}
		change(p)
		return true
	}
}
