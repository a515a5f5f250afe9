package e2e

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seqcast/seqcast/internal/presence"
	"github.com/seqcast/seqcast/internal/rig"
	"github.com/seqcast/seqcast/internal/wire"
	"github.com/seqcast/seqcast/logger"
	"github.com/seqcast/seqcast/multicast"
	"github.com/seqcast/seqcast/publisher"
	"github.com/seqcast/seqcast/subscriber"
	"github.com/seqcast/seqcast/testnet"
	"github.com/seqcast/seqcast/transport"
)

var (
	busSecret    = []transport.Secret{{1}}
	otherSecret  = []transport.Secret{{2}}
	sealedBus    = transport.Network{Secrets: busSecret}
	allDatagrams = []wire.Range{{First: 1, Last: wire.MaxNumber}}
)

// sealedAndNot runs a test on a bus with a secret, and on one without.
func sealedAndNot(t *testing.T, test func(t *testing.T, bus transport.Network)) {
	t.Parallel()
	t.Run("sealed", func(t *testing.T) { test(t, sealedBus) })
	t.Run("open", func(t *testing.T) { test(t, transport.Network{}) })
}

// tap keeps the datagrams that are on their way to a host.
type tap struct {
	*testnet.Fault
	t    *testing.T
	mu   sync.Mutex
	seen []tapped
}

type tapped struct {
	wire.Header
	from  netip.AddrPort
	bytes []byte
}

// newTap starts a tap, which keeps from the host those that withhold, if given, chooses.
func newTap(t *testing.T, h *testnet.Host, withhold func(*wire.Header) bool) *tap {
	p := &tap{t: t}
	p.Fault = h.Drop(func(d testnet.Datagram) bool {
		seen := tapped{from: d.Source, bytes: slices.Clone(d.Payload)}
		valid := seen.Parse(d.Payload) == nil
		p.mu.Lock()
		defer p.mu.Unlock()
		p.seen = append(p.seen, seen)
		return valid && withhold != nil && withhold(&seen.Header)
	})
	return p
}

func (p *tap) all() []tapped {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.seen)
}

// first waits for a datagram of a type from a host. A Hello gives the node's id and address.
func (p *tap) first(from *testnet.Host, kind wire.Type) tapped {
	p.t.Helper()
	match := func(d tapped) bool { return d.Type == kind && d.from.Addr() == from.Addr() }
	rig.Eventually(p.t, fmt.Sprintf("type %d from %s", kind, from.Name()), func() bool { return slices.ContainsFunc(p.all(), match) })
	all := p.all()
	return all[slices.IndexFunc(all, match)]
}

// puppet is a node whose every datagram the test composes.
type puppet struct {
	t       *testing.T
	host    *testnet.Host
	conn    *net.UDPConn
	codec   wire.Codec
	id      wire.NodeID
	counter wire.Number
}

func newPuppet(t *testing.T, h *testnet.Host, port uint16, secrets []transport.Secret) *puppet {
	p := &puppet{t: t, host: h, id: wire.NodeID(uuid.New())}
	p.codec.SetSecrets(secrets)
	require.NoError(t, h.Do(func() (err error) {
		p.conn, err = net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.AddrPortFrom(h.Addr(), port)))
		return err
	}))
	t.Cleanup(func() { p.conn.Close() })
	require.NoError(t, p.conn.SetReadDeadline(time.Now().Add(rig.Patience)))
	return p
}

func (p *puppet) finish(h wire.Header, payload []byte) []byte {
	return p.codec.Finish(append(make([]byte, wire.HeaderSize), payload...), 0, &h)
}

func (p *puppet) control(body wire.Body) []byte {
	p.counter++
	origin := wire.AppendOrigin(nil, []netip.AddrPort{p.conn.LocalAddr().(*net.UDPAddr).AddrPort()})
	return p.finish(wire.Header{Type: body.Type(), Stream: transport.StreamID(p.id), Number: p.counter}, body.Append(origin))
}

func (p *puppet) data(stream transport.StreamID, n wire.Number, sequence transport.Sequence, records []byte) []byte {
	return p.finish(wire.Header{Type: wire.TypeData, Stream: stream, Number: n, Sequence: sequence, Time: wire.Time(time.Now().UnixNano())}, records)
}

// stream describes a new stream of the puppet's own.
func (p *puppet) stream(topic string) wire.Status {
	id, group := transport.StreamID(uuid.New()), transport.Network{}.Group(topic)
	return wire.Status{Descriptor: wire.Descriptor{Stream: id, Publisher: p.id, Topic: topic, Group: group}, Mark: wire.Mark{Next: 1}}
}

func (p *puppet) announce(entries ...wire.Status) []byte {
	return p.control(&wire.Statuses{Entries: entries})
}

func (p *puppet) send(to netip.AddrPort, datagram []byte) {
	_, err := p.conn.WriteToUDPAddrPort(datagram, to)
	require.NoError(p.t, err)
}

