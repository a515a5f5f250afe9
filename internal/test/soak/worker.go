package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/seqcast/seqcast/logger"
	"github.com/seqcast/seqcast/publisher"
	"github.com/seqcast/seqcast/share"
	"github.com/seqcast/seqcast/subscriber"
	"github.com/seqcast/seqcast/transport"
)

const (
	// The memory limits are small, so that they are reached early and replays come from disk.
	memoryBytes = 1 << 20
	// A log holds about 200 s, and a journal about 160 s: an outage and the recovery from it.
	logBytes     = 170 << 20
	journalBytes = 8 << 20
	// A publisher with no journal never waits for loggers, so its window must hold as much.
	windowBytes = journalBytes

	burstEvery = 50 * time.Millisecond
	storeEvery = 200 * time.Millisecond
	// safeAt loggers keep a message within reach, as only one is disturbed at a time, or else all.
	safeAt = 2
	// maxTold records, and one more for an event, fit the 4,096 bytes that a pipe takes in one piece.
	maxTold = 16
)

// feedTopics are those of the publishers.
var feedTopics = []string{"soak.*"}

// worker is a member's own process.
type worker struct {
	spec
	network    transport.Network
	linkSecret transport.Secret
	untold     []record // what it has received
}

func work(encoded string) error {
	log.SetFlags(log.Ltime | log.Lmicroseconds)
	var w worker
	if err := json.Unmarshal([]byte(encoded), &w.spec); err != nil {
		return err
	}
	secret, err := transport.ParseSecret(w.Secret)
	if err != nil {
		return err
	}
	w.network = transport.Network{Interfaces: []string{w.Interface}, Secrets: []transport.Secret{secret}, Name: w.Name}
	if w.isFar() {
		w.network.Port = uint16(farPort + w.Bridge)
	}
	if w.linkSecret, err = transport.ParseSecret(w.LinkSecret); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	switch w.Role {
	case loggerRole:
		return w.record(ctx)
	case publisherRole:
		return w.publish(ctx)
	case shareRole:
		return w.share(ctx)
	case sequencerRole:
		return w.sequence(ctx)
	case orderedRole:
		return w.readOrder(ctx)
	case outRole:
		return w.bridgeOut(ctx)
	case inRole:
		return w.bridgeIn(ctx)
	case screenRole:
		return w.watch(ctx)
	default:
		return w.subscribe(ctx)
	}
}

