package testnet

import (
	"bytes"
	"crypto/rand"
	"io"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDropPicksSingleDatagramsOutOfAnOffloadedBurst(t *testing.T) {
	_, a, b := pair(t, Config{})
	tx, rx := open(t, a, 5000), open(t, b, testPort).join()
	var frames [][]byte
	drop := b.Drop(func(d Datagram) bool {
		assert.Equal(t, netip.AddrPortFrom(a.Addr(), 5000), d.Source)
		assert.Equal(t, netip.AddrPortFrom(group, testPort), d.Destination)
		frames = append(frames, bytes.Clone(d.Frame))
		return number(d.Payload)%2 == 1
	})
	tx.burst(group, span(0, 6)...)
	assert.Equal(t, []int{0, 2, 4}, rx.settle(drop, 6))
	drop.Remove()
	tx.send(group, 7)
	assert.Equal(t, []int{0, 2, 4, 7}, rx.await(4))

	require.Len(t, frames, 6)
	for i, frame := range frames {
		packet := gopacket.NewPacket(frame, layers.LayerTypeEthernet, gopacket.Default)
		udp := packet.TransportLayer().(*layers.UDP)
		assert.Equal(t, numbered(1000, i), udp.Payload)
		require.NoError(t, udp.SetNetworkLayerForChecksum(packet.NetworkLayer()))
		err, checksum := udp.VerifyChecksum()
		require.NoError(t, err)
		assert.True(t, checksum.Valid)
	}
}

func TestSplicingUnderTrafficLosesAndRepeatsNothing(t *testing.T) {
	_, a, b := pair(t, Config{})
	tx, rx := open(t, a, 0), open(t, b, testPort)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for range 10 {
			b.Delay(0).Remove()
		}
	}()
	sent := 0
	for running := true; running; sent += 50 {
		select {
		case <-done:
			running = false
		default:
		}
		tx.send(b.Addr(), span(sent, sent+50)...)
		rx.await(sent + 50)
	}
	assert.Equal(t, span(0, sent), slices.Sorted(slices.Values(rx.got())))
}

func TestDelayHoldsDatagramsInOrder(t *testing.T) {
	_, a, b := pair(t, Config{Wire: true})
	tx, rx, delay := open(t, a, 0), open(t, b, testPort), b.Delay(50*time.Millisecond)
	start := time.Now()
	tx.burst(b.Addr(), span(0, 40)...)
	eventually(t, "all are held", func() bool { return delay.Hits() == 40 })
	delay.Remove() // What is held must still arrive.
	rx.await(1)
	assert.GreaterOrEqual(t, time.Since(start), 50*time.Millisecond)
	assert.Equal(t, span(0, 40), rx.await(40))
}

func TestReorderLetsLaterDatagramsOvertake(t *testing.T) {
	_, a, b := pair(t, Config{})
	rx, reorder := open(t, b, testPort), b.Reorder(0.3, 100*time.Millisecond)
	open(t, a, 0).burst(b.Addr(), span(0, 40)...)
	got := rx.await(40)
	assert.ElementsMatch(t, span(0, 40), got)
	assert.False(t, slices.IsSorted(got))
	assert.InDelta(t, 12, reorder.Hits(), 9)
}

func TestDuplicateChoosesBySeed(t *testing.T) {
	t.Parallel()
	run := func(seed uint64) []int {
		lan := New(t, Config{Seed: seed})
		a, b := lan.Host("a"), lan.Host("b")
		rx, duplicate := open(t, b, testPort), b.Duplicate(0.5)
		after := b.Delay(0) // Stages run in order, so its count says when duplicate's is final.
		open(t, a, 0).burst(b.Addr(), span(0, 40)...)
		eventually(t, "all have passed", func() bool { return after.Hits() == 40 })
		got := slices.Sorted(slices.Values(rx.await(40 + int(duplicate.Hits()))))
		assert.Equal(t, span(0, 40), slices.Compact(slices.Clone(got)))
		return got
	}
	first := run(1)
	assert.Equal(t, first, run(1))
	assert.NotEqual(t, first, run(2))
}

func TestForwardedDatagramsStillMeetLoss(t *testing.T) {
	_, a, b := pair(t, Config{})
	rx, loss := open(t, b, testPort), b.BurstLoss(1, 2)
	b.Duplicate(1)
	open(t, a, 0).burst(b.Addr(), span(0, 10)...)
	assert.ElementsMatch(t, span(0, 10), rx.settle(loss, 20))
}

func TestTCPWorksThroughTheForwarder(t *testing.T) {
	_, a, b := pair(t, Config{})
	delay := b.Delay(time.Millisecond)
	a.Drop(func(Datagram) bool { return true })
	listener := listenTCP(t, b)
	client, err := dialTCP(a, listener)
	require.NoError(t, err)
	want := make([]byte, 1<<20)
	_, _ = rand.Read(want)
	go func() {
		defer client.Close()
		_, _ = client.Write(want) // A failure shows as missing bytes.
	}()
	server, err := listener.Accept()
	require.NoError(t, err)
	defer server.Close()
	require.NoError(t, server.SetDeadline(time.Now().Add(patience)))
	got, err := io.ReadAll(server)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(want, got))
	assert.Greater(t, int(delay.Hits()), len(want)/1500)
}

func FuzzParseDatagram(f *testing.F) {
	frame := make([]byte, 46)
	frame[12], frame[14], frame[23], frame[39] = 0x08, 0x45, protocolUDP, 12
	f.Add(frame)
	f.Add(frame[:45])
	f.Fuzz(func(t *testing.T, frame []byte) {
		if d, ok := parseDatagram(frame); ok {
			require.LessOrEqual(t, len(d.Payload), len(frame)-ethernetHeader-minIPHeader-udpHeader)
			require.True(t, d.Source.Addr().Is4() && d.Destination.Addr().Is4())
		}
	})
}