// receive returns the next datagram, which must be of the type, and decodes it into body if given.
func (p *puppet) receive(kind wire.Type, body wire.Body) []byte {
	p.t.Helper()
	b := make([]byte, wire.MaxDatagram)
	n, err := p.conn.Read(b)
	require.NoError(p.t, err)
	var h wire.Header
	payload, err := p.codec.Open(b[:n], &h)
	require.NoError(p.t, err)
	require.Equal(p.t, kind, h.Type)
	if body != nil {
		_, payload, err = wire.ParseOrigin(payload, nil)
		require.NoError(p.t, errors.Join(err, body.Parse(payload)))
	}
	return b[:n]
}

// cookie gets a repairer's cookie. As answers come in order, it also proves that nothing else was sent.
func (p *puppet) cookie(repairer netip.AddrPort) wire.Cookie {
	p.t.Helper()
	var m wire.Challenge
	p.send(repairer, p.control(&wire.Nak{}))
	p.receive(wire.TypeChallenge, &m)
	return m.Cookie
}

func (p *puppet) dial(to netip.AddrPort) (conn net.Conn) {
	require.NoError(p.t, p.host.Do(func() (err error) {
		conn, err = net.Dial("tcp4", to.String())
		return err
	}))
	p.t.Cleanup(func() { conn.Close() })
	require.NoError(p.t, conn.SetDeadline(time.Now().Add(rig.Patience)))
	return conn
}

// replay returns all that a repairer answers to a request over TCP.
func (p *puppet) replay(repairer netip.AddrPort, request []byte) []byte {
	conn := p.dial(repairer)
	_, err := conn.Write(wire.AppendFrame(nil, request))
	require.NoError(p.t, err)
	_ = conn.(*net.TCPConn).CloseWrite() // a server that refuses may have reset it already
	answer, err := io.ReadAll(conn)
	require.NotErrorIs(p.t, err, os.ErrDeadlineExceeded)
	return answer
}

// stored is a publisher, a logger and a subscriber, with message 1 delivered and synced.
type stored struct {
	*lan
	log, outside *testnet.Host
	publisher    *publisher.Publisher
	topic        *publisher.Topic
	logger       *logger.Logger
	subscriber   *watchedSubscriber
	// The Hellos of the three.
	pubNode, logNode, subNode tapped
}

func newStored(t *testing.T, bus transport.Network) *stored {
	s := &stored{lan: newLAN(t)}
	s.log, s.outside = s.Host("log"), s.Host("outside")
	heard := newTap(t, s.outside, nil)
	s.logger = rig.Logger(t, s.log, logger.Config{Network: bus, Topics: []string{"feed"}})
	s.subscriber = s.subscribe(subscriber.Config{Network: bus})
	s.publisher, s.topic = s.publish(publisher.Config{Network: bus, Linger: time.Millisecond})
	s.flows(1)
	s.pubNode, s.logNode, s.subNode = heard.first(s.pub, wire.TypeHello), heard.first(s.log, wire.TypeHello), heard.first(s.sub, wire.TypeHello)
	heard.Remove()
	return s
}

// flows requires that the next count messages are delivered and synced.
func (s *stored) flows(count int) {
	s.t.Helper()
	first := s.topic.Last().Sequence + 1
	rig.Publish(s.t, s.topic, count, 1000)
	s.subscriber.expect(first, s.topic.Last().Sequence, 1000)
	require.NoError(s.t, s.topic.WaitStable(rig.Context(s.t), s.topic.Last(), 1))
}

func (s *stored) nak(cookie wire.Cookie, ranges []wire.Range) *wire.Nak {
	return &wire.Nak{Cookie: cookie, Stream: s.topic.Last().Stream, Private: true, Ranges: ranges}
}

func refusals(s transport.NetworkStats) uint64 {
	return s.Malformed + s.Unknown + s.SecretMismatches + s.Replayed
}

func requireNothingReady(t *testing.T, s *watchedSubscriber) {
	t.Helper()
	var m transport.Message
	ready, err := s.TryReceive(&m)
	require.NoError(t, err)
	require.False(t, ready, "got %v", m)
}

