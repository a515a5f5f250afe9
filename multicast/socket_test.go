package multicast

import (
	"fmt"
	"net"
	"net/netip"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seqcast/seqcast/testnet"
)

func TestPacketsSayWhereTheyCameFrom(t *testing.T) {
	bothModes(t, func(t *testing.T, spin bool) {
		a, b := pair(t, spin)
		a.say(groupA, "all")
		assert.Equal(t, datagram{"all", a.socket.Addr(), b.link, true}, b.next())
		for _, text := range []string{"you", ""} {
			a.say(b.socket.Addr(), text)
			assert.Equal(t, datagram{text, a.socket.Addr(), b.link, false}, b.next())
		}
	})
}

func TestBurstsKeepTheirDatagramBoundaries(t *testing.T) {
	for _, wire := range []bool{false, true} {
		for _, noOffload := range []bool{false, true} {
			t.Run(fmt.Sprintf("wire=%t,NoOffload=%t", wire, noOffload), func(t *testing.T) {
				lan := testnet.New(t, testnet.Config{Wire: wire})
				config := Config{Interface: "eth0", NoOffload: noOffload}
				a, b := configuredNode(t, lan.Host("a"), false, config), configuredNode(t, lan.Host("b"), false, config)
				b.join(groupA)
				for _, shape := range [][2]int{{1, 1472}, {2, 1472}, {44, 1472}, {45, 1472}, {90, 1472}, {64, 2}, {65, 100}, {200, 100}} {
					data, texts := burst(shape[0], shape[1])
					require.NoError(t, a.socket.Send(groupA, data, shape[1]))
					b.expect(texts...)
				}
				assert.Zero(t, a.link.Stats().OffloadFallbacks)
			})
		}
	}
}

func TestPeersOnOneHostEachHearEverythingOnce(t *testing.T) {
	for _, name := range []string{"", "eth0"} {
		host := testnet.New(t, testnet.Config{}).Host("a")
		var nodes []*node
		for _, noOffload := range []bool{false, false, true} {
			n := configuredNode(t, host, false, Config{Interface: name, NoOffload: noOffload})
			n.join(groupA)
			nodes = append(nodes, n)
		}
		data, texts := burst(50, 1472)
		require.NoError(t, nodes[0].socket.Send(groupA, data, 1472))
		for _, n := range nodes {
			n.expect(texts...)
		}
		nodes[0].say(groupA, "end")
		for _, n := range nodes {
			n.expect("end")
		}
		assert.Equal(t, name == "", host.Counters().SentBytes < uint64(len(data)), "only loopback stays on the host")
	}
}

func TestBadSendsAreExplainedAndLeaveOffloadAlone(t *testing.T) {
	a, b := pair(t, false)
	before := a.link.Stats()
	assert.ErrorContains(t, a.socket.Send(groupA, make([]byte, 1473), 0), "needs an MTU of 1501")
	assert.ErrorContains(t, a.socket.Send(groupA, make([]byte, 4000), 2000), "needs an MTU of 2028")
	assert.ErrorContains(t, a.socket.Send(groupA, make([]byte, 70000), 0), "UDP carries 0 to 65507")
	assert.ErrorContains(t, a.socket.Send(groupA, []byte("x"), -1), "UDP carries")
	assert.ErrorContains(t, a.socket.Send(netip.AddrPort{}, nil, 0), "IPv4 address with a port")
	before.SendErrors += 5
	assert.Equal(t, before, a.link.Stats())
	a.say(groupA, "end")
	b.expect("end")
}

func TestTTLAndDSCPReachTheWire(t *testing.T) {
	lan := testnet.New(t, testnet.Config{})
	headers := make(chan [2]byte, 1)
	lan.Host("b").Drop(func(d testnet.Datagram) bool {
		const ip = 14
		headers <- [2]byte{d.Frame[ip+8], d.Frame[ip+1] >> 2}
		return false
	})
	b := newNode(t, lan.Host("b"), false)
	b.join(groupA)
	for ttl, want := range map[int]byte{0: 1, 7: 7} {
		a := configuredNode(t, lan.Host("a"), false, Config{Interface: "eth0", TTL: ttl})
		require.NoError(t, a.socket.SetDSCP(46))
		assert.ErrorContains(t, a.socket.SetDSCP(64), "0 to 63")
		a.say(groupA, "marked")
		b.expect("marked")
		assert.Equal(t, [2]byte{want, 46}, <-headers)
	}
}

func TestAFullSendBufferFailsUnicastAndMakesMulticastWait(t *testing.T) {
	a, b := pair(t, false)
	// Datagrams for neighbours that do not exist hold the buffer while ARP tries.
	data := make([]byte, 1472)
	var err error
	for i := 0; i < 20000 && err == nil; i++ {
		nobody := netip.AddrFrom4([4]byte{10, 0, 200, byte(1 + i%200)})
		err = a.socket.Send(netip.AddrPortFrom(nobody, 7400), data, 0)
	}
	require.ErrorIs(t, err, errBufferFull)

	// ARP gives up after three seconds, and each try waits for one.
	tries := 1
	for ; a.socket.Send(groupA, []byte("through"), 0) != nil; tries++ {
		require.Less(t, tries, 10)
	}
	b.expect("through")
	assert.Equal(t, uint64(tries), a.link.Stats().SendErrors)
}

func TestCloseIsSafeBesideSend(t *testing.T) {
	a, b := pair(t, false)
	var senders sync.WaitGroup
	for range 4 {
		senders.Go(func() {
			var err error
			for err == nil {
				err = a.socket.Send(groupA, []byte("x"), 0)
			}
			assert.ErrorIs(t, err, net.ErrClosed)
		})
	}
	defer senders.Wait()
	defer a.socket.Close()
	b.expect("x")
}
