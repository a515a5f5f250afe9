// Package share divides a subscription's messages among the members of a group.
//
// Members find each other and divide the keys. When one joins, leaves or dies,
// its keys go on elsewhere from their last committed position, by way of the
// loggers. Nothing is missed, and each key stays in order. Messages repeat only
// after a crash or a partition, or when they were not committed in time.
//
// Commit whenever TryReceive reports false, now and then under load, and before Close.
package share

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/seqcast/seqcast/internal/deliver"
	"github.com/seqcast/seqcast/internal/topichash"
	"github.com/seqcast/seqcast/multicast"
	"github.com/seqcast/seqcast/publisher"
	"github.com/seqcast/seqcast/subscriber"
	"github.com/seqcast/seqcast/transport"
)

const (
	maxName = 128
	// window is what a member keeps of its own beats and checkpoints, for repair.
	window = 4 << 20
)

// Config describes a Member. A share is identified by Name and the set of Subscriber.Topics together.
type Config struct {
	// Name is written like a topic, in at most 128 bytes.
	Name string
	// Subscriber says what to read. Give every member the same selection. From
	// counts only when the share has no positions yet. Cursor must be empty.
	// OnEvent hears of a stream again when the member goes back for keys that it has gained.
	Subscriber subscriber.Config
}

// Member is one consumer in a share. Receive, TryReceive and Commit belong to
// one goroutine at a time. The other methods are safe from any.
type Member struct {
	name  string
	asked time.Time         // when Join was called
	side  transport.Network // for the share's own topics
	log   *slog.Logger
	// home opens each new reader in the network namespace of Join, whichever goroutine receives.
	home *multicast.Link

	publisher          *publisher.Publisher
	beats, checkpoints *publisher.Topic
	peers              *subscriber.Subscriber

	nudged, done chan struct{}
	joined       func()
	close        func() error
	group        sync.WaitGroup
	warnOnce     sync.Once

	mu        sync.Mutex
	config    subscriber.Config
	roster    *roster
	committed positions
	start     *deliver.Cursor // for slots that have no position when the roster settles
	outbox    outbox
	failure   error
	reading
}

// Join enters a share, or founds it. That takes about a second for the first
// member and less for the others. What is published after it returns goes to some member.
func Join(c Config) (_ *Member, err error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	m := &Member{name: c.Name, asked: time.Now(), config: c.Subscriber, side: c.Subscriber.Network, nudged: make(chan struct{}, 1), done: make(chan struct{})}
	m.side.Spin, m.side.Sources = false, nil
	m.log = cmp.Or(m.side.Log, slog.Default()).With(slog.String("share", c.Name))
	if err := m.open(c.topic()); err != nil {
		return nil, errors.Join(err, m.closeSockets())
	}
	joined := make(chan struct{})
	m.joined, m.close = sync.OnceFunc(func() { close(joined) }), sync.OnceValue(m.leave)
	m.roster = newRoster(m.beats.Last().Stream, time.Now())
	m.group.Go(m.listen)
	m.group.Go(m.coordinate)
	<-joined
	if _, err := m.attend(); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	if m.peers.Stats().Network.Loggers == 0 {
		m.log.Warn("no logger is running, so the share can go back only as far as running publishers remember, and its positions end with its last member; start one")
	}
	return m, nil
}

func (c *Config) check() error {
	if err := transport.CheckTopic(c.Name); err != nil {
		return fmt.Errorf("a share is named like a topic: %w", err)
	}
	switch {
	case len(c.Name) > maxName:
		return fmt.Errorf("%w share name of %d bytes: the limit is %d", transport.ErrInvalid, len(c.Name), maxName)
	case len(c.Subscriber.Cursor) > 0:
		return fmt.Errorf("%w share %q: it keeps its own positions, so it cannot resume from a cursor; use one or the other", transport.ErrInvalid, c.Name)
	}
	return nil
}

// topic returns the stem of the share's own topics.
func (c *Config) topic() string {
	topics := slices.Compact(slices.Sorted(slices.Values(c.Subscriber.Topics)))
	return fmt.Sprintf("sc.share.%s.%016x", c.Name, uint64(topichash.Of(strings.Join(topics, " "))))
}

func (m *Member) open(stem string) (err error) {
	beats, checkpoints := stem+".beats", stem+".positions"
	// Listening comes first, so that a member which leaves meanwhile is heard one way or the other.
	if m.peers, err = subscriber.Open(subscriber.Config{Network: m.side, Topics: []string{beats}, GiveUp: deadAfter}); err != nil {
		return err
	}
	var link multicast.Config
	if len(m.side.Interfaces) > 0 {
		link.Interface = m.side.Interfaces[0]
	}
	if m.home, err = multicast.Open(link); err != nil {
		return err
	}
	if err := m.recall(checkpoints); err != nil {
		return err
	}
	if m.start, err = m.origin(); err != nil {
		return err
	}
	if m.publisher, err = publisher.Open(publisher.Config{Network: m.side, Window: window, Compress: true, NoLog: []string{beats}}); err != nil {
		return err
	}
	if m.checkpoints, err = m.publisher.Topic(checkpoints); err != nil {
		return err
	}
	m.beats, err = m.publisher.Topic(beats)
	return err
}

// Stats returns the current figures. Delivered, Lost and Gaps are the member's
// since it joined. The rest start again whenever it gains keys.
func (m *Member) Stats() (stats subscriber.Stats) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.reader != nil {
		stats = m.reader.Stats()
	}
	stats.Delivered, stats.Lost, stats.Gaps = m.delivered, m.lost, m.gaps
	return stats
}

// SetSecrets replaces the secrets of a sealed member, to rotate them with no downtime.
func (m *Member) SetSecrets(secrets []transport.Secret) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.peers.SetSecrets(secrets); err != nil {
		return err
	}
	m.config.Network.Secrets = slices.Clone(secrets)
	if m.reader != nil {
		if err := m.reader.SetSecrets(secrets); err != nil {
			return err
		}
	}
	return m.publisher.SetSecrets(secrets)
}

// Close leaves the share, and waits briefly for a logger to store its positions.
// It does not commit: what was returned since the last Commit goes to another member.
func (m *Member) Close() error { return m.close() }

func (m *Member) leave() error {
	m.fail(transport.ErrClosed)
	close(m.done)
	m.peers.Close()
	m.group.Wait()
	m.mu.Lock()
	m.active = slotSet{}
	last := telling{standing: standing{Leaving: true}, positions: m.committed, beat: true, share: true, checkpoint: m.roster.settled}
	m.mu.Unlock()
	return errors.Join(m.tell(last), m.closeSockets())
}

func (m *Member) closeSockets() (err error) {
	for _, s := range [...]*subscriber.Subscriber{m.peers, m.reader} {
		if s != nil {
			err = errors.Join(err, s.Close())
		}
	}
	if m.home != nil {
		err = errors.Join(err, m.home.Close())
	}
	if m.publisher != nil {
		err = errors.Join(err, m.publisher.Close())
	}
	return err
}
