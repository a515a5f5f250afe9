package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/seqcast/seqcast/internal/wire"
	"github.com/seqcast/seqcast/transport"
)

const (
	// convergeWithin allows for a logger's slowest retry, and then for its peers'.
	convergeWithin = 150 * time.Second
	// stableWithin is well inside the time for which a publisher keeps an ended stream.
	stableWithin = 25 * time.Second
	// endHeard is for how long a publisher surely repeats an end.
	endHeard = 9 * time.Second
)

// converge ends the streams, stops the faults, and waits for everyone to have everything.
func (w *world) converge() {
	w.tell("the faults stop")
	w.weather, w.drop, w.healed = weather{}, nil, w.now
	for _, p := range w.publishers {
		if p.running() {
			p.endAll()
		}
	}
	for wait := 50 * time.Millisecond; ; wait = min(2*wait, time.Second) {
		w.run(wait)
		check, detail := w.lagging()
		if check == "" {
			return
		}
		if w.now-w.healed > convergeWithin {
			w.fail(check, "%s", detail)
		}
	}
}

// lagging names something that has not converged, if there is anything.
func (w *world) lagging() (check, detail string) {
	for _, s := range w.streams {
		for _, u := range w.subscribers {
			if u.running() && !u.refused && u.node.ep.Topics.Match(s.Topic) && !u.finished(s) {
				return "subscribers finish", fmt.Sprintf("%s is at %+v of %s, which it is owed from %d and loggers have up to %d", u.node.name, u.tracks[s], s.name, u.owed(s), w.recorded(s))
			}
		}
		for _, l := range w.loggers {
			if !l.running() || !l.records(s) {
				continue
			}
			if lacks := l.lacks(s); len(lacks) > 0 {
				return "loggers hold the same", fmt.Sprintf("%s lacks %v of %s", l.node.name, lacks, s.name)
			}
		}
	}
	for _, u := range w.subscribers {
		if u.running() && !u.refused && u.machine.Behind() {
			return "subscribers finish", u.node.name + " never says that it has caught up"
		}
	}
	for _, p := range w.publishers {
		if !p.running() {
			continue
		}
		s := p.unstable()
		if s != nil && w.now-w.healed > stableWithin && s.ended+2*stableWithin > w.now {
			w.fail("stability is reached", "%s does not learn that loggers have synced %s", p.node.name, s.name)
		}
		if s != nil {
			return "stability is reached", fmt.Sprintf("%s does not learn that loggers have synced %s", p.node.name, s.name)
		}
	}
	// Reading finds damage that nobody has noticed yet, which must then be mended too.
	for _, l := range w.loggers {
		for _, s := range w.streams {
			if l.running() && !slices.Equal(l.holds(s), l.read(l.recorder.Store, s, wire.Range{First: 1, Last: wire.MaxNumber})) {
				if !l.flipped {
					w.fail("loggers hold the same", "%s cannot read all that it claims of %s", l.node.name, s.name)
				}
				return "loggers hold the same", l.node.name + " keeps finding damage"
			}
		}
	}
	return "", ""
}

// announced reports whether the publisher has told everyone of the stream since the faults stopped.
func (w *world) announced(s *stream) bool {
	return s.publisher.running() && s.ended+endHeard > w.healed
}

// recorded returns the sequence below which some running logger knows that messages exist.
func (w *world) recorded(s *stream) transport.Sequence {
	var highest wire.Number
	for _, l := range w.loggers {
		if !l.running() {
			continue
		}
		if held := l.holds(s); len(held) > 0 {
			highest = max(highest, held[len(held)-1].Last)
		}
	}
	return s.whole(highest)
}

func (u *subscriber) finished(s *stream) bool {
	t, known := u.tracks[s], u.w.recorded(s)
	if u.w.announced(s) {
		known = s.next()
	}
	if t.begun && !t.ended && !t.abandoned && u.machine.Recv.Find(s.Stream) != nil {
		return false
	}
	return t.ended || max(t.next, u.owed(s)) >= known && (t.abandoned || !t.delivered)
}

// lacks returns what others can give the logger of a stream.
func (l *logger) lacks(s *stream) (lacks wire.Set) {
	if l.w.mild && l.w.announced(s) && len(s.datagrams) > 0 {
		lacks.Add(wire.Range{First: 1, Last: wire.Number(len(s.datagrams))})
	}
	for _, peer := range l.w.loggers {
		if peer.running() {
			for _, r := range peer.holds(s) {
				lacks.Add(r)
			}
		}
	}
	synced, _ := l.recorder.Store.Synced(s.Stream, nil)
	for _, r := range append(synced, l.recorder.Store.Expired(s.Stream, nil)...) {
		lacks.Remove(r)
	}
	return lacks
}
