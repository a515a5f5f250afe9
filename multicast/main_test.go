package multicast

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqcast/seqcast/testnet"
)

func TestMain(m *testing.M) { testnet.Main(m) }

// limit bounds every wait. No passing test comes near it.
const limit = 20 * time.Second

var (
	groupA = netip.MustParseAddrPort("239.192.0.1:7400")
	groupB = netip.MustParseAddrPort("239.192.0.2:7400")
)

func nthGroup(i int) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{239, 193, byte(i >> 8), byte(i)}), 7400)
}

func bothModes(t *testing.T, test func(t *testing.T, spin bool)) {
	t.Run("default", func(t *testing.T) { test(t, false) })
	t.Run("spin", func(t *testing.T) { test(t, true) })
}

func tryOpen(t testing.TB, host *testnet.Host, config Config) (link *Link, err error) {
	err = host.Do(func() (err error) {
		link, err = Open(config)
		return err
	})
	if err == nil {
		t.Cleanup(func() { require.NoError(t, link.Close()) })
	}
	return link, err
}

func listen(t testing.TB, link *Link) *Socket {
	s, err := link.Listen(0)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// node is a link with a socket, and a poller that reads the socket.
type node struct {
	*Poller
	t       testing.TB
	link    *Link
	socket  *Socket
	packets []Packet
	backlog []datagram
}

type datagram struct {
	text      string
	from      netip.AddrPort
	link      *Link
	multicast bool
}

func newNode(t testing.TB, host *testnet.Host, spin bool) *node {
	return configuredNode(t, host, spin, Config{Interface: host.Interface()})
}

func configuredNode(t testing.TB, host *testnet.Host, spin bool, config Config) *node {
	link, err := tryOpen(t, host, config)
	require.NoError(t, err)
	poller, err := NewPoller(spin)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, poller.Close()) })
	n := &node{Poller: poller, t: t, link: link, socket: listen(t, link), packets: make([]Packet, 8)}
	for i := range n.packets {
		n.packets[i].Buffer = make([]byte, 64<<10)
	}
	require.NoError(t, n.Add(n.socket))
	return n
}

// pair makes two nodes on hosts of their own. The second has joined groupA.
func pair(t testing.TB, spin bool) (sender, receiver *node) {
	lan := testnet.New(t, testnet.Config{})
	sender, receiver = newNode(t, lan.Host("a"), spin), newNode(t, lan.Host("b"), spin)
	receiver.join(groupA)
	return sender, receiver
}

func (n *node) join(group netip.AddrPort, sources ...netip.Addr) {
	require.NoError(n.t, n.Join(n.link, group, sources...))
}

func (n *node) say(to netip.AddrPort, text string) {
	require.NoError(n.t, n.socket.Send(to, []byte(text), 0))
}

// next returns the next datagram, splitting coalesced runs.
func (n *node) next() datagram {
	n.t.Helper()
	deadline := time.Now().Add(limit)
	for len(n.backlog) == 0 {
		require.True(n.t, time.Now().Before(deadline), "no datagram came")
		count, err := n.Read(n.packets)
		require.NoError(n.t, err)
		if count == 0 {
			require.NoError(n.t, n.Wait(limit))
			require.True(n.t, time.Now().Before(deadline), "Wait slept through a datagram, or none came")
		}
		for _, p := range n.packets[:count] {
			if len(p.Data) == 0 {
				n.backlog = append(n.backlog, datagram{"", p.From, p.Link, p.Multicast})
				continue
			}
			for data := range slices.Chunk(p.Data, p.Segment) {
				n.backlog = append(n.backlog, datagram{string(data), p.From, p.Link, p.Multicast})
			}
		}
	}
	first := n.backlog[0]
	n.backlog = n.backlog[1:]
	return first
}

// expect takes the given datagrams in any order, since a bridge that runs on
// several cores may reorder them.
func (n *node) expect(texts ...string) {
	n.t.Helper()
	got := make([]string, len(texts))
	for i := range got {
		got[i] = n.next().text
	}
	require.Equal(n.t, slices.Sorted(slices.Values(texts)), slices.Sorted(slices.Values(got)))
}

// burst makes count distinct datagrams of segment bytes, the last one short.
func burst(count, segment int) (data []byte, texts []string) {
	data = make([]byte, count*segment-1)
	for i := range data {
		data[i] = byte(i/segment + i%251)
	}
	for chunk := range slices.Chunk(data, segment) {
		texts = append(texts, string(chunk))
	}
	return data, texts
}
