package sim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seqcast/seqcast/internal/proto/wire"
)

func TestAMemberThatCannotFetchWhatItWentBackForGivesUpItsKeys(t *testing.T) {
	script(t, func(w *world) {
		judge := &shareJudge{w: w, owedFrom: never, jobs: map[*stream]*jobs{}}
		w.startLogger()
		p := w.startPublisher(roomyWindow)
		for range 3 {
			m := &shareMember{w: w, host: w.addHost("member"), judge: judge}
			judge.members = append(judge.members, m)
			m.start()
		}
		w.run(foundedWithin)
		p.send(jobsTopic, "k", nil)
		w.run(time.Second)

		judge.trouble(time.Minute)
		judge.members[0].stop(false)
		w.block(time.Minute, unicast, judge.members[1].host)
		for i := range 50 {
			p.send(jobsTopic, fmt.Sprint("k", i), nil)
		}
		w.run(servedWithin)
		assert.Empty(t, judge.unfinished())
	})
}

func TestAShareIsNotFoundedAnewWhileAPublisherNamesALogThatIsDown(t *testing.T) {
	script(t, func(w *world) {
		judge := &shareJudge{w: w, owedFrom: never, jobs: map[*stream]*jobs{}}
		l, p := w.startLogger(), w.startPublisher(roomyWindow)
		m := &shareMember{w: w, host: w.addHost("member"), judge: judge}
		judge.members = append(judge.members, m)
		m.start()
		w.run(foundedWithin)
		m.stop(true)
		p.send(jobsTopic, "k", nil)
		w.run(2 * time.Second)

		l.stop(false)
		m.start()
		w.run(10 * time.Second)
		p.send(jobsTopic, "k", nil)
		w.run(2 * time.Minute)
		assert.Zero(t, w.Messages)
		l.start()
		w.run(5 * time.Second)
		assert.Equal(t, 2, w.Messages)
		assert.Empty(t, judge.unfinished())
	})
}

func TestANewcomerDoesNotDelayTheTakeoverFromADeafMember(t *testing.T) {
	script(t, func(w *world) {
		judge := &shareJudge{w: w, owedFrom: never, jobs: map[*stream]*jobs{}}
		w.startLogger()
		p := w.startPublisher(roomyWindow)
		for range 3 {
			judge.members = append(judge.members, &shareMember{w: w, host: w.addHost("member"), judge: judge})
		}
		deaf, other, newcomer := judge.members[0], judge.members[1], judge.members[2]
		deaf.start()
		other.start()
		w.run(foundedWithin)

		judge.trouble(time.Minute)
		w.block(time.Minute, inbound, deaf.host)
		newcomer.start()
		for i := range 50 {
			p.send(jobsTopic, fmt.Sprint("k", i), nil)
		}
		w.run(7 * time.Second)
		assert.Empty(t, judge.unfinished())
	})
}

func TestAStarvedMemberGetsNoMoreTimeByGainingKeys(t *testing.T) {
	script(t, func(w *world) {
		judge := &shareJudge{w: w, owedFrom: never, jobs: map[*stream]*jobs{}}
		w.startLogger()
		p := w.startPublisher(roomyWindow)
		for range 3 {
			m := &shareMember{w: w, host: w.addHost("member"), judge: judge}
			judge.members = append(judge.members, m)
			m.start()
		}
		w.run(foundedWithin)

		judge.trouble(time.Minute)
		(&crew{world: w}).starve(time.Minute, judge.members[0])
		for i := range 50 {
			p.send(jobsTopic, fmt.Sprint("k", i), nil)
		}
		w.run(6 * time.Second)
		judge.members[1].stop(true)
		w.run(3 * time.Second)
		assert.Empty(t, judge.unfinished())
	})
}

// Publishers fall silent with last jobs that only one member got, while keys change hands. Some of them return.
// The bound leaves room for a hand-over since the last evening out.
func TestPositionsStaySmallAndLoseNothingWhenMembersStopAtDifferentPlaces(t *testing.T) {
	t.Parallel()
	const members, rounds, round = 4, 16, 20 * time.Second
	for seed := range uint64(2) {
		w := newWorld(seed)
		c := &crew{world: w, judge: &shareJudge{w: w, owedFrom: never, jobs: map[*stream]*jobs{}}}
		reaches := map[*host]*host{} // the only host that hears a publisher
		w.drop = func(from, to *node, _ *wire.Header) bool {
			only, isCut := reaches[from.host]
			return isCut && to.host != only
		}
		send := func(p *publisher) {
			for range 20 {
				p.send(jobsTopic, fmt.Sprint("k", w.rand.IntN(1000)), nil)
			}
			w.run(300 * time.Millisecond)
		}
		require.NoError(t, w.play(func() {
			w.startLogger()
			for range members {
				c.members = append(c.members, &shareMember{w: w, host: w.addHost("member"), judge: c.judge})
				c.members[len(c.members)-1].start()
			}
			c.judge.members = c.members
			w.run(foundedWithin)
			c.judge.trouble(2 * rounds * round)
			for i := range rounds {
				p := w.startPublisher(roomyWindow)
				send(p)
				reaches[p.host] = pick(w, c.members...).host
				send(p)
				if w.chance(0.7) {
					p.stop(false)
				} else {
					away := w.between(round, time.Duration(rounds-i+1)*round)
					c.quiet = max(c.quiet, w.now+away)
					w.cut(away, p.host)
					w.after(away, func() { delete(reaches, p.host) })
				}
				w.restart(5*time.Second, pick(w, c.members...), w.chance(0.5))
				w.run(round)
			}
			c.finish()
			for _, m := range c.members {
				assert.LessOrEqual(t, strings.Count(m.run.told, `"slots"`), 2*(members+8), "seed %d", seed)
			}
		}), "seed %d", seed)
	}
}
