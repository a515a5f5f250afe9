package transport

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	prefix   = netip.MustParsePrefix
	addrPort = netip.MustParseAddrPort
)

func TestZeroNetworkHasTheDocumentedGroups(t *testing.T) {
	var n Network
	require.NoError(t, n.Check())
	assert.Equal(t, addrPort("239.192.0.1:7733"), n.ControlGroup())
	assert.Equal(t, addrPort("239.192.74.163:7733"), n.Group("md.nasdaq"))
}

func TestTopicsUseAllOfTheRangeButItsFirstTwoAddresses(t *testing.T) {
	for groups, want := range map[string]int{"239.1.2.4/30": 2, "239.1.2.77/28": 14, "239.255.255.224/27": 30} {
		n := Network{Groups: prefix(groups), Port: 9}
		require.NoError(t, n.Check())
		used := map[netip.AddrPort]bool{}
		for i := range 500 {
			group := n.Group(fmt.Sprint("t", i))
			require.True(t, n.Groups.Contains(group.Addr()) && group.Compare(n.ControlGroup()) > 0 && group.Port() == 9, "%s in %s", group, groups)
			used[group] = true
		}
		assert.Len(t, used, want, groups)
	}
}

func TestMapOverridesTheHashAndFallsBackOnThePort(t *testing.T) {
	n := Network{Map: map[string]netip.AddrPort{"a": addrPort("232.1.1.1:0"), "b": addrPort("232.1.1.2:5")}}
	require.NoError(t, n.Check())
	assert.Equal(t, addrPort("232.1.1.1:7733"), n.Group("a"))
	assert.Equal(t, Network{}.Group("c"), n.Group("c"))
	n.Port = 9
	assert.Equal(t, addrPort("232.1.1.1:9"), n.Group("a"))
	assert.Equal(t, addrPort("232.1.1.2:5"), n.Group("b"))
}

func TestSettingsAtTheirLimitsAreAccepted(t *testing.T) {
	assert.NoError(t, Network{Interfaces: []string{"a", "b"}, TTL: 255, MTU: 9000, Name: strings.Repeat("n", 64), Secrets: make([]Secret, 16)}.Check())
	assert.NoError(t, Network{MTU: 1000, RepairPorts: PortRange{7, 7}, Sources: []netip.Addr{netip.MustParseAddr("10.0.0.1")}}.Check())
}

func TestSettingsThatCannotWorkAreNamed(t *testing.T) {
	mapped := func(topic, group string) Network {
		return Network{Map: map[string]netip.AddrPort{topic: addrPort(group)}}
	}
	source := func(addr string) Network { return Network{Sources: []netip.Addr{netip.MustParseAddr(addr)}} }
	for want, n := range map[string]Network{
		"interfaces":          {Interfaces: []string{"a", "b", "c"}},
		"groups 10.0.0.0/8":   {Groups: prefix("10.0.0.0/8")},
		"groups 224.0.0.0/4":  {Groups: prefix("239.0.0.0/4")},
		"groups 239.0.0.0/31": {Groups: prefix("239.0.0.0/31")},
		"groups ff05::/16":    {Groups: prefix("ff05::/16")},
		"TTL -1":              {TTL: -1},
		"TTL 256":             {TTL: 256},
		"MTU 999":             {MTU: 999},
		"MTU 9001":            {MTU: 9001},
		"receive buffer -1":   {ReceiveBuffer: -1},
		"repair ports 0-5":    {RepairPorts: PortRange{0, 5}},
		"repair ports 6-5":    {RepairPorts: PortRange{6, 5}},
		"name of 65 bytes":    {Name: strings.Repeat("n", 65)},
		"17 secrets":          {Secrets: make([]Secret, 17)},
		`topic "a.*"`:         mapped("a.*", "239.1.1.1:0"),
		"group 10.0.0.1":      mapped("a", "10.0.0.1:0"),
		"group 224.0.0.5":     mapped("a", "224.0.0.5:0"),
		"group 239.192.0.1":   mapped("a", "239.192.0.1:0"),
		"source 239.1.1.1":    source("239.1.1.1"),
		"source 0.0.0.0":      source("0.0.0.0"),
		"source ::1":          source("::1"),
	} {
		err := n.Check()
		assert.ErrorIs(t, err, ErrInvalid, want)
		assert.ErrorContains(t, err, want)
	}
}
