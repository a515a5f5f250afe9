//go:build !seqcast_portable

package multicast

import (
	"errors"
	"net"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// A spinning reader polls this many sockets directly, since being in an
	// epoll set slows every delivery to a socket.
	fewSockets = 4
	// A spinning read tries the hot socket this often before it tries another,
	hotPolls = 8
	// and turns to the rest after this many reads even if the hot one has more.
	hotStreak = 8
)

// spinners counts the process's engines that spin.
var spinners atomic.Int32

// engine reads from a set of sockets.
type engine struct {
	parker *parker // nil when spinning
	procs  int32   // GOMAXPROCS, as it was at the start
	closed atomic.Bool

	// Read holds mu throughout, so a socket that is in the set stays open.
	mu      sync.Mutex
	sockets []*Socket
	epoll   int
	watched map[int32]*Socket // the sockets in epoll: all of them or none
	hot     *Socket           // the last to have had data
	streak  int               // reads since all sockets were last looked at
	turn    uint              // rotates the socket that is served first
	idle    bool              // the last read of the hot socket found nothing

	events  [maxBatch]unix.EpollEvent
	ready   [maxBatch]*Socket
	headers [maxBatch]mmsghdr
	slots   [maxBatch]slot
}

func newEngine(spin bool) (*engine, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	e := &engine{epoll: epoll, watched: make(map[int32]*Socket)}
	e.linkHeaders()
	if spin {
		e.procs = int32(runtime.GOMAXPROCS(0))
		spinners.Add(1)
	} else if e.parker, err = newParker(epoll); err != nil {
		return nil, errors.Join(err, unix.Close(epoll))
	}
	return e, nil
}

func (e *engine) add(s *Socket) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed.Load() {
		return net.ErrClosed
	}
	sockets := append(e.sockets, s)
	if e.parker != nil || len(e.watched) > 0 || len(sockets) > fewSockets {
		fresh := sockets[len(e.watched):]
		for i, s := range fresh {
			if err := epollControl(e.epoll, unix.EPOLL_CTL_ADD, s.fd, unix.EPOLLIN); err != nil {
				e.unwatch(fresh[:i]...)
				return err
			}
			e.watched[int32(s.fd)] = s
		}
	}
	e.sockets = sockets
	return nil
}

func (e *engine) remove(s *Socket) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed.Load() {
		return
	}
	e.unwatch(s)
	e.sockets = slices.DeleteFunc(e.sockets, func(other *Socket) bool { return other == s })
	if e.hot == s {
		e.hot = nil
	}
}

// unwatch does not leave this to close, as a forked child may hold a copy of
// the descriptor.
func (e *engine) unwatch(sockets ...*Socket) {
	for _, s := range sockets {
		_ = epollControl(e.epoll, unix.EPOLL_CTL_DEL, s.fd, 0) // fails only if it was not in the set
		delete(e.watched, int32(s.fd))
	}
}

func (e *engine) read(packets []Packet) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed.Load() {
		return 0, net.ErrClosed
	}
	if len(packets) == 0 {
		return 0, nil
	}
	packets = packets[:min(len(packets), maxBatch)]
	if e.parker == nil {
		return e.readSpinning(packets)
	}
	var n int
	var err error
	// All the sockets were empty when the waiter fell asleep, so it is fair to
	// bet on the one that last had data.
	if e.parker.takeSlept() && e.hot != nil && len(e.sockets) > 1 {
		n, err = e.receive(e.hot, packets)
	}
	if n == 0 && err == nil {
		n, err = e.sweep(packets)
	}
	if n > 0 {
		e.parker.noteBusy(packets[:n])
	}
	return n, err
}

// readSpinning goes back to the hot socket between looks at the others, so that
// its next datagram never waits for more than one of them.
func (e *engine) readSpinning(packets []Packet) (int, error) {
	if e.streak++; e.hot == nil || e.streak > hotStreak {
		return e.sweep(packets)
	}
	if len(e.watched) > 0 || len(e.sockets) == 1 {
		if n, err := e.pollHot(packets); n > 0 || err != nil {
			return n, err
		}
		return e.sweep(packets)
	}
	hot := e.hot
	for _, s := range e.sockets {
		if s == hot {
			continue
		}
		if n, err := e.pollHot(packets); n > 0 || err != nil {
			return n, err
		}
		if n, err := e.receive(s, packets); n > 0 || err != nil {
			return n, err
		}
	}
	e.streak = 0
	return 0, nil
}

func (e *engine) pollHot(packets []Packet) (int, error) {
	for range hotPolls {
		if e.idle {
			packets = packets[:1] // the first datagram does not wait for a look for a second
		}
		n, err := e.receive(e.hot, packets)
		if e.idle = n == 0; n > 0 || err != nil {
			return n, err
		}
	}
	return 0, nil
}

// sweep shares packets among all the sockets that may have data.
func (e *engine) sweep(packets []Packet) (int, error) {
	e.streak = 0
	ready := e.ready[:0]
	if len(e.watched) > 1 {
		// Epoll moves those that it reports to the back of its queue.
		for _, event := range e.events[:epollReady(e.epoll, e.events[:len(packets)])] {
			ready = append(ready, e.watched[event.Fd])
		}
	} else if len(e.sockets) > 0 {
		e.turn++
		first := e.turn % uint(len(e.sockets))
		ready = append(append(ready, e.sockets[first:]...), e.sockets[:first]...)
	}
	n := 0
	for i, s := range ready {
		if n == len(packets) {
			break
		}
		share := max(1, (len(packets)-n)/(len(ready)-i))
		got, err := e.receive(s, packets[n:n+share])
		if n += got; err != nil {
			if n > 0 {
				break // these packets must not be lost; a lasting fault will show again
			}
			return 0, err
		}
	}
	return n, nil
}

func (e *engine) wait(timeout time.Duration) error {
	switch {
	case e.closed.Load():
		return net.ErrClosed
	case e.parker != nil:
		return e.parker.wait(timeout)
	}
	// Yielding moves the goroutine from thread to thread, which can stall it for milliseconds.
	if spinners.Load() >= e.procs {
		runtime.Gosched()
	}
	return nil
}

func (e *engine) wake() {
	if e.parker != nil {
		e.parker.wake()
	}
}

func (e *engine) wakeAfter(d time.Duration) {
	if e.parker != nil {
		e.parker.alarm.reset(d)
	}
}

func (e *engine) hush(on bool) {
	if e.parker != nil {
		e.parker.hush(on)
	}
}

func (e *engine) close() (err error) {
	e.closed.Store(true) // first, so that a spinning reader lets go of the lock
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.parker != nil {
		err = e.parker.close()
	} else {
		spinners.Add(-1)
	}
	return errors.Join(err, unix.Close(e.epoll))
}
