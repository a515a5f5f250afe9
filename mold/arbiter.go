package mold

import (
	"slices"
	"strings"
	"time"

	"github.com/seqcast/seqcast/nak"
	"github.com/seqcast/seqcast/transport"
)

const (
	// quietAfter is three missed heartbeats. A session that has been silent
	// that long gives way to another, or to a new numbering of itself.
	quietAfter = 3 * time.Second
	// maxJump is the longest gap that is believed, and the most that one Skip takes.
	maxJump = 1 << 32
	// maxPast bounds the earlier sessions that are remembered.
	maxPast = 64
)

// line says where a packet came from: 0 for line A, 1 for line B, or fromServer.
type line int

const (
	maxLines        = 2
	fromServer line = -1
)

// ending is why a session's stream stops.
type ending int

const (
	announced  ending = iota // the exchange ended the session
	superseded               // it fell silent, and another is speaking
	renumbered               // its sequences started again elsewhere
	stopped                  // the input is over
)

// sink takes an arbiter's decisions. For each session it gets begin, then
// every sequence once and in order through deliver or lose, then end.
type sink interface {
	begin(session Session, first transport.Sequence)
	deliver(r run) // the body is lent for the call
	lose(lost span)
	end(why ending)
	request(h header, tries int)
}

// rules are an arbiter's settings, with defaults filled in.
type rules struct {
	only         string // the session to take, or any if empty
	from         transport.Sequence
	lines        int
	asks         bool // there is a request server
	live, follow bool
	skew, giveUp time.Duration
	memory       int // for each of the current and the waiting session
}

// pastSession is where an earlier session stopped.
type pastSession struct {
	session Session
	next    transport.Sequence
	ended   bool
}

// arbiter merges the lines of a feed and decides which session is current. It
// has no sockets, clock or goroutines.
type arbiter struct {
	rules
	out       sink
	stats     InStats
	roundTrip nak.RoundTrip
	// waiting is a session that appeared while the current one was alive. One
	// stray packet, or a lagging line, must not cut the current one short.
	current, waiting *order
	past             []pastSession
	// astrayFrom is the first of the packets that do not fit the current numbering.
	astrayFrom  transport.Sequence
	astraySince nak.Time
	done        bool
}

// receive takes one datagram, and keeps no hold on it.
func (a *arbiter) receive(now nak.Time, from line, datagram []byte) {
	p, ok := parsePacket(datagram)
	if !ok {
		a.stats.Malformed++
		return
	}
	if from != fromServer {
		a.stats.Packets[from]++
	}
	if p.empty() && !p.end {
		a.stats.Heartbeats++
	}
	o := a.orderFor(now, from, p)
	if o == nil || a.astray(now, o, from, p) {
		return
	}
	o.take(now, from, p)
	a.settle(now)
}

// orderFor returns the session that a packet belongs to, or nil to ignore it.
func (a *arbiter) orderFor(now nak.Time, from line, p packet) *order {
	if a.current != nil && a.current.session == p.session {
		return a.current
	}
	if a.waiting != nil && a.waiting.session == p.session {
		return a.waiting
	}
	i := slices.IndexFunc(a.past, func(s pastSession) bool { return s.session == p.session })
	if i >= 0 && a.past[i].ended || p.end && a.current != nil {
		if !p.empty() {
			a.stats.Duplicates++
		}
		return nil
	}
	if a.done || from == fromServer || a.waiting != nil || a.only != "" && p.session.name() != strings.TrimSpace(a.only) {
		a.stats.Foreign++
		return nil
	}
	first := p.first
	switch {
	case i >= 0:
		first = a.past[i].next
	case a.stats.Sessions == 0 && a.from != 0:
		first = a.from
	case a.stats.Sessions > 0 && p.first <= maxJump && (a.live || a.current == nil || a.current.ended):
		first = 1 // it began while we were listening, so all of it is owed
	}
	o := a.newOrder(now, p.session, first)
	if a.current == nil {
		a.begin(o)
	} else {
		a.waiting = o
	}
	return o
}

// astray reports whether a packet must be set aside as far beyond the session,
// or behind what its own line has sent. When nothing else comes, the sender has
// renumbered, and taking its messages for copies would lose them in silence.
func (a *arbiter) astray(now nak.Time, o *order, from line, p packet) bool {
	beyond := p.first > o.highest()+maxJump
	if o == a.current && from != fromServer {
		switch back := p.next < o.reached[from] && p.next <= o.next; {
		case !beyond && !back:
			if p.next >= o.next {
				a.astrayFrom = 0
			}
		case p.empty():
		case a.astrayFrom == 0:
			a.astrayFrom, a.astraySince = p.first, now
		case now.Sub(a.astraySince) >= quietAfter:
			first := min(a.astrayFrom, p.first)
			if p.first-first >= maxJump {
				first = p.first
			}
			a.retire(renumbered)
			a.begin(a.newOrder(now, p.session, first))
			a.current.take(now, from, p)
			return true
		}
	}
	if beyond {
		a.stats.Malformed++
	}
	return beyond
}

func (a *arbiter) begin(o *order) {
	a.current, a.astrayFrom = o, 0
	a.past = slices.DeleteFunc(a.past, func(s pastSession) bool { return s.session == o.session })
	a.stats.Sessions++
	a.stats.Session = o.session
	a.out.begin(o.session, o.next)
	o.drain()
}

func (a *arbiter) retire(why ending) {
	o := a.current
	if o.flush(); o.ended {
		why = announced
	}
	a.out.end(why)
	a.past = append(a.past[max(len(a.past)-maxPast+1, 0):], pastSession{o.session, o.next, o.ended})
	a.current = nil
}

// settle moves on to the waiting session when its turn has come.
func (a *arbiter) settle(now nak.Time) {
	for a.current != nil {
		switch {
		case a.current.complete():
			a.retire(announced)
			a.done = !a.follow
		case a.waiting == nil:
			return
		case a.current.heardAt.Sub(a.waiting.heardAt) >= quietAfter:
			a.stats.Foreign += uint64(len(a.waiting.held.runs))
			a.waiting = nil
			return
		case now.Sub(a.current.heardAt) >= quietAfter && !a.current.ended:
			a.retire(superseded)
		default:
			return
		}
		a.promote()
	}
}

func (a *arbiter) promote() {
	o := a.waiting
	if a.waiting = nil; o != nil && !a.done {
		a.begin(o)
	}
}

// tick fires the timers, and returns when to call it again. It also follows
// each batch of calls to receive.
func (a *arbiter) tick(now nak.Time) nak.Time {
	for a.current != nil {
		o := a.current
		due := o.tick(now)
		if a.settle(now); a.current != o {
			continue
		}
		if a.waiting != nil && !o.ended {
			due = min(due, o.heardAt.Add(quietAfter))
		}
		return due
	}
	return nak.Never
}

// finish delivers all that is held, with the holes as losses, when no more will come.
func (a *arbiter) finish() {
	for a.current != nil {
		a.retire(stopped)
		if !a.live {
			a.promote()
		}
	}
	if a.waiting != nil {
		a.stats.Foreign += uint64(len(a.waiting.held.runs))
	}
	a.done = true
}
