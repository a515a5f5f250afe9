// Package deliver is the subscriber's protocol above recv: where each stream
// starts, in what order streams are read, and how datagrams become messages and gaps.
//
// It has two halves. Subscription is a presence.Machine and runs under the
// driver's lock. Reader belongs to the goroutine that receives, and takes that
// lock only in Fill, once for many datagrams.
package deliver

import (
	"cmp"
	"slices"
	"time"

	"github.com/seqcast/seqcast/internal/pattern"
	"github.com/seqcast/seqcast/internal/presence"
	"github.com/seqcast/seqcast/internal/recv"
	"github.com/seqcast/seqcast/internal/wire"
	"github.com/seqcast/seqcast/transport"
)

// maxStreams bounds the streams that are being read or wait their turn.
const maxStreams = 1 << 16

// Config describes a subscription.
type Config struct {
	// Cursor says where to start. The subscription keeps it.
	Cursor *Cursor
	// Position, if its sequence is not 0, is where a new cursor starts.
	Position transport.Position
	// Replay means that the start is in the past, so loggers are heard before anything is delivered.
	Replay bool
	// Memory is the bytes of datagrams held for the reader.
	Memory int
	// Urgent topics are read before the others.
	Urgent pattern.Topics
	Burst  int
	GiveUp time.Duration
}

// Subscription is a subscriber's state machine.
type Subscription struct {
	Config
	Recv *recv.Receiver

	ep      *presence.Endpoint
	pool    pool
	streams []*stream    // each at its index
	ready   [2][]*stream // urgent, then the rest
	fresh   []*stream    // not yet given a start
	open    bool         // the start is settled, so streams may be placed
	reorder bool         // who waits for whom must be worked out again
	waiting int          // streams that wait for another
	orderAt wire.Time
	behind  bool
	failure error
	delays  Delays

	opened wire.Time
	// bygone are streams known to have ended before the start. A status that is read
	// late could make one seem young enough, and have it read after its successor.
	bygone    presence.Recent[transport.StreamID, bool]
	inherited []anchor // from the run that took the cursor, until the start is settled
}

// New starts a subscription.
func New(ep *presence.Endpoint, c Config) (*Subscription, error) {
	u := &Subscription{Config: c, ep: ep, open: !c.Replay, behind: c.Replay, pool: pool{free: c.Memory}}
	u.Position = cmp.Or(c.Cursor.position, c.Position)
	c.Cursor.position = u.Position
	u.opened, u.inherited, c.Cursor.anchors = ep.Started(), c.Cursor.anchors, nil
	config := recv.Config{Sink: u, MaxStreams: maxStreams, Burst: c.Burst, GiveUp: c.GiveUp, Since: u.listSince()}
	var err error
	u.Recv, err = recv.New(ep, config)
	return u, err
}

// Receive implements presence.Machine.
func (u *Subscription) Receive(now wire.Time, from presence.Source, datagram []byte) {
	if from.Via == presence.ViaHangup {
		u.Recv.Broken(now, from.Addr)
	} else if in := u.ep.Receive(now, from, datagram); in != nil {
		if in.Body != nil {
			u.compareClocks(now, in)
		}
		u.Recv.Handle(now, in)
		if len(u.fresh) > 0 && u.open {
			u.place(now)
		}
	}
}

// Tick implements presence.Machine.
func (u *Subscription) Tick(now wire.Time) wire.Time {
	idle := !u.Ready()
	due := u.Recv.Tick(now)
	if idle && u.Ready() {
		due = now // no datagram may come to wake a reader that has just found nothing
	}
	if !u.open && u.failure == nil && u.Recv.Settled() {
		u.settle(now)
	}
	if len(u.fresh) > 0 && u.open {
		u.place(now)
		due = now
	}
	if u.mayOrder(now) && (u.reorder || u.waiting > 0 && u.soughtInVain()) {
		u.order(now)
		due = now
	}
	return min(due, u.ep.Tick(now))
}

// Offer implements recv.Sink.
func (u *Subscription) Offer(now wire.Time, s *recv.Stream) recv.Follower {
	if !u.ep.Topics.Reads(s.Topic) || (u.open || u.Position.Sequence == 0) && !u.wants(now, s) {
		return nil
	}
	f := &stream{u: u, Stream: s, queue: 1, index: len(u.streams)}
	if u.Urgent.Match(s.Topic) {
		f.queue = 0
	}
	u.streams, u.fresh = append(u.streams, f), append(u.fresh, f)
	return f
}

// Ready reports whether Fill may have something.
func (u *Subscription) Ready() bool { return len(u.ready[0])+len(u.ready[1]) > 0 }

func (u *Subscription) drop(f *stream) {
	u.Recv.Remove(f.Stream)
	f.release()
	f.dropped, u.reorder = true, true
	last := len(u.streams) - 1
	u.streams[last].index = f.index
	u.streams[f.index], u.streams[last] = u.streams[last], nil
	u.streams = u.streams[:last]
}

// caughtUp reports whether all that has been heard of has been handed over.
func (u *Subscription) caughtUp() bool {
	return u.open && !slices.ContainsFunc(u.streams, func(f *stream) bool { return f.next <= f.Last || f.Finished() })
}
