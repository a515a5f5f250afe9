package deliver

import (
	"cmp"
	"slices"
	"time"

	"github.com/seqcast/seqcast/internal/proto/contract"
	"github.com/seqcast/seqcast/internal/proto/cursor"
	"github.com/seqcast/seqcast/internal/proto/knowledge"
	"github.com/seqcast/seqcast/internal/proto/presence"
	"github.com/seqcast/seqcast/internal/proto/recv"
	"github.com/seqcast/seqcast/internal/proto/wire"
	"github.com/seqcast/seqcast/internal/topic/pattern"
	"github.com/seqcast/seqcast/transport"
)

// maxStreams bounds the streams that are being read or wait their turn.
const maxStreams = 1 << 16

// Config describes a subscription.
type Config struct {
	// Cursor says where to start. The subscription keeps it.
	Cursor *cursor.Cursor
	// Inherited folds hold beside the cursor's own.
	Inherited []InheritedFold
	// NamesTopics keeps the topic in the cursor's entries for finished streams too.
	NamesTopics bool
	// Position, if its sequence is not 0, is where a new cursor starts.
	Position transport.Position
	// Replay means that the start is in the past, so loggers are heard before anything is delivered.
	Replay bool
	// Resumed means that the cursor was stored, so the subscription keeps a position from its first moment.
	Resumed bool
	// Memory is the bytes of datagrams held for the reader.
	Memory int
	// Urgent topics are read before the others.
	Urgent pattern.Topics
	Burst  int
	GiveUp time.Duration
	Timing
}

// Subscription is a subscriber's state machine.
type Subscription struct {
	Config
	Recv *recv.Receiver

	ep      *presence.Endpoint
	pool    pool
	streams []*stream // each at its index
	dormant int       // how many at the front of streams are
	byID    map[transport.StreamID]*stream
	ready   [2][]*stream // urgent, then the rest
	open    bool         // the start is settled, so streams may begin
	behind  bool
	failure error
	delays  Delays
	sender  wire.NodeID // of the control message in hand
	// searched is the last search for each stream. It outlasts a Seek, as the answers may.
	searched presence.Recent[transport.StreamID, search]
	starting
	ordering
	clocks
	feeds
	timing
	changes

	// beforeStart are streams known to have ended before the start. A status that is read
	// late could make one seem young enough, and have it read after its successor.
	beforeStart presence.Recent[transport.StreamID, cutoff]
	// afterStart are streams known to have begun after the start.
	afterStart presence.Recent[transport.StreamID, struct{}]

	foldAt        wire.Time     // or 0
	highestSerial wire.Revision // that the fold's log has given
	foldedSize    int           // of the cursor, after the last fold
}

// New starts a subscription.
func New(ep *presence.Endpoint, c Config) (*Subscription, error) {
	sub := &Subscription{Config: c, ep: ep, pool: pool{free: c.Memory}}
	sub.startAt(ep.Started())
	var err error
	sub.Recv, err = recv.New(ep, recv.Config{
		Sink: sub, Scope: sub.scope, IsDone: sub.isDone,
		MaxStreams: maxStreams, Backlog: maxStreams / 2, Burst: c.Burst, Replay: c.Replay, ReadsInStep: c.ByTime,
		Patience: knowledge.Patience{KeepsPosition: c.Resumed, GiveUp: c.GiveUp},
	})
	return sub, err
}

// startAt takes up the cursor, with no stream followed yet.
func (sub *Subscription) startAt(now wire.Time) {
	c := sub.Cursor
	sub.startedAt = now
	sub.open = !sub.Replay
	sub.behind = sub.Replay
	sub.byID = map[transport.StreamID]*stream{}
	sub.lines = map[string]*line{}
	sub.firstRuns = map[wire.LoggerID]*stream{}
	sub.clockOf = map[wire.NodeID]*publisherClock{}
	sub.Position = cmp.Or(c.Position, sub.Position)
	c.Position = sub.Position
	sub.inheritClock()
	sub.recallLogs()
	sub.recallFeeds()
	sub.recallChanges(now)
}

// Receive implements contract.Machine.
func (sub *Subscription) Receive(now wire.Time, from contract.Source, datagram []byte) {
	switch in := sub.ep.Receive(now, from, datagram); {
	case in == nil:
	case in.Body == nil:
		sub.Recv.Handle(now, in)
	default:
		sub.control(now, in)
	}
}

