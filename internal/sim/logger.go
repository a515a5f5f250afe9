package sim

import (
	"time"

	"github.com/seqcast/seqcast/internal/record"
	"github.com/seqcast/seqcast/internal/store"
	"github.com/seqcast/seqcast/internal/store/memfs"
	"github.com/seqcast/seqcast/internal/wire"
)

const (
	logDir = "log"
	// heldFor is how long a logger must have had a datagram for others to be blamed for not getting it.
	heldFor = time.Second
)

// logger is a disk, and the recorder that runs on it now. It may be a publisher's journal.
type logger struct {
	w       *world
	host    *host
	topics  []string
	options store.Options
	journal bool
	disk    *memfs.FS
	flipped bool // so the disk may have lost what it had synced
	spoilt  int  // faults of the disk in progress

	node     *node
	recorder *record.Recorder
	// held is what it had at two looks, the older first, that were heldFor apart.
	held [2]map[*stream]wire.Set
}

func (w *world) addLogger(options store.Options, topics ...string) *logger {
	l := &logger{w: w, host: w.addHost("log"), topics: topics, options: options, disk: memfs.New()}
	w.loggers = append(w.loggers, l)
	return l
}

func (l *logger) running() bool { return l.node != nil && !l.node.dead }

func (l *logger) start() {
	if !l.running() {
		l.open(l.w.spawn(l.host), l.host.name, wire.NodeID{})
	}
}

// open starts a recorder. A new directory cannot be made on a bad disk, so that is tried again.
func (l *logger) open(p *process, name string, publisher wire.NodeID) {
	w := l.w
	n := p.open(name, wire.RoleLogger, l.journal, l.topics)
	options := l.options
	options.FS, options.NewID = l.disk, func() wire.LoggerID { return n.ep.NewID() }
	log, err := store.Open(logDir, options, n.clock())
	if err != nil && l.spoilt > 0 {
		p.exit(false)
		w.after(100*time.Millisecond, l.start)
		return
	}
	w.must(err)
	r, err := record.New(n.clock(), n.ep, record.Config{Store: log, Memory: 32 << 10, Burst: pick(w, 32, 2048), Publisher: publisher})
	w.must(err)
	l.node, l.recorder, l.held = n, r, [2]map[*stream]wire.Set{}
	n.machine, n.server = r, r.Server

	var writing, reading bool
	write := func() { r.Maintain(n); writing = false; n.ticked() }
	read := func() { w.must(r.Server.RunJobs(n)); reading = false; n.ticked() }
	n.ticked = func() {
		if !writing && r.Urgent() {
			writing = true
			n.after(w.between(100*time.Microsecond, 3*time.Millisecond), write)
		}
		if !reading && r.Server.HasJobs() {
			reading = true
			n.after(w.between(10*time.Microsecond, time.Millisecond), read)
		}
	}
	n.every(record.SyncEvery, func() { r.Maintain(n) })
	n.every(heldFor, l.look)
	n.after(0, n.Exit)
}

func (p *process) every(d time.Duration, do func()) {
	var again func()
	again = func() { do(); p.after(d, again) }
	p.after(d, again)
}

func (l *logger) look() {
	now := make(map[*stream]wire.Set, len(l.w.streams))
	for _, s := range l.w.streams {
		now[s] = l.holds(s)
	}
	l.held = [2]map[*stream]wire.Set{l.held[1], now}
}

func (l *logger) holds(s *stream) wire.Set { return l.recorder.Store.Held(s.Stream, nil) }

// records reports whether the logger should have the stream.
func (l *logger) records(s *stream) bool {
	return !l.journal && !s.NoLog && l.node.ep.Topics.Match(s.Topic)
}

// read returns the datagrams of r that the log gives, having checked their bytes.
func (l *logger) read(log *store.Store, s *stream, r wire.Range) (got wire.Set) {
	l.w.must(log.Read(s.Stream, r, func(n wire.Number, datagram []byte) bool {
		l.w.checkCopy(l.node, &wire.Header{Type: wire.TypeData, Stream: s.Stream, Number: n}, datagram)
		got.Add(wire.Range{First: n, Last: n})
		return true
	}))
	return got
}

// stop ends the logger cleanly, or by a power cut.
func (l *logger) stop(clean bool) {
	if l.running() {
		l.node.exit(clean)
		l.closeDisk(clean)
	}
}

func (l *logger) closeDisk(clean bool) {
	if !clean {
		l.disk.Crash(pick(l.w, nil, l.w.rand))
		return
	}
	l.recorder.Describe(l.node.clock())
	_ = l.recorder.Store.Close() // a full or failing disk makes it fail, which promises nothing
}

// survivors returns what a power cut would leave of a stream, or retention has removed.
func (l *logger) survivors(s *stream) wire.Set {
	if l.node == nil {
		return nil
	}
	l.w.Audits++
	log, err := store.Open(logDir, store.Options{FS: l.disk.Durable(), ReadOnly: true}, l.node.clock())
	if err != nil {
		return nil // not even its identity was synced
	}
	got := l.read(log, s, wire.Range{First: 1, Last: wire.MaxNumber})
	for _, r := range append(log.Expired(s.Stream, nil), l.recorder.Store.Expired(s.Stream, nil)...) {
		got.Add(r)
	}
	return got
}
