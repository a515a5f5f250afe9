package subscriber

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seqcast/seqcast/internal/wire"
	"github.com/seqcast/seqcast/transport"
)

const (
	// standInAfter is how long the application may stay away before the sockets are read for it.
	standInAfter = 10 * time.Millisecond
	// standInIdle is how rarely that is checked while Receive is found waiting.
	standInIdle = 80 * time.Millisecond
	// readEvery is how long a backlog may be worked on without a read. Reading ahead of
	// a fast application would only move the backlog to fresh memory, which is slow.
	// While catching up over TCP, most of what a read brings has to be dropped.
	readEvery         = 500 * time.Microsecond
	readEveryFetching = 4 * time.Millisecond
)

// pumping is who reads the sockets. That is the goroutine in Receive, as a
// hand-off would triple the latency, and a stand-in only while it is away.
type pumping struct {
	turn   sync.Mutex
	wanted atomic.Bool // Receive is waiting for its turn
	fills  uint64      // under turn

	drained bool // the last read emptied the sockets
	backlog bool // the last fill left more behind
	overdue bool // so long has passed since the last read that the backlog must wait for one
	readAt  wire.Time
	watched <-chan struct{}
	unwatch func() bool
}

// Receive waits for the next message and copies it into m, which the caller
// owns. Loss is returned as a *transport.GapError, after which the next call
// goes on. So does the next call after the context's error, with nothing
// missed. Any other error is final.
func (s *Subscriber) Receive(ctx context.Context, m *transport.Message) error {
	if s.selector != nil {
		_, err := s.receiveSelected(ctx, m, true)
		return err
	}
	if s.reader.Next(m) {
		return nil
	}
	_, err := s.receive(ctx, m, true)
	return err
}

// TryReceive is Receive without the wait: it reports false, with no error,
// when nothing is ready. That is the moment to flush output or commit a cursor.
func (s *Subscriber) TryReceive(m *transport.Message) (bool, error) {
	if s.selector != nil {
		return s.receiveSelected(context.Background(), m, false)
	}
	if s.reader.Next(m) {
		return true, nil
	}
	return s.receive(context.Background(), m, false)
}

func (s *Subscriber) receive(ctx context.Context, m *transport.Message, wait bool) (bool, error) {
	for {
		if s.closed.Load() {
			return false, transport.ErrClosed
		}
		if err := ctx.Err(); err != nil {
			return false, err
		}
		switch out := s.reader.Read(m); {
		case out.Message:
			return true, nil
		case out.Gap != nil:
			return false, out.Gap
		case out.Event != 0:
			if s.onEvent != nil {
				s.onEvent(Event{eventKinds[out.Event], out.Topic, out.Stream})
			}
		default:
			if filled, err := s.fill(ctx, wait); err != nil || !filled && !wait {
				return false, err
			}
		}
	}
}

// fill gives the reader more, and reports false if there was none, or ctx ended the wait for it.
func (s *Subscriber) fill(ctx context.Context, wait bool) (bool, error) {
	if !s.turn.TryLock() {
		s.wanted.Store(true)
		s.node.Wake()
		s.turn.Lock()
		s.wanted.Store(false)
	}
	defer s.turn.Unlock()
	s.fills++
	// A read that would find nothing costs more than letting Wait say so.
	read := !s.backlog && (!wait || s.spin) || s.backlog && s.overdue
	for {
		now, more, err := s.node.Pump(read)
		filled, failure := s.machine.Fill(now, &s.reader)
		if read {
			s.drained, s.readAt = !more, now
		}
		unread := now.Sub(s.readAt)
		s.backlog, s.overdue = s.machine.Ready(), unread >= readEveryFetching || unread >= readEvery && !s.machine.Recv.Fetching()
		limit := s.node.Release()
		switch {
		case filled:
			return true, nil
		case err != nil:
			return false, err
		case failure != nil:
			return false, failure
		case !wait && read || ctx.Err() != nil:
			return false, nil
		case !wait:
		case s.drained && !s.spin:
			s.watch(ctx)
			fallthrough
		case s.drained:
			if err := s.node.Wait(limit); err != nil {
				return false, err
			}
		}
		read = true
	}
}

// watch makes the end of ctx end a wait. It costs nothing while the context stays the same.
func (s *Subscriber) watch(ctx context.Context) {
	done := ctx.Done()
	if done == s.watched || s.closed.Load() {
		return
	}
	if s.unwatch != nil {
		s.unwatch()
	}
	s.watched, s.unwatch = done, context.AfterFunc(ctx, s.node.Wake)
}

// standIn keeps repairs and presence going while the application is not in Receive.
func (s *Subscriber) standIn() {
	timer := time.NewTimer(standInAfter)
	defer timer.Stop()
	for seen, pause := uint64(0), standInAfter; ; {
		if pause = min(2*pause, standInIdle); s.turn.TryLock() {
			pause = standInAfter
			for s.fills == seen && !s.wanted.Load() && s.node.Step() {
				if s.spin {
					time.Sleep(time.Millisecond) // nobody is waiting for the lowest latency now
				}
			}
			seen = s.fills
			s.turn.Unlock()
		}
		timer.Reset(pause)
		select {
		case <-timer.C:
		case <-s.node.Done():
			return
		}
	}
}
