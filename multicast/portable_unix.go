//go:build darwin || (linux && seqcast_portable)

package multicast

import (
	"errors"
	"net/netip"

	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"
)

func (s *Socket) reportDestinations() error {
	return s.ip.SetControlMessage(ipv4.FlagDst|ipv4.FlagInterface, true)
}

// destination finds where a datagram was sent, and the interface that it came by.
func destination(oob []byte) (netip.Addr, int) {
	var message ipv4.ControlMessage
	if message.Parse(oob) != nil {
		return netip.Addr{}, 0
	}
	addr, _ := netip.AddrFromSlice(message.Dst.To4())
	return addr, message.IfIndex
}

// trySend goes around the connection's Write, which would wait for room.
func (s *Socket) trySend(to netip.AddrPort, datagram []byte) error {
	err := control(s.raw, func(fd int) error {
		return unix.Sendto(fd, datagram, 0, &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())})
	})
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.ENOBUFS) {
		return errBufferFull
	}
	return err
}
