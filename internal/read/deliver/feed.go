package deliver

import (
	"maps"
	"slices"
	"time"

	"github.com/seqcast/seqcast/internal/proto/cursor"
	"github.com/seqcast/seqcast/internal/proto/wire"
	"github.com/seqcast/seqcast/internal/topic/feedid"
	"github.com/seqcast/seqcast/nak"
	"github.com/seqcast/seqcast/transport"
)

// A feed is one stream to the application, and its copies are streams to the network. The reader is
// given one copy at a time, with the feed's next sequence as what it wants. So against that sequence a copy is:
//
//	behind   its messages are duplicates, and are passed over          feed_copy.go
//	level    it delivers
//	ahead    it lacks the sequence, and is held back until it is level
//
// When none can deliver and one is ahead, feed_gap.go says whether that is a gap.

// A feed that waits is looked at again after a quarter of the wait so far, within these bounds.
const (
	minFeedPoll = 200 * time.Microsecond
	maxFeedPoll = 250 * time.Millisecond
)

// feed is a redundant feed that is being read, or that the cursor lists.
type feed struct {
	// self stands for the feed in the ready queues. The reader takes the feed's own gaps and events with its assembly.
	self   stream
	id     transport.StreamID
	topic  string
	copies []*stream
	turn   int // the copy to try first
	// next is the sequence to deliver, as of the reader's last turn, or 0 until the start is known.
	next   transport.Sequence
	flowed bool // the reader has been given data, so the feed cannot lose its turn

	waitingSince wire.Time // at next, or 0
	due          wire.Time // when to look again, or 0 unless it waits
	isListed     bool      // in feeds.waitingFeeds

	feedStart // feed_start.go
	feedGaps  // feed_gap.go
	feedNews  // feed_news.go
	history   // feed_reuse.go
	samples   // feed_sample.go
	feedTime  // timed_feed.go
}

// feeds is a subscription's redundant feeds.
type feeds struct {
	feedByID     map[transport.StreamID]*feed
	waitingFeeds []*feed
}

func (sub *Subscription) feedNamed(id transport.StreamID) *feed {
	f := sub.feedByID[id]
	if f == nil {
		f = &feed{id: id}
		f.self = stream{sub: sub, feed: f, state: located, queue: 1, assembly: assembly{stream: id}}
		sub.feedByID[id] = f
	}
	return f
}

func (f *feed) setTopic(topic string) {
	if f.topic == "" {
		f.topic = topic
		f.self.assembly.topic = topic
	}
}

// joinFeed makes a stream a copy of its feed, if its id says that it is one.
func (sub *Subscription) joinFeed(now wire.Time, s *stream) {
	id, isCopy := feedid.Of(s.Stream.Stream)
	if !isCopy {
		return
	}
	f := sub.feedNamed(id)
	f.setTopic(s.Topic)
	f.self.queue = s.queue
	f.copies = append(f.copies, s)
	s.feed = f
	s.copy = &feedCopy{run: &run{id: s.Stream.Stream}, isHeldBack: true}
	s.reviewLead(now)
	entry, listed := sub.Cursor.Streams[s.Stream.Stream]
	s.resumed = listed && f.begun
	if entry.State == cursor.Abandoned {
		sub.doubt(now, f)
	}
}

// leaveFeed takes a stream that is being dropped from among its feed's copies.
func (sub *Subscription) leaveFeed(s *stream) {
	f := s.feed
	f.copies = slices.DeleteFunc(f.copies, func(other *stream) bool { return other == s })
	if len(f.copies) == 0 && f.next == 0 {
		delete(sub.feedByID, f.id)
	}
	f.self.enqueue()
}

// forgetFeeds lets go of the finished feeds that the cursor no longer lists.
func (sub *Subscription) forgetFeeds() {
	maps.DeleteFunc(sub.feedByID, func(id transport.StreamID, f *feed) bool {
		return len(f.copies) == 0 && f.self.assembly.state != cursor.Reading && !sub.Cursor.Lists(id)
	})
}

