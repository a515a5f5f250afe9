package multicast

import (
	"net/netip"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seqcast/seqcast/testnet"
)

func TestGroupsPortsAndUnicastDoNotCrossTalk(t *testing.T) {
	bothModes(t, func(t *testing.T, spin bool) {
		lan := testnet.New(t, testnet.Config{})
		a, b := newNode(t, lan.Host("a"), spin), newNode(t, lan.Host("b"), spin)
		b.join(groupA)
		a.say(netip.AddrPortFrom(lan.Host("b").Addr(), groupA.Port()), "unicast")
		a.say(b.socket.Addr(), "resolved") // queued behind the first, until ARP answers
		b.expect("resolved")

		neighbour := newNode(t, lan.Host("b"), spin)
		otherPort := netip.AddrPortFrom(groupA.Addr(), 7401)
		neighbour.join(groupB)
		neighbour.join(otherPort)
		a.say(groupB, "other group")
		a.say(otherPort, "other port")
		neighbour.expect("other group", "other port")
		require.NoError(t, neighbour.Close())

		a.say(netip.AddrPortFrom(lan.Host("b").Addr(), groupA.Port()), "unicast")
		a.say(groupA, "mine")
		b.expect("mine")
		assert.Zero(t, b.link.Stats().Overflows)
	})
}

func TestInterfacesDoNotCrossTalk(t *testing.T) {
	lan := testnet.New(t, testnet.Config{Networks: 2})
	onA, onB := newNode(t, lan.Host("a"), false), newNode(t, lan.Host("a").On(testnet.B), false)
	b := newNode(t, lan.Host("b"), false)
	second, err := tryOpen(t, lan.Host("b"), Config{Interface: "eth1"})
	require.NoError(t, err)
	b.join(groupA)
	require.NoError(t, b.Join(second, groupA))
	for range 2 {
		onA.say(groupA, "A")
		assert.Equal(t, datagram{"A", onA.socket.Addr(), b.link, true}, b.next())
		onB.say(groupA, "B")
		assert.Equal(t, datagram{"B", onB.socket.Addr(), second, true}, b.next())
	}
}

func TestAThousandGroupsWorkUnderDefaultSysctls(t *testing.T) {
	bothModes(t, func(t *testing.T, spin bool) {
		a, b := pair(t, spin)
		var texts []string
		for i := range 1000 {
			b.join(nthGroup(i))
			texts = append(texts, strconv.Itoa(i))
		}
		for i, text := range texts {
			a.say(nthGroup(i), text)
		}
		b.expect(texts...)
		for i := range texts {
			require.NoError(t, b.Leave(b.link, nthGroup(i)))
		}
		assert.Len(t, b.members, 1, "empty sockets are closed")
		a.say(groupA, "still here")
		b.expect("still here")
	})
}

func TestTwoJoinsNeedTwoLeaves(t *testing.T) {
	a, b := pair(t, false)
	b.join(groupA)
	b.join(groupB)
	require.NoError(t, b.Leave(b.link, groupA))
	a.say(groupA, "joined")
	b.expect("joined")
	require.NoError(t, b.Leave(b.link, groupA))
	a.say(groupA, "left")
	a.say(groupB, "end")
	b.expect("end")
	assert.ErrorContains(t, b.Leave(b.link, groupA), "not joined")
}

func TestASourceSpecificJoinHearsOnlyItsSources(t *testing.T) {
	lan := testnet.New(t, testnet.Config{})
	one, two, stranger := newNode(t, lan.Host("a"), false), newNode(t, lan.Host("b"), false), newNode(t, lan.Host("c"), false)
	picky, open := newNode(t, lan.Host("d"), false), newNode(t, lan.Host("d"), false)
	picky.join(groupA, lan.Host("a").Addr(), lan.Host("b").Addr())
	picky.join(groupA, lan.Host("b").Addr(), lan.Host("a").Addr())
	assert.ErrorContains(t, picky.Join(picky.link, groupA), "name the same sources")
	open.join(groupA)
	stranger.say(groupA, "stranger")
	open.expect("stranger")
	one.say(groupA, "one")
	two.say(groupA, "two")
	picky.expect("one", "two")
}

func TestBadJoinsAreExplainedAndLeaveNothingBehind(t *testing.T) {
	a, b := pair(t, false)
	assert.ErrorContains(t, b.Join(b.link, a.socket.Addr()), "224.0.0.0/4")
	assert.ErrorContains(t, b.Join(b.link, groupB, groupA.Addr()), "not the IPv4 address of a host")
	var sources []netip.Addr
	for i := range 100 {
		sources = append(sources, netip.AddrFrom4([4]byte{10, 0, 9, byte(1 + i)}))
	}
	assert.ErrorContains(t, b.Join(b.link, groupB, sources...), "net.ipv4.igmp_max_msf")
	b.join(groupB)
	assert.Len(t, b.members, 1)
	a.say(groupB, "any source")
	b.expect("any source")
}

func TestJoinsAndLeavesAreSafeBesideTheReader(t *testing.T) {
	bothModes(t, func(t *testing.T, spin bool) {
		a, b := pair(t, spin)
		heard := make(chan struct{}, 1)
		done := make(chan struct{})
		go func() {
			defer close(done)
			for i := range 30 {
				group := netip.AddrPortFrom(groupB.Addr(), uint16(8000+i))
				assert.NoError(t, b.Join(b.link, group))
				assert.NoError(t, a.socket.Send(group, []byte(strconv.Itoa(i)), 0))
				select {
				case <-heard:
				case <-t.Context().Done():
					return
				}
				if i%3 != 0 {
					assert.NoError(t, b.Leave(b.link, group))
				}
			}
		}()
		for i := range 30 {
			b.expect(strconv.Itoa(i))
			heard <- struct{}{}
		}
		<-done
	})
}
