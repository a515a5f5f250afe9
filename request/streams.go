package request

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seqcast/seqcast/publisher"
	"github.com/seqcast/seqcast/transport"
)

const maxStreams = 1024

// streams publishes to a changing set of topics, none of them logged, and keeps
// at most limit open. It is safe from many goroutines.
type streams struct {
	*publisher.Publisher
	limit int
	mu    sync.Mutex
	open  map[string]*stream
}

type stream struct {
	topic *publisher.Topic
	used  time.Time
}

func openStreams(network transport.Network, linger time.Duration) (*streams, error) {
	p, err := publisher.Open(publisher.Config{Network: network, Window: window, NoLog: []string{"#"}, Linger: linger})
	return &streams{Publisher: p, limit: maxStreams, open: map[string]*stream{}}, err
}

func (s *streams) send(topic string, e envelope, m transport.Message) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	to := s.open[topic]
	if to == nil {
		if len(s.open) >= s.limit {
			s.endOldest()
		}
		t, err := s.Topic(topic)
		if err != nil {
			return err
		}
		to = &stream{topic: t}
		s.open[topic] = to
	}
	to.used = time.Now()
	return e.send(to.topic, m)
}

func (s *streams) endOldest() {
	var oldest string
	for topic, to := range s.open {
		if oldest == "" || to.used.Before(s.open[oldest].used) {
			oldest = topic
		}
	}
	s.open[oldest].topic.End()
	delete(s.open, oldest)
}

// endIdle ends the streams that were last used before a time.
func (s *streams) endIdle(before time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for topic, to := range s.open {
		if to.used.Before(before) {
			to.topic.End()
			delete(s.open, topic)
		}
	}
}

// mutable is a log that can be switched off.
type mutable struct {
	slog.Handler
	muted *atomic.Bool
}

func (h mutable) Enabled(ctx context.Context, level slog.Level) bool {
	return !h.muted.Load() && h.Handler.Enabled(ctx, level)
}
