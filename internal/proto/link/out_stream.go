package link

import (
	"slices"
	"time"

	"github.com/seqcast/seqcast/internal/proto/presence"
	"github.com/seqcast/seqcast/internal/proto/recv"
	"github.com/seqcast/seqcast/internal/proto/wire"
	"github.com/seqcast/seqcast/transport"
)

const (
	// A stream's window is at least minWindow datagrams, so that it can always move.
	minWindow = 8
	maxWindow = 1 << 14
	// heldOverhead is about what a waiting datagram costs beside its bytes.
	heldOverhead = 64
	// A map never shrinks, so one that has held over keptEntries is replaced when it is empty.
	keptEntries = 1024
	// turnFrames bounds what one stream sends before the others get a turn.
	turnFrames = 16
	// seenStep is how much longer a publisher must have run for that to be news.
	seenStep = 500 * time.Millisecond
	// retryAfter is the pause before a running publisher that has not answered is asked again.
	retryAfter = 100 * time.Millisecond
)

// outState is where a stream is on its way across.
//
//	found --> offered --> wanted --> admitted --> flowing --> removed (from any state)
//	  ^          |
//	  '- echoed -'
type outState uint8

const (
	found    outState = iota // its offer has yet to be sent, or it is known by name alone
	echoed                   // this site has it only from the far one
	offered                  // In has yet to answer
	wanted                   // it waits its turn
	admitted                 // its first status has yet to be sent
	flowing
	removed
)

// outStream holds a stream's datagrams until the connection takes them.
type outStream struct {
	*recv.Stream
	out     *Out
	state   outState
	far     stage
	index   int // in Out.streams
	line    *line
	isReady bool // it is in Out.ready
	wasOver bool // when its line was last ordered

	// next is the first datagram that the far site knows nothing of. From there on, all leaves in order.
	next     wire.Number
	held     map[wire.Number][]byte
	mostHeld int
	lost     wire.Set
	largest  int
	// late is datagrams below next, for holes that the far site has. They leave as they come.
	late       [][]byte
	isFetching bool

	echo echoWait

	// What the far site may be told so far, and what it was last told.
	lastTime     wire.Time
	mark         wire.Mark
	refusalMark  wire.Mark
	told         doneStream
	toldSources  wire.LogSet
	gapIsUnended bool // the last thing sent was a loss, which needs a mark
}

func cost(datagram []byte) int { return len(datagram) + heldOverhead }

// Window implements recv.Follower. It takes half of the memory that is free, and reaches back for the far site's holes.
func (s *outStream) Window() wire.Range {
	room := s.out.free / 2 / (max(s.largest, transport.DefaultMTU) + heldOverhead)
	span := wire.Number(min(max(room, minWindow), maxWindow))
	w := wire.Range{First: s.next, Last: s.next + span - 1}
	holes := s.Tracker.Holes()
	if len(holes) > 0 && holes[0].First < s.next && len(s.late) < int(span) {
		w.First = 1
	}
	return w
}

// Accept implements recv.Follower.
func (s *outStream) Accept(_ wire.Time, in *presence.Input) {
	n, datagram := in.Header.Number, slices.Clone(in.Datagram)
	s.largest = max(s.largest, len(datagram))
	s.out.free -= cost(datagram)
	if n < s.next {
		s.late = append(s.late, datagram)
	} else {
		s.held[n] = datagram
		s.mostHeld = max(s.mostHeld, len(s.held))
	}
	if n <= s.next {
		s.enqueue()
	}
}

// Lose implements recv.Follower. A publisher that runs is asked until it answers.
func (s *outStream) Lose(now wire.Time, lost wire.Range, cause transport.Cause) {
	if cause != transport.CauseExpired && !s.Finished() {
		s.Tracker.Reopen(lost, now)
		s.out.Recv.Recheck(s.Stream, now.Add(retryAfter))
		return
	}
	s.lost.Add(lost)
	s.enqueue()
}

// Marked implements recv.Follower.
func (s *outStream) Marked(mark wire.Mark) { s.refusalMark = mark }

// Located implements recv.Follower. In says where to start.
func (*outStream) Located(wire.Time, wire.Mark) {}

// Changed implements recv.Follower.
func (s *outStream) Changed(now wire.Time) {
	if s.state == found && s.line == nil && s.IsDescribed() {
		s.out.enter(s)
	}
	if over := s.isOver(now); over != s.wasOver || s.IsForked() {
		s.wasOver = over
		s.out.reorder(s.line)
	}
	s.enqueue()
}

func (s *outStream) enqueue() {
	waits := s.state == offered || s.state == wanted || s.state == removed
	if !s.isReady && !waits {
		s.isReady = true
		s.out.ready = append(s.out.ready, s)
	}
}

func (s *outStream) onWant(now wire.Time, m *want) {
	switch {
	case s.state == offered:
		s.state = wanted
		s.far = m.stage
		s.next = m.last + 1
		s.held = map[wire.Number][]byte{}
		s.out.reorder(s.line)
	case s.isFetching && m.last >= s.next:
		s.skipTo(now, m.last)
	default:
		return
	}
	if m.stage == stageNew {
		return
	}
	s.fetch(now)
	for _, hole := range m.holes {
		s.Tracker.Reopen(hole, now)
	}
	s.out.Recv.Recheck(s.Stream, now)
	s.admit(now)
	if s.far == stageFinished && s.next > s.Last {
		s.out.leave(s)
	}
}

// skipTo drops what another bridge has brought meanwhile.
func (s *outStream) skipTo(now wire.Time, last wire.Number) {
	s.out.Recv.Forgo(now, s.Stream, last)
	s.Last = max(s.Last, last)
	s.lost.Remove(wire.Range{First: s.next, Last: last})
	s.next = last + 1
	for n := range s.held {
		if n <= last {
			s.take(n)
		}
	}
}

func (s *outStream) onDecline(now wire.Time, m *decline) {
	if s.state == found || s.state != offered && !m.forGood {
		return
	}
	s.told.isRefused = m.forGood
	if s.state == offered && s.told.isOutdated(now, s.Stream) {
		s.state = found // the answer is to an offer that no longer holds
		s.enqueue()
		return
	}
	s.out.remove(s, s.told)
}

// fetch begins to gather a wanted stream's datagrams.
func (s *outStream) fetch(now wire.Time) {
	if s.state >= wanted && !s.isFetching {
		s.isFetching = true
		s.out.Recv.Start(now, s.Stream, s.next-1)
	}
}

func (s *outStream) admit(now wire.Time) {
	s.fetch(now)
	s.state = max(s.state, admitted)
	s.enqueue()
}

func (s *outStream) take(n wire.Number) []byte {
	datagram := s.held[n]
	if datagram != nil {
		delete(s.held, n)
		s.out.free += cost(datagram)
	}
	if len(s.held) == 0 && s.mostHeld > keptEntries {
		s.held = map[wire.Number][]byte{}
		s.mostHeld = 0
	}
	return datagram
}

func (s *outStream) release() {
	s.state = removed
	for n := range s.held {
		s.take(n)
	}
	for _, datagram := range s.late {
		s.out.free += cost(datagram)
	}
	s.late = nil
}

func (s *outStream) behind() uint64 {
	if s.state < wanted || s.next > s.Last {
		return 0
	}
	return uint64(s.Last-s.next) + 1
}
