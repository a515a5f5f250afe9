package endpoint

import (
	"errors"
	"net"
	"net/netip"

	"golang.org/x/sys/unix"
)

const (
	socketBuffer = 4 << 20
	maxSend      = 65507

	rawSettings = "Multicast on bare system calls with no reliability, 4 MiB buffers and no loopback copy. " +
		"One write and one read a datagram; the read blocks, or spins where a case says so."
	segmentSettings = "The same, but each write is 44 datagrams of 1,472 bytes by UDP_SEGMENT, and the reader has UDP_GRO."
	goSettings      = "Multicast on net.UDPConn, read by the goroutine that answers."
)

func (c channel) group() netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{239, 193, 0, byte(c)}), 5550+uint16(c))
}

func (c channel) sockaddr() *unix.SockaddrInet4 {
	return &unix.SockaddrInet4{Addr: c.group().Addr().As4(), Port: int(c.group().Port())}
}

// rawUDP is the limit: sockets with no protocol on top. They last as long as the process.
type rawUDP Spec

func (u rawUDP) senders(c channel) ([]sender, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return nil, err
	}
	err = errors.Join(
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF, socketBuffer),
		unix.SetsockoptInet4Addr(fd, unix.IPPROTO_IP, unix.IP_MULTICAST_IF, u.Addr.As4()),
		unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_MULTICAST_LOOP, 0),
		unix.Connect(fd, c.sockaddr()))
	if u.System == RawUDP {
		return []sender{rawSender(fd)}, err
	}
	write := func(burst []byte) error { return rawSender(fd).Publish("", burst) }
	return []sender{&batcher{make([]byte, 0, maxSend/u.Size*u.Size), write}},
		errors.Join(err, unix.SetsockoptInt(fd, unix.IPPROTO_UDP, unix.UDP_SEGMENT, u.Size))
}

type rawSender int

func (fd rawSender) Publish(_ string, data []byte) error {
	_, err := unix.Write(int(fd), data)
	return err
}

// batcher gathers messages of one size, and writes them when its buffer is full.
type batcher struct {
	buffer []byte
	write  func([]byte) error
}

func (b *batcher) Publish(_ string, data []byte) error {
	if b.buffer = append(b.buffer, data...); len(b.buffer) < cap(b.buffer) {
		return nil
	}
	return b.flush()
}

func (b *batcher) flush() error {
	full := b.buffer
	if b.buffer = full[:0]; len(full) == 0 {
		return nil
	}
	return b.write(full)
}

// unbatch makes a receiver of a read that returns any number of messages of one size.
func unbatch(size int, read func() ([]byte, error)) receiver {
	var rest []byte
	return func(handle func([]byte) bool) (err error) {
		for {
			for len(rest) > 0 {
				data := rest[:min(size, len(rest))]
				if rest = rest[len(data):]; !handle(data) {
					return nil
				}
			}
			if rest, err = read(); err != nil {
				return err
			}
		}
	}
}

func (u rawUDP) receiver(c channel) (receiver, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return nil, err
	}
	err = errors.Join(
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, socketBuffer),
		unix.SetNonblock(fd, u.Spin),
		unix.Bind(fd, c.sockaddr()),
		unix.SetsockoptIPMreq(fd, unix.IPPROTO_IP, unix.IP_ADD_MEMBERSHIP, &unix.IPMreq{Multiaddr: c.sockaddr().Addr, Interface: u.Addr.As4()}))
	if u.System == RawSegment {
		err = errors.Join(err, unix.SetsockoptInt(fd, unix.IPPROTO_UDP, unix.UDP_GRO, 1))
	}
	buffer := make([]byte, maxSend)
	return unbatch(u.Size, func() ([]byte, error) {
		for {
			n, err := unix.Read(fd, buffer)
			if errno, _ := err.(unix.Errno); errno != unix.EAGAIN && errno != unix.EINTR { //nolint:errorlint // Never wrapped, and this is the spin.
				return buffer[:max(n, 0)], err
			}
		}
	}), err
}

// goUDP is what a Go programmer would write first.
type goUDP Spec

type goSender struct{ *net.UDPConn }

func (s goSender) Publish(_ string, data []byte) error {
	_, err := s.Write(data)
	return err
}

func (u goUDP) senders(c channel) ([]sender, error) {
	// With no route, the source address is what chooses the interface.
	conn, err := net.DialUDP("udp4", &net.UDPAddr{IP: u.Addr.AsSlice()}, net.UDPAddrFromAddrPort(c.group()))
	return []sender{goSender{conn}}, err
}

func (goUDP) receiver(c channel) (receiver, error) {
	ifi, err := net.InterfaceByName(hostInterface)
	if err != nil {
		return nil, err
	}
	conn, err := net.ListenMulticastUDP("udp4", ifi, net.UDPAddrFromAddrPort(c.group()))
	buffer := make([]byte, maxSend)
	return unbatch(maxSend, func() ([]byte, error) {
		n, err := conn.Read(buffer)
		return buffer[:n], err
	}), err
}