func TestOnlyAnOpenBusShowsPlaintextOnTheWireInReplaysAndOnDisk(t *testing.T) {
	sealedAndNot(t, func(t *testing.T, bus transport.Network) {
		const topic, key, header, data, name = "hidden.topic", "hidden-key", "hidden-header", "hidden-data", "hidden-name"
		l, dir := newLAN(t), t.TempDir()
		log := l.Host("log")
		atPub, atLog, atSub := newTap(t, l.pub, nil), newTap(t, log, nil), newTap(t, l.sub, originals(1))
		bus.Name = name
		recorder := rig.Logger(t, log, logger.Config{Network: bus, Dir: dir})
		sub := l.subscribe(subscriber.Config{Network: bus, Topics: []string{topic}})
		feed := rig.Topic(t, rig.Publisher(t, l.pub, publisher.Config{Network: bus, Linger: time.Millisecond}), topic)
		at, err := feed.Send(t.Context(), transport.Message{Key: []byte(key), Headers: []transport.Header{{Name: header}}, Data: []byte(data)})
		require.NoError(t, err)
		require.Equal(t, data, string(sub.next().Data))
		require.NoError(t, feed.WaitStable(rig.Context(t), at, 1))
		require.NotZero(t, sub.Stats().Receive.Repaired)
		atSub.first(log, wire.TypePage)

		client, repairer := newPuppet(t, l.Host("client"), 0, bus.Secrets), atSub.first(log, wire.TypeHello).from
		replay := client.replay(repairer, client.control(&wire.Nak{Cookie: client.cookie(repairer), Stream: at.Stream, Ranges: allDatagrams}))
		require.EqualValues(t, 1, recorder.Stats().Repair.Replayed)
		require.NoError(t, recorder.Close())
		var udp, disk []byte
		for _, d := range slices.Concat(atPub.all(), atLog.all(), atSub.all()) {
			udp = append(udp, d.bytes...)
			assert.Equal(t, bus.Secrets != nil, d.Sealed, "type %d", d.Type)
		}
		require.NoError(t, filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			b, err := os.ReadFile(path)
			disk = append(disk, b...)
			return err
		}))
		shows := func(place string, b []byte, words ...string) {
			for _, word := range words {
				assert.Equal(t, bus.Secrets == nil, bytes.Contains(b, []byte(word)), "%s %s", word, place)
			}
		}
		shows("over UDP", udp, topic, key, header, data, name)
		shows("over TCP", replay, key, header, data)
		shows("on disk", disk, key, header, data)
	})
}

func TestNodesThatDisagreeOnTheSecretExchangeNothingAndAllSaySo(t *testing.T) {
	t.Parallel()
	for name, secrets := range map[string][]transport.Secret{"none": nil, "another": otherSecret} {
		t.Run(name, func(t *testing.T) {
			l := newLAN(t)
			var logs [4]logText
			network := func(i int, secrets []transport.Secret) transport.Network {
				return transport.Network{Secrets: secrets, Log: logs[i].logger()}
			}
			sub := l.subscribe(subscriber.Config{Network: network(0, secrets), From: subscriber.FromStart()})
			stranger := rig.Logger(t, l.sub, logger.Config{Network: network(1, secrets)})
			recorder := rig.Logger(t, l.Host("log"), logger.Config{Network: network(2, busSecret)})
			pub, topic := l.publish(publisher.Config{Network: network(3, busSecret)})
			rig.Publish(t, topic, 100, 1000)
			require.NoError(t, topic.WaitStable(rig.Context(t), topic.Last(), 1))
			for i := range logs {
				rig.Eventually(t, "a warning", func() bool { return logs[i].count("secret mismatch") > 0 })
			}
			for _, stats := range []transport.NetworkStats{sub.Stats().Network, stranger.Stats().Network, recorder.Stats().Network, pub.Stats().Network} {
				assert.NotZero(t, stats.SecretMismatches)
			}
			requireNothingReady(t, sub)
			assert.Empty(t, sub.Stats().Streams)
			assert.Zero(t, stranger.Stats().Streams)
			assert.Zero(t, topic.Stable(2).Sequence)
		})
	}
}

func TestRequestsWithoutTheSecretGetNoRepairAndNoReplay(t *testing.T) {
	s := newStored(t, sealedBus)
	first := []wire.Range{{First: 1, Last: 1}}
	for _, repairer := range []netip.AddrPort{s.pubNode.from, s.logNode.from} {
		p, elsewhere := newPuppet(t, s.outside, 0, busSecret), newPuppet(t, s.Host("elsewhere"), 0, busSecret)
		nak := s.nak(p.cookie(repairer), first)
		recorded := p.control(nak)
		p.send(repairer, recorded)
		p.receive(wire.TypeData, nil)
		require.NotEmpty(t, p.replay(repairer, p.control(nak)))

		requests := map[string][]byte{"recorded": recorded}
		for name, secrets := range map[string][]transport.Secret{"unsealed": nil, "another secret": otherSecret} {
			p.codec.SetSecrets(secrets)
			requests[name] = p.control(nak)
		}
		p.codec.SetSecrets(busSecret)
		for name, request := range requests {
			for _, from := range []*puppet{p, elsewhere} {
				from.send(repairer, request)
				from.cookie(repairer)
				assert.Zero(t, len(from.replay(repairer, request)), "replay for a request that is %s, from %s", name, from.host.Name())
			}
		}
	}
}