// fillFeed gives the reader the feed's next items, and reports whether there are any.
func (sub *Subscription) fillFeed(now wire.Time, r *Reader, f *feed) bool {
	f.due = 0
	switch {
	case sub.feedByID[f.id] != f:
		return false
	case !sub.open:
		sub.lookAgain(now, f)
		return false
	}
	if sub.stopFeed(now, f) || f.hasStopped && len(f.copies) == 0 {
		return false
	}
	sub.reviewCopies(now, f)
	if len(f.news) == 0 && f.hasTurn() {
		for _, s := range f.copies {
			sub.schedule(s)
		}
		if sub.findStart(now, f) {
			gave, isEarly := sub.giveCopy(now, r, f)
			if gave || sub.stopFeed(now, f) {
				return gave
			}
			if isEarly {
				f.waitingSince = 0
			} else {
				sub.reviewGap(now, f)
			}
		}
	}
	if len(f.news) == 0 {
		return false
	}
	r.items = append(r.items, f.news...)
	f.news = f.news[:0]
	r.stream = &f.self
	r.assembly = &f.self.assembly
	r.assembly.want = f.next
	r.assembly.parsed = f.next
	return true
}

// hasTurn reports whether the feed waits for no other stream. It goes as soon as any of its copies may.
func (f *feed) hasTurn() bool {
	return f.flowed || len(f.copies) == 0 || slices.ContainsFunc(f.copies, func(s *stream) bool { return s.hasTurn })
}

// giveCopy gives the reader the next items of a copy that is not held back, if one has any.
// isEarly means that one has, and that a merge by time is not ready for them.
func (sub *Subscription) giveCopy(now wire.Time, r *Reader, f *feed) (gave, isEarly bool) {
	earlierRun := f.earliestUnreadRun(now)
	for _, s := range f.copies {
		heldBack := s.isAhead() || s.beganAfter(earlierRun)
		if s.copy.isHeldBack && !heldBack {
			sub.Recv.Recheck(s.Stream, now) // its window has grown
		}
		s.copy.isHeldBack = heldBack
	}
	if sub.ByTime {
		return sub.giveEarliest(now, r, f)
	}
	for range f.copies {
		f.turn = (f.turn + 1) % len(f.copies)
		if s := f.copies[f.turn]; s.isLocated() && !s.copy.isHeldBack && s.give(now, r) {
			f.flowed = true
			return true, false
		}
	}
	r.stream = nil
	r.assembly = nil
	return false, false
}

// follow brings the feed up to what the reader has returned of the items in its hands.
func (f *feed) follow(r *Reader) {
	if r.assembly.want > f.next {
		f.next = r.assembly.want
		f.waitingSince = 0
	}
	f.begun = f.begun || r.assembly.hasTold
}

// takeBackFeed ends the reader's turn with a feed or one of its copies.
func (sub *Subscription) takeBackFeed(now wire.Time, r *Reader) {
	s, f := r.stream, r.stream.feed
	f.follow(r)
	if s.copy != nil {
		s.takeBack(now, r)
	} else {
		f.toldMissed(r.items)
		if f.self.assembly.state != cursor.Reading {
			sub.finish(now, f.id, f.entry())
		}
	}
	f.self.enqueue()
}

// lookAgain notes that a feed waits for something that may come with no datagram.
func (sub *Subscription) lookAgain(now wire.Time, f *feed) {
	f.due = now.Add(min(max(f.waited(now)/4, minFeedPoll), maxFeedPoll))
	if !f.isListed {
		f.isListed = true
		sub.waitingFeeds = append(sub.waitingFeeds, f)
	}
}

// waited returns how long the feed has waited at its next sequence, and begins that wait if there is none.
func (f *feed) waited(now wire.Time) time.Duration {
	if f.waitingSince == 0 {
		f.waitingSince = now
	}
	return now.Sub(f.waitingSince)
}

func (f *feed) isWaiting() bool { return f.due != 0 }

// wakeFeeds queues the feeds whose time has come, and returns when the next one's does.
func (sub *Subscription) wakeFeeds(now wire.Time) wire.Time {
	due := nak.Never
	sub.waitingFeeds = slices.DeleteFunc(sub.waitingFeeds, func(f *feed) bool {
		f.isListed = f.isWaiting()
		if f.isListed && f.due <= now {
			f.self.enqueue()
		} else if f.isListed {
			due = min(due, f.due)
		}
		return !f.isListed
	})
	return due
}
