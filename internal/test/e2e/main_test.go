package e2e

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqcast/seqcast/internal/proto/wire"
	"github.com/seqcast/seqcast/internal/test/rig"
	"github.com/seqcast/seqcast/publisher"
	"github.com/seqcast/seqcast/subscriber"
	"github.com/seqcast/seqcast/testnet"
	"github.com/seqcast/seqcast/transport"
)

func TestMain(m *testing.M) {
	rig.RunAtOnce(3, 2)
	testnet.Main(m)
}

// bothModes runs a test with datagrams crossing singly, and in offloaded bursts.
func bothModes(t *testing.T, test func(t *testing.T, net *testnet.Network)) {
	t.Parallel()
	for name, wire := range map[string]bool{"wire": true, "offload": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, testnet.New(t, testnet.Config{Wire: wire}))
		})
	}
}

// lan is a publisher's host and a subscriber's, for a test that runs beside others.
type lan struct {
	*testnet.Network
	t        *testing.T
	pub, sub *testnet.Host
}

func newLAN(t *testing.T) *lan {
	t.Parallel()
	net := testnet.New(t, testnet.Config{Wire: true})
	return &lan{net, t, net.Host("pub"), net.Host("sub")}
}

// publish opens a publisher and its topic "feed".
func (l *lan) publish(c publisher.Config) (*publisher.Publisher, *publisher.Topic) {
	p := rig.Publisher(l.t, l.pub, c)
	return p, rig.Topic(l.t, p, "feed")
}

// subscribe opens a subscriber, by default to "feed".
func (l *lan) subscribe(c subscriber.Config) *watchedSubscriber {
	s := &watchedSubscriber{t: l.t}
	if c.Topics == nil {
		c.Topics = []string{"feed"}
	}
	c.OnEvent = func(e subscriber.Event) {
		if s.events = append(s.events, e.Kind); e.Kind == s.awaited {
			s.stop()
		}
	}
	s.Subscriber = rig.Subscriber(l.t, l.sub, c)
	return s
}

// watchedSubscriber keeps the events of a subscriber.
type watchedSubscriber struct {
	*subscriber.Subscriber
	t       *testing.T
	events  []subscriber.EventKind
	awaited subscriber.EventKind
	stop    func()
}

func (s *watchedSubscriber) expect(first, last transport.Sequence, size int) {
	s.t.Helper()
	rig.Expect(s.t, s.Subscriber, first, last, size)
}

func (s *watchedSubscriber) next() (m transport.Message) {
	s.t.Helper()
	require.NoError(s.t, s.Receive(rig.Context(s.t), &m))
	return m
}

func (s *watchedSubscriber) gap() transport.GapError {
	s.t.Helper()
	var m transport.Message
	var gap *transport.GapError
	require.ErrorAs(s.t, s.Receive(rig.Context(s.t), &m), &gap, "got %v", m)
	return *gap
}

// await requires that the event comes before any message or gap.
func (s *watchedSubscriber) await(kind subscriber.EventKind) {
	s.t.Helper()
	ctx, cancel := context.WithCancel(rig.Context(s.t))
	defer cancel()
	s.awaited, s.stop = kind, cancel
	var m transport.Message
	err := s.Receive(ctx, &m)
	require.True(s.t, errors.Is(err, context.Canceled), "waiting for %q: got %v, %v, after %v", kind, m, err, s.events)
	s.awaited = ""
}

// dropping drops the datagrams to a host whose headers are chosen.
func dropping(h *testnet.Host, choose func(h *wire.Header) bool) *testnet.Fault {
	return h.Drop(func(d testnet.Datagram) bool {
		var header wire.Header
		return header.Parse(d.Payload) == nil && choose(&header)
	})
}

// awaitHeartbeats returns when a stream's own group reaches each host. With seeds, that is a round trip after its node has joined.
func awaitHeartbeats(t *testing.T, hosts ...*testnet.Host) {
	t.Helper()
	for _, host := range hosts {
		var heard atomic.Bool
		watch := host.Drop(func(d testnet.Datagram) bool {
			if isHeartbeat(d.Payload) {
				heard.Store(true)
			}
			return false
		})
		rig.Eventually(t, "a heartbeat comes", heard.Load)
		watch.Remove()
	}
}

func isHeartbeat(datagram []byte) bool {
	var h wire.Header
	payload, err := new(wire.Codec).Open(slices.Clone(datagram), &h)
	if err != nil || h.Type != wire.TypeStatus {
		return false
	}
	var statuses wire.Statuses
	_, body, err := wire.ParseOrigin(payload, nil)
	return err == nil && statuses.Parse(body) == nil && slices.ContainsFunc(statuses.Entries, func(s wire.Status) bool { return s.Heartbeat })
}

// originals chooses the first sending of the numbered data datagrams.
func originals(numbers ...wire.Number) func(*wire.Header) bool {
	return func(h *wire.Header) bool {
		return h.Type == wire.TypeData && !h.Repair && slices.Contains(numbers, h.Number)
	}
}

// logText collects a node's log.
type logText struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logText) Write(b []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(b)
}

func (l *logText) count(part string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return bytes.Count(l.text.Bytes(), []byte(part))
}

func (l *logText) logger() *slog.Logger { return slog.New(slog.NewTextHandler(l, nil)) }
