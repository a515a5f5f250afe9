package multicast

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

const threadNamespace = "/proc/thread-self/ns/net"

// namespace holds a network namespace open. A nil one, for a system that does
// not show its namespaces, stands for that of whichever thread is running.
type namespace struct {
	file *os.File
	id   fs.FileInfo
}

func currentNamespace() (*namespace, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	file, err := os.Open(threadNamespace)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("find the network namespace: %w", err)
	}
	id, err := file.Stat()
	if err != nil {
		return nil, errors.Join(fmt.Errorf("find the network namespace: %w", err), file.Close())
	}
	return &namespace{file, id}, nil
}

// do runs f on a thread that is in the namespace.
func (n *namespace) do(f func() error) error {
	if n == nil {
		return f()
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if here, err := os.Stat(threadNamespace); err == nil && os.SameFile(here, n.id) {
		return f()
	}
	// A goroutine of its own can take the thread down with it, if need be.
	done := make(chan error)
	go func() { done <- n.visit(f) }()
	return <-done
}

// visit leaves the thread locked if it cannot return home, so that the runtime
// discards it.
func (n *namespace) visit(f func() error) error {
	runtime.LockOSThread()
	home, err := os.Open(threadNamespace)
	if err == nil {
		defer home.Close()
		err = enter(n.file)
	}
	if err != nil {
		runtime.UnlockOSThread()
		return fmt.Errorf("enter the network namespace that the link was opened in: %w", err)
	}
	err = f()
	if enter(home) == nil {
		runtime.UnlockOSThread()
	}
	return err
}

func enter(file *os.File) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	return control(raw, func(fd int) error { return unix.Setns(fd, unix.CLONE_NEWNET) })
}

func (n *namespace) close() error {
	if n == nil {
		return nil
	}
	return n.file.Close()
}