// Each claim is first made in every way open to an outsider, and then with the
// secret, which shows that only the seal stood in its way.
func TestOnlyTheSecretGetsAMessageAnEndAGoneOrAnAckAccepted(t *testing.T) {
	t.Parallel()
	for _, claim := range []string{"message", "end", "gone", "ack"} {
		t.Run(claim, func(t *testing.T) {
			l := newLAN(t)
			atPub := newTap(t, l.pub, nil)
			atSub := newTap(t, l.sub, func(h *wire.Header) bool { return claim == "gone" && h.Type == wire.TypeData && h.Number == 2 })
			sub := l.subscribe(subscriber.Config{Network: sealedBus})
			pub, topic := l.publish(publisher.Config{Network: sealedBus, Linger: time.Millisecond})
			rig.Publish(t, topic, 1, 8)
			sub.expect(1, 1, 8)
			stream, hello := topic.Last().Stream, atSub.first(l.pub, wire.TypeHello)
			p := newPuppet(t, l.Host("outside"), 0, nil)
			p.id, p.counter = hello.Sender(), 1000
			to, stats := atPub.first(l.sub, wire.TypeHello).from, func() transport.NetworkStats { return sub.Stats().Network }
			accepted := func() bool {
				var m transport.Message
				var gap *transport.GapError
				ready, err := sub.TryReceive(&m)
				return ready || errors.As(err, &gap) && gap.Cause == transport.CauseExpired ||
					slices.Contains(sub.events, subscriber.Ended) || topic.Stable(1).Sequence > 0
			}
			var compose func() []byte
			switch claim {
			case "message":
				compose = func() []byte { return p.data(stream, 2, 2, wire.AppendMessage(nil, "", []byte("made up"))) }
			case "end":
				end := p.stream("feed")
				end.Stream, end.Last, end.Mark, end.Ended = stream, 1, wire.Mark{Number: 1, Next: 2}, true
				compose = func() []byte { return p.announce(end) }
			case "gone":
				rig.Publish(t, topic, 1, 8)
				rig.Eventually(t, "a hole", func() bool { return sub.Stats().Receive.Naks > 0 })
				compose = func() []byte { return p.control(&wire.Refusal{Stream: stream, Gone: allDatagrams}) }
			case "ack":
				p.id, to, stats = wire.NodeID{1}, hello.from, func() transport.NetworkStats { return pub.Stats().Network }
				compose = func() []byte { return p.control(&wire.Ack{Stream: stream, Synced: []wire.Range{{First: 1, Last: 1}}}) }
			}

			unsealed := compose()
			p.codec.SetSecrets(otherSecret)
			wrong, relabelled := compose(), compose()
			copy(relabelled[8:10], hello.bytes[8:10])
			p.codec.SetSecrets(busSecret)
			genuine := compose()
			renumbered, altered := slices.Clone(genuine), slices.Clone(genuine)
			renumbered[46]++
			altered[wire.HeaderSize+1]++
			for i, forgery := range [][]byte{unsealed, wrong, relabelled, renumbered, altered} {
				p.send(to, forgery)
				rig.Eventually(t, "a count", func() bool { return refusals(stats()) == uint64(i+1) })
				require.False(t, accepted(), "forgery %d", i)
			}
			p.send(to, genuine)
			rig.Eventually(t, "the same with the secret", accepted)
		})
	}
}

func TestRecordedSessionSentAgainIsAcceptedByNoOne(t *testing.T) {
	s := newStored(t, sealedBus)
	atPub, atSub := newTap(t, s.pub, func(h *wire.Header) bool { return h.Type == wire.TypeAck }), newTap(t, s.sub, nil)
	rig.Publish(t, s.topic, 10, 1000)
	s.subscriber.expect(2, 11, 1000)
	s.topic.End()
	s.subscriber.await(subscriber.Ended)
	p := newPuppet(t, s.outside, 0, nil)
	rig.Eventually(t, "the logger", func() bool { return s.logger.Stats().Receive.Datagrams == s.publisher.Stats().Datagrams })
	atPub.first(s.log, wire.TypeAck)
	require.NoError(t, s.logger.Close())
	atPub.Remove()
	recording := slices.Concat(atPub.all(), atSub.all())
	// again sends the recording to a node, and waits until it has refused each control message of the others.
	again := func(node tapped, stats func() transport.NetworkStats) {
		want := stats().Replayed
		for _, d := range recording {
			if p.send(node.from, d.bytes); d.Type != wire.TypeData && d.Sender() != node.Sender() {
				want++
			}
		}
		rig.Eventually(t, "refusals", func() bool { return stats().Replayed >= want })
	}

	again(s.pubNode, func() transport.NetworkStats { return s.publisher.Stats().Network })
	assert.EqualValues(t, 1, s.topic.Stable(1).Sequence, "the withheld acknowledgements count")
	again(s.subNode, func() transport.NetworkStats { return s.subscriber.Stats().Network })
	requireNothingReady(t, s.subscriber)

	require.NoError(t, s.publisher.Close())
	s.sub = s.Host("newcomer")
	newcomer := s.subscribe(subscriber.Config{Network: sealedBus, From: subscriber.FromStart()})
	again(atSub.first(s.sub, wire.TypeHello), func() transport.NetworkStats { return newcomer.Stats().Network })
	requireNothingReady(t, newcomer)
	assert.Empty(t, newcomer.Stats().Streams)
}

func TestGoneMeantForAnotherNodeIsRefusedEvenFromTheRepairersAddress(t *testing.T) {
	s := newStored(t, sealedBus)
	peer, repairer := newPuppet(t, s.outside, 0, busSecret), s.logNode.from
	// A logger tells a peer that what it has yet to receive is gone.
	nak := s.nak(peer.cookie(repairer), []wire.Range{{First: 2, Last: 100}})
	nak.Logger = true
	peer.send(repairer, peer.control(nak))
	var refusal wire.Refusal
	recorded := peer.receive(wire.TypeRefusal, &refusal)
	require.Equal(t, nak.Ranges, refusal.Gone)

	require.NoError(t, s.logger.Close())
	successor := newPuppet(t, s.log, repairer.Port(), nil)
	successor.send(s.subNode.from, recorded)
	successor.send(s.subNode.from, []byte("last"))
	rig.Eventually(t, "both datagrams", func() bool { return s.subscriber.Stats().Network.Malformed == 1 })
	assert.EqualValues(t, 1, s.subscriber.Stats().Network.Replayed)
}

