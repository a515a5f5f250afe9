package sim

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/seqcast/seqcast/internal/proto/cursor"
	"github.com/seqcast/seqcast/internal/proto/wire"
	"github.com/seqcast/seqcast/internal/topic/keyhash"
	"github.com/seqcast/seqcast/transport"
)

const (
	// aftermath is how long after a fault the members may still disagree, and so repeat.
	aftermath = 15 * time.Second
	// servedWithin is how long a job may wait while some member is in touch with its publisher and all logs.
	// It allows for one member that is deaf (6 s), and then a new reader that is starved (8 s).
	servedWithin = 15 * time.Second
)

// shareJudge sees what the applications do and what the members publish, and never looks into a machine.
type shareJudge struct {
	w       *world
	members []*shareMember
	// fromLast means that the share is founded at the last values.
	fromLast bool
	// owedFrom is when the first Join returned.
	owedFrom instant
	// founding is the earliest that any member has told of. Work done under another must be done again.
	founding wire.Time
	jobs     map[*stream]*jobs
	troubles []trouble
}

// jobs is what has become of a stream's messages.
type jobs struct {
	fates []fate // by sequence, from 1
	// tail, unless 0, is the lowest sequence from which a gap has reported an unknown tail.
	tail transport.Sequence
}

type fate struct {
	handled  instant // or 0
	reported bool
}

// trouble is a time in which a fault was in force.
type trouble struct{ from, until instant }

func (j *shareJudge) trouble(d time.Duration) {
	j.troubles = append(j.troubles, trouble{j.w.now, j.w.now + d})
}

func (j *shareJudge) troubledSince(t instant) bool {
	return slices.ContainsFunc(j.troubles, func(x trouble) bool { return x.until+aftermath >= t })
}

func (j *shareJudge) of(s *stream) *jobs {
	if j.jobs[s] == nil {
		j.jobs[s] = new(jobs)
	}
	js := j.jobs[s]
	js.fates = append(js.fates, make([]fate, len(s.messages)-len(js.fates))...)
	return js
}

// pending returns the sequences below end that are owed, and neither handled nor reported.
func (j *shareJudge) pending(s *stream, end transport.Sequence) (list []transport.Sequence) {
	if s.Topic != jobsTopic {
		return nil
	}
	fates := j.of(s).fates
	for q := s.since(j.owedFrom); q < end; q++ {
		if fates[q-1] == (fate{}) && !j.isReplaced(place{s, q}) {
			list = append(list, q)
		}
	}
	return list
}

func (j *shareJudge) joined(r *memberRun) {
	j.w.tell("%s has joined", r.host.name)
	j.w.digestText(r.host, "joined")
	j.owedFrom = min(j.owedFrom, j.w.now)
}

func (j *shareJudge) handled(r *memberRun, founding wire.Time, p transport.Position) {
	w, s := j.w, j.w.byID[p.Stream]
	w.Messages++
	w.tell("%s handles %s:%d", r.host.name, s.name, p.Sequence)
	w.digest(r.host, p.Stream[:], uint64(p.Sequence))
	if founding != j.founding {
		if !j.troubledSince(r.started) {
			w.fail("a share is founded once", "%s works from positions of its own, though nothing kept it from the real ones", r.host.name)
		}
		return
	}
	key := s.message(p.Sequence).Key
	for _, q := range j.pending(s, p.Sequence) {
		if bytes.Equal(s.message(q).Key, key) {
			w.fail("a share keeps each key in order", "%s handles %s:%d before anyone has handled %d", r.host.name, s.name, p.Sequence, q)
		}
	}
	f := &j.of(s).fates[p.Sequence-1]
	// A member that gives up keys in mid-snapshot leaves all of it to the next.
	if f.handled != 0 && !j.fromLast && !j.troubledSince(f.handled) {
		w.fail("a share repeats only after a fault", "%s handles %s:%d, which was handled at %v", r.host.name, s.name, p.Sequence, f.handled)
	}
	f.handled = w.now
}

