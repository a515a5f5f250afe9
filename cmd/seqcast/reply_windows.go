package main

import (
	"context"
	"os/exec"
	"syscall"
)

// shellCommand sets the whole command line, as cmd.exe does not understand Go's quoting of arguments.
func shellCommand(ctx context.Context, script string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "cmd.exe")
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /d /s /c "` + script + `"`}
	return cmd
}
