//go:build !seqcast_portable

package multicast

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// busyReads is how many fruitful reads without a sleep mark the reader as busy.
const busyReads = 4

// parker puts a goroutine to sleep in Go's netpoller, on an outer epoll set:
//
//	netpoller ── outer ─┬─ timerfd
//	                    ├─ eventfd
//	                    └─ the engine's set ── sockets
//
// The extra level lets a busy reader mute all its sockets in one call, so that
// arrivals stop waking the runtime's idle thread. It also keeps Read, which
// polls the inner set, from consuming a wake-up. The timerfd and eventfd are
// edge-triggered and never read: alarm and woken hold the truth.
type parker struct {
	file                         *os.File // owns outer
	raw                          syscall.RawConn
	outer, inner, timer, eventfd int
	alarm                        *alarm

	woken atomic.Bool
	slept atomic.Bool  // the waiter has slept since the last read
	busy  atomic.Int32 // fruitful reads since it last slept
	bytes atomic.Int64 // read since the last wait

	mu      sync.Mutex
	waiting atomic.Bool // set under mu; the sockets must not be muted
	hushed  atomic.Bool // set under mu; they are muted all the same
	muted   bool
	closed  bool

	// The waiter's own.
	check  func(uintptr) bool // p.done, bound once so that Wait allocates nothing
	asleep bool
	eager  eagerness
	err    error
	events [3]unix.EpollEvent
}

func newParker(inner int) (_ *parker, err error) {
	p := &parker{inner: inner, timer: -1, eventfd: -1}
	p.check, p.alarm = p.done, newAlarm(p.setTimer)
	if p.outer, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	err = unix.SetNonblock(p.outer, true) // which makes NewFile use the netpoller
	p.file = os.NewFile(uintptr(p.outer), "epoll")
	if err == nil {
		err = p.open()
	}
	if err != nil {
		_ = p.close() // some descriptors were never opened
		return nil, err
	}
	return p, nil
}

func (p *parker) open() (err error) {
	if err := p.file.SetReadDeadline(time.Time{}); err != nil {
		return fmt.Errorf("the runtime cannot wait on an epoll set: %w", err)
	}
	if p.raw, err = p.file.SyscallConn(); err != nil {
		return err
	}
	if p.timer, err = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK); err != nil {
		return os.NewSyscallError("timerfd_create", err)
	}
	if p.eventfd, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK); err != nil {
		return os.NewSyscallError("eventfd", err)
	}
	return errors.Join(
		epollControl(p.outer, unix.EPOLL_CTL_ADD, p.inner, unix.EPOLLIN),
		epollControl(p.outer, unix.EPOLL_CTL_ADD, p.timer, unix.EPOLLIN|unix.EPOLLET),
		epollControl(p.outer, unix.EPOLL_CTL_ADD, p.eventfd, unix.EPOLLIN|unix.EPOLLET))
}

func (p *parker) wait(timeout time.Duration) error {
	if p.woken.Swap(false) || timeout == 0 {
		return nil
	}
	if timeout > 0 {
		p.alarm.within(timeout)
	}
	start := time.Since(p.alarm.epoch)
	if p.eager.worthPolling(p.bytes.Swap(0)) && p.poll(start) {
		return nil
	}
	p.asleep, p.err = false, nil
	if p.raw.Read(p.check) != nil {
		return net.ErrClosed // with no deadline set, nothing else fails it
	}
	p.waiting.Store(false)
	p.woken.Store(false)
	if p.asleep {
		p.alarm.take()
		p.busy.Store(0)
		p.slept.Store(true)
		p.eager.slept(time.Since(p.alarm.epoch) - start)
	}
	return p.err
}

