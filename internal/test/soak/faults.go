package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/seqcast/seqcast/testnet"
)

const (
	// shortFault is under the 5 s after which a silent repairer is given up on.
	shortFault = 3 * time.Second
	// longFault is over the 10 s after which a stream looks abandoned.
	longFault = 15 * time.Second
	rest      = 2 * time.Second
)

// group is the members that one lane strikes.
type group int

const (
	loggers group = iota
	publishers
	subscribers
	shares
	sequencers
	bridges
	screens
	groupCount
)

// groups has all but the screens, whose lane only restarts them.
var groups = [screens]struct {
	roles   []role
	longest time.Duration
}{
	loggers:     {[]role{loggerRole}, shortFault},
	publishers:  {[]role{publisherRole}, shortFault},
	subscribers: {[]role{plainRole, durableRole, orderedRole}, longFault},
	shares:      {[]role{shareRole}, longFault},
	sequencers:  {[]role{sequencerRole}, shortFault},
	bridges:     {[]role{outRole, inRole}, shortFault},
}

// lane causes one fault at a time. Lanes run side by side, and each takes all its choices from its own seed.
type lane struct {
	*soak
	random *rand.Rand
}

// disturb runs the lanes until the deadline has passed and the outages are over, and returns with every fault undone.
func (s *soak) disturb(seed uint64, outages schedule, deadline time.Time) {
	count := uint64(0)
	newLane := func() *lane {
		count++
		return &lane{s, rand.New(rand.NewPCG(seed, count))}
	}
	var lanes sync.WaitGroup
	var over atomic.Bool
	repeat := func(step func(*lane) error) {
		l := newLane()
		lanes.Go(func() {
			for s.ctx.Err() == nil && !over.Load() {
				if err := step(l); err != nil {
					s.fail(err)
				}
				s.sleep(rest + l.upTo(rest))
			}
		})
	}
	repeat((*lane).lose)
	repeat((*lane).restartScreen)
	for g := range groups {
		repeat(func(l *lane) error {
			if group(g) == bridges { // it has no spare, so it needs time to catch up
				l.sleep(l.upTo(longFault))
			}
			return l.strike(group(g))
		})
	}
	if err := newLane().runOutages(outages, deadline); err != nil {
		s.fail(err)
	}
	over.Store(true)
	lanes.Wait()
}

func (l *lane) upTo(d time.Duration) time.Duration {
	return time.Duration(l.random.Int64N(int64(d))).Round(time.Millisecond)
}

func (l *lane) pick(from []*member) *member { return from[l.random.IntN(len(from))] }

// hold keeps a network fault in force for d.
func (l *lane) hold(f *testnet.Fault, d time.Duration) {
	l.sleep(d)
	l.mend([]*testnet.Fault{f})
}

func (l *lane) mend(faults []*testnet.Fault) {
	for _, f := range faults {
		f.Remove()
		l.dropped.Add(f.Hits())
	}
}

func (l *lane) lose() error {
	m := l.pick(l.members)
	percent := 1 + l.random.IntN(20)
	d := l.upTo(2 * shortFault)
	l.note("loss", m, d, fmt.Sprintf(", %d%%", percent))
	l.hold(m.host.Loss(float64(percent)/100), d)
	return nil
}

func (l *lane) strike(g group) error {
	l.turns[g].Lock()
	defer l.turns[g].Unlock()
	if l.ctx.Err() != nil { // an outage may have failed half way
		return nil
	}
	targets := l.with(groups[g].roles...)
	m := l.pick(targets)
	d := l.upTo(groups[g].longest)
	mortal := l.pick(mortals(targets))
	switch l.random.IntN(8) {
	case 0:
		l.note("pause", m, d, "")
		return l.pause(d, m)
	case 1:
		l.note("cut", m, d, "")
		l.cutOff(d, m)
	case 2:
		other := l.pick(l.partners(m))
		d = min(d, shortFault)
		l.note("partition", m, d, ", from "+other.Name)
		l.hold(l.net.Partition(m.host, other.host, testnet.All), d)
	case 3:
		other := l.pick(slices.DeleteFunc(l.with(publisherRole), func(o *member) bool { return o == m }))
		if m.isFar() {
			other = l.pick(l.partners(m))
		}
		l.note("no multicast", m, d, ", from "+other.Name)
		l.hold(l.net.Block(other.host, m.host, testnet.Multicast), d)
	case 4:
		l.note("restart", mortal, d, "")
		return l.replace(mortal, syscall.SIGTERM, d)
	case 5:
		// A publisher then dies with messages that nobody else has.
		l.note("cut and kill", mortal, d, "")
		cut := mortal.host.Cut()
		l.sleep(min(d/2, time.Second))
		err := mortal.end(syscall.SIGKILL)
		l.hold(cut, d/2)
		if err != nil {
			return err
		}
		return mortal.start()
	default:
		l.note("kill", mortal, d, "")
		return l.replace(mortal, syscall.SIGKILL, d)
	}
	return nil
}

// partners returns the members whose loss m would feel.
func (l *lane) partners(m *member) []*member {
	roles := []role{loggerRole, publisherRole}
	switch {
	case m.Role == sequencerRole:
		roles = []role{sequencerRole}
	case m.Role == inRole:
		return []*member{l.endOf(m.Bridge, outRole)}
	case m.isFar():
		return []*member{l.endOf(m.Bridge, inRole)}
	}
	return slices.DeleteFunc(l.with(roles...), func(o *member) bool { return o == m })
}

func (l *lane) pause(d time.Duration, m *member) error {
	if err := m.pause(); err != nil {
		return err
	}
	l.sleep(d)
	return m.resume()
}

// cutOff lets the members' links fade first, so that repairs are under way when they go.
func (l *lane) cutOff(d time.Duration, members ...*member) {
	var fading []*testnet.Fault
	for _, m := range members {
		l.tell(cutOff, m)
		fading = append(fading, m.host.Loss(0.7))
	}
	l.sleep(200 * time.Millisecond)
	cuts := l.cut(members...)
	l.mend(fading)
	l.sleep(d)
	l.mend(cuts)
	l.sleep(rest) // for what they concluded meanwhile to be received
	for _, m := range members {
		l.tell(connected, m)
	}
}

func (l *lane) replace(m *member, signal syscall.Signal, down time.Duration) error {
	if err := m.end(signal); err != nil {
		return err
	}
	l.sleep(down)
	return m.start()
}
