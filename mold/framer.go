package mold

import (
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/seqcast/seqcast/nak"
	"github.com/seqcast/seqcast/transport"
)

const (
	heartbeatEvery = time.Second
	// endEvery is how often the end of a session is repeated.
	endEvery = 250 * time.Millisecond
	// earlyBeats is how many heartbeats come before a session's first message,
	// so that a handler which loses the first packet knows that it has.
	earlyBeats = 3
)

// served is one session that an Out sends.
type served struct {
	session Session
	// open is the packet being filled. Its next is the session's next sequence.
	open    run
	numbers numbering
	recent  shelf
	// source is nil until a message comes with an exchange's session.
	source *source

	beatAt, endedAt nak.Time
	ended           bool
}

// source is the exchange's session that is being passed on, and its next message.
type source struct {
	session Session
	next    transport.Position
}

// framer numbers a topic's messages and packs them. It has no sockets, clock or goroutines.
type framer struct {
	name         string // of the one session, or empty to follow the source
	room, memory int    // bytes for the messages of a packet, and for recent packets
	linger       time.Duration
	send         func(datagram []byte)
	began        func(session Session, first transport.Sequence)
	// previous has ended, and still answers requests.
	current, previous *served
	// former is the exchange's last session, which a second gateway may still be publishing.
	former  *source
	stats   OutStats
	scratch []byte
}

// start lets a session that has a name send heartbeats before its first message.
func (f *framer) start(now nak.Time) {
	if f.name != "" {
		f.current = &served{session: padSession(f.name), open: run{first: 1, next: 1}, beatAt: now.Add(heartbeatEvery)}
	}
}

// message adds a message to the open packet. One that is too large uses up its sequence.
func (f *framer) message(now nak.Time, m *transport.Message) error {
	session, sourced := SessionOf(m)
	if sourced && f.repeats(session, m.Sequence) {
		f.stats.Repeated++
		return nil
	}
	if s := f.current; s != nil && sourced && (s.source == nil || s.source.session != session) {
		if f.former, s.source = s.source, nil; f.name == "" {
			f.end(now)
		}
	}
	if f.current == nil || len(f.current.numbers) == 0 {
		f.begin(m.Position, session, sourced)
	}
	s := f.current
	if sourced {
		if s.source == nil {
			s.source = &source{session, m.Position}
		}
		f.skip(now, s, uint64(m.Sequence-s.source.next.Sequence))
		s.source.next = transport.Position{Stream: m.Stream, Sequence: m.Sequence + 1}
	}
	s.numbers.add(span{First: s.open.next, Last: s.open.next}, m.Position)
	if sizePrefix+len(m.Data) > f.room {
		f.skip(now, s, 1)
		return fmt.Errorf("message %s of %d bytes is %w: a MoldUDP64 packet of %d bytes holds %d; raise the packet size and the MTU, or publish smaller messages",
			m.Position, len(m.Data), transport.ErrTooLarge, f.room+headerSize, f.room-sizePrefix)
	}
	if len(s.open.body)+sizePrefix+len(m.Data) > f.room {
		f.flush(now)
	}
	s.open.push(m.Data)
	f.stats.Messages++
	return nil
}

// repeats reports whether the feed is past an exchange's message, which a
// restarted or second gateway has published.
func (f *framer) repeats(session Session, sequence transport.Sequence) bool {
	if f.former != nil && f.former.session == session {
		return true
	}
	s := f.current
	return s != nil && s.source != nil && s.source.session == session && sequence < s.source.next.Sequence
}

// begin starts a session that keeps the sequences of the stream at p.
func (f *framer) begin(p transport.Position, session Session, sourced bool) {
	s := &served{session: session, open: run{first: p.Sequence, next: p.Sequence}}
	if f.name != "" {
		s.session = padSession(f.name)
	} else if !sourced {
		s.session = padSession(strings.ToUpper(hex.EncodeToString(p.Stream[:5])))
	}
	if p.Sequence > 1 { // the loggers may have what came before
		s.numbers.add(span{First: 1, Last: p.Sequence - 1}, transport.Position{Stream: p.Stream, Sequence: 1})
	}
	f.current, f.stats.Session = s, s.session
	f.began(s.session, p.Sequence)
	for range earlyBeats {
		f.emit(packet{session: s.session, run: s.open})
	}
}

// gap leaves a hole in the session as large as the loss, for the handler to find.
func (f *framer) gap(now nak.Time, gap *transport.GapError) {
	f.stats.Gaps++
	s := f.current
	if s == nil || len(s.numbers) == 0 || gap.Last == 0 {
		f.stats.Lost += gap.Count()
		return
	}
	count := gap.Count()
	if s.source != nil {
		// A gap does not name its session. If it is another stream's, that stream's next message shows the jump.
		next := &s.source.next
		if gap.Stream != next.Stream || gap.Last < next.Sequence {
			return
		}
		count, next.Sequence = uint64(gap.Last+1-next.Sequence), gap.Last+1
	}
	f.skip(now, s, count)
}

func (f *framer) skip(now nak.Time, s *served, count uint64) {
	if count > 0 {
		f.flush(now)
		f.stats.Lost += count
		s.open.next += transport.Sequence(count)
		s.open.first = s.open.next
	}
}

// flush sends the open packet, if it has any messages.
func (f *framer) flush(now nak.Time) {
	s := f.current
	if s == nil || s.open.empty() {
		return
	}
	f.emit(packet{session: s.session, run: s.open})
	for s.recent.add(s.open); s.recent.bytes > f.memory; {
		s.recent.takeFirst()
	}
	s.open.first, s.open.body = s.open.next, s.open.body[:0]
	s.beatAt = now.Add(heartbeatEvery)
}

func (f *framer) emit(p packet) {
	f.scratch = p.append(f.scratch[:0])
	f.stats.Packets++
	f.send(f.scratch)
}

// end announces the end of the current session.
func (f *framer) end(now nak.Time) {
	if f.current == nil {
		return
	}
	f.flush(now)
	s := f.current
	s.ended, s.endedAt, s.beatAt = true, now, now
	f.current, f.previous = nil, s
	f.tick(now)
}

// tick sends the heartbeats and end markers that are due.
func (f *framer) tick(now nak.Time) {
	if s := f.previous; s != nil && now.Sub(s.endedAt) > f.linger {
		f.previous = nil
	}
	for _, s := range []*served{f.previous, f.current} {
		if s == nil || now < s.beatAt {
			continue
		}
		f.emit(packet{s.session, run{first: s.open.first, next: s.open.first}, s.ended})
		if s.beatAt = now.Add(heartbeatEvery); s.ended {
			s.beatAt = now.Add(endEvery)
		}
	}
}

// find returns the session of a request, if it asks for something that has been sent.
func (f *framer) find(request header) *served {
	for _, s := range []*served{f.current, f.previous} {
		if s != nil && s.session == request.session && request.first < s.open.first && request.count > 0 {
			return s
		}
	}
	return nil
}
