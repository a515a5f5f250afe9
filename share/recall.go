package share

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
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
	// startPatience is how long a replay that Join needs may go without progress.
	// It exceeds the 30 s for which a subscriber may wait for one hole.
	startPatience = 40 * time.Second
	// maxNamed bounds the streams that an error lists.
	maxNamed = 8
)

// recall merges the share's last checkpoints from the loggers. However long the
// share has run, it reads few: it bisects for a start that is shortly before the end.
func (m *Member) recall(topic string) error {
	from, began := subscriber.FromStart(), time.Now()
	near, far, ago := time.Second, oldest, oldest
	for step := range recallSteps {
		count, lost, err := m.readCheckpoints(topic, from, startPatience)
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

// readCheckpoints replays the topic until it has caught up, or has made no progress for patience.
func (m *Member) readCheckpoints(topic string, from subscriber.From, patience time.Duration) (count int, lost bool, err error) {
	ctx, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	watchdog := time.AfterFunc(patience, func() { stop(context.DeadlineExceeded) })
	defer watchdog.Stop()
	s, err := subscriber.Open(subscriber.Config{Network: m.side, Topics: []string{topic}, From: from, OnEvent: func(e subscriber.Event) {
		switch e.Kind {
		case subscriber.CaughtUp:
			stop(nil)
		case subscriber.Ended, subscriber.Abandoned:
			watchdog.Reset(patience)
		default:
		}
	}})
	if err != nil {
		return 0, false, err
	}
	defer s.Close()
	var message transport.Message
	var gap *transport.GapError
	opened := time.Now()
	// Each checkpoint holds all that its member knew, and is costly to decode, so only its last counts.
	latest := map[transport.StreamID][]byte{}
	defer func() {
		for _, data := range latest {
			m.absorb(&transport.Message{Data: data})
		}
	}()
	for count < recallBudget {
		switch err := s.Receive(ctx, &message); {
		case errors.As(err, &gap):
			lost = lost || gap.Count() > 0
			watchdog.Reset(patience)
		case errors.Is(context.Cause(ctx), context.DeadlineExceeded):
			return count, lost, fmt.Errorf("no progress for %v after %d checkpoints, waiting for %s: %w", patience, count, awaited(s.Stats()), context.DeadlineExceeded)
		case errors.Is(err, context.Canceled):
			return count, lost, nil
		case err != nil:
			return count, lost, err
		default:
			latest[message.Stream] = append(latest[message.Stream][:0], message.Data...)
			count++
			// What running members publish meanwhile would hide a stall.
			if message.Time.Before(opened) {
				watchdog.Reset(patience)
			}
		}
	}
	return count, lost, nil
}

// awaited says what a replay has yet to read.
func awaited(stats subscriber.Stats) string {
	streams := stats.Streams
	slices.SortStableFunc(streams, func(a, b subscriber.StreamStats) int { return cmp.Compare(b.Lag, a.Lag) })
	var names []string
	for _, s := range streams[:min(len(streams), maxNamed)] {
		names = append(names, fmt.Sprintf("%s (%d unread, stale %t)", s.Stream, s.Lag, s.Stale))
	}
	what := "the list of streams"
	if len(streams) > 0 {
		what = fmt.Sprintf("%d streams: %s", len(streams), strings.Join(names, ", "))
	}
	return fmt.Sprintf("%s, with %d loggers known", what, stats.Network.Loggers)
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
