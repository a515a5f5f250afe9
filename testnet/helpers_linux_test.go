package testnet

import (
	"bufio"
	"encoding/binary"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"
)

const (
	patience = 20 * time.Second
	testPort = 4000
)

var group = netip.MustParseAddr("239.192.0.1")

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "timed out waiting until %s", what)
	}
}

func pair(t *testing.T, cfg Config) (lan *Network, a, b *Host) {
	t.Parallel()
	lan = New(t, cfg)
	return lan, lan.Host("a"), lan.Host("b")
}

// socket sends numbered datagrams and collects the numbers that it receives.
type socket struct {
	t    *testing.T
	conn *net.UDPConn
	nic  *net.Interface

	mu      sync.Mutex
	numbers []int
	sizes   []int
}

func open(t *testing.T, h *Host, port int) *socket {
	s := &socket{t: t}
	require.NoError(t, h.Do(func() (err error) {
		if s.nic, err = net.InterfaceByName(h.Interface()); err != nil {
			return err
		}
		s.conn, err = net.ListenUDP("udp4", &net.UDPAddr{Port: port})
		return err
	}))
	t.Cleanup(func() { s.conn.Close() })
	require.NoError(t, s.conn.SetReadBuffer(4<<20))
	require.NoError(t, ipv4.NewPacketConn(s.conn).SetMulticastInterface(s.nic))
	go func() {
		buf := make([]byte, 1<<16)
		for {
			n, err := s.conn.Read(buf)
			if err != nil {
				return
			}
			s.mu.Lock()
			s.numbers, s.sizes = append(s.numbers, number(buf)), append(s.sizes, n)
			s.mu.Unlock()
		}
	}()
	return s
}

func number(payload []byte) int { return int(binary.BigEndian.Uint32(payload)) }

func (s *socket) join() *socket {
	require.NoError(s.t, ipv4.NewPacketConn(s.conn).JoinGroup(s.nic, &net.UDPAddr{IP: group.AsSlice()}))
	return s
}

func (s *socket) setOption(level, option, value int) {
	raw, err := s.conn.SyscallConn()
	require.NoError(s.t, err)
	require.NoError(s.t, raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), level, option, value) }))
	require.NoError(s.t, err)
}

func (s *socket) write(to netip.Addr, payload []byte) {
	_, err := s.conn.WriteToUDPAddrPort(payload, netip.AddrPortFrom(to, testPort))
	require.NoError(s.t, err)
}

func numbered(size int, numbers ...int) (payload []byte) {
	for _, n := range numbers {
		payload = append(binary.BigEndian.AppendUint32(payload, uint32(n)), make([]byte, size-4)...)
	}
	return payload
}

// send sends a small datagram for each number. Up to 200 at a time fit the
// smallest default socket buffer.
func (s *socket) send(to netip.Addr, numbers ...int) {
	for _, n := range numbers {
		s.write(to, numbered(4, n))
	}
}

// burst sends 1,000-byte datagrams in one UDP_SEGMENT call.
func (s *socket) burst(to netip.Addr, numbers ...int) {
	s.setOption(unix.SOL_UDP, unix.UDP_SEGMENT, 1000)
	s.write(to, numbered(1000, numbers...))
}

func (s *socket) got() []int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.numbers)
}

func (s *socket) await(count int) []int {
	s.t.Helper()
	eventually(s.t, "the datagrams arrive", func() bool { return len(s.got()) >= count })
	return s.got()
}

// settle waits until each of sent datagrams has arrived or has hit f.
func (s *socket) settle(f *Fault, sent int) []int {
	s.t.Helper()
	eventually(s.t, "all datagrams are accounted for", func() bool { return len(s.got())+int(f.Hits()) >= sent })
	got := s.got()
	require.Equal(s.t, sent, len(got)+int(f.Hits()))
	return got
}

func span(from, to int) (numbers []int) {
	for n := from; n < to; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}

func listenTCP(t *testing.T, h *Host) (l net.Listener) {
	require.NoError(t, h.Do(func() (err error) {
		l, err = net.ListenTCP("tcp4", &net.TCPAddr{IP: h.Addr().AsSlice(), Port: testPort})
		return err
	}))
	t.Cleanup(func() { l.Close() })
	return l
}

func dialTCP(h *Host, l net.Listener) (c net.Conn, err error) {
	err = h.Do(func() error {
		c, err = net.DialTimeout("tcp4", l.Addr().String(), patience)
		return err
	})
	return c, err
}

// child returns this test binary in one of TestMain's roles, and its output.
func child(t *testing.T, role string, args ...string) (*exec.Cmd, *bufio.Reader) {
	exe, err := os.Executable()
	require.NoError(t, err)
	r, w, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { r.Close(); w.Close() })
	require.NoError(t, r.SetReadDeadline(time.Now().Add(patience)))
	cmd := exec.Command(exe, args...)
	cmd.Env = []string{roleVariable + "=" + role, "GORACE=atexit_sleep_ms=0", "GOCOVERDIR=" + t.TempDir()}
	cmd.Stdout = w
	return cmd, bufio.NewReader(r)
}

func readLine(t *testing.T, r *bufio.Reader) string {
	t.Helper()
	line, err := r.ReadString('\n')
	require.NoError(t, err)
	return line[:len(line)-1]
}