// Notify implements contract.Machine.
func (sub *Subscription) Notify(now wire.Time, notice contract.Notice) { sub.Recv.Notify(now, notice) }

func (sub *Subscription) control(now wire.Time, in *presence.Input) {
	sub.sender = in.Header.Sender()
	sub.compareClocks(now, in)
	var statuses []wire.Status
	switch m := in.Body.(type) {
	case *wire.Statuses:
		statuses = m.Entries
	case *wire.Page:
		statuses = m.Entries
	}
	fromLog := len(statuses) > 0 && statuses[0].Serial != 0
	if fromLog {
		sub.noteBegun(statuses)
	}
	sub.Recv.Handle(now, in)
	if fromLog {
		sub.noteSerials(now, statuses)
	}
	if len(sub.found) > 0 {
		sub.startStreams(now)
	}
}

// Tick implements contract.Machine.
func (sub *Subscription) Tick(now wire.Time) wire.Time {
	idle, news := !sub.Ready(), sub.Recv.News
	due := sub.Recv.Tick(now)
	if len(sub.waitingFeeds) > 0 {
		due = min(due, sub.wakeFeeds(now))
	}
	if sub.IsTimed() {
		due = min(due, sub.tickTimed(now))
	}
	if idle && sub.Ready() || news != sub.Recv.News {
		due = now // no datagram may come to wake a reader that has just found nothing
	}
	if !sub.open && sub.failure == nil && sub.Recv.Settled() {
		sub.settle(now)
	}
	if sub.startStreams(now) {
		due = now
	}
	if len(sub.scheduled) > 0 {
		due = min(due, sub.pacedAt.Add(startPace))
	}
	if sub.foldAt != 0 {
		sub.foldIfDue(now)
	}
	sub.pool.review(now)
	return min(due, sub.ep.Tick(now))
}

// Offer implements recv.Sink.
func (sub *Subscription) Offer(now wire.Time, heard *recv.Stream) recv.Follower {
	sub.correctAge(now, heard)
	entry, listed := sub.Cursor.Streams[heard.Stream]
	unresolved := !sub.open && sub.Position.Sequence != 0
	switch {
	case !sub.ep.Topics.Reads(heard.Topic),
		!listed && sub.isFolded(heard),
		!unresolved && !sub.wants(now, heard):
		return nil
	}
	s := &stream{sub: sub, Stream: heard, queue: 1, index: len(sub.streams), foundAt: now, serial: entry.Serial}
	s.resumed = entry.Next > max(heard.First, 1)
	if sub.Urgent.Match(heard.Topic) {
		s.queue = 0
	}
	sub.streams = append(sub.streams, s)
	if s.isDormant() {
		sub.swap(s.index, sub.dormant)
		sub.dormant++
	}
	sub.byID[heard.Stream] = s
	sub.found = append(sub.found, s)
	sub.joinFeed(now, s)
	sub.enter(s)
	if sub.IsTimed() {
		sub.noteFound(now, s)
	}
	return s
}

func (sub *Subscription) find(id transport.StreamID) *stream { return sub.byID[id] }

// Ready reports whether Fill may have something.
func (sub *Subscription) Ready() bool {
	return sub.hasQueued() || len(sub.Recv.Unlisted) > 0 || sub.mustFill
}

func (sub *Subscription) hasQueued() bool { return len(sub.ready[0])+len(sub.ready[1]) > 0 }

// wake takes a stream from among the dormant ones, if it is there.
func (sub *Subscription) wake(s *stream) {
	if s.index < sub.dormant {
		sub.dormant--
		sub.swap(s.index, sub.dormant)
	}
}

func (sub *Subscription) swap(i, j int) {
	sub.streams[i], sub.streams[j] = sub.streams[j], sub.streams[i]
	sub.streams[i].index = i
	sub.streams[j].index = j
}

// caughtUp reports whether every log has listed its streams, and all that has been heard of has been handed over.
func (sub *Subscription) caughtUp() bool {
	if slices.ContainsFunc(sub.waitingFeeds, (*feed).isWaiting) {
		return false
	}
	unfinished := func(s *stream) bool { return s.next <= s.Last || s.Finished() }
	return sub.open && sub.Recv.HistoryKnown() && (sub.hasMergedPast() || !slices.ContainsFunc(sub.streams, unfinished))
}
