package repair

import (
	"time"

	"github.com/seqcast/seqcast/internal/proto/contract"
	"github.com/seqcast/seqcast/internal/proto/pace"
	"github.com/seqcast/seqcast/internal/proto/presence"
	"github.com/seqcast/seqcast/internal/proto/storage"
	"github.com/seqcast/seqcast/internal/proto/wire"
	"github.com/seqcast/seqcast/transport"
)

// Verdict is where a datagram is that the cache lacks.
type Verdict uint8

// The verdicts.
const (
	NotYet Verdict = iota
	Gone
	OnDisk
)

// Holding is a stream that a server can answer for.
type Holding interface {
	Shelf() *Shelf
	Status(now wire.Time) wire.Status
	// Missing says where datagram n is, and through which number the same holds.
	Missing(n wire.Number) (Verdict, wire.Number)
}

// Config joins a server to its role.
type Config struct {
	Cache *Cache
	// Find returns a stream, or nil.
	Find func(transport.StreamID) Holding
	// Disk is nil for a publisher.
	Disk storage.Reader
	// Rate is the datagrams a second that subscribers may have together. Loggers come on top.
	Rate int
	// AtSource is for a journal, which knows its streams before anyone else does.
	AtSource bool
	// RefusedLogger, if set, hears of datagrams that a logger has just been told are gone.
	RefusedLogger func(transport.StreamID, wire.Range)
}

// An answer of bulkRepair datagrams counts as a replay: behind a slow port, its requester asks for nothing while it trickles in.
const bulkRepair = 16

// Server is the repairing half of a node.
type Server struct {
	Config
	Counts transport.RepairStats
	// When anyone last asked for data, when a logger did, and when any last moved over TCP or in bulk.
	LastRequest, LastLoggerRequest, LastReplay wire.Time
	// LastProgress is when a requester last showed that it has got what it asked for before.
	LastProgress wire.Time

	ep         *presence.Endpoint
	cookies    *wire.Cookies
	budget     pace.Budget
	requesters map[requesterKey]*requester
	trims      pace.Gate
	rests      pace.Gate
	names      presence.Recent[contract.Addr, string]
	demands    presence.Recent[datagramKey, demand]
	waiting    presence.Recent[datagramKey, demand]
	calmAt     wire.Time // when to withdraw the holdoff
	ageing     pace.Gate
	jobs       []job
	refusal    wire.Refusal
	statuses   wire.Statuses
	scratch    []byte
}

// NewServer returns a server that answers through ep.
func NewServer(ep *presence.Endpoint, c Config) *Server {
	return &Server{Config: c, ep: ep, cookies: wire.NewCookies(ep.NewID()), requesters: map[requesterKey]*requester{}}
}

// Handle answers in if it is a request that came over UDP.
func (s *Server) Handle(now wire.Time, in *presence.Input) {
	if in.From.Via != contract.ViaUnicast {
		if hello, ok := in.Body.(*wire.Hello); ok {
			s.names.Put(in.From.Addr, hello.Name, maxRequesters)
		}
		return
	}
	switch m := in.Body.(type) {
	case *wire.Nak:
		if len(m.Ranges) == 0 {
			s.ep.Send(now, in.From.Addr, &wire.Challenge{Cookie: s.cookie(in.From.Addr)})
		} else if s.Admit(now, in, m.Cookie) {
			s.nak(now, in.From.Addr, m)
		}
	case *wire.Query:
		if s.Admit(now, in, m.Cookie) {
			s.query(now, in.From.Addr, m)
		}
	}
}

// Admit reports whether a request bears the cookie for its address, and
// otherwise sends it, so that a forged address gets no more than was sent in its name.
func (s *Server) Admit(now wire.Time, in *presence.Input, cookie wire.Cookie) bool {
	want := s.cookie(in.From.Addr)
	if cookie != want {
		s.ep.Send(now, in.From.Addr, &wire.Challenge{Cookie: want})
	}
	return cookie == want
}

func (s *Server) cookie(a contract.Addr) wire.Cookie { return s.cookies.For(a.At) }

// Tick forgets old requests. It needs no timer of its own.
func (s *Server) Tick(now wire.Time) {
	if !s.ageing.Pass(now, 100*time.Millisecond) {
		return
	}
	s.demands.Age()
	s.waiting.Age()
	s.restRequesters(now)
	if now >= s.calmAt {
		s.ep.Holdoff = 0
	}
}

