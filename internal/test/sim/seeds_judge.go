package sim

import (
	"net/netip"
	"slices"
	"time"

	"github.com/seqcast/seqcast/internal/proto/contract"
	"github.com/seqcast/seqcast/internal/proto/wire"
	"github.com/seqcast/seqcast/transport"
)

const (
	// A publisher has stopped feeding an address within leaseEnds of its node's death.
	leaseEnds = 7 * time.Second
	// A reader is fed within leaseBegins of its start, or of the publisher's.
	leaseBegins = 2 * time.Second
)

// victimAddr runs no node. Messages are forged in its name.
var victimAddr = netip.MustParseAddrPort("10.99.0.1:999")

// victim counts the bytes that were sent in its name, and to it.
type victim struct {
	forged, got int
	number      wire.Number
}

// forgeAsVictim sends every node all that might make it answer, or feed, the victim. The forger has the secret, but cannot see the answers.
func (w *world) forgeAsVictim() {
	var codec wire.Codec
	codec.SetSecrets(w.config.Secrets)
	id := transport.StreamID{0xF0}
	status := wire.Status{
		Descriptor: wire.Descriptor{Stream: transport.StreamID{0xF1}, Publisher: wire.NodeID(id), Topic: "md.a", Start: epoch},
		First:      1, Last: 9, Mark: wire.Mark{Number: 9, Next: 10}, Clock: epoch,
	}
	for _, h := range w.hosts {
		for _, n := range h.nodes {
			if n.dead || n.machine == nil {
				continue
			}
			for _, body := range []wire.Body{
				&wire.Meet{Bus: w.config.ControlGroup(), To: n.ep.Addrs[0], Mine: 1, Yours: 1, Role: wire.RoleLogger, Ask: true, AskRoster: true, Serial: 1, Padded: w.chance(0.5)},
				&wire.Follow{Cookie: 1, Version: 1, Last: 0xFFFF, Keys: []wire.GroupKey{wire.KeyOf(w.config.Group("md.a"))}},
				&wire.Hello{Role: wire.RoleLogger, Want: 0xFF, Revision: 9, Topics: []string{"#"}},
				&wire.Statuses{Entries: []wire.Status{status}},
			} {
				w.victim.number++
				datagram := body.Append(wire.AppendOrigin(make([]byte, wire.HeaderSize), []netip.AddrPort{victimAddr}))
				datagram = codec.Finish(datagram, 0, &wire.Header{Type: body.Type(), Stream: id, Number: w.victim.number, Time: epoch})
				if body.Type() == wire.TypeMeet { // the only one that is owed an answer
					w.victim.forged += len(datagram)
				}
				w.schedule(event{at: w.now, process: n.process, packet: packet{n, contract.Source{Addr: contract.Addr{At: victimAddr}}, datagram}})
			}
		}
	}
}

// checkUnicast judges a datagram that is sent on a bus without multicast.
func (w *world) checkUnicast(n *node, to contract.Addr, size int) {
	if to.Net == contract.AllNets || to.At.Addr().IsMulticast() {
		w.fail("no multicast", "%s sent to %s", n.name, to.At)
	}
	if to.At != victimAddr {
		return
	}
	if w.victim.got += size; w.victim.got > w.victim.forged {
		w.fail("an unproven address gets no more than it sent", "%s brings it to %d bytes for %d", n.name, w.victim.got, w.victim.forged)
	}
}

// hasMissedPublisher reports whether a node has seen a sign of one, and so may report a gap in no stream.
// The scripts with seeds judge the signs themselves.
func (n *node) hasMissedPublisher() bool { return n.w.isUnicast && n.ep.Counts.MissedPublishers > 0 }

// checkFollowers judges whom a publisher sends live data to.
func (w *world) checkFollowers(n *node, b *contract.Burst) {
	// A sequencer's nodes resume one by one, so one may send before its own timers have run.
	isPrompt := !n.paused && n.host.link == nil
	for _, at := range slices.Concat(b.Followers[:]...) {
		if gone, ok := w.vacated[at]; ok && w.nodes[at] == nil && w.now-max(gone, n.awake) > leaseEnds && isPrompt {
			w.fail("the dead are not fed", "%s still sends to %s, which went %v ago", n.name, at, w.now-gone)
		}
	}
	if w.loss > 0 || w.corrupt > 0 || w.healed != 0 || w.drop != nil {
		return
	}
	for _, u := range w.subscribers {
		if !u.running() || u.refused || w.now-max(u.node.started, n.started) < leaseBegins {
			continue
		}
		wants := slices.ContainsFunc(u.node.ep.Topics.Exact(), func(topic string) bool { return w.config.Group(topic) == b.Group })
		isSound := w.seedless == 0 && w.calm(w.now+1, u.host, n.host) && !u.host.changed && !n.host.changed && !u.host.throttled && !n.host.throttled
		// One that is far behind leaves its groups once data comes out of order.
		mayLeave := w.late > 0 && u.memory != roomyMemory
		if wants && isSound && !mayLeave && !slices.Contains(b.Followers[0], u.node.ep.Addrs[0]) {
			w.fail("a reader gets live data", "%s does not send %s to %s", n.name, b.Group, u.node.name)
		}
	}
}
