package multicast

import (
	"errors"
	"net/netip"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// reportDestinations does by hand what x/net/ipv4 lacks on Windows.
func (s *Socket) reportDestinations() error {
	return control(s.raw, func(fd int) error {
		return windows.SetsockoptInt(windows.Handle(fd), windows.IPPROTO_IP, windows.IP_PKTINFO, 1)
	})
}

// destination finds where a datagram was sent, and the interface that it came by.
func destination(oob []byte) (netip.Addr, int) {
	var message struct {
		windows.WSACMSGHDR
		info windows.IN_PKTINFO
	}
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&message)), unsafe.Sizeof(message)), oob)
	if message.Level != windows.IPPROTO_IP || message.Type != windows.IP_PKTINFO {
		return netip.Addr{}, 0
	}
	return netip.AddrFrom4(message.info.Addr), int(message.info.Ifindex)
}

// trySend bounds unicast too, since Go has no send on Windows that never waits.
func (s *Socket) trySend(to netip.AddrPort, datagram []byte) error {
	if err := s.conn.SetWriteDeadline(time.Now().Add(sendPatience)); err != nil {
		return err
	}
	_, err := s.conn.WriteToUDPAddrPort(datagram, to)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return errors.New("the send buffer stayed full for a second; the link is saturated")
	}
	return err
}
