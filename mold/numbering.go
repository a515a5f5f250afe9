package mold

import (
	"sort"

	"github.com/seqcast/seqcast/transport"
)

// maxStretches bounds a numbering. A stream that runs alone takes one.
const maxStretches = 1 << 16

// stretch says that the session's sequences in span are a stream's from start on.
type stretch struct {
	span
	start transport.Position
}

// numbering maps a session's sequences back to positions on the bus.
type numbering []stretch

// add records a span that is beyond all earlier ones.
func (n *numbering) add(s span, start transport.Position) {
	if len(*n) > 0 {
		last := &(*n)[len(*n)-1]
		if last.start.Stream == start.Stream && last.start.Sequence+(s.First-last.First) == start.Sequence {
			last.Last = s.Last
			return
		}
	}
	*n = append((*n)[max(len(*n)-maxStretches+1, 0):], stretch{s, start})
}

// from returns the stretch that holds a sequence, cut to start there.
func (n numbering) from(sequence transport.Sequence) (stretch, bool) {
	i := sort.Search(len(n), func(i int) bool { return n[i].Last >= sequence })
	if i == len(n) || n[i].First > sequence {
		return stretch{}, false
	}
	s := n[i]
	s.start.Sequence += sequence - s.First
	s.First = sequence
	return s, true
}
