package testnet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"sort"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	maxHeldFrames = 1 << 16
	socketBuffer  = 64 << 20 // The kernel grants at most net.core.rmem_max and wmem_max.
)

// forwarder reads frames from one interface, passes them through its stages
// and writes them to another.
type forwarder struct {
	in, out *os.File
	stages  atomic.Pointer[[]*stage]
	done    chan error

	// Guarded by the link's mutex.
	diversion   part
	stagesAdded uint64

	// Owned by run.
	held []heldFrame // In order of due time.
	lost uint64
}

type heldFrame struct {
	due   time.Time
	frame []byte
}

func startForwarder(inIndex, outIndex int) (*forwarder, error) {
	in, err := packetSocket(inIndex, unix.ETH_P_ALL)
	if err != nil {
		return nil, err
	}
	out, err := packetSocket(outIndex, 0) // Protocol 0 receives nothing.
	if err != nil {
		in.Close()
		return nil, err
	}
	f := &forwarder{in: in, out: out, done: make(chan error, 1)}
	f.stages.Store(new([]*stage))
	go func() { f.done <- f.run() }()
	return f, nil
}

func packetSocket(index int, protocol uint16) (*os.File, error) {
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("open a packet socket: %w", err)
	}
	networkOrder := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, protocol))
	if err := errors.Join(
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, socketBuffer),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF, socketBuffer),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_MARK, forwardedMark),
		unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: networkOrder, Ifindex: index}),
	); err != nil {
		unix.Close(fd)
		return nil, fmt.Errorf("set up a packet socket: %w", err)
	}
	return os.NewFile(uintptr(fd), "packet socket"), nil
}

func (f *forwarder) run() error {
	buf := make([]byte, ethernetHeader+maxMTU)
	var armed time.Time
	for {
		if next := f.release(); !next.Equal(armed) {
			armed = next
			_ = f.in.SetReadDeadline(next) // It fails only once closed, which Read reports.
		}
		switch n, err := f.in.Read(buf); {
		case err == nil:
			f.pass(buf[:n])
		case errors.Is(err, os.ErrClosed):
			return nil
		case !errors.Is(err, os.ErrDeadlineExceeded):
			return err
		}
	}
}

func (f *forwarder) pass(frame []byte) {
	p := passage{copies: 1}
	p.datagram, p.isUDP = parseDatagram(frame)
	for _, s := range *f.stages.Load() {
		s.apply(&p)
	}
	for range p.copies {
		switch {
		case p.delay == 0:
			f.send(frame)
		case len(f.held) == maxHeldFrames:
			f.lost++
		default:
			due := time.Now().Add(p.delay)
			at := sort.Search(len(f.held), func(i int) bool { return f.held[i].due.After(due) })
			f.held = slices.Insert(f.held, at, heldFrame{due, bytes.Clone(frame)})
		}
	}
}

// release sends the frames that are due, and returns when the next one is, or
// the zero time.
func (f *forwarder) release() time.Time {
	for len(f.held) > 0 {
		next := f.held[0]
		if time.Until(next.due) > 0 {
			return next.due
		}
		f.held[0] = heldFrame{}
		f.held = f.held[1:]
		f.send(next.frame)
	}
	return time.Time{}
}

func (f *forwarder) send(frame []byte) {
	// ENOBUFS is a Limit or the host's MTU doing its job.
	if _, err := f.out.Write(frame); err != nil && !errors.Is(err, unix.ENOBUFS) && !errors.Is(err, os.ErrClosed) {
		f.lost++
	}
}

// close stops the forwarder, and reports any loss that no fault asked for.
func (f *forwarder) close() error {
	var overflowed uint64
	statsErr := control(f.in, func(fd int) error {
		stats, err := unix.GetsockoptTpacketStats(fd, unix.SOL_PACKET, unix.PACKET_STATISTICS)
		if err == nil {
			overflowed = uint64(stats.Drops)
		}
		return err
	})
	f.in.Close()
	f.out.Close()
	if err := errors.Join(<-f.done, statsErr); err != nil {
		return err
	}
	if lost := overflowed + f.lost; lost > 0 {
		return fmt.Errorf("could not keep up and lost %d frames; send more slowly or raise net.core.rmem_max", lost)
	}
	return nil
}
