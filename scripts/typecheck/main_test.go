package main

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

func TestACallThatOneSystemLacksFailsThereAlone(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, fstest.MapFS{
		"go.mod": {Data: []byte("module example.com/p\ngo 1.26\n")},
		"p.go":   {Data: []byte("package p\nimport \"syscall\"\nfunc F() { syscall.Kill(0, 0) }\n")},
	}))
	require.NoError(t, check(dir, "darwin"))
	require.ErrorContains(t, check(dir, "windows"), "p.go:3:20: undefined: syscall.Kill")
}
