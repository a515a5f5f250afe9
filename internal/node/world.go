package node

import (
	"errors"
	"log/slog"
	"net"
	"net/netip"

	"github.com/seqcast/seqcast/internal/presence"
	"github.com/seqcast/seqcast/internal/wire"
)

// maxHeld bounds the bytes in the outbox. Beyond it, datagrams are sent at once.
const maxHeld = 4 << 20

// world is presence.World on real sockets. Its methods run under the node's lock.
type world struct{ *Node }

// outbox holds datagrams until the lock is released. Only the pumping goroutine uses it.
type outbox struct {
	holding bool
	bytes   []byte
	runs    []heldRun
}

// heldRun is datagrams of one size for one address, which can leave in one call.
type heldRun struct {
	to           presence.Addr
	segment, end int
}

func (w world) Send(to presence.Addr, datagram []byte) {
	multicast := to.Net == presence.AllNets
	var h wire.Header
	if multicast && w.hooks.Heartbeat != nil && to != w.Endpoint.Control() && h.Parse(datagram) == nil && h.Type == wire.TypeStatus {
		w.hooks.Heartbeat(datagram)
	}
	if !w.holding || multicast || len(w.bytes) >= maxHeld {
		if err := w.send(to, datagram, 0); err != nil && multicast {
			w.SendFailed(err)
		}
		return
	}
	w.bytes = append(w.bytes, datagram...)
	if last := len(w.runs) - 1; last >= 0 && w.runs[last].to == to && w.runs[last].segment == len(datagram) {
		w.runs[last].end = len(w.bytes)
	} else {
		w.runs = append(w.runs, heldRun{to, len(datagram), len(w.bytes)})
	}
}

func (n *Node) sendHeld() {
	start := 0
	for _, run := range n.runs {
		_ = n.send(run.to, n.bytes[start:run.end], run.segment) // the link counts it, and the requester asks again
		start = run.end
	}
	n.bytes, n.runs = n.bytes[:0], n.runs[:0]
}

func (n *Node) send(to presence.Addr, datagrams []byte, segment int) (err error) {
	if n.fault.IsCut() {
		return nil
	}
	for net, socket := range n.sockets {
		if to.Net == presence.AllNets || int(to.Net) == net {
			if failed := socket.Send(to.At, datagrams, segment); failed != nil {
				err = failed
			}
		}
	}
	return err
}

// SendFailed warns of a multicast that did not leave. The caller holds the lock.
func (n *Node) SendFailed(err error) {
	if !errors.Is(err, net.ErrClosed) {
		n.Endpoint.Warn(n.now, "cannot send multicast; receivers must get it by repair", slog.String("error", err.Error()))
	}
}

func (w world) Join(group netip.AddrPort) error {
	sources := w.network.Sources
	if group == w.network.ControlGroup() {
		sources = nil
	}
	for i, link := range w.Links {
		if err := w.poller.Join(link, group, sources...); err != nil {
			for _, joined := range w.Links[:i] {
				_ = w.poller.Leave(joined, group) // the first error is the one to report
			}
			return err
		}
	}
	return nil
}

func (w world) Leave(group netip.AddrPort) {
	for _, link := range w.Links {
		_ = w.poller.Leave(link, group) // at worst, unwanted datagrams are dropped later
	}
}
