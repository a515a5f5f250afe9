// Dealers asks several dealers for a price at once, and takes the best.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/seqcast/seqcast/request"
	"github.com/seqcast/seqcast/transport"
	"github.com/seqcast/seqcast/typed"
)

// Offer is a dealer's price.
type Offer struct {
	Dealer string
	Cents  int
}

var offers = typed.JSON[Offer]("offer")

// dealers has each one's prices.
var dealers = map[string]map[string]int{
	"north": {"XS123": 9942},
	"south": {"XS123": 9938},
	"west":  {"XS999": 10115},
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	for name, prices := range dealers {
		dealer, err := request.OpenResponder(request.ResponderConfig{
			Topics: []string{"rfq.bonds"},
			Handler: func(_ context.Context, m *transport.Message) (transport.Message, error) {
				cents, ok := prices[string(m.Key)]
				if !ok {
					return transport.Message{}, fmt.Errorf("%s does not trade %s", name, m.Key)
				}
				return offers.Encode(Offer{name, cents})
			},
		})
		if err != nil {
			return err
		}
		defer dealer.Close()
	}
	client, err := request.Open(request.Config{})
	if err != nil {
		return err
	}
	defer client.Close()

	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	replies, err := client.Gather(ctx, "rfq.bonds", transport.Message{Key: []byte("XS123")}, request.Until{Count: len(dealers)})
	if len(replies) == 0 { // at the deadline, some prices are better than none
		return err
	}
	return choose(replies)
}

func choose(replies []request.Reply) error {
	var prices []Offer
	for _, reply := range replies {
		if reply.Err != nil {
			fmt.Println(reply.Err)
		} else if offer, err := offers.Decode(&reply.Message); err != nil {
			log.Print(err)
		} else {
			prices = append(prices, offer)
		}
	}
	if len(prices) == 0 {
		return errors.New("no dealer gave a price")
	}
	best := slices.MinFunc(prices, func(a, b Offer) int { return a.Cents - b.Cents })
	fmt.Printf("best of %d: %s at %d.%02d\n", len(prices), best.Dealer, best.Cents/100, best.Cents%100)
	return nil
}
