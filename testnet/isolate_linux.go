package testnet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// Three processes run the same executable:
//
//	supervisor  the one that was started; stays in the machine's namespaces
//	init        PID 1 of the new ones; dies with the supervisor or the program
//	program     does the work
//
// When init dies the kernel kills its whole PID namespace, grandchildren
// included. The program is not PID 1 itself, as that would have to reap
// orphans and would ignore signals.
const (
	supported = true
	initName  = "testnet-init"
	initReady = "ready"
	reportFD  = 3
)

func isolate() error {
	if os.Getpid() == 1 && os.Args[0] == initName {
		runInit()
	}
	// Unlike an environment variable, PID 1's name can neither be lost on the
	// way to a child nor leak to a process outside.
	if name, _ := os.ReadFile("/proc/1/cmdline"); bytes.HasPrefix(name, []byte(initName+"\x00")) {
		return nil
	}
	return supervise()
}

// supervise returns only if the program could not be started.
func supervise() error {
	// Pdeathsig fires when the forking thread ends, so hold on to it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	exe, err := os.Executable()
	if err != nil {
		return err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	defer r.Close()
	signals := catchSignals()
	defer signal.Stop(signals)
	child, err := os.StartProcess(exe, append([]string{initName}, os.Args...), &os.ProcAttr{
		Files: []*os.File{os.Stdin, os.Stdout, os.Stderr, reportFD: w},
		Sys: &syscall.SysProcAttr{
			Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNET | unix.CLONE_NEWPID | unix.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
			Pdeathsig:   unix.SIGKILL,
			Setsid:      true, // Or Ctrl-C would arrive once for each process.
		},
	})
	w.Close()
	if err != nil {
		return withRemedy(err)
	}
	if report, _ := io.ReadAll(r); string(report) != initReady {
		state, _ := child.Wait()
		return withRemedy(fmt.Errorf("%s (%v)", report, state))
	}
	exitWith(child, child.Pid, signals)
	return nil
}

func withRemedy(err error) error {
	return fmt.Errorf("%w; allow unprivileged user namespaces (sysctl user.max_user_namespaces above 0, "+
		"on Ubuntu kernel.apparmor_restrict_unprivileged_userns=0, in Docker --privileged)", err)
}

func runInit() {
	syscall.CloseOnExec(reportFD)
	report := os.NewFile(reportFD, "report")
	signals := catchSignals()
	program, err := startProgram()
	if err != nil {
		fmt.Fprint(report, err)
		syscall.Exit(1)
	}
	if _, err := io.WriteString(report, initReady); err != nil {
		syscall.Exit(1) // The supervisor died before Pdeathsig was armed.
	}
	report.Close()
	exitWith(program, -1, signals)
}

func startProgram() (*os.Process, error) {
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return nil, fmt.Errorf("mount /proc: %w", err)
	}
	if err := netlink.LinkSetUp(device(loopbackIndex)); err != nil {
		return nil, fmt.Errorf("bring up lo: %w", err)
	}
	exe, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return os.StartProcess(exe, os.Args[1:], &os.ProcAttr{Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}})
}

func catchSignals() chan os.Signal {
	signals := make(chan os.Signal, 16)
	for _, s := range []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGABRT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGWINCH} {
		if !signal.Ignored(s) { // Or nohup would not reach the program.
			signal.Notify(signals, s)
		}
	}
	return signals
}

// exitWith passes signals to child, reaps the children that wait4 selects by
// reap, and exits as a shell would report child. It uses syscall.Exit to skip
// the coverage and race detector exit hooks, which are the program's to run.
func exitWith(child *os.Process, reap int, signals <-chan os.Signal) {
	go func() {
		for s := range signals {
			_ = child.Signal(s) // It may just have exited.
		}
	}()
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(reap, &status, 0, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			fmt.Fprintln(os.Stderr, "testnet: wait for the isolated program:", err)
			syscall.Exit(1)
		case pid != child.Pid:
		case status.Signaled():
			syscall.Exit(128 + int(status.Signal()))
		default:
			syscall.Exit(status.ExitStatus())
		}
	}
}
