package deliver

import (
	"slices"

	"github.com/seqcast/seqcast/internal/proto/wire"
	"github.com/seqcast/seqcast/internal/read/timeline"
	"github.com/seqcast/seqcast/nak"
)

// The copies of a feed give one message different times. A timed subscription goes by the earliest,
// which does not depend on what arrives first: a merge reads the copies in time order too, and
// a feed has reached the end only when every copy has.

// feedTime is a feed's part in a timed subscription.
type feedTime struct {
	inTimeline bool
	// hasStopped means that copies were let go at the end, so that the feed is not over when it has none.
	hasStopped bool
}

// copyPlace orders the copies of one feed.
func (s *stream) copyPlace() timeline.Place {
	place := timeline.Place{Stream: s.Stream.Stream}
	if len(s.copy.parked.items) == 0 { // else their time has come before
		place.Time = s.nextTime()
	}
	return place
}

// earliestCopy returns the first copy in time that may deliver, or nil, and the place of the second.
func (f *feed) earliestCopy() (earliest *stream, second timeline.Place) {
	first := timeline.End
	second = timeline.End
	lacks := f.lacksBeforeEnd()
	for _, s := range f.copies {
		if s.copy.isHeldBack {
			continue
		}
		switch place := s.copyPlace(); {
		case place.Time > s.until() && !lacks: // where clocks differ, that may be before the others' times
		case place.Before(first):
			earliest = s
			first, second = place, first
		case place.Before(second):
			second = place
		}
	}
	return earliest, second
}

// copyTurn returns how much of a copy may be handed over.
func (s *stream) copyTurn() turn {
	f := s.feed
	t := turn{through: nak.Never, until: s.until()}
	if s.sub.ByTime {
		_, second := f.earliestCopy()
		t.through = min(s.sub.timeline.Limit().LastTimeOf(f.id), second.LastTimeOf(s.Stream.Stream))
	}
	t.stepwise = slices.ContainsFunc(f.copies, (*stream).isAhead) // as any step may bring that copy level
	if f.lacksBeforeEnd() {
		t.until = nak.Never
	}
	return t
}

// resumedAt returns the time from which a copy that is ahead has messages again, or 0 if that is unknown.
func (s *stream) resumedAt() wire.Time {
	if s.First > s.feed.next {
		return s.Start
	}
	return s.copy.sent
}

// lacksBeforeEnd reports whether a copy has messages from before the end, which wait for some that it lacks.
// The others then supply those, however late they sent them.
func (f *feed) lacksBeforeEnd() bool {
	return slices.ContainsFunc(f.copies, func(s *stream) bool {
		return s.isAhead() && s.resumedAt() != 0 && s.resumedAt() <= s.until()
	})
}

// giveEarliest is giveCopy for a merge. It also reports whether the feed waits only for its time to come.
func (sub *Subscription) giveEarliest(now wire.Time, r *Reader, f *feed) (gave, isEarly bool) {
	for {
		s, _ := f.earliestCopy()
		if s == nil || !s.isLocated() {
			return false, false
		}
		before := s.nextTime()
		if s.give(now, r) {
			f.flowed = true
			return true, false
		}
		r.stream = nil
		r.assembly = nil
		if s.nextTime() <= before { // else it has dropped duplicates
			return false, s.heldAt(s.next) != nil
		}
	}
}

// nextTime returns a time that the feed's next message is not before, and the copy that it waits for, if any.
func (f *feed) nextTime() (wire.Time, *stream) {
	if len(f.copies) == 0 || len(f.news) > 0 {
		return 0, nil
	}
	if f.next == 0 {
		first := slices.MinFunc(f.copies, func(a, b *stream) int { return int(a.Start.Sub(b.Start)) })
		return first.Start, nil
	}
	s, _ := f.earliestCopy()
	if s == nil {
		return 0, nil
	}
	next := s.copyPlace().Time
	for _, other := range f.copies {
		// If the idle one never supplies what that lacks, a gap and that copy's messages are next.
		if other.isAhead() && s.isIdle() {
			next = min(next, other.resumedAt())
		}
	}
	return next, s
}

// mergeFeed enters a feed in the timeline. It finds its place when it is first looked at.
func (sub *Subscription) mergeFeed(now wire.Time, f *feed) {
	for _, s := range f.copies {
		sub.newest = max(sub.newest, s.LastTime)
	}
	if f.due <= now {
		f.due = 0
	}
	if !f.inTimeline {
		f.inTimeline = true
		sub.timeline.Add(timeline.Place{Stream: f.id}, &f.self)
	}
}

// fillFeedByTime reads a feed that is first in the timeline. With nothing given, it reports whether another may be first now.
func (sub *Subscription) fillFeedByTime(now wire.Time, r *Reader, f *feed, at wire.Time) (gave, moved bool) {
	next, _ := f.nextTime()
	if isUpcoming := f.next == 0 && next > at; isUpcoming && !f.hasReachedEnd(now) {
		sub.timeline.Move(next)
		return false, true
	}
	if sub.fillFeed(now, r, f) {
		return true, false
	}
	next, awaited := f.nextTime()
	switch {
	case len(f.copies) == 0 && !f.isWaiting():
		f.inTimeline = false
		sub.timeline.Remove()
	case next > at:
		sub.timeline.Move(next)
	default:
		if awaited != nil {
			sub.noteHeld(awaited, at)
		}
		return false, false
	}
	return false, true
}

// hasReachedEnd reports whether all that the copies have next lies past the end.
func (f *feed) hasReachedEnd(now wire.Time) bool {
	if len(f.copies) == 0 || len(f.news) > 0 {
		return false
	}
	if f.next == 0 {
		return !slices.ContainsFunc(f.copies, func(s *stream) bool { return s.Start <= s.until() })
	}
	goesOn := false // some copy may have the next sequence, so it is no gap
	earlierRun := f.earliestUnreadRun(now)
	for _, s := range f.copies {
		// One that waits for an earlier run is not read. It is past the end if that run is, whatever its own clock says.
		if s.isAhead() || s.beganAfter(earlierRun) {
			continue
		}
		if s.state == closed || s.copyPlace().Time <= s.until() {
			return false
		}
		goesOn = true
	}
	return goesOn && !f.lacksBeforeEnd()
}

// stopFeed lets go of a feed's copies once it has reached the end, and reports whether it has nothing more for the reader.
func (sub *Subscription) stopFeed(now wire.Time, f *feed) bool {
	if sub.Until.At == 0 || !f.hasReachedEnd(now) {
		return false
	}
	// A reused name looks like a feed with nothing new.
	if f.next != 0 {
		if sub.reviewReuse(now, f); len(f.news) > 0 {
			return false
		}
		if !f.isJudged && sub.Recv.Listing(f.topic) {
			sub.lookAgain(now, f)
			return true
		}
	}
	f.hasStopped = true
	f.due = 0
	for len(f.copies) > 0 {
		s := f.copies[0]
		if s.isLocated() {
			sub.Cursor.Streams[s.Stream.Stream] = s.entry(now)
		}
		sub.leaveUnread(now, s)
	}
	return true
}
