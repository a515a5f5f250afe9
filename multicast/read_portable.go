//go:build !linux || seqcast_portable

package multicast

import (
	"bytes"
	"net"
	"net/netip"
	"runtime"
	"sync"
	"time"
)

// queueLength bounds the datagrams between the readers and Read. When the queue
// is full the readers take turns, and the rest waits in the kernel's buffers.
const queueLength = 256

// arrival is a datagram, or a failure to read one.
type arrival struct {
	socket *Socket
	from   netip.AddrPort
	data   []byte
	err    error
}

// engine gives each socket a goroutine that reads into one queue.
type engine struct {
	spin   bool
	queue  chan arrival
	fault  error         // taken from the queue, and due at the next read
	signal chan struct{} // holds a wake-up for the waiter
	timer  *time.Timer
	alarm  *alarm
	closed chan struct{}

	mu      sync.Mutex
	readers map[*Socket]func() // each stops a goroutine and waits for it; nil once closed
}

func newEngine(spin bool) (*engine, error) {
	e := &engine{
		spin:    spin,
		queue:   make(chan arrival, queueLength),
		signal:  make(chan struct{}, 1),
		closed:  make(chan struct{}),
		readers: make(map[*Socket]func()),
	}
	e.timer = time.AfterFunc(never, e.wake)
	e.alarm = newAlarm(func(d time.Duration) { e.timer.Reset(d) })
	return e, nil
}

func (e *engine) add(s *Socket) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.readers == nil {
		return net.ErrClosed
	}
	stop := make(chan struct{})
	var reader sync.WaitGroup
	reader.Go(func() { e.pump(s, stop) })
	e.readers[s] = func() {
		close(stop)
		_ = s.conn.SetReadDeadline(time.Now()) // fails only once closed, which also ends a read
		reader.Wait()
	}
	return nil
}

func (e *engine) pump(s *Socket, stop <-chan struct{}) {
	buffer, oob := make([]byte, minBuffer), make([]byte, 128)
	for {
		n, oobn, _, from, err := s.conn.ReadMsgUDPAddrPort(buffer, oob)
		select {
		case <-stop:
			return
		default:
		}
		next := arrival{err: err}
		if err == nil {
			if s.member && (n == 0 || !s.wants(oob[:oobn])) {
				continue
			}
			next = arrival{socket: s, from: from, data: bytes.Clone(buffer[:n])}
		}
		select {
		case e.queue <- next:
			e.wake()
		case <-stop:
			return
		}
	}
}

func (e *engine) remove(s *Socket) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if stop := e.readers[s]; stop != nil {
		stop()
		delete(e.readers, s)
	}
}

func (e *engine) isClosed() bool {
	select {
	case <-e.closed:
		return true
	default:
		return false
	}
}

func (e *engine) read(packets []Packet) (n int, err error) {
	if e.isClosed() {
		return 0, net.ErrClosed
	}
	for e.fault == nil && n < len(packets) && len(e.queue) > 0 {
		p := &packets[n]
		if len(p.Buffer) < minBuffer {
			e.fault = errShortBuffer
			break
		}
		next := <-e.queue
		if e.fault = next.err; e.fault == nil {
			p.Segment = copy(p.Buffer, next.data)
			p.Data = p.Buffer[:p.Segment]
			p.From, p.Link, p.Multicast = next.from, next.socket.link, next.socket.member
			n++
		}
	}
	if n == 0 {
		err, e.fault = e.fault, nil
	}
	return n, err
}

func (e *engine) wait(timeout time.Duration) error {
	switch {
	case e.isClosed():
		return net.ErrClosed
	case e.spin:
		runtime.Gosched() // the readers need a turn
		return nil
	case timeout == 0 || len(e.queue) > 0:
		return nil
	case timeout > 0:
		e.alarm.within(timeout)
	}
	select {
	case <-e.signal:
		e.alarm.take()
		return nil
	case <-e.closed:
		return net.ErrClosed
	}
}

func (e *engine) wake() {
	select {
	case e.signal <- struct{}{}:
	default:
	}
}

func (e *engine) wakeAfter(d time.Duration) { e.alarm.reset(d) }

func (e *engine) hush(bool) {} // the readers wake anyway

func (e *engine) close() error {
	close(e.closed)
	e.alarm.stop()
	e.timer.Stop()
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, stop := range e.readers {
		stop()
	}
	e.readers = nil
	return nil
}
