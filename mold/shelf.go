package mold

import (
	"bytes"
	"slices"
	"sort"

	"github.com/seqcast/seqcast/transport"
)

// runCost is what a run is charged besides its body, so that tiny ones are bounded too.
const runCost = 96

// shelf keeps copies of runs in the order of their first sequences. Its owner bounds it.
type shelf struct {
	runs  []run
	bytes int
}

// after returns the index of the first run that starts after sequence.
func (s *shelf) after(sequence transport.Sequence) int {
	return sort.Search(len(s.runs), func(i int) bool { return s.runs[i].first > sequence })
}

func (s *shelf) add(r run) {
	r.body = bytes.Clone(r.body)
	s.runs = slices.Insert(s.runs, s.after(r.first), r)
	s.bytes += len(r.body) + runCost
}

func (s *shelf) takeFirst() run {
	r := s.runs[0]
	s.runs[0], s.runs = run{}, s.runs[1:]
	s.bytes -= len(r.body) + runCost
	return r
}

// gather returns as many consecutive messages of a request as fit in room
// bytes, built on buffer. The shelf's runs must not overlap.
func (s *shelf) gather(request header, room int, buffer []byte) run {
	answer := run{request.first, request.first, buffer[:0]}
	limit := request.first + transport.Sequence(min(request.count, maxCount))
	for _, r := range s.runs[max(s.after(request.first)-1, 0):] {
		if r = r.from(answer.next); r.first != answer.next {
			break
		}
		for !r.empty() {
			data := r.pop()
			if answer.next == limit || len(answer.body)+sizePrefix+len(data) > room {
				return answer
			}
			answer.push(data)
		}
	}
	return answer
}
