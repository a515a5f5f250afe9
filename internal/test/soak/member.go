package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/seqcast/seqcast/testnet"
)

const workerVariable = "SEQCAST_SOAK_WORKER"

type role string

const (
	loggerRole    role = "logger"
	publisherRole role = "publisher"
	plainRole     role = "plain"
	durableRole   role = "durable"
	shareRole     role = "share"
	sequencerRole role = "sequencer"
	orderedRole   role = "ordered" // reads the sequencers' output
	outRole       role = "bridge out"
	inRole        role = "bridge in"
	screenRole    role = "screen" // starts from last values
)

// spec tells a process what to be.
type spec struct {
	Name       string
	Role       role
	Topic      string
	Share      string
	Feed       string   // that it publishes a copy of
	Journal    bool     // and Stable
	Init       bool     // at a sequencer's first start
	Bridge     int      // that it is an end of, or reads beyond, from 1
	LastValues []string // that a logger keeps
	// Only a mortal is killed or restarted, so that a leak in the others has time to show.
	Mortal bool

	Dir, Interface, Secret string
	LinkSecret, Connect    string    // the bridge's
	Epoch                  time.Time // when the feed's source began
}

// isFar reports whether it is on the bus beyond a bridge.
func (s spec) isFar() bool { return s.Bridge != 0 && s.Role != outRole }

// All members of restartedShare are mortal, so that it can be restarted whole.
const (
	lastingShare   = "lasting"
	restartedShare = "restarted"
)

// cast is in the order of starting: publishers last, so that every reader is owed everything.
var cast = []spec{
	{Name: "sequencer-1", Role: sequencerRole, Init: true},
	{Name: "sequencer-2", Role: sequencerRole, Init: true, Mortal: true},
	{Name: "sequencer-3", Role: sequencerRole, Init: true, Mortal: true},
	{Name: "logger-1", Role: loggerRole, LastValues: feedTopics},
	{Name: "logger-2", Role: loggerRole, LastValues: feedTopics, Mortal: true},
	{Name: "logger-3", Role: loggerRole, LastValues: feedTopics, Mortal: true},
	{Name: "bridge-out-1", Role: outRole, Bridge: 1},
	{Name: "bridge-in-1", Role: inRole, Bridge: 1},
	{Name: "far-1", Role: durableRole, Bridge: 1, Mortal: true},
	{Name: "bridge-out-2", Role: outRole, Bridge: 2, Mortal: true},
	{Name: "bridge-in-2", Role: inRole, Bridge: 2, Mortal: true},
	{Name: "far-2", Role: durableRole, Bridge: 2, Mortal: true},
	{Name: "screen-1", Role: screenRole, Mortal: true},
	{Name: "plain-1", Role: plainRole},
	{Name: "plain-2", Role: plainRole},
	{Name: "durable-1", Role: durableRole, Mortal: true},
	{Name: "share-1", Role: shareRole, Share: lastingShare},
	{Name: "share-2", Role: shareRole, Share: lastingShare, Mortal: true},
	{Name: "share-3", Role: shareRole, Share: lastingShare, Mortal: true},
	{Name: "share-4", Role: shareRole, Share: restartedShare, Mortal: true},
	{Name: "share-5", Role: shareRole, Share: restartedShare, Mortal: true},
	{Name: "ordered-1", Role: orderedRole},
	{Name: "ordered-2", Role: orderedRole},
	{Name: "publisher-1", Role: publisherRole, Topic: "soak.a"},
	{Name: "publisher-2", Role: publisherRole, Topic: "soak.a", Mortal: true},
	{Name: "journalled-1", Role: publisherRole, Topic: "soak.b", Journal: true},
	{Name: "journalled-2", Role: publisherRole, Topic: "soak.c", Journal: true, Mortal: true},
	{Name: "copy-1", Role: publisherRole, Topic: "soak.d", Feed: "pair"},
	{Name: "copy-2", Role: publisherRole, Topic: "soak.d", Feed: "pair", Mortal: true},
}

// member is a host and its process. One goroutine at a time starts and ends it.
type member struct {
	spec
	soak  *soak
	host  *testnet.Host
	ready chan struct{}

	process  *testnet.Process
	gone     chan struct{}
	expected atomic.Bool // its exit was asked for
	unlinked atomic.Bool // a sending end then has no node for its link, and so is smaller than it ever is otherwise
}

func (m *member) mortal() bool { return m.Mortal }

func mortals(members []*member) []*member {
	return slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return !m.Mortal })
}

func (m *member) pause() error {
	m.soak.trace("%s is paused", m.Name)
	return m.process.Stop()
}

func (m *member) resume() error { return m.process.Continue() }

func (m *member) start() error {
	encoded, err := json.Marshal(m.spec)
	if err != nil {
		return err
	}
	m.Init = false
	output, err := os.OpenFile(m.Dir+".log", os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer output.Close()
	cmd := exec.Command("/proc/self/exe")
	cmd.Env = append(os.Environ(), workerVariable+"="+string(encoded))
	cmd.Stdout, cmd.Stderr = m.soak.pipe, output
	m.expected.Store(false)
	process, gone := m.host.Start(cmd), make(chan struct{})
	m.process, m.gone = process, gone
	go func() {
		defer close(gone)
		if err := process.Wait(); !m.expected.Load() {
			m.soak.fail(fmt.Errorf("%s exited by itself (%v); see %s.log", m.Name, cmd.ProcessState, m.Dir))
		} else if err != nil && cmd.ProcessState.Exited() {
			m.soak.fail(fmt.Errorf("%s did not stop cleanly: %w; see %s.log", m.Name, err, m.Dir))
		}
		m.soak.tell(exited, m)
	}()
	return m.await(m.ready, "start")
}

func (m *member) end(signal syscall.Signal) error {
	m.expected.Store(true)
	if err := m.process.Signal(signal); err != nil {
		return fmt.Errorf("%s: %w", m.Name, err)
	}
	return m.await(m.gone, "stop")
}

func (m *member) await(done <-chan struct{}, what string) error {
	select {
	case <-done:
		return nil
	case <-m.soak.ctx.Done():
		return m.soak.ctx.Err()
	case <-time.After(patience):
		_ = m.process.Signal(syscall.SIGQUIT) // It may have exited.
		m.soak.sleep(time.Second)
		return fmt.Errorf("%s did not %s in %v; its stacks are in %s.log", m.Name, what, patience, m.Dir)
	}
}
