package recv

import (
	"cmp"
	"time"

	"github.com/seqcast/seqcast/internal/proto/contract"
	"github.com/seqcast/seqcast/internal/proto/presence"
	"github.com/seqcast/seqcast/internal/proto/wire"
	"github.com/seqcast/seqcast/transport"
)

// onStatus takes what a publisher or a logger says of a stream.
func (r *Receiver) onStatus(now wire.Time, in *presence.Input, status *wire.Status, holdoff time.Duration) {
	s := r.streams[status.Stream]
	from := r.byID(in.Header.Sender())
	fresh := s == nil
	if fresh {
		s = r.offer(now, in, from, status)
		if s == nil {
			return
		}
	} else if !s.plausible(now, status.Last) {
		r.ep.Counts.Malformed++
		return
	}
	own := in.Header.Sender() == status.Publisher
	described := !fresh && s.IsDescribed()
	r.mergeCrossing(now, s, status, own)
	// An announcement on the control group proves nothing about the stream's own group.
	onGroup := (own || status.Crossing != nil && !s.isEcho(status)) && in.From.Via == contract.ViaGroup && status.Heartbeat
	s.merge(now, status, own)
	// One of two logs has had its clock set. A stream that seems too old would be started too late.
	if skew := status.Clock.Sub(now); s.phase != receiving && s.publisher == nil && s.skew-skew > maxLateness {
		s.skew = skew
	}
	r.reviewRestart(now, s, status, in, from)
	r.learnLogs(status, own)
	r.learnBridges(s)
	if own {
		r.attach(now, s, in, holdoff)
	} else if from != nil {
		r.noteReported(s, from)
	}
	if fresh && !own {
		r.attachKnown(now, s)
	}
	if s.phase == receiving && s.Last > s.Tracker.Highest() {
		due := r.firstAsk(now, s)
		if !onGroup && now.Sub(s.heard) < staleAfter {
			due = due.Add(maxOvertake)
		}
		s.Tracker.Extend(s.Last, now, due)
		r.Recheck(s, due)
	}
	if onGroup {
		r.noticeMissed(s, status.Last)
		r.noteProgress(now, s, in.From.Net, status.Last)
		r.heardOnGroup(now, s)
	}
	if !described && s.Predecessor != (transport.StreamID{}) {
		r.linkPredecessor(now, s)
	}
	r.reviewAbandoned(now, s)
	s.follower.Changed(now)
}

func (s *Stream) merge(now wire.Time, status *wire.Status, own bool) {
	if !s.IsDescribed() {
		s.Descriptor = status.Descriptor
		s.skew = status.Clock.Sub(now)
		s.Alive = now.Add(-status.Silence)
	}
	if own {
		s.skew = status.Clock.Sub(now)
		s.WantAck, s.Sparse = status.WantAck, status.Sparse
		s.noteClock(status.Clock)
	}
	if status.Last > s.Last {
		s.Last, s.grew = status.Last, now
	}
	if status.Mark.Number > s.Mark.Number {
		s.Mark = status.Mark
	}
	s.First = max(s.First, status.First)
	s.LastTime = max(s.LastTime, status.LastTime)
	if !s.isEcho(status) {
		s.Alive = max(s.Alive, now.Add(-status.Silence))
	}
	s.Ended = s.Ended || status.Ended
	s.Logs = s.Logs.Union(status.Logs)
	s.Journal = cmp.Or(s.Journal, status.Journal)
}
