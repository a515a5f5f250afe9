package main

import (
	"context"
	"slices"

	"github.com/seqcast/seqcast/bridge"
	"github.com/seqcast/seqcast/testnet"
	"github.com/seqcast/seqcast/transport"
)

const (
	// farPort, plus its number, makes each far site a separate bus, which only its bridge can feed.
	farPort  = 7800
	linkPort = ":7900"
	// farLogBytes holds about as long as a log at the source, which has more topics.
	farLogBytes = 32 << 20
)

func (w *worker) link() bridge.Link {
	return bridge.Link{Secrets: []transport.Secret{w.linkSecret}}
}

func (w *worker) bridgeOut(ctx context.Context) error {
	out, err := bridge.OpenOut(bridge.OutConfig{Network: w.network, Topics: feedTopics, Listen: linkPort, Link: w.link()})
	if err != nil {
		return err
	}
	begin(w, out.Stats)
	<-ctx.Done()
	return out.Close()
}

func (w *worker) bridgeIn(ctx context.Context) error {
	in, err := bridge.OpenIn(bridge.InConfig{
		Network: w.network, Topics: feedTopics, Connect: []string{w.Connect}, Link: w.link(), Dir: w.Dir, MaxBytes: farLogBytes,
	})
	if err != nil {
		return err
	}
	begin(w, in.Stats)
	<-ctx.Done()
	return in.Close()
}

func (s *soak) endOf(bridge int, r role) *member {
	ends := s.with(r)
	return ends[slices.IndexFunc(ends, func(m *member) bool { return m.Bridge == bridge })]
}

// linkCut parts the sites. The far ones must not take the publishers for dead, and must catch up afterwards.
func (l *lane) linkCut() error {
	var cuts []*testnet.Fault
	for _, out := range l.with(outRole) {
		out.unlinked.Store(true)
		defer out.unlinked.Store(false)
		cuts = append(cuts, l.net.Partition(out.host, l.endOf(out.Bridge, inRole).host, testnet.All))
	}
	l.sleep(l.outageLength())
	l.mend(cuts)
	return nil
}
