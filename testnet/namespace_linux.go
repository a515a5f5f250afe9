package testnet

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"sync"

	"github.com/google/nftables"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const (
	loopbackIndex   = 1
	threadNamespace = "/proc/thread-self/ns/net"
)

// namespace is a network namespace. It has no name and no mount, so it ends
// with its last descriptor, socket and process.
type namespace struct {
	file  *os.File
	inode uint64

	mu     sync.Mutex
	nft    *nftables.Conn // Opened by the first fault.
	tables int
}

// Fixed so that the machine's settings, which a new namespace copies, do not
// change a test.
var sysctlsOff = []string{
	"ipv4/conf/all/rp_filter",
	"ipv4/conf/default/rp_filter",
	"ipv4/ip_forward",
}

// These are absent when the kernel lacks the feature.
var optionalSysctls = map[string]string{
	"ipv6/conf/all/disable_ipv6":     "1",
	"bridge/bridge-nf-call-iptables": "0",
}

func newNamespace() (*namespace, error) {
	ns := &namespace{}
	unshare := func() error { return os.NewSyscallError("unshare", unix.Unshare(unix.CLONE_NEWNET)) }
	err := visit(unshare, func() (err error) {
		if err := configureNamespace(); err != nil {
			return err
		}
		var st unix.Stat_t
		if err := unix.Stat(threadNamespace, &st); err != nil {
			return err
		}
		ns.inode = st.Ino
		ns.file, err = os.Open(threadNamespace)
		return err
	})
	return ns, err
}

func configureNamespace() error {
	for _, name := range sysctlsOff {
		if err := os.WriteFile("/proc/sys/net/"+name, []byte("0"), 0); err != nil {
			return err
		}
	}
	for name, value := range optionalSysctls {
		if err := os.WriteFile("/proc/sys/net/"+name, []byte(value), 0); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return netlink.LinkSetUp(device(loopbackIndex))
}

func (ns *namespace) do(fn func() error) error {
	return visit(func() error { return setns(ns.file) }, fn)
}

// visit moves this thread with enter, calls fn and moves it back, even if fn
// panics or ends the goroutine.
func visit(enter, fn func() error) error {
	runtime.LockOSThread()
	home, err := os.Open(threadNamespace)
	if err != nil {
		runtime.UnlockOSThread()
		return err
	}
	defer home.Close()
	defer func() {
		if err := setns(home); err != nil {
			panic(fmt.Sprintf("testnet: return from a namespace: %v", err))
		}
		runtime.UnlockOSThread()
	}()
	if err := enter(); err != nil {
		return fmt.Errorf("enter a network namespace: %w", err)
	}
	return fn()
}

func setns(f *os.File) error {
	return control(f, func(fd int) error { return unix.Setns(fd, unix.CLONE_NEWNET) })
}

// control lends f's descriptor to fn, and fails if f is closed.
func control(f *os.File, fn func(fd int) error) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	var fnErr error
	if err := raw.Control(func(fd uintptr) { fnErr = fn(int(fd)) }); err != nil {
		return err
	}
	return fnErr
}

func (ns *namespace) close() {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	if ns.nft != nil {
		_ = ns.nft.CloseLasting()
		ns.nft = nil
	}
	ns.file.Close()
}

// device names an interface of the thread's namespace to netlink.
func device(index int) netlink.Link {
	return &netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: index}}
}
