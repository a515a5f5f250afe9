package mold

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/seqcast/seqcast/multicast"
	"github.com/seqcast/seqcast/transport"
)

// Feed says where the MoldUDP64 side of a gateway is.
type Feed struct {
	// Interfaces are names, addresses or CIDRs, for line A and line B. One
	// serves both lines. None means loopback.
	Interfaces []string
	// Groups are the multicast groups of line A and line B. One group with two
	// interfaces is used on both.
	Groups []netip.AddrPort
	// Requests are up to two addresses of request servers: those that an In
	// asks, or those that an Out answers at. For an Out, 0.0.0.0 stands for
	// every line's interface.
	Requests []netip.AddrPort
	// Session is the only session that an In takes, or the name under which an
	// Out sends. By default both follow their source.
	Session string
}

func (f Feed) lines() int { return max(len(f.Groups), len(f.Interfaces)) }

func (f Feed) group(l int) netip.AddrPort { return f.Groups[l%len(f.Groups)] }

func (f Feed) check() error {
	if len(f.Groups) == 0 || f.lines() > maxLines || len(f.Requests) > maxLines {
		return fmt.Errorf("%w feed: give one or two groups, and at most two interfaces and two request addresses", transport.ErrInvalid)
	}
	for _, group := range f.Groups {
		if addr := group.Addr(); !addr.Is4() || !addr.IsMulticast() || group.Port() == 0 {
			return fmt.Errorf("%w feed group %s: use an address in 224.0.0.0/4 and a port, such as 239.1.1.1:26400", transport.ErrInvalid, group)
		}
	}
	for _, server := range f.Requests {
		if addr := server.Addr(); !addr.Is4() || addr.IsMulticast() || server.Port() == 0 {
			return fmt.Errorf("%w request address %s: use a host's IPv4 address and a port, such as 10.0.0.5:26401", transport.ErrInvalid, server)
		}
	}
	return checkSession(f.Session)
}

// sockets is what a gateway holds on the feed's side.
type sockets struct {
	poller *multicast.Poller
	// links starts with one for each line, even on one interface, so that a
	// packet's link tells its line.
	links   []*multicast.Link
	opened  []*multicast.Socket
	packets []multicast.Packet
}

// open makes the poller and the lines' links. After an error, call close.
func (s *sockets) open(f Feed, config multicast.Config, spin bool) (err error) {
	if s.poller, err = multicast.NewPoller(spin); err != nil {
		return err
	}
	s.packets = make([]multicast.Packet, 16)
	for i := range s.packets {
		s.packets[i].Buffer = make([]byte, 64<<10)
	}
	for l := range f.lines() {
		if len(f.Interfaces) > 0 {
			config.Interface = f.Interfaces[l%len(f.Interfaces)]
		}
		if _, err := s.link(config); err != nil {
			return fmt.Errorf("feed: %w", err)
		}
	}
	return nil
}

func (s *sockets) link(config multicast.Config) (*multicast.Link, error) {
	link, err := multicast.Open(config)
	if err == nil {
		s.links = append(s.links, link)
	}
	return link, err
}

func (s *sockets) listen(link *multicast.Link, port uint16) (*multicast.Socket, error) {
	socket, err := link.Listen(port)
	if err != nil {
		return nil, err
	}
	s.opened = append(s.opened, socket)
	return socket, s.poller.Add(socket)
}

// read passes on the datagrams of one batch, and reports whether there were any.
func (s *sockets) read(each func(p *multicast.Packet, datagram []byte)) (bool, error) {
	n, err := s.poller.Read(s.packets)
	for i := range s.packets[:n] {
		p := &s.packets[i]
		for data := p.Data; len(data) > 0; {
			size := min(len(data), p.Segment)
			each(p, data[:size])
			data = data[size:]
		}
	}
	return n > 0, err
}

func (s *sockets) close() (err error) {
	if s.poller != nil {
		err = s.poller.Close()
	}
	for _, socket := range s.opened {
		err = errors.Join(err, socket.Close())
	}
	for _, link := range s.links {
		err = errors.Join(err, link.Close())
	}
	return err
}