// tell writes the records in one piece.
func (w *worker) tell(records ...record) {
	var lines bytes.Buffer
	for _, r := range records {
		r.From = w.Name
		if err := json.NewEncoder(&lines).Encode(r); err != nil {
			log.Fatal(err)
		}
	}
	if _, err := lines.WriteTo(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

// begin reports the worker ready, and samples it from then on. Its log gets the node's counters.
func begin[Stats any](w *worker, stats func() Stats) {
	w.tell(record{Kind: ready})
	go func() {
		for range time.Tick(sampleEvery) {
			u, err := measure(w.Dir)
			if err == nil {
				err = profileHeap(w.Dir + ".heap")
			}
			if err != nil {
				log.Fatal(err)
			}
			w.tell(record{Kind: sampled, Usage: u})
			log.Printf("usage %v %+v", u, stats())
		}
	}()
}

func (w *worker) record(ctx context.Context) error {
	l, err := logger.Open(logger.Config{Network: w.network, Dir: w.Dir, MaxBytes: logBytes, Memory: memoryBytes, LastValues: w.LastValues})
	if err != nil {
		return err
	}
	begin(w, l.Stats)
	<-ctx.Done()
	return l.Close()
}

func (w *worker) publish(ctx context.Context) error {
	c := publisher.Config{Network: w.network, Window: windowBytes}
	if w.Journal {
		c.Journal = w.Dir
		c.JournalBytes = journalBytes
		c.Stable = safeAt
		c.Window = memoryBytes // so that an outage fills it
	}
	p, err := publisher.Open(c)
	if err != nil {
		return err
	}
	topic, err := w.openTopic(p)
	if err != nil {
		return err
	}
	begin(w, p.Stats)
	for tick, isLast := time.Tick(burstEvery), false; !isLast; <-tick {
		isLast = ctx.Err() != nil
		if err := w.step(topic, isLast); err != nil {
			return err
		}
	}
	wait, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	last := topic.Last()
	if err := errors.Join(topic.WaitStable(wait, last, safeAt), p.Close()); err != nil {
		return err
	}
	w.tell(record{Kind: ended, Stream: last.Stream, Last: last.Sequence, Safe: last.Sequence, Stable: last.Sequence, Spare: w.isSpare()})
	return nil
}

func burstSize() int { return 1 + rand.IntN(13) }

// burst sends a few messages, singly or as a batch.
func (w *worker) burst(topic *publisher.Topic, count int) error {
	at, stable := topic.Last(), topic.Stable(safeAt)
	safe := stable
	if w.Journal {
		safe = topic.Stable(0)
	}
	messages := make([]transport.Message, count)
	for i := range messages {
		at.Sequence++
		messages[i] = content(at)
	}
	w.tell(record{Kind: sending, Stream: at.Stream, Last: at.Sequence, Safe: safe.Sequence, Stable: stable.Sequence, Spare: w.isSpare()})
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if rand.IntN(4) == 0 {
		_, err := topic.Send(ctx, messages...)
		return err
	}
	for _, m := range messages {
		err := topic.Publish(string(m.Key), m.Data)
		if errors.Is(err, publisher.ErrWindowFull) { // Publish waits for less than an outage lasts
			_, err = topic.Send(ctx, m)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *worker) subscription() subscriber.Config {
	return subscriber.Config{
		Network: w.network, Topics: feedTopics, Memory: memoryBytes,
		OnEvent: func(e subscriber.Event) { log.Printf("event %+v", e) },
	}
}

func (w *worker) subscribe(ctx context.Context) (err error) {
	c, path := w.subscription(), filepath.Join(w.Dir, "cursor")
	if c.Cursor, err = os.ReadFile(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	s, err := subscriber.Open(c)
	if err != nil {
		return err
	}
	var stored time.Time
	store := func() error {
		if w.Role != durableRole || ctx.Err() == nil && time.Since(stored) < storeEvery {
			return nil
		}
		stored = time.Now()
		if err := os.WriteFile(path+".new", s.Cursor(), 0o600); err != nil {
			return err
		}
		if err := os.Rename(path+".new", path); err != nil {
			return err
		}
		w.tell(record{Kind: committed})
		return nil
	}
	if err := store(); err != nil {
		return err
	}
	begin(w, s.Stats)
	return errors.Join(w.consume(ctx, s, store), s.Close())
}

// follow reads a subscription that waits for absent loggers, but stores no cursor.
func (w *worker) follow(ctx context.Context, c subscriber.Config) error {
	s, err := subscriber.Open(c)
	if err != nil {
		return err
	}
	s.Cursor() // so that it keeps a position
	begin(w, s.Stats)
	return errors.Join(w.consume(ctx, s, func() error { return nil }), s.Close())
}

func (w *worker) share(ctx context.Context) error {
	m, err := share.Join(share.Config{Name: w.Share, Subscriber: w.subscription()})
	if err != nil {
		return err
	}
	begin(w, m.Stats)
	return errors.Join(w.consume(ctx, m, m.Commit), m.Close())
}

type receiver interface {
	Receive(context.Context, *transport.Message) error
	TryReceive(*transport.Message) (bool, error)
}

// consume reports all that it receives. It commits when nothing is ready, and at the end.
func (w *worker) consume(ctx context.Context, from receiver, commit func() error) error {
	var m transport.Message
	for ctx.Err() == nil {
		ok, err := from.TryReceive(&m)
		if !ok || len(w.untold) >= maxTold {
			w.tell(w.untold...)
			w.untold = w.untold[:0]
		}
		if err == nil && !ok {
			if err = commit(); err == nil {
				err = from.Receive(ctx, &m)
			}
		}
		if lost, ok := errors.AsType[*transport.GapError](err); ok {
			log.Print(lost)
			w.untold = append(w.untold, loss(lost))
		} else if err == nil && w.Role == orderedRole {
			w.untold = append(w.untold, orderedDelivery(&m))
		} else if err == nil {
			w.untold = append(w.untold, delivery(&m))
		} else if !errors.Is(err, context.Canceled) {
			return err
		}
	}
	w.tell(w.untold...)
	return commit()
}
