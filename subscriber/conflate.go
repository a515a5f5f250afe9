package subscriber

import (
	"context"

	"github.com/seqcast/seqcast/internal/deliver"
	"github.com/seqcast/seqcast/transport"
)

// Conflation works in rounds: gather all that is waiting, then deliver what is
// left of it. Topping up a round instead would either starve a busy key, by
// moving it to the back for ever, or deliver out of order, which no cursor can describe.

// news is a gap or an event that waits its turn among the messages.
type news struct {
	gap   *transport.GapError
	event Event
}

func (s *Subscriber) receiveConflated(ctx context.Context, m *transport.Message, wait bool) (bool, error) {
	sel := s.selector
	for {
		if err := s.stopped(ctx); err != nil {
			return false, err
		}
		if sel.backlog.Size() == 0 {
			// A failure comes again once what was gathered before it has been delivered.
			if err := s.gather(ctx, m, wait); sel.backlog.Size() == 0 {
				return false, err
			}
		}
		switch n := sel.backlog.Take(m); {
		case n == nil:
			sel.delivered.Add(1)
			return true, nil
		case n.gap != nil:
			return false, n.gap
		case s.onEvent != nil:
			s.onEvent(n.event)
		}
	}
}

func (s *Subscriber) stopped(ctx context.Context) error {
	if s.closed.Load() {
		return transport.ErrClosed
	}
	return ctx.Err()
}

// gather moves what is waiting into the backlog, through m. So that a feed that
// never pauses cannot keep it going, it reads no more than could have been waiting.
func (s *Subscriber) gather(ctx context.Context, m *transport.Message, wait bool) error {
	sel := s.selector
	polled, read, passed := false, 0, 0
	for sel.backlog.Size() < sel.memory/2 && read < sel.memory {
		empty := sel.backlog.Size() == 0
		switch out := s.reader.Read(m); {
		case out.Message && sel.filter.Pass(m):
			if read += sizeOf(m); sel.backlog.Add(m) {
				sel.conflated.Add(1)
			}
		case out.Message:
			sel.filtered.Add(1)
			if !empty {
				read += sizeOf(m)
			} else if passed++; !wait && passed == maxPassedOver {
				return nil
			}
		case out.Gap != nil:
			sel.backlog.AddNote(news{gap: out.Gap})
		case out.Event != 0:
			sel.backlog.AddNote(news{event: Event{eventKinds[out.Event], out.Topic, out.Stream}})
		case polled && !empty && s.drained && !s.backlog:
			return nil
		default:
			if err := s.stopped(ctx); err != nil {
				return err
			}
			// The first fill does not wait, as only then is it sure to read the sockets.
			filled, err := s.fill(ctx, wait && empty && polled)
			if polled = true; err != nil || !filled && (!wait || !empty) {
				return err
			}
		}
	}
	return nil
}

// rewind moves each stream of the cursor back to the first thing in the backlog.
// All before it was delivered, or replaced by a message that was or will be.
func (sel *selector) rewind(c *deliver.Cursor) {
	message := func(topic string, p transport.Position) { c.Rewind(p.Stream, topic, p.Sequence) }
	sel.backlog.Backward(message, func(n *news) {
		if n.gap != nil {
			c.Rewind(n.gap.Stream, n.gap.Topic, n.gap.First)
		} else if n.event.Kind == Ended {
			c.Rewind(n.event.Stream, n.event.Topic, 0)
		}
	})
}

// sizeOf returns no more than the bytes that a message took, uncompressed, in its datagrams.
func sizeOf(m *transport.Message) int {
	size := 1 + len(m.Key) + len(m.Data)
	for _, h := range m.Headers {
		size += len(h.Name) + len(h.Value)
	}
	return size
}
