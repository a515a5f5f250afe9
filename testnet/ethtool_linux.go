package testnet

import (
	"fmt"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	featureStringSet = 4   // ETH_SS_FEATURES
	maxFeatures      = 512 // Linux has 64.
)

// disableFeatures does what `ethtool -K name feature off` does, in the thread's
// namespace. A feature's bit depends on the kernel, so it is found by name.
func disableFeatures(name string, features ...string) error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)

	known := &struct {
		cmd, set, count uint32
		names           [maxFeatures][32]byte
	}{cmd: unix.ETHTOOL_GSTRINGS, set: featureStringSet}
	if err := ethtool(fd, name, unsafe.Pointer(known)); err != nil {
		return fmt.Errorf("list the features of %s: %w", name, err)
	}
	change := &struct {
		cmd, count uint32
		blocks     [maxFeatures / 32]struct{ valid, requested uint32 }
	}{cmd: unix.ETHTOOL_SFEATURES, count: (known.count + 31) / 32}
	for _, feature := range features {
		bit := slices.IndexFunc(known.names[:], func(n [32]byte) bool { return unix.ByteSliceToString(n[:]) == feature })
		if bit < 0 {
			return fmt.Errorf("this kernel has no feature %s; use Linux 5.16 or later", feature)
		}
		change.blocks[bit/32].valid |= 1 << (bit % 32)
	}
	if err := ethtool(fd, name, unsafe.Pointer(change)); err != nil {
		return fmt.Errorf("turn off %v on %s: %w", features, name, err)
	}
	return nil
}

func ethtool(fd int, name string, command unsafe.Pointer) error {
	request := struct {
		name [unix.IFNAMSIZ]byte
		data unsafe.Pointer
		_    [16]byte // The rest of struct ifreq.
	}{data: command}
	copy(request.name[:], name)
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.SIOCETHTOOL, uintptr(unsafe.Pointer(&request))); errno != 0 {
		return errno
	}
	return nil
}