func TestSecretsRotateInMidFeedWithNoLoss(t *testing.T) {
	const each = 300
	s := newStored(t, sealedBus)
	loss := s.sub.Loss(0.05)
	s.log.Loss(0.05)
	old, next := busSecret[0], otherSecret[0]
	nodes := []func([]transport.Secret) error{s.publisher.SetSecrets, s.logger.SetSecrets, s.subscriber.SetSecrets}
	for _, secrets := range [][]transport.Secret{{old, next}, {next, old}, {next}} {
		first := s.topic.Last().Sequence + 1
		for _, set := range nodes {
			var publishing sync.WaitGroup
			publishing.Go(func() { rig.Publish(t, s.topic, each, 1000) })
			require.NoError(t, set(secrets))
			publishing.Wait()
		}
		s.subscriber.expect(first, s.topic.Last().Sequence, 1000)
		s.flows(1)
	}
	require.NotZero(t, loss.Hits())

	// The log holds datagrams under each secret, and serves both having dropped one.
	require.NoError(t, s.publisher.Close())
	late := rig.Subscriber(t, s.outside, subscriber.Config{
		Network: transport.Network{Secrets: []transport.Secret{next, old}}, Topics: []string{"feed"}, From: subscriber.FromStart(),
	})
	rig.Expect(t, late, 1, s.topic.Last().Sequence, 1000)
	before, retired := s.logger.Stats().Network.SecretMismatches, newPuppet(t, s.outside, 0, busSecret)
	assert.Empty(t, retired.replay(s.logNode.from, retired.control(&wire.Nak{})))
	assert.Greater(t, s.logger.Stats().Network.SecretMismatches, before)
	assert.ErrorIs(t, s.logger.SetSecrets(nil), transport.ErrInvalid)
}

func TestAddressWithoutItsCookieGetsNoMoreThanItSent(t *testing.T) {
	sealedAndNot(t, func(t *testing.T, bus transport.Network) {
		s := newStored(t, bus)
		s.flows(20)
		stream := s.topic.Last().Stream
		for _, repairer := range []netip.AddrPort{s.pubNode.from, s.logNode.from} {
			p, neighbour := newPuppet(t, s.outside, 0, bus.Secrets), newPuppet(t, s.outside, 0, bus.Secrets)
			for _, cookie := range []wire.Cookie{0, neighbour.cookie(repairer)} {
				requests := []wire.Body{&wire.Nak{}, s.nak(cookie, allDatagrams), &wire.Query{Cookie: cookie, Stream: stream}}
				if repairer == s.logNode.from {
					requests = append(requests, &wire.List{Cookie: cookie, Within: wire.MaxNumber, Topics: []string{"#"}})
				}
				for _, body := range requests {
					request := p.control(body)
					p.send(repairer, request)
					assert.LessOrEqual(t, len(p.receive(wire.TypeChallenge, nil)), len(request))
				}
				assert.Empty(t, p.replay(repairer, p.control(s.nak(cookie, allDatagrams))))
			}
			p.send(repairer, p.control(s.nak(p.cookie(repairer), allDatagrams)))
			p.receive(wire.TypeData, nil)
		}
	})
}

func TestFloodsOfUnknownStreamsAndOfLoggersStopAtTheirLimits(t *testing.T) {
	const maxUnknown = 4096
	s := newStored(t, transport.Network{})
	p := newPuppet(t, s.outside, 0, nil)
	for i := range 2 * presence.MaxLoggers {
		p.id = wire.NodeID{1, byte(i)}
		p.send(s.pubNode.from, p.control(&wire.Hello{Role: wire.RoleLogger, Topics: []string{"#"}}))
	}
	p.cookie(s.pubNode.from)
	assert.Equal(t, presence.MaxLoggers, s.publisher.Stats().Network.Loggers)
	assert.EqualValues(t, presence.MaxLoggers+1, s.publisher.Stats().Network.OverLimit)
	s.flows(100)

	stats := func() transport.NetworkStats { return s.subscriber.Stats().Network }
	sent := 0
	for ; sent%512 != 0 || stats().OverLimit == 0; sent++ {
		require.Less(t, sent, 100*maxUnknown)
		p.send(s.subNode.from, p.data(transport.StreamID(uuid.New()), 1, 1, []byte{0}))
	}
	assert.Greater(t, sent, maxUnknown)
	s.flows(100)
}

