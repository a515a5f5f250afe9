//go:build unix

package main

import (
	"context"
	"os/exec"
	"syscall"
)

// shellCommand runs script in a process group of its own, so that the end of ctx ends its children too.
func shellCommand(ctx context.Context, script string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", script)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}
