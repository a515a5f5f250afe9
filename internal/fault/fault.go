// Package fault makes nodes of this process lose traffic. It serves the demo,
// which has no network namespaces to do that in.
package fault

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
)

// Fault is what happens to the nodes of one name. A nil Fault does nothing.
type Fault struct {
	loss float64
	cut  atomic.Bool
}

var (
	mu     sync.Mutex
	faults = map[string]*Fault{}
)

// Lose makes nodes that are opened later with this name drop a fraction of their incoming UDP.
func Lose(name string, fraction float64) (undo func()) {
	mu.Lock()
	defer mu.Unlock()
	faults[name] = &Fault{loss: fraction}
	return func() {
		mu.Lock()
		defer mu.Unlock()
		delete(faults, name)
	}
}

// Cut silences, in both directions, the nodes of a name that Lose was called for.
func Cut(name string) { For(name).cut.Store(true) }

// For returns the fault of a name, or nil.
func For(name string) *Fault {
	mu.Lock()
	defer mu.Unlock()
	return faults[name]
}

// Drops decides the fate of one incoming datagram.
func (f *Fault) Drops() bool { return f != nil && (f.cut.Load() || rand.Float64() < f.loss) }

// IsCut reports whether the node must stay silent.
func (f *Fault) IsCut() bool { return f != nil && f.cut.Load() }