func TestFloodOfAnnouncedStreamsStopsAtTheLimit(t *testing.T) {
	const maxStreams, total = 1 << 16, 66_000
	if testing.Short() || underRace() {
		t.Skip("65,536 streams take too long in this mode")
	}
	s := newStored(t, transport.Network{})
	p := newPuppet(t, s.outside, 0, nil)
	entries := make([]wire.Status, 60)
	for sent := len(entries); sent <= total; sent += len(entries) {
		for i := range entries {
			entries[i] = p.stream("feed")
		}
		if p.send(s.subNode.from, p.announce(entries...)); sent%1500 == 0 { // so that the socket does not overflow
			rig.Eventually(t, "each stream to be followed or counted", func() bool {
				stats := s.subscriber.Stats()
				return len(stats.Streams)+int(stats.Network.OverLimit) == 1+sent
			})
		}
	}
	assert.Len(t, s.subscriber.Stats().Streams, maxStreams)
	rig.Publish(t, s.topic, 1, 8)
	// On a slow machine, some of the flood is reported abandoned first.
	var m transport.Message
	for ctx := rig.Context(t); m.Sequence != 2; {
		var gap *transport.GapError
		if err := s.subscriber.Receive(ctx, &m); !errors.As(err, &gap) || gap.Stream == s.topic.Last().Stream {
			require.NoError(t, err)
		}
	}
}

func TestConnectionsStopAtTheirLimitsAndThePastStillComesOverUDP(t *testing.T) {
	const perHost, inAll, count = 128, 1024, 1000
	s := newStored(t, sealedBus)
	refused := func(p *puppet, want uint64) {
		t.Helper()
		_, err := p.dial(s.logNode.from).Read(make([]byte, 1))
		require.ErrorIs(t, err, io.EOF)
		require.Equal(t, want, s.logger.Stats().Network.OverLimit)
	}
	for i := range inAll / perHost {
		p := newPuppet(t, s.Host(fmt.Sprint("crowd", i)), 0, nil)
		for range perHost {
			p.dial(s.logNode.from)
		}
		if i == 0 {
			refused(p, 1)
		}
	}
	refused(newPuppet(t, s.outside, 0, nil), 2)

	s.flows(count - 1)
	require.NoError(t, s.publisher.Close())
	late := s.subscribe(subscriber.Config{Network: sealedBus, From: subscriber.FromStart()})
	late.expect(1, count, 1000)
	assert.Zero(t, late.Stats().Receive.Fetched)
}

func TestTCPClientThatStallsHoldsUpNoOne(t *testing.T) {
	sealedAndNot(t, func(t *testing.T, bus transport.Network) {
		const count = 2000
		s := newStored(t, bus)
		s.flows(count - 1)
		// This asks for 90 MB, far more than socket buffers hold, and reads one byte.
		p := newPuppet(t, s.outside, 0, bus.Secrets)
		stalled := p.dial(s.logNode.from)
		_, err := stalled.Write(wire.AppendFrame(nil, p.control(s.nak(p.cookie(s.logNode.from), slices.Repeat(allDatagrams, wire.MaxRanges)))))
		require.NoError(t, err)
		_, err = stalled.Read(make([]byte, 1))
		require.NoError(t, err)

		s.flows(100)
		other := newPuppet(t, s.outside, 0, bus.Secrets)
		assert.Greater(t, len(other.replay(s.logNode.from, other.control(s.nak(other.cookie(s.logNode.from), allDatagrams)))), count*1000)
		assert.Less(t, s.logger.Stats().Repair.Replayed, uint64(10*count), "the stalled request was served to its end")
	})
}

func TestAbsurdFrameLengthClosesTheConnectionAndIsCounted(t *testing.T) {
	s := newStored(t, sealedBus)
	assert.Empty(t, newPuppet(t, s.outside, 0, nil).replay(s.logNode.from, make([]byte, wire.MaxDatagram+1)))
	assert.EqualValues(t, 1, s.logger.Stats().Network.Malformed)
}

const (
	// memoryCap is what each process of a capped feed may map, the Go runtime included.
	memoryCap = 256 << 20
	roleEnv   = "SEQCAST_TEST_CAPPED_ROLE"
)

func underRace() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// cappedReport is what a capped process prints for each line of its input, and at its end.
type cappedReport struct {
	Network          transport.NetworkStats
	Duplicates, Heap uint64
	Last             transport.Sequence
}

