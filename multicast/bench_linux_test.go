//go:build !seqcast_portable

package multicast

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/seqcast/seqcast/testnet"
)

// player is one end of a ping-pong. Its receive returns the datagram's length.
type player struct {
	addr    netip.AddrPort
	send    func(to netip.AddrPort, data []byte) error
	receive func() (int, error)
}

func plainPlayer(b *testing.B, host *testnet.Host) player {
	addr := netip.AddrPortFrom(host.Addr(), 7000)
	var conn *net.UDPConn
	require.NoError(b, host.Do(func() (err error) {
		conn, err = net.ListenUDP("udp4", net.UDPAddrFromAddrPort(addr))
		return err
	}))
	b.Cleanup(func() { _ = conn.Close() })
	buffer := make([]byte, 2048)
	return player{addr,
		func(to netip.AddrPort, data []byte) error { _, err := conn.WriteToUDPAddrPort(data, to); return err },
		func() (int, error) { return conn.Read(buffer) }}
}

func rawSpinPlayer(b *testing.B, host *testnet.Host) player {
	link, err := tryOpen(b, host, Config{Interface: "eth0", NoOffload: true})
	require.NoError(b, err)
	s, buffer := listen(b, link), make([]byte, 2048)
	return player{s.Addr(),
		func(to netip.AddrPort, data []byte) error {
			return unix.Sendto(s.fd, data, 0, &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())})
		},
		func() (int, error) {
			for {
				if n, err := unix.Read(s.fd, buffer); !errors.Is(err, unix.EAGAIN) {
					return n, err
				}
			}
		}}
}

// pollerPlayer also has two idle sockets, as a real node would. With waitFirst
// it skips the Read that would find nothing, as its last did not fill up.
func pollerPlayer(spin, waitFirst bool) func(*testing.B, *testnet.Host) player {
	return func(b *testing.B, host *testnet.Host) player {
		n := newNode(b, host, spin)
		n.join(groupA)
		require.NoError(b, n.Add(listen(b, n.link)))
		return player{n.socket.Addr(),
			func(to netip.AddrPort, data []byte) error { return n.socket.Send(to, data, 0) },
			func() (int, error) {
				if waitFirst {
					if err := n.Wait(time.Second); err != nil {
						return 0, err
					}
				}
				_, err := n.readSome()
				return len(n.packets[0].Data), err
			}}
	}
}

// BenchmarkPingPong reports the median round trip of 64 bytes between two hosts,
// for a baseline and for a poller. They take turns, so both meet the same noise.
func BenchmarkPingPong(b *testing.B) {
	b.Run("default", func(b *testing.B) { pingPong(b, plainPlayer, pollerPlayer(false, false)) })
	b.Run("wait-first", func(b *testing.B) { pingPong(b, plainPlayer, pollerPlayer(false, true)) })
	b.Run("spin", func(b *testing.B) { pingPong(b, rawSpinPlayer, pollerPlayer(true, false)) })
}

func pingPong(b *testing.B, baseline, ours func(*testing.B, *testnet.Host) player) {
	lan := testnet.New(b, testnet.Config{})
	near, far := lan.Host("a"), lan.Host("b")
	games := [2][2]player{{baseline(b, near), baseline(b, far)}, {ours(b, near), ours(b, far)}}
	var trips [2][]time.Duration
	for b.Loop() {
		for i, game := range games {
			trips[i] = append(trips[i], rally(b, game[0], game[1])...)
		}
	}
	var median [2]float64
	for i := range trips {
		slices.Sort(trips[i])
		median[i] = float64(trips[i][len(trips[i])/2])
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median[0], "baseline-ns")
	b.ReportMetric(median[1], "poller-ns")
	b.ReportMetric(median[1]/median[0], "ratio")
}

func rally(b *testing.B, near, far player) []time.Duration {
	trips := make([]time.Duration, 500)
	ball := make([]byte, 64)
	done := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < len(trips) && err == nil; i++ {
			if _, err = far.receive(); err == nil {
				err = far.send(near.addr, ball)
			}
		}
		done <- err
	}()
	for i := range trips {
		start := time.Now()
		require.NoError(b, near.send(far.addr, ball))
		n, err := near.receive()
		trips[i] = time.Since(start)
		if n != len(ball) || err != nil {
			b.Fatalf("received %d bytes: %v", n, err)
		}
	}
	require.NoError(b, <-done)
	return trips
}

// BenchmarkSegments sends and receives bursts of full datagrams on one goroutine.
func BenchmarkSegments(b *testing.B) {
	const count, segment = 44, 1472
	for _, mode := range []struct {
		name            string
		wire, noOffload bool
	}{{"offload", false, false}, {"wire", true, false}, {"sendmmsg", true, true}} {
		b.Run(mode.name, func(b *testing.B) {
			lan := testnet.New(b, testnet.Config{Wire: mode.wire})
			config := Config{Interface: "eth0", NoOffload: mode.noOffload}
			from, to := configuredNode(b, lan.Host("a"), false, config), configuredNode(b, lan.Host("b"), false, config)
			to.join(groupA)
			data := make([]byte, count*segment)
			b.ReportAllocs()
			for b.Loop() {
				require.NoError(b, from.socket.Send(groupA, data, segment))
				for left := len(data); left > 0; {
					n, err := to.readSome()
					require.NoError(b, err)
					for _, p := range to.packets[:n] {
						left -= len(p.Data)
					}
				}
			}
			b.ReportMetric(float64(b.N*count)/b.Elapsed().Seconds(), "datagrams/s")
		})
	}
}
