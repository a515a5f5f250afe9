package e2e

import (
	"testing"

	"github.com/seqcast/seqcast/testnet"
)

func TestMain(m *testing.M) { testnet.Main(m) }

// bothModes runs a test with datagrams crossing singly, and in offloaded bursts.
func bothModes(t *testing.T, test func(t *testing.T, net *testnet.Network)) {
	t.Parallel()
	for name, wire := range map[string]bool{"wire": true, "offload": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, testnet.New(t, testnet.Config{Wire: wire}))
		})
	}
}
