package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/seqcast/seqcast/testnet"
	"github.com/seqcast/seqcast/transport"
)

// patience bounds the wait for a process, which may itself be waiting for an outage to end.
const patience = longestOutage + time.Minute

// soak is one run. Its first failure ends ctx, as the cause.
type soak struct {
	ctx     context.Context
	fail    context.CancelCauseFunc
	net     *testnet.Network
	members []*member
	pipe    *os.File
	dropped atomic.Uint64 // packets, by faults
	// turns lets one lane at a time stop, start or cut off the members of a group.
	turns [groupCount]sync.Mutex

	mu             sync.Mutex
	ledger         *ledger
	latest         map[string]usage
	history        history
	keepFrom       time.Time // samples count from here to keepUntil
	keepUntil      time.Time
	sequencersFrom time.Time // in place of keepFrom
	faults         []string
	faultCount     int
	faultKinds     map[string]int
}

// run returns nil if every promise held for the length of time.
func (s *soak) run(dir string, seed uint64, outages schedule, length time.Duration) error {
	records, pipe, err := os.Pipe()
	if err != nil {
		return err
	}
	s.pipe = pipe
	secret, linkSecret := transport.NewSecret().Hex(), transport.NewSecret().Hex()
	epoch := time.Now()
	for _, c := range cast {
		c.Epoch = epoch
		host := s.net.Host(c.Name)
		c.Dir, c.Interface, c.Secret = filepath.Join(dir, c.Name), host.Interface(), secret
		c.LinkSecret = linkSecret
		if c.Role == inRole {
			c.Connect = s.endOf(c.Bridge, outRole).host.Addr().String() + linkPort
		}
		if err := os.Mkdir(c.Dir, 0o700); err != nil {
			return err
		}
		s.members = append(s.members, &member{spec: c, soak: s, host: host, ready: make(chan struct{}, 1)})
	}
	go s.read(records)
	if err := s.startAll(); err != nil {
		return err
	}

	began, judged := time.Now(), length >= 2*warmUp
	s.mu.Lock()
	s.keepFrom, s.sequencersFrom, s.keepUntil = began, began, began.Add(length)
	if judged {
		s.keepFrom = began.Add(warmUp)
		s.sequencersFrom = began.Add(sequencerWarmUp)
	}
	s.mu.Unlock()
	go func() {
		for s.sleep(time.Minute) {
			s.progress(time.Since(began))
		}
	}()
	s.disturb(seed, outages, began.Add(length))
	return errors.Join(s.drain(), s.summary(judged))
}

// startAll starts the sequencers together, as each waits for the others, and then the rest in turn.
func (s *soak) startAll() error {
	if err := each(s.with(sequencerRole), (*member).start); err != nil {
		return err
	}
	for _, m := range s.members {
		if m.Role == sequencerRole {
			continue
		}
		if err := m.start(); err != nil {
			return err
		}
	}
	return nil
}

// drain ends the publishers, waits for the readers to have everything, and ends the rest.
func (s *soak) drain() error {
	if err := s.endAll(publisherRole); err != nil {
		return err
	}
	if err := s.awaitLedger(recovery, s.ledger.owed); err != nil {
		return err
	}
	if err := s.awaitScreen(); err != nil {
		return err
	}
	return errors.Join(s.endAll(plainRole, durableRole, shareRole, orderedRole, screenRole), s.endAll(sequencerRole, outRole, inRole), s.endAll(loggerRole))
}

// awaitLedger returns nil as soon as check does, or else its error after the limit.
func (s *soak) awaitLedger(limit time.Duration, check func() error) error {
	for deadline := time.Now().Add(limit); s.sleep(time.Second); {
		s.mu.Lock()
		err := check()
		s.mu.Unlock()
		if err == nil || time.Now().After(deadline) {
			return err
		}
	}
	return s.ctx.Err()
}

func (s *soak) endAll(roles ...role) error {
	for _, m := range s.with(roles...) {
		if s.ctx.Err() != nil {
			return s.ctx.Err()
		}
		if err := m.end(syscall.SIGTERM); err != nil {
			return err
		}
	}
	return nil
}

func (s *soak) read(records io.Reader) {
	for decoder := json.NewDecoder(records); ; {
		var r record
		if err := decoder.Decode(&r); err != nil {
			s.fail(fmt.Errorf("read the members' records: %w", err))
			return
		}
		s.enter(r)
	}
}

func (s *soak) enter(r record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.members[slices.IndexFunc(s.members, func(m *member) bool { return m.Name == r.From })]
	switch now := time.Now(); r.Kind {
	case ready:
		m.ready <- struct{}{}
	case sampled:
		s.latest[m.Name] = r.Usage
		if m.Mortal {
			r.Usage = usage{disk: r.Usage[disk]} // only its files last
		}
		from := s.keepFrom
		if m.Role == sequencerRole {
			if r.Usage[disk] > raftBytes>>10 {
				s.fail(fmt.Errorf("%s has %d KiB on disk, past its bound of %d", m.Name, r.Usage[disk], raftBytes>>10))
			}
			r.Usage[disk] = 0 // below that bound, it rises and falls with the loggers' outages
			from = s.sequencersFrom
		}
		if _, kept := s.history[m.Name]; kept && !m.unlinked.Load() && now.After(from) && now.Before(s.keepUntil) {
			s.history[m.Name] = append(s.history[m.Name], r.Usage)
		}
	default:
		if err := s.ledger.enter(r); err != nil {
			s.fail(fmt.Errorf("%s %w", clock(), err))
		}
	}
}

// tell puts news of a member in its place among the records.
func (s *soak) tell(k kind, m *member) {
	if err := json.NewEncoder(s.pipe).Encode(record{Kind: k, From: m.Name}); err != nil {
		s.fail(err)
	}
}

func (s *soak) with(roles ...role) []*member {
	return slices.DeleteFunc(slices.Clone(s.members), func(m *member) bool { return !slices.Contains(roles, m.Role) })
}

// sleep reports false, at once, if the run is over.
func (s *soak) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-s.ctx.Done():
		return false
	}
}
