package multicast

import (
	"io"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seqcast/seqcast/testnet"
)

func TestOpenDescribesTheInterfaceOrTheMistake(t *testing.T) {
	host := testnet.New(t, testnet.Config{MTU: 9000}).Host("a")
	link, err := tryOpen(t, host, Config{Interface: host.Addr().String()})
	require.NoError(t, err)
	got := link.Interface()
	assert.Equal(t, Interface{Name: "eth0", Index: got.Index, Addr: host.Addr(), MTU: 9000}, got)

	for want, config := range map[string]Config{
		"lo (127.0.0.1), eth0 (": {Interface: "eth9"},
		"ambiguous":              {Interface: "0.0.0.0/0"},
		"TTL 256":                {TTL: 256},
		"receive buffer of -1":   {ReceiveBuffer: -1},
	} {
		_, err := tryOpen(t, host, config)
		assert.ErrorContains(t, err, want)
	}

	require.NoError(t, link.Close())
	_, err = link.Listen(0)
	assert.ErrorIs(t, err, net.ErrClosed)
}

func TestATakenPortIsErrPortInUse(t *testing.T) {
	a, _ := pair(t, false)
	_, err := a.link.Listen(a.socket.Addr().Port())
	assert.ErrorIs(t, err, ErrPortInUse)

	listener, err := a.link.ListenTCP(7500)
	require.NoError(t, err)
	defer listener.Close()
	_, err = a.link.ListenTCP(7500)
	assert.ErrorIs(t, err, ErrPortInUse)
}

func TestTCPSocketsAreMadeInTheLinksNamespace(t *testing.T) {
	a, b := pair(t, false)
	listener, err := b.link.ListenTCP(0)
	require.NoError(t, err)
	defer listener.Close()
	client, err := a.link.DialTCP(t.Context(), netip.MustParseAddrPort(listener.Addr().String()))
	require.NoError(t, err)
	_, err = client.Write([]byte("replay"))
	require.NoError(t, err)
	require.NoError(t, client.Close())

	server, err := listener.Accept()
	require.NoError(t, err)
	defer server.Close()
	text, err := io.ReadAll(server)
	require.NoError(t, err)
	assert.Equal(t, "replay", string(text))
	assert.Equal(t, a.link.Interface().Addr, netip.MustParseAddrPort(server.RemoteAddr().String()).Addr())
}

func TestASmallBufferIsReadBackAndItsOverflowsAreCounted(t *testing.T) {
	const size, sent = 208 << 10, 1000
	lan := testnet.New(t, testnet.Config{})
	a := newNode(t, lan.Host("a"), false)
	assert.Equal(t, 8<<20, a.link.Stats().WantedBuffer)
	link, err := tryOpen(t, lan.Host("b"), Config{Interface: "eth0", ReceiveBuffer: size})
	require.NoError(t, err)
	assert.Equal(t, size, link.Stats().WantedBuffer)
	assert.Equal(t, size, link.Stats().ReceiveBuffer)

	unread := listen(t, link)
	for range sent {
		require.NoError(t, a.socket.Send(unread.Addr(), make([]byte, 1472), 0))
	}
	require.Eventually(t, func() bool { return link.Stats().Overflows > sent/2 }, limit, time.Millisecond)
	require.NoError(t, unread.Close())
	assert.Greater(t, link.Stats().Overflows, uint64(sent/2), "the count outlives the socket")
	assert.Less(t, link.Stats().Overflows, uint64(sent))
}

func TestABufferBeyondTheSystemsLimitIsReportedAsGranted(t *testing.T) {
	// Root of a user namespace cannot force a size.
	link, err := tryOpen(t, testnet.New(t, testnet.Config{}).Host("a"), Config{ReceiveBuffer: maxReceiveBuffer})
	require.NoError(t, err)
	assert.Positive(t, link.Stats().ReceiveBuffer)
	assert.Less(t, link.Stats().ReceiveBuffer, link.Stats().WantedBuffer)
}
