package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/seqcast/seqcast/transport"
)

// ledger holds what was published against what each reader got. It takes a byte a message for each reader.
type ledger struct {
	streams map[transport.StreamID]*stream
	readers map[string]*reader // by member; those of the share have one between them
	cut     map[string]bool
}

type stream struct {
	publisher     string
	last, safe    transport.Sequence
	ended, killed bool
}

func (s *stream) String() string {
	return fmt.Sprintf("%s sent up to %d, safe up to %d, ended %t, killed %t", s.publisher, s.last, s.safe, s.ended, s.killed)
}

type reader struct {
	name                           string
	shared                         bool
	places                         map[transport.StreamID]*place
	delivered, repeats, lost, tail uint64
}

// place is how far a reader has come in a stream.
type place struct {
	accounted    []bool // by sequence, less one
	last, stored transport.Sequence
	resuming     bool // it may go back as far as stored
	toldOfTail   bool
}

func (p *place) has(n transport.Sequence) bool { return int(n) <= len(p.accounted) && p.accounted[n-1] }

func newLedger(cast []spec) *ledger {
	l := &ledger{streams: map[transport.StreamID]*stream{}, readers: map[string]*reader{}, cut: map[string]bool{}}
	share := &reader{name: "share", shared: true, places: map[transport.StreamID]*place{}}
	for _, s := range cast {
		switch s.Role {
		case plainRole, durableRole:
			l.readers[s.Name] = &reader{name: s.Name, places: map[transport.StreamID]*place{}}
		case shareRole:
			l.readers[s.Name] = share
		}
	}
	return l
}

// enter takes the next record, and reports the promise that it breaks.
func (l *ledger) enter(r record) error {
	switch r.Kind {
	case sending, ended:
		l.streams[r.Stream] = &stream{publisher: r.From, last: r.Last, safe: r.Safe, ended: r.Kind == ended}
	case cutOff, connected:
		l.cut[r.From] = r.Kind == cutOff
	case committed:
		for _, p := range l.readers[r.From].places {
			if !p.resuming {
				p.stored = p.last
			}
		}
	case exited:
		for _, s := range l.streams {
			s.killed = s.killed || s.publisher == r.From && !s.ended
		}
		if reader := l.readers[r.From]; reader != nil {
			for _, p := range reader.places {
				p.resuming = true
			}
		}
	case message, gap:
		s, what := l.streams[r.Stream], fmt.Sprintf("message %d", r.First)
		if r.Kind == gap {
			what = fmt.Sprintf("a gap from %d to %d (%s)", r.First, r.Last, r.Cause)
		}
		if err := l.readers[r.From].take(r, s, l.cut[r.From]); err != nil {
			return fmt.Errorf("%s got %s of stream %s: %w (%v)", r.From, what, r.Stream, err, s)
		}
	}
	return nil
}

func (d *reader) take(r record, s *stream, cut bool) error {
	tail := r.Kind == gap && r.Last == 0
	last := max(r.First, r.Last)
	if tail {
		last--
	}
	p := d.places[r.Stream]
	if p == nil {
		p = &place{}
		d.places[r.Stream] = p
	}
	switch {
	case s == nil || r.First == 0 || last > s.last:
		return errors.New("that was never published")
	case r.Damaged:
		return errors.New("its content is wrong")
	case tail && !s.killed && !cut:
		return errors.New("its publisher was not killed, nor the subscriber cut off")
	case r.Kind == gap && !tail && (!s.killed || r.First <= s.safe):
		return errors.New("only what a killed publisher had not made safe may be lost")
	case d.shared:
		if r.Kind == message && r.First > keys && !p.has(r.First-keys) {
			return fmt.Errorf("no member has had %d, the one before with its key", r.First-keys)
		}
	case p.resuming && (r.First <= p.stored || int(r.First) > len(p.accounted)+1):
		return fmt.Errorf("it had stored a cursor after %d, and read up to %d", p.stored, len(p.accounted))
	case !p.resuming && r.First != p.last+1:
		return fmt.Errorf("%d was due", p.last+1)
	}
	p.last, p.resuming = last, false
	if tail {
		p.toldOfTail = true
		d.tail++
	}
	for n := r.First; n <= last; n++ {
		switch {
		case p.has(n):
			d.repeats++
			continue
		case r.Kind == gap:
			d.lost++
		default:
			d.delivered++
		}
		p.accounted = append(p.accounted, make([]bool, max(int(n)-len(p.accounted), 0))...)
		p.accounted[n-1] = true
		p.toldOfTail = p.toldOfTail && d.shared // the stream has come back to life
	}
	return nil
}

// owed reports what the readers still lack. Call it once the publishers have ended.
func (l *ledger) owed() error {
	var errs []error
	for _, d := range l.distinctReaders() {
		for id, s := range l.streams {
			p := d.places[id]
			if p == nil {
				p = &place{}
			}
			due := max(s.safe, transport.Sequence(len(p.accounted)))
			if !s.killed {
				due = s.last
			}
			n := transport.Sequence(1)
			for n <= due && p.has(n) {
				n++
			}
			if n <= due {
				errs = append(errs, fmt.Errorf("%s never got message %d of stream %s (%v)", d.name, n, id, s))
			} else if s.killed && due > 0 && !p.toldOfTail {
				errs = append(errs, fmt.Errorf("%s was never told of the unknown tail of stream %s (%v)", d.name, id, s))
			}
		}
	}
	return errors.Join(errs...)
}

func (l *ledger) distinctReaders() (readers []*reader) {
	for _, name := range slices.Sorted(maps.Keys(l.readers)) {
		if !slices.Contains(readers, l.readers[name]) {
			readers = append(readers, l.readers[name])
		}
	}
	return readers
}

func (l *ledger) published() (total uint64) {
	for _, s := range l.streams {
		total += uint64(s.last)
	}
	return total
}
