package share

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seqcast/seqcast/internal/deliver"
)

// world runs rosters in virtual time, over links that keep order and delay at random.
type world struct {
	*rand.Rand
	now   time.Time
	nodes []*node
	cut   map[[2]*node]bool
}

type node struct {
	*roster
	beatAt time.Time
	inbox  []letter
}

type letter struct {
	at   time.Time
	from memberID
	standing
}

func newWorld(seed uint64) *world {
	return &world{Rand: rand.New(rand.NewPCG(seed, 1)), now: time.Unix(1, 0), cut: map[[2]*node]bool{}}
}

func (w *world) id() (id memberID) {
	for i := range id {
		id[i] = byte(w.Uint32())
	}
	return id
}

func (w *world) join() { w.nodes = append(w.nodes, &node{roster: newRoster(w.id(), w.now)}) }

func (w *world) remove(cleanly bool) {
	i := w.IntN(len(w.nodes))
	if cleanly {
		w.send(w.nodes[i], standing{Leaving: true})
	}
	w.nodes = slices.Delete(w.nodes, i, i+1)
}

func (w *world) send(from *node, s standing) {
	for _, to := range w.nodes {
		if w.cut[[2]*node{from, to}] {
			continue
		}
		l := letter{w.now.Add(time.Duration(w.IntN(300)) * time.Millisecond), from.self, s}
		for _, earlier := range to.inbox {
			if earlier.from == l.from && earlier.at.After(l.at) {
				l.at = earlier.at
			}
		}
		to.inbox = append(to.inbox, l)
	}
}

// run advances time, and reports whether two members ever held the same slot.
func (w *world) run(d time.Duration) (overlap bool) {
	for end := w.now.Add(d); w.now.Before(end); w.now = w.now.Add(25 * time.Millisecond) {
		var held slotSet
		for _, n := range w.nodes {
			n.inbox = slices.DeleteFunc(n.inbox, func(l letter) bool {
				if !l.at.After(w.now) {
					n.hear(w.now, l.from, l.standing, true)
				}
				return !l.at.After(w.now)
			})
			if n.step(w.now); w.IntN(4) == 0 { // the application commits
				n.release(n.surplus.without(slotSet{w.Uint64() & w.Uint64()}))
			}
			if n.news || w.now.Sub(n.beatAt) >= beatEvery {
				n.beatAt = w.now
				w.send(n, n.standing())
			}
			overlap = overlap || n.held.without(held) != n.held
			held = held.or(n.held)
		}
	}
	return overlap
}

func (w *world) held() (all slotSet) {
	for _, n := range w.nodes {
		all = all.or(n.held)
	}
	return all
}

func (w *world) requireBalance(t *testing.T, seed uint64) {
	t.Helper()
	require.False(t, w.run(time.Second), "seed %d", seed)
	require.Equal(t, allSlots, w.held(), "seed %d", seed)
	for _, n := range w.nodes {
		require.InDelta(t, float64(slots)/float64(len(w.nodes)), len(slices.Collect(n.held.all())), 0.99, "seed %d", seed)
	}
}

func TestMembersThatHearEachOtherNeverHoldTheSameSlot(t *testing.T) {
	for seed := range uint64(25) {
		w := newWorld(seed)
		for range 20 {
			switch choice := w.IntN(8); {
			case len(w.nodes) < 2 || choice < 4 && len(w.nodes) < 6:
				w.join()
			default:
				w.remove(choice != 7)
			}
			require.False(t, w.run(time.Duration(w.IntN(1500))*time.Millisecond), "seed %d", seed)
		}
		require.False(t, w.run(10*time.Second), "seed %d", seed)
		w.requireBalance(t, seed)
	}
}

func TestEverySlotIsServedDuringAnyPartitionAndOnceAfterIt(t *testing.T) {
	for seed := range uint64(25) {
		w := newWorld(seed)
		for range 4 {
			w.join()
		}
		w.run(time.Duration(w.IntN(3000)) * time.Millisecond)
		for range 1 + w.IntN(6) {
			w.cut[[2]*node{w.nodes[w.IntN(4)], w.nodes[w.IntN(4)]}] = true
		}
		w.remove(false)
		w.run(20 * time.Second)
		require.Equal(t, allSlots, w.held(), "seed %d", seed)
		clear(w.cut)
		w.run(10 * time.Second)
		w.requireBalance(t, seed)
	}
}

func TestAMemberThatWasStoppedTakesNobodyForDead(t *testing.T) {
	w := newWorld(1)
	w.join()
	w.join()
	w.run(5 * time.Second)
	n := w.nodes[0]
	before := n.held
	n.step(w.now.Add(time.Minute))
	require.Equal(t, before, n.held)
}

func TestAJoinMovesFewSlotsBetweenTheOthers(t *testing.T) {
	w := newWorld(1)
	members := []memberID{w.id(), w.id(), w.id(), w.id()}
	moved := 0
	for _, id := range members[:3] {
		moved += len(slices.Collect(portion(id, members).without(portion(id, members[:3])).all()))
	}
	require.Less(t, moved, slots/8)
}

func FuzzBeat(f *testing.F) {
	var p positions
	p.advance(allSlots, deliver.NewCursor(5, 0))
	p.advance(slotSet{3}, deliver.NewCursor(4, 0))
	seed, err := encodeBeat(standing{Epoch: 2, Held: slotSet{1}, Heard: map[memberID]uint64{{1}: 3}}, &p)
	require.NoError(f, err)
	f.Add(seed)
	f.Add([]byte(`{"positions":[{"slots":[1,0,0,0]}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		s, p, err := decodeBeat(data)
		if err != nil {
			return
		}
		data, err = encodeBeat(s, p)
		require.NoError(t, err)
		again, q, err := decodeBeat(data)
		require.NoError(t, err)
		require.Equal(t, s.Held, again.Held)
		require.Equal(t, p, q)
	})
}
