package testnet_test

import (
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seqcast/seqcast/testnet"
)

// The example has no Output comment because an example cannot skip.
func TestExampleReceivesOnlyTheSecondWord(t *testing.T) {
	testnet.Isolated(t)
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	stdout := os.Stdout
	os.Stdout = w
	Example()
	os.Stdout = stdout
	require.NoError(t, w.Close())
	got, err := io.ReadAll(r)
	require.NoError(t, err)
	require.Equal(t, "b got \"world\"\n", string(got))
}
