package testnet

import (
	"fmt"
	"log/slog"
	"sync"
)

// Run is [New] for programs that are not tests. It makes a network, calls fn
// and takes the network down. The program must have called [Isolate].
//
// What would fail a test instead ends fn, and Run returns it as an error. On a
// goroutine other than fn's it panics.
func Run(cfg Config, fn func(*Network) error) (err error) {
	if !isolateCalled.Load() {
		return errNotIsolated
	}
	if err := Isolate(); err != nil {
		return err
	}
	var r runner
	defer func() {
		switch v := recover().(type) {
		case nil:
		case failure:
			err = v.error
		default:
			panic(v)
		}
	}()
	defer r.cleanUp()
	return fn(newNetwork(&r, cfg))
}

type failure struct{ error }

// runner stands in for a test.
type runner struct {
	mu       sync.Mutex
	cleanups []func()
}

func (*runner) Helper() {}

func (*runner) Logf(format string, args ...any) { slog.Warn(fmt.Sprintf(format, args...)) }

func (*runner) Fatalf(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

func (r *runner) Cleanup(fn func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cleanups = append(r.cleanups, fn)
}

func (r *runner) cleanUp() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, fn := range r.cleanups {
		defer fn() // Last first, and all of them even if one fails.
	}
}
