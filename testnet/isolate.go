package testnet

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"
)

var (
	isolateOnce   = sync.OnceValue(isolate)
	isolateCalled atomic.Bool
)

// Main isolates the test binary as [Isolate] does, runs its tests and exits.
// If namespaces are unavailable the tests still run, and [New] and [Isolated]
// skip with the reason.
func Main(m *testing.M) {
	_ = Isolate() // Isolated reports it to each test that cares.
	os.Exit(m.Run())
}

// Isolate runs the program again in new user, network, PID and mount
// namespaces, where it is root and has no interface but a private loopback.
// It returns nil there. The original process passes on signals and exits with
// the program's status, and when either dies so does all that they started.
//
// Call it first in main or TestMain: whatever precedes it runs three times.
// In a process that is already isolated, such as one started on a host, it
// returns nil at once. If it returns an error the process is unchanged.
func Isolate() error {
	isolateCalled.Store(true)
	if err := isolateOnce(); err != nil {
		return fmt.Errorf("testnet: namespaces are unavailable: %w", err)
	}
	return nil
}

var errNotIsolated = errors.New("testnet: the process is not isolated; call testnet.Main from TestMain, or testnet.Isolate first in main")

// Isolated skips the test unless the process is isolated, or fails it if the
// environment has CI=true. It is for tests that need only the private loopback.
func Isolated(t testing.TB) {
	t.Helper()
	if !isolateCalled.Load() {
		t.Fatal(errNotIsolated)
	}
	requireIsolation(t, Isolate())
}

func requireIsolation(t testing.TB, err error) {
	t.Helper()
	switch {
	case err == nil:
	case os.Getenv("CI") == "true" && supported:
		t.Fatal(err)
	default:
		t.Skip(err)
	}
}
