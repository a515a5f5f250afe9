// Orderbook keeps one symbol's book from a topic that carries every symbol's orders.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"slices"
	"time"

	"github.com/seqcast/seqcast/publisher"
	"github.com/seqcast/seqcast/subscriber"
	"github.com/seqcast/seqcast/transport"
	"github.com/seqcast/seqcast/typed"
)

// Change adds shares at a price, or with a negative Shares removes them.
type Change struct {
	Side          string
	Cents, Shares int
}

var changes = typed.JSON[Change]("change")

// book is the shares at each price, for each side.
type book map[string]map[int]int

func (b book) apply(c Change) {
	if b[c.Side] == nil {
		b[c.Side] = map[int]int{}
	}
	if b[c.Side][c.Cents] += c.Shares; b[c.Side][c.Cents] == 0 {
		delete(b[c.Side], c.Cents)
	}
}

func (b book) print() {
	for _, side := range []string{"ask", "bid"} {
		for _, cents := range slices.Backward(slices.Sorted(maps.Keys(b[side]))) {
			fmt.Printf("%s %d.%02d x %d\n", side, cents/100, cents%100, b[side][cents])
		}
	}
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	open, ended := context.WithCancel(ctx)
	defer ended()
	sub, err := subscriber.Open(subscriber.Config{
		Topics: []string{"md.orders"},
		Select: subscriber.Selection{Keys: []string{"AAPL"}},
		OnEvent: func(e subscriber.Event) {
			if e.Kind == subscriber.Ended {
				ended()
			}
		},
	})
	if err != nil {
		return err
	}
	defer sub.Close()
	pub, err := publisher.Open(publisher.Config{})
	if err != nil {
		return err
	}
	defer pub.Close()
	if err := trade(ctx, pub); err != nil {
		return err
	}

	orders, aapl := typed.NewReceiver(sub, changes), book{}
	var m transport.Message
	for {
		change, err := orders.Receive(open, &m)
		switch {
		case errors.Is(err, context.Canceled):
			aapl.print()
			return nil
		case err != nil: // a gap or a wrong type too: a book needs every change
			return fmt.Errorf("the book cannot be trusted: %w", err)
		}
		aapl.apply(change)
	}
}

// trade plays the exchange for a short day.
func trade(ctx context.Context, pub *publisher.Publisher) error {
	topic, err := pub.Topic("md.orders")
	if err != nil {
		return err
	}
	defer topic.End()
	orders := typed.NewTopic(topic, changes)
	for _, o := range []struct {
		symbol string
		change Change
	}{
		{"AAPL", Change{"bid", 18910, 300}},
		{"AAPL", Change{"ask", 18914, 200}},
		{"MSFT", Change{"bid", 41002, 100}},
		{"AAPL", Change{"bid", 18911, 100}},
		{"AAPL", Change{"ask", 18913, 500}},
		{"AAPL", Change{"ask", 18914, -200}},
		{"AAPL", Change{"bid", 18910, -50}},
	} {
		if _, err := orders.Send(ctx, o.symbol, o.change); err != nil {
			return err
		}
	}
	return nil
}
