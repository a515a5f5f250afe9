// Workqueue divides payments among three workers, with each account's in order.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"sync"
	"time"

	"github.com/seqcast/seqcast/logger"
	"github.com/seqcast/seqcast/publisher"
	"github.com/seqcast/seqcast/share"
	"github.com/seqcast/seqcast/subscriber"
	"github.com/seqcast/seqcast/transport"
)

const workers, accounts, payments = 3, 30, 300

// ledger stands for the database that the workers write to.
type ledger struct {
	sync.Mutex
	last     map[string]transport.Sequence
	booked   int
	complete func()
}

// book ignores a payment that it has seen, as work repeats after a worker's crash.
// Each account's come in order from the one stream, so its last sequence is enough to tell.
func (l *ledger) book(m *transport.Message) {
	l.Lock()
	defer l.Unlock()
	if m.Sequence > l.last[string(m.Key)] {
		l.last[string(m.Key)] = m.Sequence
		if l.booked++; l.booked == payments {
			l.complete()
		}
	}
}

func work(ctx context.Context, member *share.Member, books *ledger) error {
	var m transport.Message
	for {
		if err := member.Receive(ctx, &m); err != nil {
			return err
		}
		books.book(&m)
		if err := member.Commit(); err != nil {
			return err
		}
	}
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	dir, err := os.MkdirTemp("", "workqueue")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	recorder, err := logger.Open(logger.Config{Dir: dir})
	if err != nil {
		return err
	}
	defer recorder.Close()

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	books, stopped := &ledger{last: map[string]transport.Sequence{}, complete: cancel}, make(chan error, workers)
	for range workers {
		member, err := share.Join(share.Config{Name: "bookkeepers", Subscriber: subscriber.Config{Topics: []string{"payments"}}})
		if err != nil {
			return err
		}
		defer member.Close()
		go func() { stopped <- work(ctx, member, books) }()
	}
	if err := pay(); err != nil {
		return err
	}
	for range workers {
		if err := <-stopped; !errors.Is(err, context.Canceled) {
			return err
		}
	}
	fmt.Printf("%d payments booked to %d accounts\n", books.booked, len(books.last))
	return nil
}

func pay() error {
	pub, err := publisher.Open(publisher.Config{})
	if err != nil {
		return err
	}
	defer pub.Close()
	topic, err := pub.Topic("payments")
	for i := 0; i < payments && err == nil; i++ {
		err = topic.Publish(fmt.Sprint("account-", i%accounts), []byte("10.00"))
	}
	return err
}
