package testnet

import (
	"os"
	"os/exec"
	"sync"
	"time"
)

// Process is a program running on a host.
type Process struct {
	process *os.Process
	wait    func() error
}

// Start starts cmd on the host, in a process group of its own. Call the
// result's Wait in place of cmd's. The process and all that it started are
// killed when the test ends, however it ends.
func (h *Host) Start(cmd *exec.Cmd) *Process {
	h.net.t.Helper()
	ownGroup(cmd)
	h.must("start "+cmd.Path, h.Do(cmd.Start))
	p := &Process{process: cmd.Process, wait: sync.OnceValue(cmd.Wait)}
	h.net.t.Cleanup(func() {
		_ = p.Kill() // It may have exited.
		// Wait also waits for descendants that hold the output pipes.
		stragglers := time.AfterFunc(time.Second, func() { killAll(h.ns) })
		defer stragglers.Stop()
		_ = p.Wait()
	})
	return p
}

// Pid returns the process id, which is valid in the test's own /proc.
func (p *Process) Pid() int { return p.process.Pid }

// Wait is [exec.Cmd.Wait], but may be called many times.
func (p *Process) Wait() error { return p.wait() }

// Signal sends sig to the process alone.
func (p *Process) Signal(sig os.Signal) error { return p.process.Signal(sig) }

// Stop pauses the process group with SIGSTOP, and returns once the process has
// stopped.
func (p *Process) Stop() error { return stopGroup(p.process) }

// Continue resumes the process group after Stop.
func (p *Process) Continue() error { return continueGroup(p.process) }

// Kill sends SIGKILL to the process group. Call Wait to see it gone.
func (p *Process) Kill() error { return killGroup(p.process) }
