package mold

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/seqcast/seqcast/nak"
	"github.com/seqcast/seqcast/publisher"
)

// Replay publishes every session of a recorded feed, and returns when the
// packets or ctx end. Each packet is a UDP payload of either line or of a
// request server, with the time of its capture, and is only read during its
// turn. Those times stand for the clock; Replay itself never waits.
//
// Nothing is joined or requested, so of c.Feed only Session is used. The
// publisher stays the caller's to close.
func Replay(ctx context.Context, pub *publisher.Publisher, c InConfig, packets iter.Seq2[time.Time, []byte]) (InStats, error) {
	a, r, err := c.newArbiter(pub)
	if err != nil {
		return InStats{}, err
	}
	defer r.outlive(ctx)()
	a.follow = true
	var now nak.Time
	var previous time.Time
	for at, datagram := range packets {
		// One step is too short to give up a hole, so that a pause in the
		// recording, or a step of its clock, loses nothing that comes next.
		if !previous.IsZero() && at.After(previous) {
			now = now.Add(min(at.Sub(previous), a.giveUp/2))
		}
		previous = at
		a.receive(now, 0, datagram)
		a.tick(now)
		if r.err != nil || ctx.Err() != nil {
			break
		}
	}
	a.finish()
	return a.stats, cmp.Or(r.err, ctx.Err())
}
