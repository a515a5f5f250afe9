package deliver

import (
	"slices"

	"github.com/seqcast/seqcast/internal/proto/wire"
	"github.com/seqcast/seqcast/internal/topic/feedid"
	"github.com/seqcast/seqcast/nak"
	"github.com/seqcast/seqcast/transport"
)

// A copy that began after all earlier ones were over, and below their end, may be another numbering under
// the same name. That goes by when the copies ran, not when they are read, so a replay finds it too.

// maxPastRuns bounds the spent copies that a feed remembers. The one that was found first makes room.
const maxPastRuns = 64

// run is when a copy ran, on our clock, and what sequences it spans.
type run struct {
	id           transport.StreamID
	since, until wire.Time
	first, end   transport.Sequence
	isInHistory  bool
	isDescribed  bool
	isOver       bool
	wasEnded     bool
	isJudged     bool // as far as the runs that are known go
	isReported   bool
}

// history is the runs of a feed's copies.
type history struct {
	runs     []*run
	isJudged bool // all of them
}

func (h *history) addRun(r *run) {
	h.runs = slices.DeleteFunc(h.runs, func(old *run) bool { return old.id == r.id })
	h.runs = append(h.runs, r)
	r.isInHistory = true
	h.isJudged = false
	for _, other := range h.runs {
		other.isJudged = other.isReported
	}
}

// reviewLead keeps the best measure of a copy's clock. A status that is read late makes its lead seem less than it is.
func (s *stream) reviewLead(now wire.Time) {
	if !s.IsDescribed() {
		return
	}
	c, d := s.copy, lead(s.Stream)
	if d < 0 && -d <= s.sub.ep.PausedFor(now) {
		d = 0 // the pause explains it
	}
	if c.hasLead && s.isLocated() {
		d = max(d, c.lead)
	}
	c.lead = d
	c.hasLead = true
}

func (s *stream) began() wire.Time { return s.Start.Add(-s.copy.lead) }

func (s *stream) beganAfter(t wire.Time) bool { return s.IsDescribed() && t < s.began() }

// ranUntil returns when a copy was last known to run. A publisher outlives a stream that it has ended.
func (s *stream) ranUntil() wire.Time {
	last := max(s.LastTime, s.Start).Add(-s.copy.lead)
	if s.Ended {
		return last
	}
	return max(last, s.Alive)
}

func (s *stream) updateRun(now wire.Time) {
	c := s.copy
	if c.isDescribed = s.IsDescribed(); !c.isDescribed {
		c.isJudged = true
		c.until = s.sub.Cursor.Streams[c.id].Alive
		return
	}
	c.since = s.began()
	c.until = s.ranUntil()
	c.first = s.First
	c.end = max(s.Mark.Next, s.front())
	c.isOver = s.isOver(now)
	c.wasEnded = s.Ended
}

// reviewReuse reports the copies that began below the end of a finished feed.
func (sub *Subscription) reviewReuse(now wire.Time, f *feed) {
	for _, s := range f.copies {
		if !s.copy.isInHistory {
			f.addRun(s.copy.run)
		}
	}
	if f.isJudged || sub.Recv.Listing(f.topic) {
		return
	}
	for _, s := range f.copies {
		s.updateRun(now)
	}
	f.isJudged = true
	for _, r := range f.runs {
		if r.isJudged {
			continue
		}
		var end transport.Sequence
		end, r.isJudged = f.endBefore(r)
		f.isJudged = f.isJudged && r.isJudged
		if r.isJudged && r.first < end && !feedid.Repeats(r.id) {
			r.isReported = true
			f.tellOfCopy(NameReused, r.id)
			sub.warnOfCopy("a copy began below the end of a finished feed, and its messages before that sequence are dropped as duplicates; give a feed that starts again a new name", f, r.id, end)
		}
	}
	for len(f.runs) > len(f.copies)+maxPastRuns {
		i := slices.IndexFunc(f.runs, func(r *run) bool { return sub.find(r.id) == nil })
		f.runs = slices.Delete(f.runs, i, i+1)
	}
}

// ranBeside reports whether a copy still ran when a later one began. One that died may have run
// until its next heartbeat was due. A copy that starts the numbering again gets no benefit of that doubt.
func (r *run) ranBeside(later *run) bool {
	if rejoins := later.first > max(r.first, 1); rejoins && !r.wasEnded {
		return later.since.Sub(r.until) <= beatInterval
	}
	return r.until >= later.since
}

// endBefore returns where the feed had finished when a copy began, or 0 if it had not.
func (h *history) endBefore(r *run) (end transport.Sequence, known bool) {
	known = true
	for _, other := range h.runs {
		switch {
		case other == r, other.since >= r.since:
		case other.ranBeside(r):
			return 0, true
		case !other.isDescribed, !other.isOver:
			known = false
		case other.end > other.first:
			end = max(end, other.end)
		}
	}
	return end, known
}

// earliestUnreadRun returns the earliest end of a copy that is over and may have the feed's next sequence.
// One that began after that is held back, so that a replay does not mix the two if the name was reused.
func (f *feed) earliestUnreadRun(now wire.Time) wire.Time {
	earliest := nak.Never
	for _, s := range f.copies {
		mayHaveNext := s.Mark.Next > f.next || s.Mark.Number < s.Last
		if s.isOver(now) && s.IsDescribed() && mayHaveNext && s.hasMore() && !s.isAhead() {
			earliest = min(earliest, s.ranUntil())
		}
	}
	return earliest
}
