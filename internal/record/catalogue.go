package record

import (
	"slices"
	"sort"

	"github.com/seqcast/seqcast/internal/pattern"
	"github.com/seqcast/seqcast/internal/presence"
	"github.com/seqcast/seqcast/internal/wire"
)

// maxScan bounds the entries looked at for one page.
const maxScan = 4096

// catalogue lists the streams in the order in which they last changed, so that
// others can ask for just the news.
type catalogue struct {
	changes []change
	page    wire.Page
}

type change struct {
	revision wire.Revision
	stream   *stream
}

func (c change) outdated() bool { return c.revision != c.stream.revision }

func (r *Recorder) revise(f *stream) {
	r.ep.Revision++
	f.revision, f.revised = r.ep.Revision, f.standing()
	if r.changes = append(r.changes, change{f.revision, f}); len(r.changes) > 2*len(r.streams) {
		r.changes = slices.DeleteFunc(r.changes, change.outdated)
	}
}

func (r *Recorder) list(now wire.Time, to presence.Addr, m *wire.List) {
	topics, err := pattern.ParseTopics(m.Topics)
	if err != nil {
		r.ep.Counts.Malformed++
		return
	}
	page := &r.page
	*page = wire.Page{After: m.After, Through: r.ep.Revision, Latest: r.ep.Revision, Entries: page.Entries[:0]}
	news := r.changes[sort.Search(len(r.changes), func(i int) bool { return r.changes[i].revision > m.After }):]
	room := wire.StatusRoom
	for i, c := range news {
		s := c.stream.s
		wanted := !c.outdated() && now.Sub(s.Alive) <= m.Within && topics.Match(s.Topic)
		if i == maxScan || wanted && s.Size() > room {
			page.Through = c.revision - 1
			break
		}
		if wanted {
			page.Entries, room = append(page.Entries, s.Current(now)), room-s.Size()
		}
	}
	r.ep.Send(now, to, page)
}
