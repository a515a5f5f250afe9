// Quickstart is the README's example: a logger, a subscriber and a publisher on this host.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/seqcast/seqcast/logger"
	"github.com/seqcast/seqcast/publisher"
	"github.com/seqcast/seqcast/subscriber"
	"github.com/seqcast/seqcast/transport"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	dir, err := os.MkdirTemp("", "quickstart")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	recorder, err := logger.Open(logger.Config{Dir: dir})
	if err != nil {
		return err
	}
	defer recorder.Close()
	if err := publish(ctx); err != nil {
		return err
	}
	return subscribe(ctx)
}

func publish(ctx context.Context) error {
	pub, err := publisher.Open(publisher.Config{})
	if err != nil {
		return err
	}
	defer pub.Close()
	quotes, err := pub.Topic("md.nasdaq")
	if err != nil {
		return err
	}
	// Publish copies the data, is safe from many goroutines, and needs no Flush.
	if err := quotes.Publish("AAPL", []byte("189.25")); err != nil {
		return err
	}
	// Optional: wait until one logger has it on disk.
	return quotes.WaitStable(ctx, quotes.Last(), 1)
}

func subscribe(ctx context.Context) error {
	sub, err := subscriber.Open(subscriber.Config{Topics: []string{"md.*"}, From: subscriber.FromStart()})
	if err != nil {
		return err
	}
	defer sub.Close()
	var m transport.Message // reused, it allocates nothing
	for {
		err := sub.Receive(ctx, &m)
		if gap, ok := errors.AsType[*transport.GapError](err); ok {
			fmt.Println("lost", gap.First, "to", gap.Last) // the next call goes on after it
			continue
		}
		if err != nil {
			return err
		}
		fmt.Printf("%s %d %s %s\n", m.Topic, m.Sequence, m.Key, m.Data)
		return nil
	}
}
