package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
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

// lane disturbs one of its members at a time. Lanes run side by side, and each
// takes all its choices from its own seed.
type lane struct {
	*soak
	targets []*member
	longest time.Duration
	random  *rand.Rand
}

// disturb runs the lanes until the deadline, and returns with every fault undone.
func (s *soak) disturb(seed uint64, deadline time.Time) {
	var lanes sync.WaitGroup
	count := uint64(0)
	run := func(step func(*lane) error, longest time.Duration, roles ...role) {
		count++
		l := &lane{s, s.with(roles...), longest, rand.New(rand.NewPCG(seed, count))}
		lanes.Go(func() {
			for s.ctx.Err() == nil && time.Now().Before(deadline) {
				if err := step(l); err != nil {
					s.fail(err)
				}
				s.sleep(rest + l.upTo(rest))
			}
		})
	}
	run((*lane).lose, 2*shortFault, loggerRole, publisherRole, plainRole, durableRole, shareRole)
	run((*lane).strike, shortFault, loggerRole)
	run((*lane).strike, shortFault, publisherRole)
	run((*lane).strike, longFault, plainRole, durableRole)
	run((*lane).strike, longFault, shareRole)
	lanes.Wait()
}

func (l *lane) upTo(d time.Duration) time.Duration {
	return time.Duration(l.random.Int64N(int64(d))).Round(time.Millisecond)
}

func (l *lane) pick(from []*member) *member { return from[l.random.IntN(len(from))] }

// hold keeps a network fault in force for d.
func (l *lane) hold(f *testnet.Fault, d time.Duration) {
	l.sleep(d)
	f.Remove()
	l.dropped.Add(f.Hits())
}

func (l *lane) lose() error {
	m, percent, d := l.pick(l.targets), 1+l.random.IntN(20), l.upTo(l.longest)
	l.note("loss", m, d, fmt.Sprintf(", %d%%", percent))
	l.hold(m.host.Loss(float64(percent)/100), d)
	return nil
}

func (l *lane) strike() error {
	m, d := l.pick(l.targets), l.upTo(l.longest)
	mortal := l.pick(slices.DeleteFunc(slices.Clone(l.targets), func(m *member) bool { return !m.Mortal }))
	switch l.random.IntN(8) {
	case 0:
		l.note("pause", m, d, "")
		if err := m.process.Stop(); err != nil {
			return err
		}
		l.sleep(d)
		return m.process.Continue()
	case 1:
		l.note("cut", m, d, "")
		l.tell(cutOff, m)
		// The link fades first, so that repairs are under way when it goes.
		fading := m.host.Loss(0.7)
		l.sleep(200 * time.Millisecond)
		cut := m.host.Cut()
		l.hold(fading, 0)
		l.hold(cut, d)
		l.sleep(rest) // for what it concluded meanwhile to be received
		l.tell(connected, m)
	case 2:
		other := l.pick(slices.DeleteFunc(l.with(loggerRole, publisherRole), func(o *member) bool { return o == m }))
		d = min(d, shortFault)
		l.note("partition", m, d, ", from "+other.Name)
		l.hold(l.net.Partition(m.host, other.host, testnet.All), d)
	case 3:
		other := l.pick(slices.DeleteFunc(l.with(publisherRole), func(o *member) bool { return o == m }))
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

func (l *lane) replace(m *member, signal syscall.Signal, down time.Duration) error {
	if err := m.end(signal); err != nil {
		return err
	}
	l.sleep(down)
	return m.start()
}
