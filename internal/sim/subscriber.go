package sim

import (
	"maps"
	"time"

	"github.com/seqcast/seqcast/internal/deliver"
	"github.com/seqcast/seqcast/internal/recv"
	"github.com/seqcast/seqcast/internal/wire"
	"github.com/seqcast/seqcast/transport"
)

// reading is how a subscriber is set up.
type reading struct {
	topics []string
	// At most one of these says where to start. The default is now.
	at       wire.Time
	ago      time.Duration
	position transport.Position

	memory int
	giveUp time.Duration
	// pace, if not 0, is how long the application takes for a few messages.
	pace time.Duration
	// A durable subscriber commits its cursor now and then, and restarts from it.
	durable bool
}

// subscriber is a program that receives, across its restarts.
type subscriber struct {
	reading
	w    *world
	host *host

	node    *node
	machine *deliver.Subscription
	reader  *deliver.Reader
	message transport.Message
	busy    bool // a call of read is on its way
	refused bool // it could not start at its position

	opened instant
	tracks map[*stream]track
	lost   map[*stream]*wire.Set // datagrams given up
	// unsure marks the streams whose first datagram was lost with no word that their sequences began later than 1.
	unsure map[*stream]bool
	// cursor and committed are the application's last transaction.
	cursor    []byte
	committed map[*stream]track
}

func (w *world) addSubscriber(r reading) *subscriber {
	if r.memory == 0 {
		r.memory = 64 << 20
	}
	u := &subscriber{reading: r, w: w, host: w.addHost("sub"), unsure: map[*stream]bool{}}
	w.subscribers = append(w.subscribers, u)
	return u
}

func (u *subscriber) running() bool { return u.node != nil && !u.node.dead }

func (u *subscriber) start() {
	if u.running() {
		return
	}
	w := u.w
	n := w.spawn(u.host).open(u.host.name, wire.RoleSubscriber, false, u.topics)
	c := deliver.Config{Memory: u.memory, GiveUp: u.giveUp, Burst: pick(w, 32, 2048), Replay: true}
	var err error
	if u.cursor != nil {
		c.Cursor, err = deliver.ParseCursor(u.cursor)
		w.must(err)
		u.tracks = maps.Clone(u.committed)
	} else {
		c.Cursor, c.Position = deliver.NewCursor(n.clock().Add(-u.ago), u.at), u.position
		c.Replay = u.at != 0 || u.ago != 0 || u.position.Sequence != 0
		u.opened, u.tracks = w.now, map[*stream]track{}
	}
	u.machine, err = deliver.New(n.ep, c)
	w.must(err)
	u.machine.Recv.Sink = u
	u.node, u.reader, u.lost, u.busy, u.refused = n, new(deliver.Reader), map[*stream]*wire.Set{}, false, false
	read := u.read
	n.machine, n.ticked = u.machine, func() {
		if !u.busy && !u.refused && (u.machine.Ready() || u.machine.Behind()) {
			u.busy = true
			n.after(u.pace, read)
		}
	}
	n.after(0, n.Exit)
}

// read is the application's turn.
func (u *subscriber) read() {
	w, n := u.w, u.node
	for count := 1 + w.rand.IntN(16); count > 0 || u.pace == 0; count-- {
		switch out := u.reader.Read(&u.message); {
		case out.Message:
			u.checkMessage(&u.message)
		case out.Gap != nil:
			u.checkGap(out.Gap)
		case out.Event != 0:
			u.checkEvent(out)
		default:
			u.checkMemory()
			filled, err := u.machine.Fill(n.Enter(), u.reader)
			if err != nil {
				u.checkRefusal(err)
			}
			if n.Exit(); !filled && !u.machine.Ready() {
				u.busy = false
				return
			}
		}
		if u.durable && w.chance(0.02) {
			u.commit()
		}
	}
	n.after(u.pace, u.read)
}

func (u *subscriber) commit() {
	u.cursor, u.committed = u.machine.Snapshot(u.node.Enter(), u.reader).Append(nil), maps.Clone(u.tracks)
	u.w.tell("%s commits", u.node.name)
}

func (u *subscriber) stop(clean bool) {
	if !u.running() {
		return
	}
	if clean && u.durable {
		u.commit()
	}
	u.node.exit(clean)
}

// Offer implements recv.Sink, so as to see each loss at the moment it is decided.
func (u *subscriber) Offer(now wire.Time, s *recv.Stream) recv.Follower {
	f := u.machine.Offer(now, s)
	if truth := u.w.byID[s.Stream]; f != nil && truth != nil {
		return &watched{f, u, truth, s}
	}
	return f
}

type watched struct {
	recv.Follower
	u     *subscriber
	s     *stream
	known *recv.Stream
}

// Lose implements recv.Follower.
func (f *watched) Lose(now wire.Time, r wire.Range, cause transport.Cause) {
	if r.First == 1 && f.known.First != f.s.first {
		f.u.unsure[f.s] = true
	}
	f.u.checkLoss(f.s, r, cause)
	f.Follower.Lose(now, r, cause)
}
