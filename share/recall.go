package share

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/seqcast/seqcast/internal/deliver"
	"github.com/seqcast/seqcast/subscriber"
	"github.com/seqcast/seqcast/transport"
)

const (
	// A search for the last checkpoint reads at most recallBudget of them in each of recallSteps.
	recallBudget = 512
	recallSteps  = 32
	oldest       = 20 * 365 * 24 * time.Hour
	// startPatience bounds each replay that Join needs.
	startPatience = 30 * time.Second
)

// recall merges the share's last checkpoints from the loggers. However long the
// share has run, it reads few: it bisects for a start that is shortly before the end.
func (m *Member) recall(topic string) error {
	from, began := subscriber.FromStart(), time.Now()
	near, far, ago := time.Second, oldest, oldest
	for step := range recallSteps {
		count, lost, err := m.readCheckpoints(topic, from)
		switch {
		case err != nil:
			return fmt.Errorf("share %q: cannot read its positions; check the loggers: %w", m.name, err)
		case count == recallBudget:
			far = ago
		case count > 0:
			return nil
		case step > 0:
			near = ago
		default:
			if lost {
				m.log.Warn("the share's logged positions have expired; unless a member is running, it starts anew")
			}
			return nil
		}
		ago = time.Duration(math.Sqrt(float64(near) * float64(far)))
		from = subscriber.FromAgo(ago + time.Since(began))
	}
	m.log.Warn("the share's last checkpoint was not found; unless a member is running, it repeats from an earlier one")
	return nil
}

func (m *Member) readCheckpoints(topic string, from subscriber.From) (count int, lost bool, err error) {
	ctx, caughtUp := context.WithTimeout(context.Background(), startPatience)
	defer caughtUp()
	s, err := subscriber.Open(subscriber.Config{Network: m.side, Topics: []string{topic}, From: from, OnEvent: func(e subscriber.Event) {
		if e.Kind == subscriber.CaughtUp {
			caughtUp()
		}
	}})
	if err != nil {
		return 0, false, err
	}
	defer s.Close()
	var message transport.Message
	var gap *transport.GapError
	for count < recallBudget {
		switch err := s.Receive(ctx, &message); {
		case errors.As(err, &gap):
			lost = lost || gap.Count() > 0
		case errors.Is(err, context.Canceled):
			return count, lost, nil
		case err != nil:
			return count, lost, err
		default:
			m.absorb(&message)
			count++
		}
	}
	return count, lost, nil
}

// origin turns the configured From into a cursor, for a share that has no positions yet.
// For one that has, it still opens a subscriber, so that a bad configuration fails before anyone hands over keys.
func (m *Member) origin() (*deliver.Cursor, error) {
	ctx, settled := context.WithTimeout(context.Background(), startPatience)
	defer settled()
	c := m.config
	fromNow := c.From == subscriber.From{} || m.committed != positions{}
	if fromNow {
		c.From = subscriber.FromAgo(time.Since(m.asked) + 1)
	}
	// Only by the first event has a position been resolved, and no message has been passed yet.
	var s *subscriber.Subscriber
	var cursor []byte
	c.OnEvent = func(subscriber.Event) {
		if cursor == nil {
			cursor = s.Cursor()
		}
		settled()
	}
	s, err := subscriber.Open(c)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if fromNow {
		return deliver.ParseCursor(s.Cursor())
	}
	if err := s.Receive(ctx, new(transport.Message)); cursor == nil {
		return nil, fmt.Errorf("share %q: %w", m.name, err)
	}
	return deliver.ParseCursor(cursor)
}
