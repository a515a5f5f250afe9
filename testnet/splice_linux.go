package testnet

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/vishvananda/netlink"
)

// While a link has stages, what the bridge sends to its port takes a detour:
//
//	bridge → port ─rule→ detour veth → forwarder → port (marked) → host
//
// No cable is moved, so no frame and no membership is lost in the change. The
// detour has no checksum offload, and so no segmentation offload: the kernel
// hands the forwarder single frames with finished checksums.
const forwardedMark = 1

// splice is a stage in its forwarder.
type splice struct {
	link  *link
	stage *stage
}

func (l *link) intercept(s *stage) (part, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.forwarder == nil {
		if err := l.port.ns.do(l.addForwarder); err != nil {
			return nil, fmt.Errorf("add a forwarder: %w", err)
		}
	}
	f := l.forwarder
	f.stagesAdded++
	s.random = rand.New(rand.NewPCG(l.fabric.cfg.Seed, uint64(l.port.index)<<32|f.stagesAdded))
	stages := append(slices.Clone(*f.stages.Load()), s)
	f.stages.Store(&stages)
	if len(stages) > 1 {
		return splice{l, s}, nil
	}
	var err error
	f.diversion, err = l.port.drop(nftables.ChainHookEgress, append(matchIPv4(),
		meta(expr.MetaKeyMARK), compare(expr.CmpOpNeq, binary.NativeEndian.AppendUint32(nil, forwardedMark)...),
		&expr.Immediate{Register: 1, Data: binary.NativeEndian.AppendUint32(nil, uint32(l.detour().index))},
		&expr.Dup{RegAddr: 1, RegDev: 1, IsRegDevSet: true}))
	return splice{l, s}, err
}

func (l *link) detour() iface { return iface{l.port.ns, "d" + l.port.name, l.port.index + 10000} }

func (l *link) addForwarder() error {
	detour := l.detour()
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.Index, attrs.MTU = detour.name, detour.index, l.fabric.cfg.MTU
	veth := newVeth(attrs, "f"+l.port.name)
	if err := netlink.LinkAdd(veth); err != nil {
		return err
	}
	if err := disableFeatures(detour.name, "tx-checksum-ip-generic", "tx-udp-segmentation", "tx-tcp-segmentation"); err != nil {
		return err
	}
	peer, err := netlink.LinkByName(veth.PeerName)
	if err != nil {
		return err
	}
	for _, end := range []netlink.Link{peer, veth} {
		if err := netlink.LinkSetUp(end); err != nil {
			return err
		}
	}
	if err := detour.awaitUp(); err != nil {
		return err
	}
	l.forwarder, err = startForwarder(peer.Attrs().Index, l.port.index)
	return err
}

func (s splice) hits() (uint64, error) { return s.stage.count.Load(), nil }

func (s splice) remove() (uint64, error) {
	s.stage.mu.Lock()
	s.stage.removed = true
	s.stage.mu.Unlock()

	s.link.mu.Lock()
	defer s.link.mu.Unlock()
	f := s.link.forwarder
	stages := slices.DeleteFunc(slices.Clone(*f.stages.Load()), func(other *stage) bool { return other == s.stage })
	f.stages.Store(&stages)
	if len(stages) == 0 {
		// The forwarder stays, to deliver what it still holds.
		if _, err := f.diversion.remove(); err != nil {
			return 0, err
		}
	}
	return s.hits()
}