// runCapped is a process of a capped feed. The subscriber checks every message of "feed".
func runCapped(t *testing.T, role string, bus transport.Network) {
	bus.Interfaces = []string{"eth0"}
	var last atomic.Uint64
	var stats func() (transport.NetworkStats, transport.ReceiveStats)
	var working sync.WaitGroup
	var stopped atomic.Bool
	switch role {
	case "log":
		l, err := logger.Open(logger.Config{Network: bus, Dir: t.TempDir(), Memory: 8 << 20})
		require.NoError(t, err)
		defer l.Close()
		stats = func() (transport.NetworkStats, transport.ReceiveStats) { return l.Stats().Network, l.Stats().Receive }
	case "sub":
		s, err := subscriber.Open(subscriber.Config{Network: bus, Topics: []string{"feed", "junk"}, Memory: 8 << 20})
		require.NoError(t, err)
		defer s.Close()
		stats = func() (transport.NetworkStats, transport.ReceiveStats) { return s.Stats().Network, s.Stats().Receive }
		working.Go(func() {
			for m, ctx, ended := (transport.Message{}), rig.Context(t), false; !ended; {
				var gap *transport.GapError
				err := s.Receive(ctx, &m)
				if errors.As(err, &gap) && gap.Topic == "junk" || err == nil && m.Topic == "junk" {
					continue
				}
				ended = !assert.NoError(t, err) || string(m.Key) == "last" ||
					!assert.Equal(t, rig.Payload(transport.Sequence(last.Add(1)), 500), m.Data)
			}
		})
	case "pub":
		p, err := publisher.Open(publisher.Config{Network: bus, Window: 8 << 20, Rate: 1000, Linger: time.Millisecond})
		require.NoError(t, err)
		defer p.Close()
		stats = func() (transport.NetworkStats, transport.ReceiveStats) {
			return p.Stats().Network, transport.ReceiveStats{}
		}
		topic := rig.Topic(t, p, "feed")
		working.Go(func() {
			for ; !stopped.Load(); last.Add(1) {
				rig.Publish(t, topic, 1, 500)
			}
			assert.NoError(t, topic.Publish("last", nil))
			topic.End()
			assert.NoError(t, topic.WaitStable(rig.Context(t), topic.Last(), 1))
		})
	}
	report := func() {
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		network, received := stats()
		require.NoError(t, json.NewEncoder(os.Stdout).Encode(cappedReport{network, received.Duplicates, memory.HeapSys, transport.Sequence(last.Load())}))
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		report()
	}
	stopped.Store(true)
	working.Wait()
	report()
}

// capped is such a process, seen from the test.
type capped struct {
	t       *testing.T
	process *testnet.Process
	in      io.WriteCloser
	out     *bufio.Reader
	addr    netip.AddrPort
}

