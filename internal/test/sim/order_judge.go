package sim

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/seqcast/seqcast/internal/read/deliver"
	"github.com/seqcast/seqcast/internal/store"
	"github.com/seqcast/seqcast/internal/store/memfs"
	"github.com/seqcast/seqcast/transport"
)

// orderJudge knows what was published on the inputs, and sees what each member publishes and has on its disk.
type orderJudge struct {
	group *group
	// order is the output, as the first member to come to each sequence had it, and at is when.
	order  []message
	feed   transport.StreamID
	inputs map[string]*orderInput // by topic and stream
	// isReady means that a member has said so, and so all that is published is owed.
	isReady bool
	// mayHaveDropped means that a member has warned of cutting what no logger had.
	mayHaveDropped bool
	// batchGoesOn is the origin that must come next, or empty.
	batchGoesOn string
}

// orderInput is an input stream or feed, and how far the order has accounted for it.
type orderInput struct {
	topic    string
	id       transport.StreamID
	copies   []*topic
	messages []message
	owedFrom transport.Sequence // or 0
	next     transport.Sequence // or 0, until its first
	// isAbandoned means that the last word of it was a gap with an unknown end.
	isAbandoned bool
}

func (in *orderInput) name() string { return fmt.Sprint(in.topic, " ", in.id) }

func (in *orderInput) end() transport.Sequence { return transport.Sequence(len(in.messages) + 1) }

// isServed reports whether some publisher of it still runs.
func (in *orderInput) isServed() bool {
	return slices.ContainsFunc(in.copies, func(t *topic) bool { return t.publisher.running() && t.ended == 0 })
}

func (j *orderJudge) ready() { j.isReady = true }

// published takes the next message of a member's copy.
func (j *orderJudge) published(r *sequencerRun, m *transport.Message) {
	w, who := j.group.world, r.host.name
	sequence := int(r.copy.next())
	if j.feed == (transport.StreamID{}) {
		j.feed = r.output.feedID
	}
	switch {
	case r.output.feedID != j.feed:
		w.fail("one order", "%s publishes another feed", who)
	case sequence > len(j.order)+1:
		w.fail("one order", "%s publishes %d, and nobody has published %d", who, sequence, len(j.order)+1)
	case sequence <= len(j.order) && !j.order[sequence-1].equals(m):
		w.fail("one order", "%s has %s as %d, which was %s", who, m.Headers[0].Value, sequence, j.order[sequence-1].Headers[0].Value)
	case sequence > len(j.order):
		w.tell("%s orders %s as %d", who, m.Headers[0].Value, sequence)
		if j.batchGoesOn != "" && j.batchGoesOn != string(m.Headers[0].Value) {
			w.fail("a batch stays together", "the order has %s in place of %s", m.Headers[0].Value, j.batchGoesOn)
		}
		j.batchGoesOn = ""
		j.order = append(j.order, message{Message: *m, at: w.now})
		if m.Headers[0].Name == "sc.gap" {
			j.orderGap(string(m.Headers[0].Value))
		} else {
			j.orderMessage(m)
		}
	}
}

// reach checks that the order goes on in an input at a sequence.
func (j *orderJudge) reach(name string, sequence transport.Sequence) *orderInput {
	w, in := j.group.world, j.inputs[name]
	switch {
	case in == nil:
		w.fail("only inputs are ordered", "the order has %s", name)
	case in.next != 0 && sequence < in.next:
		w.fail("each input once", "the order has %s:%d again, after %d", name, sequence, in.next-1)
	case in.next != 0 && sequence > in.next, in.next == 0 && in.owedFrom != 0 && sequence > in.owedFrom:
		w.fail("each input or a gap", "the order goes on in %s at %d, and not at %d", name, sequence, max(in.next, in.owedFrom))
	}
	in.isAbandoned = false
	return in
}

func (j *orderJudge) orderMessage(m *transport.Message) {
	w := j.group.world
	name, number, _ := strings.Cut(string(m.Headers[0].Value), ":")
	var sequence transport.Sequence
	_, err := fmt.Sscan(number, &sequence)
	w.must(err)
	in := j.reach(name, sequence)
	in.next = sequence + 1
	original := transport.Message{Key: m.Key, Headers: m.Headers[1:], Data: m.Data}
	if m.Headers[0].Name != "sc.origin" || sequence >= in.end() || in.messages[sequence-1].skipped || !in.messages[sequence-1].equals(&original) {
		w.fail("the right bytes", "the order has another message for %s:%d", name, sequence)
	}
	if in.next < in.end() && in.messages[sequence].joined {
		j.batchGoesOn = fmt.Sprint(name, ":", in.next)
	}
	if w.chance(0.05) {
		j.checkDisks(m.Data)
	}
}

// checkDisks looks for a message's bytes in what a power cut would leave of each disk that there has been.
func (j *orderJudge) checkDisks(data []byte) {
	g := j.group
	g.Audits++
	count := 0
	for _, s := range g.sequencers {
		if bytes.Contains(j.contents(s.disk.Durable()), data) {
			count++
		}
	}
	if count <= len(g.seats)/2 {
		g.fail("seen means synced by a majority", "message %d is published while %d of %d disks have it", len(j.order), count, len(g.seats))
	}
}

