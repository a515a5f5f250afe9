package testnet

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

func ownGroup(cmd *exec.Cmd) {
	var attr syscall.SysProcAttr
	if cmd.SysProcAttr != nil {
		attr = *cmd.SysProcAttr
	}
	attr.Setpgid, attr.Pgid = !attr.Setsid, 0 // A new session is a new group already.
	cmd.SysProcAttr = &attr
}

func signalGroup(p *os.Process, sig unix.Signal) error {
	// Once the process is reaped its id may be someone else's.
	if err := p.Signal(unix.Signal(0)); err != nil {
		return err
	}
	return os.NewSyscallError("kill", unix.Kill(-p.Pid, sig))
}

func killGroup(p *os.Process) error { return signalGroup(p, unix.SIGKILL) }

func continueGroup(p *os.Process) error { return signalGroup(p, unix.SIGCONT) }

func stopGroup(p *os.Process) error {
	if err := signalGroup(p, unix.SIGSTOP); err != nil {
		return err
	}
	for {
		var info unix.Siginfo
		err := unix.Waitid(unix.P_PID, p.Pid, &info, unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil)
		if !errors.Is(err, unix.EINTR) {
			return os.NewSyscallError("waitid", err)
		}
	}
}

// killAll kills the processes in the given namespaces, to catch those that
// outlived or left their group. /proc shows only the isolated program's own.
func killAll(namespaces ...*namespace) {
	ids := map[uint64]bool{}
	for _, ns := range namespaces {
		ids[ns.inode] = true
	}
	killed := map[int]bool{os.Getpid(): true}
	// One may fork while we look, so look until there is no new one.
	for found := true; found; {
		found = false
		entries, _ := os.ReadDir("/proc")
		for _, e := range entries {
			var st unix.Stat_t
			pid, err := strconv.Atoi(e.Name())
			if err == nil && !killed[pid] && unix.Stat("/proc/"+e.Name()+"/ns/net", &st) == nil && ids[st.Ino] {
				_ = unix.Kill(pid, unix.SIGKILL) // It may have exited.
				killed[pid], found = true, true
			}
		}
	}
}
