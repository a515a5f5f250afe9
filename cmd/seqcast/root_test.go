package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestBadInputNamesItsCause(t *testing.T) {
	t.Parallel()
	paths := strings.NewReplacer("TEXT", tempFile(t, "not = 'right'\n"), "EMPTY", tempFile(t, ""), "DIR", t.TempDir(), "CAPTURE", tempFile(t, captureOf("a")))
	for _, c := range []struct {
		status     int
		args, says string
	}{
		{2, "subb t", "Did you mean"},
		{2, "subscribe t", "Did you mean"},
		{2, "help nonsense", `unknown command "nonsense"`},
		{2, "pub t -5", "put -- before"},
		{2, "pub t x -interface lo", "write --interface"},
		{2, "pub sc.mine x", "seqcast's own"},
		{2, "keygen --secret-file DIR/new", "writes no file"},
		{2, "log", "ls, verify, dump"},
		{2, "log cat DIR", `unknown command "cat"`},
		{2, "pub", "too few arguments"},
		{2, "keygen x", "unexpected argument"},
		{2, "pub t --nonsense", "unknown flag"},
		{2, "pub a..b x", "empty word"},
		{2, "pub md.* x", "wildcard"},
		{2, "pub t x --file TEXT", "not both"},
		{2, "pub t x --format xml", "use one of"},
		{2, "pub t x --header novalue", "NAME=VALUE"},
		{2, "pub t x --rate -1", "rate"},
		{2, "pub t x --repeat 0", "from 1"},
		{2, "pub t x --window 1", "window"},
		{2, "pub t x --no-log --stable 1", "--no-log"},
		{2, "pub t --pace 2", "--format pcap"},
		{2, "pub t x --key " + strings.Repeat("k", 256), "limit is 255"},
		{2, "pub t x --port 0", "1 to 65535"},
		{2, "pub t x --groups 10.0.0.0/8", "multicast range"},
		{2, "pub t x --map t=10.0.0.1", "multicast address"},
		{2, "pub t x --secret-file TEXT", "line 1"},
		{2, "pub t x --config TEXT", `unknown setting "not"`},
		{2, "sub a.>.b", "position"},
		{2, "sub t --from yesterday", "use start, now"},
		{2, "sub t --format pcap", "input only"},
		{2, "sub t --timeout 5", "with its unit"},
		{2, "sub t --partition 2/2", "from 0"},
		{2, "sub t --where size", "position"},
		{2, "sub t --share s --durable TEXT", "share"},
		{2, "logger", "--dir"},
		{2, "logger --dir DIR --max-bytes lots", "use a size"},
		{1, "sub t --interface eth9", "multicast-capable interfaces: lo"},
		{1, "sub t --durable TEXT", "not a seqcast cursor"},
		{1, "sub t --metrics nonsense", "nonsense"},
		{1, "pub t --file DIR/absent", "absent"},
		{1, "pub t --file CAPTURE --format pcap --destination 239.9.9.9", "no packets to that --destination"},
		{0, "pub t --file CAPTURE", "does not look like text"},
		{1, "sub t --from 7d --count 1 --timeout 1ms", "timed out"},
		{1, "pub t --file DIR", "is a directory"},
		{1, "pub t x --secret-file DIR/absent", "secret file"},
		{1, "logger --dir TEXT", "name a directory"},
		{1, "log verify DIR", "holds no log"},
		{1, "demo --file EMPTY", "no messages"},
	} {
		p := run(t, nil, c.status, strings.Fields(paths.Replace(c.args))...)
		assert.Contains(t, p.stderr(), c.says, c.args)
		assert.Empty(t, p.stdout(), c.args)
	}
}

func TestFlagOverridesEnvironmentOverridesFile(t *testing.T) {
	t.Parallel()
	file := tempFile(t, "\ufeffinterface = 'lo'\r\nport = 7001\r\n")
	for port, c := range map[int]struct{ env, flags string }{
		7001: {},
		7002: {env: "7002"},
		7003: {env: "7002", flags: "--port 7003"},
	} {
		p := command(t, strings.Fields("sub t --timeout 1ms "+c.flags)...)
		p.Cmd.Env = append(p.Cmd.Env, "SEQCAST_CONFIG="+file, "SEQCAST_PORT="+c.env)
		assert.Contains(t, p.startOn(nil).exits(0).stderr(), fmt.Sprintf("listening for t on lo, port %d\n", port))
		assert.NotContains(t, p.stderr(), "loopback")
	}
}

func TestNoSettingsMeansLoopbackAndSaysSo(t *testing.T) {
	t.Parallel()
	sub := listen(t, nil, "sub", "zero.configuration", "--count", "1")
	assert.Contains(t, run(t, nil, 0, "pub", "zero.configuration", "hello").stderr(), "--interface")
	assert.Equal(t, "hello\n", sub.exits(0).stdout())
	assert.Contains(t, sub.stderr(), "using loopback")
}

func TestVersionAndCompletionGoToStandardOutput(t *testing.T) {
	t.Parallel()
	assert.Regexp(t, `^seqcast version \S+ go`, run(t, nil, 0, "version").stdout())
	assert.Contains(t, run(t, nil, 0, "completion", "bash").stdout(), "__start_seqcast")
	assert.Contains(t, run(t, nil, 0, "__complete", "sub", "--format", "").stdout(), "json\nraw\n:")
}
