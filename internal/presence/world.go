// Package presence is how a node meets the others: it frames and checks
// control messages, announces the node, and keeps the list of loggers.
//
// It also defines the contract of all the protocol's state machines. They have
// no sockets, clock or goroutines: datagrams and the time go in through
// Machine, and effects come out through World.
package presence

import (
	"net/netip"

	"github.com/seqcast/seqcast/internal/wire"
)

// Net is the index of one of a node's networks: 0, or 1 for a B network.
type Net uint8

const (
	// MaxNets is how many networks a node can be on.
	MaxNets = 2
	// AllNets sends a multicast on every network.
	AllNets Net = 0xFF
)

// Addr is an address on one network.
type Addr struct {
	Net Net
	At  netip.AddrPort
}

// Via is the way by which a datagram came.
type Via uint8

// The ways. ViaHangup carries no datagram: a connection made by Fetch broke.
const (
	ViaUnicast Via = iota
	ViaGroup
	ViaTCP
	ViaHangup
)

// Source is where a datagram came from.
type Source struct {
	Addr
	Via Via
}

// World is what a machine can do. No method blocks, keeps its bytes or calls back.
type World interface {
	// Send sends one datagram from the node's own socket.
	Send(to Addr, datagram []byte)
	// Join and Leave are counted, and act on every network.
	Join(group netip.AddrPort) error
	Leave(group netip.AddrPort)
	// Fetch sends a request over a TCP connection, made if need be. The
	// answers come to Receive in order.
	Fetch(to Addr, request []byte)
	// Hangup closes that connection.
	Hangup(to Addr)
}

// Machine is a role's protocol. Its driver makes one call at a time.
type Machine interface {
	// Receive takes a datagram, which it may modify but does not keep.
	Receive(now wire.Time, from Source, datagram []byte)
	// Tick does what is due and returns when to call it next. The driver also
	// calls it after any other call, and it is cheap when nothing is due.
	Tick(now wire.Time) wire.Time
}

// Guard is the driver's lock around a Machine. Work that blocks on a disk or
// a connection runs outside it, and enters for each step.
type Guard interface {
	Enter() (now wire.Time)
	Exit()
}

// Input is a verified datagram. It is valid until the next one.
type Input struct {
	From     Source
	Header   wire.Header
	Datagram []byte    // as first sent
	Payload  []byte    // of data
	Body     wire.Body // of a control message, else nil
}