func (s *Server) nak(now wire.Time, from contract.Addr, m *wire.Nak) {
	s.Counts.Naks++
	s.requested(now, m)
	repairsBefore := s.Counts.Repairs
	s.refusal = wire.Refusal{Stream: m.Stream, Gone: s.refusal.Gone[:0], NotYet: s.refusal.NotYet[:0]}
	if h := s.Find(m.Stream); h == nil {
		s.refuse(&s.refusal, nil, m, NotYet, wire.Range{First: m.Ranges[0].First, Last: wire.MaxNumber})
	} else {
		status := h.Status(now)
		r := request{s.identify(now, from, status.Topic), from, m, h, contract.Addr{Net: contract.AllNets, At: s.ep.Network.Group(status.Topic)}}
		r.who.Naks++
		if r.who.movesOn(now, m) {
			s.LastProgress = now
		}
		for _, want := range m.Ranges {
			if !s.serve(now, &r, want) {
				s.Counts.Throttled++
				s.refusal.Busy = true
				s.refusal.NotYet = append(s.refusal.NotYet, wire.Range{First: want.First, Last: wire.MaxNumber})
				break
			}
		}
	}
	if s.Counts.Repairs-repairsBefore >= bulkRepair {
		s.LastReplay = now
	}
	if len(s.refusal.Gone)+len(s.refusal.NotYet) > 0 {
		s.ep.Send(now, from, &s.refusal)
	}
}

func (s *Server) requested(now wire.Time, m *wire.Nak) {
	s.LastRequest = now
	if m.Logger {
		s.LastLoggerRequest = now
	}
}

// request is a NAK that is being answered.
type request struct {
	who     *requester
	from    contract.Addr
	nak     *wire.Nak
	holding Holding
	group   contract.Addr
}

// serve answers one range, and reports false when a budget runs out.
func (s *Server) serve(now wire.Time, r *request, want wire.Range) bool {
	for n := want.First; n <= want.Last; {
		if !s.afford(now, r, 1) {
			return false
		}
		datagram, next := s.Cache.Get(r.holding.Shelf(), n)
		if datagram != nil {
			s.repair(now, r, n, datagram)
			n++
			continue
		}
		verdict, through := r.holding.Missing(n)
		missing := wire.Range{First: n, Last: min(through, next-1)}
		asked := wire.Range{First: n, Last: min(missing.Last, want.Last, n+maxJobDatagrams-1)}
		switch {
		case verdict == OnDisk:
			if !s.afford(now, r, asked.Len()-1) || !s.queue(job{to: r.from, stream: r.nak.Stream, want: asked}) {
				return false
			}
			r.who.Datagrams += asked.Len()
			r.who.backoff.note(now, r.nak.Stream, asked)
			missing = asked
		case verdict == NotYet && !r.nak.Logger:
			s.await(r, asked)
			fallthrough
		default:
			s.refuse(&s.refusal, r.holding, r.nak, verdict, missing)
		}
		n = missing.Last + 1
	}
	return true
}

// refuse adds a range to a refusal, leaving room for one more. A logger is
// never told to wait for another logger, or two could wait for each other.
func (s *Server) refuse(to *wire.Refusal, h Holding, m *wire.Nak, verdict Verdict, r wire.Range) {
	if len(to.Gone)+len(to.NotYet) >= wire.MaxRanges-1 {
		return
	}
	if verdict == NotYet && (m.Logger && s.Disk != nil || h == nil && s.AtSource) {
		// What lies beyond the request may be here by the time it is wanted.
		verdict, r.Last = Gone, min(r.Last, m.Ranges[len(m.Ranges)-1].Last)
	}
	if r.Last < r.First {
		return
	}
	if verdict == NotYet {
		to.NotYet = append(to.NotYet, r)
		return
	}
	s.Counts.Gone++
	to.Gone = append(to.Gone, r)
	if h != nil && m.Logger && s.RefusedLogger != nil {
		s.RefusedLogger(m.Stream, r)
	}
	if h != nil {
		var after wire.Header
		if datagram, _ := s.Cache.Get(h.Shelf(), r.Last+1); after.Parse(datagram) == nil {
			to.Mark = wire.Mark{Number: r.Last, Next: after.Sequence}
		}
	}
}

func (s *Server) send(to contract.Addr, datagram []byte) {
	s.Counts.Repairs++
	s.scratch = append(s.scratch[:0], datagram...)
	wire.MarkRepair(s.scratch)
	s.ep.World.Send(to, s.scratch)
}
