package send

import (
	"fmt"

	"github.com/seqcast/seqcast/internal/wire"
	"github.com/seqcast/seqcast/transport"
)

const (
	// looseLimit is how much of a compressed stream is gathered into one batch.
	looseLimit = 32 << 10
	// keepScratch is the largest scratch buffer that is kept for the next message.
	keepScratch = 1 << 20
)

// Publish accepts one message, or returns why it took nothing.
func (p *Sender) Publish(now wire.Time, s *Stream, key string, data []byte) error {
	if err := wire.CheckMessage(len(key), nil, len(data)); err != nil {
		return err
	}
	p.scratch = wire.AppendPrefix(p.scratch[:0], key, nil, len(data))
	return p.accept(now, s, 1, p.scratch, data)
}

// Send accepts messages that are delivered together or not at all, or returns why it took nothing.
func (p *Sender) Send(now wire.Time, s *Stream, messages []transport.Message) error {
	defer func() {
		if cap(p.scratch) > keepScratch {
			p.scratch, p.packer = nil, wire.Packer{}
		}
	}()
	p.scratch = p.scratch[:0]
	for i := range messages {
		m := &messages[i]
		if err := wire.CheckMessage(len(m.Key), m.Headers, len(m.Data)); err != nil {
			return err
		}
		p.scratch = wire.AppendPrefix(p.scratch, m.Key, m.Headers, len(m.Data))
		if len(messages) == 1 {
			return p.accept(now, s, 1, p.scratch, m.Data)
		}
		if len(p.scratch)+len(m.Data) > transport.MaxBatch {
			return fmt.Errorf("batch of %d messages is %w: the limit is %d bytes; send it in parts", len(messages), transport.ErrTooLarge, transport.MaxBatch)
		}
		p.scratch = append(p.scratch, m.Data...)
	}
	if len(messages) == 0 {
		return nil
	}
	return p.accept(now, s, len(messages), nil, p.scratch)
}

// accept takes the records of count messages, given in two parts.
func (p *Sender) accept(now wire.Time, s *Stream, count int, head, tail []byte) error {
	if s.status.Ended {
		return fmt.Errorf("topic %q: %w", s.Topic(), transport.ErrClosed)
	}
	size := len(head) + len(tail)
	if p.holds() {
		if err := p.reserve(size); err != nil {
			return err
		}
	}
	alone := p.alone(now, s)
	if s.compress && len(s.loose)+size > looseLimit {
		now = p.pack(now, s)
	}
	first := s.next
	s.next += transport.Sequence(count)
	switch {
	case s.compress:
		s.loose, s.count = append(append(s.loose, head...), tail...), s.count+count
		if s.pendingSince == 0 {
			s.pendingSince = now
		}
		if len(s.loose) >= looseLimit {
			now = p.pack(now, s)
		}
	case count > 1:
		head, tail = p.packer.Pack(tail, count, false)
		fallthrough
	default:
		now = p.write(now, s, first, count, head, tail)
	}
	p.decide(now, s, alone)
	return nil
}

// pack writes the loose records of a compressed stream as one batch.
func (p *Sender) pack(now wire.Time, s *Stream) wire.Time {
	if s.count == 0 {
		return now
	}
	head, tail := p.packer.Pack(s.loose, s.count, true)
	now = p.write(now, s, s.next-transport.Sequence(s.count), s.count, head, tail)
	if s.loose, s.count = s.loose[:0], 0; cap(s.loose) > keepScratch {
		s.loose = nil
	}
	return now
}

// Flush sends all that the stream has accepted, and returns the time afterwards.
func (p *Sender) Flush(now wire.Time, s *Stream) wire.Time {
	now = p.pack(now, s)
	if s.open >= 0 {
		p.finish(now, s, s.next)
	}
	if len(s.buf) > 0 {
		s.whole = s.Last()
		now = p.transmit(now, s)
	}
	s.dense = false
	return now
}
