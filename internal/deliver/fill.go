package deliver

import (
	"github.com/seqcast/seqcast/internal/wire"
	"github.com/seqcast/seqcast/transport"
)

// maxItems bounds what the reader takes of one stream before the others get a turn.
const maxItems = 64

// Event is news that is not a message or a loss.
type Event uint8

// The events. Behind and CaughtUp concern the whole subscription.
const (
	Began Event = iota + 1
	Ended
	Stale
	Recovered
	Abandoned
	Behind
	CaughtUp
)

type itemKind uint8

const (
	itemDatagram itemKind = iota
	itemLoss              // datagrams that were given up
	itemMark
	itemEnd
	itemAbandon
	itemEvent
)

// item is one step of a stream, for the reader.
type item struct {
	kind     itemKind
	event    Event
	datagram *held
	cause    transport.Cause
	mark     wire.Mark
}

// Fill takes back what the reader has finished, which must be all it was given,
// and gives it the next items of one stream. It reports whether there are any.
func (u *Subscription) Fill(now wire.Time, r *Reader) (bool, error) {
	u.takeBack(now, r)
	if u.reorder && u.mayOrder(now) {
		u.order(now)
	}
	if !u.behind && u.Recv.Fetching() {
		u.behind = true
		r.items = append(r.items, item{kind: itemEvent, event: Behind})
		return true, nil
	}
	for u.Ready() {
		queue := &u.ready[0]
		if len(*queue) == 0 {
			queue = &u.ready[1]
		}
		f := (*queue)[0]
		if f.queued = false; len(*queue) == 1 {
			*queue = (*queue)[:0]
		} else {
			*queue = (*queue)[1:]
		}
		if f.dropped {
			continue
		}
		var more bool
		if r.items, more = f.take(r.items); more {
			f.enqueue()
		}
		if len(r.items) > 0 {
			r.stream, r.assembly = f, &f.assembly
			f.assembly.startAt(f.First)
			u.delays.observe(now, r.items)
			u.Recv.Poke(f.Stream, now)
			return true, nil
		}
	}
	if u.behind && !u.Recv.Fetching() && u.caughtUp() {
		u.behind = false
		r.items = append(r.items, item{kind: itemEvent, event: CaughtUp})
	}
	return len(r.items) > 0, u.failure
}

func (u *Subscription) takeBack(now wire.Time, r *Reader) {
	for i := range r.items {
		if d := r.items[i].datagram; d != nil {
			u.pool.put(d)
		}
	}
	if f := r.stream; f != nil && f.closed {
		u.Cursor.finish(f.assembly.stream, f.assembly.entry(now))
		u.drop(f)
	}
	r.items, r.at, r.stream, r.assembly = r.items[:0], 0, nil, nil
}

// Snapshot returns a cursor just after all that the reader has returned. Only
// the reader's goroutine may call it.
func (u *Subscription) Snapshot(now wire.Time, r *Reader) *Cursor {
	r.sync()
	c := u.Cursor.Clone()
	if u.inherited != nil {
		c.anchors = u.inherited // its times are still on the old clock
	}
	for _, f := range u.streams {
		if a := &f.assembly; f.next != 0 {
			c.streams[a.stream] = a.entry(now)
		}
	}
	return c
}
