package presence

import "github.com/seqcast/seqcast/internal/wire"

const (
	// replaySpan is how far behind a sender's latest a control message may be.
	// A node's sockets are read in no fixed order, so it is generous.
	replaySpan = 4096
	maxSenders = 8192
)

// replayFilter lets each control message through once on each network.
type replayFilter struct {
	senders Recent[senderKey, *replayWindow]
}

type senderKey struct {
	id  wire.NodeID
	net Net
}

type replayWindow struct {
	latest wire.Number
	seen   [replaySpan / 64]uint64
}

func (f *replayFilter) fresh(id wire.NodeID, net Net, n wire.Number) bool {
	w, ok := f.senders.Get(senderKey{id, net})
	if !ok {
		w = &replayWindow{}
		f.senders.Put(senderKey{id, net}, w, maxSenders)
	}
	if n/64+replaySpan/64 <= w.latest/64 {
		return false
	}
	for word := w.latest/64 + 1; word <= min(n/64, w.latest/64+replaySpan/64); word++ {
		w.seen[word%(replaySpan/64)] = 0
	}
	w.latest = max(w.latest, n)
	word, bit := &w.seen[n/64%(replaySpan/64)], uint64(1)<<(n%64)
	fresh := *word&bit == 0
	*word |= bit
	return fresh
}