func (j *shareJudge) reported(r *memberRun, gap *transport.GapError) {
	w, s := j.w, j.w.byID[gap.Stream]
	w.Gaps++
	w.tell("%s reports %v", r.host.name, gap)
	w.digestText(r.host, gap.Error())
	if gap.Stream == (transport.StreamID{}) && r.reader.node.hasMissedPublisher() {
		return
	}
	if s == nil {
		w.fail("a share's gaps are true", "%s gives up on a log, which nobody has retired", r.host.name)
	}
	js := j.of(s)
	if gap.Count() == 0 {
		if js.tail == 0 || gap.First < js.tail {
			js.tail = gap.First
		}
		return
	}
	for q := gap.First; q <= gap.Last; q++ {
		js.fates[q-1].reported = true
	}
}

// said reads a beat or checkpoint by the documented format.
func (j *shareJudge) said(r *memberRun, data []byte) {
	if !bytes.Contains(data, []byte(`"founding"`)) {
		return
	}
	var b struct {
		Founding  struct{ Time wire.Time }
		Positions json.RawMessage
	}
	j.w.must(json.Unmarshal(data, &b))
	if b.Founding.Time == r.founding && string(b.Positions) == r.told {
		return
	}
	if r.founding != b.Founding.Time {
		j.w.tell("%s has the founding of %v", r.host.name, b.Founding.Time.Sub(epoch))
		if r.founding != 0 {
			r.refounded = j.w.now
		}
	}
	r.founding = b.Founding.Time
	r.told = string(b.Positions)
	if j.founding == 0 || r.founding < j.founding {
		j.founding = r.founding
	}
	if r.founding == j.founding {
		j.checkPositions(r, b.Positions)
	}
}

func (j *shareJudge) checkPositions(r *memberRun, positions []byte) {
	var groups []struct {
		Slots  [4]uint64
		Cursor []byte
	}
	j.w.must(json.Unmarshal(positions, &groups))
	for _, g := range groups {
		at, err := cursor.Parse(g.Cursor)
		j.w.must(err)
		for _, s := range j.w.streams {
			for _, q := range j.pending(s, s.next()) {
				slot := keyhash.Slot(&s.message(q).Message, 256)
				if g.Slots[slot/64]&(1<<(slot%64)) != 0 && at.Covers(transport.Position{Stream: s.Stream, Sequence: q}) {
					j.w.fail("a share commits only what is handled", "%s has a position past %s:%d", r.host.name, s.name, q)
				}
			}
		}
	}
}

// checkFoundings finds a member that keeps to a later founding long after the faults, so that the backlog waits.
func (j *shareJudge) checkFoundings() {
	if j.troubledSince(j.w.now) {
		return
	}
	for _, m := range j.members {
		if m.running() && m.run.started <= j.w.now-servedWithin && m.run.founding > j.founding {
			j.w.fail("a share is founded once", "%s has not gone back to the earliest positions", m.host.name)
		}
	}
}

// checkServed finds keys that nobody serves although somebody could.
func (j *shareJudge) checkServed() {
	w, since := j.w, j.w.now-servedWithin
	for _, l := range w.loggers {
		if !l.running() || l.node.started > since || !w.calm(servedWithin, l.host) {
			return
		}
	}
	able := func(m *shareMember) bool {
		return m.running() && max(m.run.started, m.run.refounded) <= since && m.run.founding == j.founding && w.calm(servedWithin, m.host)
	}
	i := slices.IndexFunc(j.members, able)
	if i < 0 {
		return
	}
	for _, s := range w.streams {
		if !s.publisher.running() || !w.calm(servedWithin, s.publisher.host) {
			continue
		}
		if late := j.pending(s, s.since(since)); len(late) > 0 {
			w.fail("a share serves every key", "%s:%d has waited for over %v, and %s could have it", s.name, late[0], servedWithin, j.members[i].host.name)
		}
	}
}

// unfinished names a job that is still owed, if there is one.
func (j *shareJudge) unfinished() string {
	for _, s := range j.w.streams {
		if s.Topic != jobsTopic {
			continue
		}
		held, expired := j.w.available(s)
		tail := j.of(s).tail
		for _, q := range j.pending(s, max(held, expired)) {
			if q < held || tail == 0 || q < tail {
				return fmt.Sprintf("%s:%d is neither handled nor reported", s.name, q)
			}
		}
	}
	return ""
}
