package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDoctorFailsOnlyWhenItFindsAFault(t *testing.T) {
	t.Parallel()
	ops := stableFeed(t).Host("ops")
	well, ill := start(t, ops, "doctor"), start(t, ops, "doctor", "--interface", "eth9")
	require.Regexp(t, `FAULT interface .*"eth9" not found(?s:.*)fix: seqcast doctor --interface eth0`, ill.exits(1).stdout())
	require.Contains(t, ill.stderr(), "found 1 fault")
	status := well.status()
	require.Contains(t, well.stdout(), "ok    multicast heard 1 publisher, 1 logger")
	if status != 0 { // only for the machine's own limit, which a namespace cannot raise
		require.Contains(t, well.stdout(), "FAULT buffers   the kernel grants")
	} else {
		require.NotContains(t, well.stdout(), "FAULT")
	}
}

func TestDoctorTakesOnlyAHostAsAPeer(t *testing.T) {
	t.Parallel()
	for _, peer := range []string{"feed", "239.1.1.1", "255.255.255.255", "0.0.0.0", "[::1]:80", "10.0.0.1:99999"} {
		_, err := parsePeer(peer)
		require.ErrorContains(t, err, "IPv4 address", peer)
	}
	for peer, want := range map[string]string{"10.0.0.7": "10.0.0.7:0", "10.0.0.7:7800": "10.0.0.7:7800"} {
		got, err := parsePeer(peer)
		require.NoError(t, err)
		require.Equal(t, want, got.String())
	}
}