// poll looks for a reason to return for a short time, without sleeping.
func (p *parker) poll(start time.Duration) (found bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return false
	}
	p.mute()
	crowded, now := false, start
	for !found && !crowded && now-start < p.eager.limit() {
		// Anything else that wants this core goes first, and shows by the time that
		// passes. Not so on a heavy feed, which would overflow the socket meanwhile.
		if p.eager.limit() == pollFor {
			_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
		}
		found = epollReady(p.inner, p.events[:1]) > 0 || p.woken.Swap(false) || p.alarm.take()
		before := now
		now = time.Since(p.alarm.epoch)
		crowded = now-before > crowdedTurn
	}
	p.eager.polled(found && !crowded, now-start)
	return found
}

// done is called by the runtime before the sleep, and again after it, when it
// makes no system call: the reader's first should be the one that brings data.
func (p *parker) done(uintptr) bool {
	if p.asleep || !p.listen() {
		return true
	}
	for _, event := range p.events[:epollReady(p.outer, p.events[:])] {
		if int(event.Fd) == p.inner {
			return true
		}
	}
	// These come last, since the call above consumed their edges.
	if p.woken.Load() || p.alarm.take() {
		return true
	}
	p.asleep = true
	return false
}

// listen unmutes the sockets, unless there is no need to sleep.
func (p *parker) listen() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.muted {
		if epollReady(p.inner, p.events[:1]) > 0 {
			return false
		}
		if p.err = epollControl(p.outer, unix.EPOLL_CTL_MOD, p.inner, unix.EPOLLIN); p.err != nil {
			return false
		}
		p.muted = false
		p.busy.Store(0)
	}
	p.hushed.Store(false)
	p.waiting.Store(true)
	return true
}

// noteBusy records a fruitful read. The engine's lock keeps close away.
func (p *parker) noteBusy(packets []Packet) {
	for i := range packets {
		p.bytes.Add(int64(len(packets[i].Data)))
	}
	// A waiter that holds the lock is polling, and has muted the sockets itself.
	if p.busy.Add(1)%busyReads == 0 && p.mu.TryLock() {
		p.mute()
		p.mu.Unlock()
	}
}

func (p *parker) mute() {
	if !p.muted && !p.waiting.Load() {
		p.muted = epollControl(p.outer, unix.EPOLL_CTL_MOD, p.inner, 0) == nil
	}
}

// hush mutes the sockets under a sleeping waiter, or undoes that. The next sleep undoes it too.
func (p *parker) hush(on bool) {
	if p.hushed.Load() == on || !p.waiting.Load() {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	var events uint32
	if !on {
		events = unix.EPOLLIN
	}
	if !p.closed && p.waiting.Load() && epollControl(p.outer, unix.EPOLL_CTL_MOD, p.inner, events) == nil {
		p.muted = on
		p.hushed.Store(on)
	}
}

func (p *parker) takeSlept() bool { return p.slept.Load() && p.slept.Swap(false) }

// wake sets woken and then reads waiting. The waiter does the reverse, so at
// least one of them sees the other.
func (p *parker) wake() {
	if p.woken.Swap(true) || !p.waiting.Load() {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.closed {
		one := uint64(1) // fails only after 2^64 writes
		_, _, _ = unix.RawSyscall(unix.SYS_WRITE, uintptr(p.eventfd), uintptr(unsafe.Pointer(&one)), 8)
	}
}

// setTimer cannot fail, as the descriptor is open and d is positive.
func (p *parker) setTimer(d time.Duration) {
	spec := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}
	_, _, _ = unix.RawSyscall6(unix.SYS_TIMERFD_SETTIME, uintptr(p.timer), 0, uintptr(unsafe.Pointer(&spec)), 0, 0, 0)
}

func (p *parker) close() error {
	err := p.file.Close() // returns once the waiter is out
	p.alarm.stop()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	return errors.Join(err, unix.Close(p.timer), unix.Close(p.eventfd))
}

func epollControl(epoll, op, fd int, events uint32) error {
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(epoll, op, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)}))
}

// epollReady polls without waiting, which on an open set cannot fail.
func epollReady(epoll int, events []unix.EpollEvent) int {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(epoll), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0)
	if errno != 0 {
		return 0
	}
	return int(n)
}
