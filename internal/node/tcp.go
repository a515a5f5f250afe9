package node

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"time"

	"github.com/seqcast/seqcast/internal/presence"
	"github.com/seqcast/seqcast/internal/repair"
	"github.com/seqcast/seqcast/internal/wire"
)

const (
	// A server keeps this many connections, in all and from one address.
	maxClients     = 1024
	maxHostClients = 128
	// It closes one that sends no request, or reads nothing, for clientPatience.
	clientPatience = 30 * time.Second
	// The other end closes first.
	fetcherIdle   = 10 * time.Second
	maxRequests   = 32
	fetchBuffer   = 256 << 10
	requestBuffer = 2 + wire.MaxDatagram
)

// readFrames passes each read's whole frames to handle, until either fails.
func readFrames(conn net.Conn, size int, patience time.Duration, handle func(datagrams [][]byte) error) error {
	buf, filled := make([]byte, size), 0
	var datagrams [][]byte
	for first := true; ; first = false {
		// Only whole frames renew the deadline, so that a trickle of bytes cannot keep a connection.
		if first || len(datagrams) > 0 {
			if err := conn.SetReadDeadline(time.Now().Add(patience)); err != nil {
				return err
			}
		}
		n, err := conn.Read(buf[filled:])
		if err != nil {
			return err
		}
		rest := buf[:filled+n]
		for datagrams = datagrams[:0]; ; {
			var datagram []byte
			if datagram, rest, err = wire.NextFrame(rest); err != nil {
				return err
			} else if datagram == nil {
				break
			}
			datagrams = append(datagrams, datagram)
		}
		if err := handle(datagrams); err != nil {
			return err
		}
		filled = copy(buf, rest)
	}
}

// fetcher is a connection for reading from a repairer.
type fetcher struct {
	requests chan []byte
	cancel   context.CancelFunc
}

func (w world) Fetch(to presence.Addr, request []byte) {
	if w.ctx.Err() != nil {
		return
	}
	f := w.fetchers[to]
	if f == nil {
		ctx, cancel := context.WithCancel(w.ctx)
		f = &fetcher{make(chan []byte, maxRequests), cancel}
		w.fetchers[to] = f
		w.Go(func() { w.fetch(ctx, f, to) })
	}
	select {
	case f.requests <- wire.AppendFrame(nil, request):
	default: // the machine has fewer outstanding, and would time this one out
	}
}

func (w world) Hangup(to presence.Addr) {
	if f := w.fetchers[to]; f != nil {
		f.cancel()
		delete(w.fetchers, to)
	}
}

func (n *Node) fetch(ctx context.Context, f *fetcher, to presence.Addr) {
	// deliver does nothing once the machine has hung up, so that it never mistakes an old answer for a new one.
	deliver := func(via presence.Via, datagrams ...[]byte) {
		now := n.Enter()
		for _, datagram := range datagrams {
			if n.fetchers[to] == f {
				if via == presence.ViaHangup {
					delete(n.fetchers, to)
				}
				n.machine.Receive(now, presence.Source{Addr: to, Via: via}, datagram)
			}
		}
		n.Exit()
		n.Wake()
	}
	defer deliver(presence.ViaHangup, nil)
	defer f.cancel()
	conn, err := n.Links[to.Net].DialTCP(ctx, to.At)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	n.Go(func() {
		for {
			select {
			case request := <-f.requests:
				if _, err := conn.Write(request); err != nil {
					f.cancel()
				}
			case <-ctx.Done():
				return
			}
		}
	})
	// However it ends, the machine hears of it and turns to UDP or another repairer.
	_ = readFrames(conn, fetchBuffer, fetcherIdle, func(datagrams [][]byte) error {
		deliver(presence.ViaTCP, datagrams...)
		return nil
	})
}

// Serve answers replays over TCP until the node is closed.
func (n *Node) Serve(server *repair.Server) {
	clients, total := map[netip.Addr]int{}, 0 // under the lock
	admit := func(host netip.Addr, change int) bool {
		n.Lock()
		defer n.Unlock()
		if change > 0 && (total >= maxClients || clients[host] >= maxHostClients) {
			n.Endpoint.Counts.OverLimit++
			return false
		}
		total += change
		if clients[host] += change; clients[host] == 0 {
			delete(clients, host)
		}
		return true
	}
	for net, listener := range n.listeners {
		n.Go(func() {
			for conn := n.accept(listener); conn != nil; conn = n.accept(listener) {
				from := presence.Addr{Net: presence.Net(net), At: remote(conn)}
				if !admit(from.At.Addr(), 1) {
					conn.Close()
					continue
				}
				n.Go(func() {
					defer admit(from.At.Addr(), -1)
					n.replay(server, conn, from)
				})
			}
		})
	}
}

func remote(conn net.Conn) netip.AddrPort {
	at := conn.RemoteAddr().(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(at.Addr().Unmap(), at.Port())
}

// accept returns the next connection, or nil once the listener is closed.
func (n *Node) accept(listener net.Listener) net.Conn {
	for {
		conn, err := listener.Accept()
		if err == nil || errors.Is(err, net.ErrClosed) {
			return conn
		}
		n.Endpoint.Warn(n.Enter(), "cannot accept a replay connection", slog.String("error", err.Error()))
		n.Unlock()
		time.Sleep(50 * time.Millisecond) // mostly a lack of descriptors, which may pass
	}
}

func (n *Node) replay(server *repair.Server, conn net.Conn, from presence.Addr) {
	defer conn.Close()
	defer context.AfterFunc(n.ctx, func() { conn.Close() })()
	r := repair.Replay{Server: server, Guard: n, From: from, Write: func(frames []byte) error {
		if err := conn.SetWriteDeadline(time.Now().Add(clientPatience)); err != nil {
			return err
		}
		_, err := conn.Write(frames)
		return err
	}}
	// However it ends, the client sees the connection close and asks elsewhere.
	err := readFrames(conn, requestBuffer, clientPatience, func(requests [][]byte) error {
		for _, request := range requests {
			if err := r.Serve(request); err != nil {
				return err
			}
		}
		return nil
	})
	if errors.Is(err, wire.ErrMalformed) {
		n.Lock()
		n.Endpoint.Counts.Malformed++
		n.Unlock()
	}
}
