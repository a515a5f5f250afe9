package recv

import (
	"time"

	"github.com/seqcast/seqcast/internal/presence"
	"github.com/seqcast/seqcast/internal/wire"
)

// listPatience is how long a logger's catalogue is waited for at the start.
const listPatience = 2 * time.Second

// catalogue is how far a logger's list of streams has been read. Reading it is
// how a node learns of streams that it never heard.
type catalogue struct {
	listed  wire.Revision
	current bool // the last page was the end
	listAt  wire.Time
	void    bool // pages answer a question that no longer holds
}

func (p *repairer) behind() bool {
	return !p.logger.Left && (!p.current || p.listed < p.logger.Revision)
}

// Settled reports whether the streams that existed at the start are known, as far as they will be.
func (r *Receiver) Settled() bool { return r.settled }

// Relist reads the catalogues again, with another Since.
func (r *Receiver) Relist(now, since wire.Time) {
	r.Since = since
	for _, p := range r.ranked {
		p.catalogue = catalogue{listAt: now.Add(maxTimeout), void: true}
	}
	r.due = min(r.due, now.Add(maxTimeout))
}

func (r *Receiver) list(now wire.Time) {
	settled := r.ep.Settled(now)
	for _, p := range r.ranked {
		if !p.behind() || r.ep.Journal {
			continue
		}
		settled = settled && (p.current || p.silentFor(now, listPatience))
		if now >= p.listAt {
			m := wire.List{After: p.listed, Within: wire.MaxNumber, Topics: r.ep.Topics.Within(wire.TopicRoom)}
			if r.Since != 0 {
				m.Within = max(now.Sub(r.Since), 0) + time.Second
			}
			var to presence.Addr
			to, m.Cookie = p.ask(now)
			r.ep.Send(now, to, &m)
			p.void = false
			p.listAt = now.Add(min(p.timeout()<<min(p.misses/2, 10), time.Second))
		}
		r.due = min(r.due, p.listAt)
	}
	r.settled = r.settled || settled
}

func (r *Receiver) paged(now wire.Time, from *repairer, in *presence.Input, m *wire.Page) {
	if from.logger == nil || from.void || m.After != from.listed || m.Through < m.After {
		return
	}
	for i := range m.Entries {
		r.status(now, in, &m.Entries[i], 0)
	}
	from.listed, from.current, from.listAt, r.due = m.Through, m.Through >= m.Latest, now, now
}
