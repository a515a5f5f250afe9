package share

import (
	"maps"
	"slices"
	"time"
)

const (
	beatEvery = 250 * time.Millisecond
	deadAfter = 3 * time.Second
	// aloneAfter is how long a newcomer listens before it believes that it has heard everyone.
	aloneAfter = time.Second
	// splitAfter is how long members may disagree on who is there before each takes what nobody seems to hold.
	splitAfter = 2 * deadAfter
	// A member that was itself stopped for pauseGap takes no silence for death.
	pauseGap   = deadAfter / 2
	maxMembers = slots
)

// roster decides which slots a member holds. It has no clock, socket or goroutine.
//
// A member raises its epoch whenever its list of members changes. It takes a
// slot only when every peer has echoed that epoch, lists the same members and
// does not hold the slot. A peer that wanted the slot later would need our echo
// of its own next epoch, and that beat shows the slot as held. So members that
// hear each other never hold the same slot.
type roster struct {
	self  memberID
	epoch uint64
	peers map[memberID]*peer
	// mine is this member's portion, and surplus what it holds beyond that and should release.
	held, mine, surplus slotSet
	settled             bool // it has heard whoever was there before it
	news                bool // the peers should hear from it at once

	planned                 uint64 // the epoch of mine
	started, ticked, agreed time.Time
}

type peer struct {
	standing
	heard time.Time
	// informed means that we have its positions, with no beat lost since.
	informed bool
}

func newRoster(self memberID, now time.Time) *roster {
	return &roster{self: self, epoch: 1, peers: map[memberID]*peer{}, news: true, started: now, ticked: now, agreed: now}
}

// hear takes a peer's next beat, whose positions, if it had any, the caller has merged.
func (r *roster) hear(now time.Time, id memberID, s standing, positions bool) {
	p := r.peers[id]
	switch {
	case id == r.self, p == nil && (s.Leaving || len(r.peers)+1 >= maxMembers):
		return
	case s.Leaving:
		r.drop(id)
		return
	case p == nil:
		p = &peer{}
		r.peers[id] = p
		r.epoch++
	}
	r.news = r.news || p.Epoch != s.Epoch
	p.standing, p.heard, p.informed = s, now, p.informed || positions
}

// missed notes that some of a peer's beats are lost for good.
func (r *roster) missed(id memberID) {
	if p := r.peers[id]; p != nil {
		p.informed = false
	}
}

func (r *roster) drop(id memberID) {
	delete(r.peers, id)
	r.epoch++
	r.news = true
}

// step drops the dead, takes the slots that are free to take, and works out the surplus.
func (r *roster) step(now time.Time) {
	if now.Sub(r.ticked) > pauseGap {
		r.started, r.agreed = now, now
		for _, p := range r.peers {
			p.heard = now
		}
	}
	r.ticked = now
	agreed, vouched := true, false
	var taken slotSet
	for id, p := range r.peers {
		if now.Sub(p.heard) >= deadAfter {
			r.drop(id)
		}
	}
	for id, p := range r.peers {
		agreed, vouched, taken = agreed && r.agrees(id, p), vouched || p.Settled, taken.or(p.Held)
	}
	if r.planned != r.epoch {
		r.planned, r.agreed = r.epoch, now
		r.mine = portion(r.self, append(slices.Collect(maps.Keys(r.peers)), r.self))
	}
	if !r.settled && (agreed && vouched || now.Sub(r.started) >= aloneAfter) {
		r.settled, r.news = true, true
	}
	before := r.held
	r.surplus = slotSet{}
	switch {
	case !r.settled:
	case agreed:
		r.agreed, r.held = now, r.held.or(r.mine.without(taken))
		r.surplus = r.held.without(r.mine)
	case now.Sub(r.agreed) >= splitAfter:
		r.held = r.held.or(taken.not()) // repeats are better than keys that nobody serves
	}
	r.news = r.news || r.held != before
}

func (r *roster) agrees(id memberID, p *peer) bool {
	if !p.informed || p.Heard[r.self] != r.epoch || len(p.Heard) != len(r.peers) {
		return false
	}
	for other := range r.peers {
		if _, listed := p.Heard[other]; !listed && other != id {
			return false
		}
	}
	return true
}

// release gives slots up. The beat that says so must carry their last positions.
func (r *roster) release(s slotSet) {
	r.held, r.surplus, r.news = r.held.without(s), r.surplus.without(s), r.news || !s.empty()
}

// standing returns what to tell the peers.
func (r *roster) standing() standing {
	s := standing{Epoch: r.epoch, Settled: r.settled, Held: r.held, Heard: map[memberID]uint64{}}
	for id, p := range r.peers {
		s.Heard[id] = p.Epoch
	}
	r.news = false
	return s
}