func (j *orderJudge) contents(disk *memfs.FS) (all []byte) {
	w := j.group.world
	names, _ := disk.List(raftDir) // none, if it was never made
	for _, name := range names {
		f, err := disk.Open(path.Join(raftDir, name), store.ModeRead)
		w.must(err)
		size, err := f.Size()
		w.must(err)
		data := make([]byte, size)
		if size > 0 {
			_, err = f.ReadAt(data, 0)
			w.must(err)
		}
		all = append(all, data...)
	}
	return all
}

func (j *orderJudge) orderGap(text string) {
	g := j.group
	g.Gaps++
	name, span, _ := strings.Cut(text, ":")
	var first, last transport.Sequence
	var cause string
	_, err := fmt.Sscanf(span, "%d-%d %s", &first, &last, &cause)
	g.must(err)
	missed := func(s *sequencer) bool { return slices.ContainsFunc(s.host.nodes, (*node).hasMissedPublisher) }
	if strings.HasSuffix(name, transport.StreamID{}.String()) && slices.ContainsFunc(g.sequencers, missed) {
		return
	}
	in := j.reach(name, first)
	in.next = max(first, last+1)
	in.isAbandoned = last == 0
	if last >= in.end() {
		g.fail("an ordered gap is true", "%s covers messages that never were", text)
	}
	isLoss := last != 0 && slices.ContainsFunc(in.messages[first-1:last], func(m message) bool { return !m.skipped })
	if (isLoss || last == 0) && in.isServed() && g.faultTime < 2*time.Second {
		g.fail("an ordered gap is true", "%s, though its publisher runs and no fault was long", text)
	}
}

// unordered names an input of which the order owes more, or returns nothing.
func (j *orderJudge) unordered() string {
	for _, in := range j.group.inputs {
		owed := in.end()
		if !in.isServed() {
			owed = j.logged(in)
		}
		isComplete := in.next == in.end() || in.owedFrom == 0
		switch hasTrace := in.next != 0 || owed > 1; {
		case isComplete:
		case max(in.next, in.owedFrom) < owed:
			return fmt.Sprintf("%s is ordered before %d, and can be had before %d", in.name(), in.next, owed)
		case hasTrace && !in.isAbandoned:
			return fmt.Sprintf("%s is ordered before %d of %d, with no gap for the rest", in.name(), in.next, in.end())
		}
	}
	return ""
}

// logged returns a sequence before which a logger has all of an input.
func (j *orderJudge) logged(in *orderInput) (end transport.Sequence) {
	for _, l := range j.group.loggers {
		for _, t := range in.copies {
			if held := l.holds(t.stream); len(held) > 0 && held[0].First == 1 {
				end = max(end, t.whole(held[0].Last))
			}
		}
	}
	return end
}

// stopped takes a member that has stopped by itself.
func (j *orderJudge) stopped(s *sequencer) {
	j.group.tell("%s stops: %v", s.host.name, s.refusal)
	if !s.mayBeRefused && s.spoilt == 0 {
		j.group.fail("no sound member is refused", "%s has stopped: %v", s.host.name, s.refusal)
	}
}

func (j *orderJudge) noteWarnings(r *sequencerRun) {
	j.mayHaveDropped = j.mayHaveDropped || r.post.node.warned("no logger has confirmed")
}

// checkAlone looks at a member that has heard nobody for a while.
func (j *orderJudge) checkAlone(s *sequencer) {
	if !s.running() || s.run.post.node.paused || j.group.now-s.run.post.node.awake < 2*time.Second {
		return
	}
	if r := s.report(); r.Quorum || r.Waiting == "" {
		j.group.fail("no majority is told", "%s is cut off, and says quorum %t, waiting %q", s.host.name, r.Quorum, r.Waiting)
	}
}

// orderReader is a subscriber of the output, from its start.
type orderReader struct {
	*tap
	due  int // the next sequence
	lost int
	// hasCaughtUp is for a replay.
	hasCaughtUp bool
}

func (j *orderJudge) check(u *orderReader, out deliver.Outcome) {
	w, m := j.group.world, &u.message
	w.digestOutcome(u.node.host, out, m)
	switch {
	case out.Message && (m.Stream != j.feed || int(m.Sequence) != u.due || !j.order[u.due-1].equals(m)):
		w.fail("every subscriber sees the one order", "%s gets %s when %d is due", u.node.name, m, u.due)
	case out.Message:
		w.Messages++
		u.due++
	case out.Gap != nil && out.Gap.Last != 0:
		w.tell("%s: %v", u.node.name, out.Gap)
		u.lost += int(out.Gap.Count())
		u.due = max(u.due, int(out.Gap.Last)+1)
	case out.Event == deliver.NameReused, out.Event == deliver.CopiesDiffer:
		w.fail("copies that agree are not reported", "%s is told that the order's copies differ, or reuse its name", u.node.name)
	case out.Event == deliver.CaughtUp:
		u.hasCaughtUp = true
	}
}