func startCapped(t *testing.T, h *testnet.Host, heard *tap) *capped {
	self, err := os.Executable()
	require.NoError(t, err)
	script := fmt.Sprintf(`ulimit -d %d && exec "$@"`, memoryCap>>10)
	if underRace() {
		script = `exec "$@"` // the detector maps far more, so only the reported heap is held to the cap
	}
	cmd := exec.Command("sh", "-c", script, "sh", self, "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	cmd.Env = append(os.Environ(), roleEnv+"="+h.Name(), "GOMAXPROCS=2", "GORACE=atexit_sleep_ms=0")
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, stdout, err := os.Pipe()
	require.NoError(t, err)
	defer stdout.Close()
	t.Cleanup(func() { out.Close() })
	cmd.Stdout, cmd.Stderr = stdout, t.Output()
	c := &capped{t: t, process: h.Start(cmd), in: in, out: bufio.NewReader(out)}
	c.report()
	c.addr = heard.first(h, wire.TypeHello).from
	return c
}

func (c *capped) read() (r cappedReport) {
	line, _ := c.out.ReadBytes('\n')
	if json.Unmarshal(line, &r) != nil {
		c.in.Close()
		rest, _ := io.ReadAll(c.out)
		c.t.Fatalf("a capped process failed:\n%s%s", line, rest)
	}
	require.Less(c.t, r.Heap, uint64(memoryCap))
	return r
}

func (c *capped) report() cappedReport {
	fmt.Fprintln(c.in)
	return c.read()
}

func (c *capped) stop() cappedReport {
	c.in.Close()
	r := c.read()
	rest, _ := io.ReadAll(c.out)
	require.NoError(c.t, c.process.Wait(), "%s", rest)
	return r
}

// cappedFeed is a running feed whose three nodes are capped processes.
type cappedFeed struct {
	pub, log, sub *capped
	puppet        *puppet
	recording     []tapped
	stream        transport.StreamID
}

// whileCapped requires that a feed stays complete whatever disturb does, and returns the last reports.
func whileCapped(t *testing.T, bus transport.Network, disturb func(*cappedFeed)) (pub, log, sub cappedReport) {
	if role := os.Getenv(roleEnv); role != "" {
		runCapped(t, role, bus)
		t.SkipNow() // the rest is the parent's; a failure so far still counts
	}
	lan := testnet.New(t, testnet.Config{})
	outside := lan.Host("outside")
	heard := newTap(t, outside, nil)
	f := cappedFeed{log: startCapped(t, lan.Host("log"), heard), sub: startCapped(t, lan.Host("sub"), heard), pub: startCapped(t, lan.Host("pub"), heard)}
	f.stream = heard.first(lan.Host("pub"), wire.TypeData).Stream
	rig.Eventually(t, "the feed", func() bool { return f.sub.report().Last >= 50 && f.log.report().Network.Interfaces[0].Received >= 50 })
	heard.Remove()
	f.puppet, f.recording = newPuppet(t, outside, 0, bus.Secrets), heard.all()
	disturb(&f)
	pub, sub, log = f.pub.stop(), f.sub.stop(), f.log.stop()
	require.Equal(t, pub.Last, sub.Last)
	t.Logf("%d messages; heaps of %d, %d and %d MiB", sub.Last, pub.Heap>>20, log.Heap>>20, sub.Heap>>20)
	return pub, log, sub
}

func TestAbsurdNumbersSequencesAndLengthsExhaustNoMemoryAndStallNoStream(t *testing.T) {
	sealedAndNot(t, func(t *testing.T, bus transport.Network) {
		pub, log, sub := whileCapped(t, bus, func(f *cappedFeed) {
			p := f.puppet
			// toAll ends with a malformed marker and waits for it, so that no socket overflows.
			toAll := func(datagrams ...[]byte) {
				for _, node := range []*capped{f.pub, f.log, f.sub} {
					before := node.report().Network.Malformed
					for _, datagram := range append(datagrams, []byte("marker")) {
						p.send(node.addr, datagram)
					}
					rig.Eventually(t, "the marker", func() bool { return node.report().Network.Malformed > before })
				}
			}
			for _, repairer := range []netip.AddrPort{f.pub.addr, f.log.addr} {
				cookie := p.cookie(repairer)
				p.send(repairer, p.control(&wire.Query{Cookie: cookie, Stream: f.stream, Point: wire.Point{Sequence: wire.MaxNumber}}))
				p.receive(wire.TypeLocated, nil)
				asker := newPuppet(t, p.host, 0, bus.Secrets)
				asker.send(repairer, asker.control(&wire.Nak{Cookie: asker.cookie(repairer), Stream: f.stream, Ranges: slices.Repeat(allDatagrams, wire.MaxRanges)}))
			}
			leap, endless := p.stream("feed"), p.stream("junk")
			leap.Stream, leap.Last, leap.Mark = f.stream, wire.MaxNumber, wire.Mark{Number: wire.MaxNumber, Next: wire.MaxNumber}
			endless.Last, endless.Mark = leap.Last, leap.Mark
			toAll(p.data(f.stream, wire.MaxNumber, 1, []byte{0}), p.data(f.stream, 1, wire.MaxNumber, []byte{0}),
				p.announce(leap), p.announce(endless), p.control(&wire.Ack{Stream: f.stream, Synced: allDatagrams}))

			// Believed, the lengths of each kind would come to 1.6 GB or more.
			claims := [][]byte{
				binary.AppendUvarint(nil, wire.MaxRecord<<1),
				binary.AppendUvarint(nil, 1<<62),
				binary.AppendUvarint([]byte{6<<1 | 1, 1<<2 | 2, 1}, wire.MaxRecord),
			}
			for range 5 {
				var datagrams [][]byte
				for _, claim := range slices.Repeat(claims, 20) {
					junk := p.stream("junk")
					datagrams = append(datagrams, p.announce(junk), p.data(junk.Stream, 1, 1, claim), p.data(junk.Stream, 1<<22, wire.MaxNumber, claim))
				}
				toAll(datagrams...)
			}
		})
		const markers = 6
		assert.EqualValues(t, markers+1, pub.Network.Malformed, "the acknowledgement")
		assert.EqualValues(t, markers+2, sub.Network.Malformed, "the two leaps")
		assert.EqualValues(t, markers+2, log.Network.Malformed, "the two leaps")
	})
}

func TestFeedStaysCompleteUnderAMillionMalformedAndReplayedDatagrams(t *testing.T) {
	const burst = 40
	count := 1_000_000
	if testing.Short() || underRace() {
		count = 50_000
	}
	sealedAndNot(t, func(t *testing.T, bus transport.Network) {
		pub, log, sub := whileCapped(t, bus, func(f *cappedFeed) {
			var socket *multicast.Socket
			require.NoError(t, f.puppet.host.Do(func() error {
				link, err := multicast.Open(multicast.Config{Interface: "eth0"})
				if err != nil {
					return err
				}
				t.Cleanup(func() { link.Close() })
				socket, err = link.Listen(0)
				return err
			}))
			defer socket.Close()
			random := rand.New(rand.NewPCG(1, 2))
			targets := []netip.AddrPort{bus.Group("feed"), bus.ControlGroup(), f.pub.addr, f.log.addr, f.sub.addr}
			var datagrams []byte
			for i := range count / burst {
				recorded := f.recording[random.IntN(len(f.recording))].bytes
				size := len(recorded)
				if random.IntN(4) == 0 {
					size = 1 + random.IntN(size)
				}
				datagrams = datagrams[:0]
				for range burst {
					datagrams = append(datagrams, recorded[:size]...)
					// A third go as recorded. The rest get a new byte, in the header or anywhere.
					if within := [...]int{0, min(size, wire.HeaderSize), size}[random.IntN(3)]; within > 0 {
						datagrams[len(datagrams)-size+random.IntN(within)] = byte(random.Uint32())
					}
				}
				require.NoError(t, socket.Send(targets[i%len(targets)], datagrams, size))
				if i%250 == 0 { // lets the nodes read most of it, rather than the kernel drop it
					f.sub.report()
				}
			}
		})
		for _, r := range []cappedReport{pub, log, sub} {
			t.Logf("refused %d, duplicates %d, overflows %d", refusals(r.Network), r.Duplicates, r.Network.Interfaces[0].Overflows)
			assert.NotZero(t, r.Network.Malformed)
			assert.NotZero(t, r.Network.Replayed)
		}
		assert.NotZero(t, sub.Duplicates)
	})
}
