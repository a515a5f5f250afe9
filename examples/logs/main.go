// Logs watches one host's errors on a topic that many hosts log to.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/seqcast/seqcast/publisher"
	"github.com/seqcast/seqcast/subscriber"
	"github.com/seqcast/seqcast/transport"
)

var hosts = []string{"web-1", "web-3", "web-30"}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	running := len(hosts)
	sub, err := subscriber.Open(subscriber.Config{
		Topics: []string{"logs"},
		Select: subscriber.Selection{Keys: []string{"#.web-3.#"}, Where: []string{"severity<=3"}},
		OnEvent: func(e subscriber.Event) {
			if e.Kind == subscriber.Ended {
				if running--; running == 0 {
					cancel()
				}
			}
		},
	})
	if err != nil {
		return err
	}
	defer sub.Close()
	for _, host := range hosts {
		pub, err := publisher.Open(publisher.Config{})
		if err != nil {
			return err
		}
		defer pub.Close()
		if err := writeLog(ctx, pub, host); err != nil {
			return err
		}
	}

	var m transport.Message
	var gap *transport.GapError
	for {
		switch err := sub.Receive(ctx, &m); {
		case err == nil:
			fmt.Printf("%s: %q\n", m.Key, m.Data)
		case errors.As(err, &gap):
			log.Print(gap)
		case errors.Is(err, context.Canceled):
			stats := sub.Stats()
			fmt.Printf("%d delivered, %d filtered, %d lost\n", stats.Delivered, stats.Filtered, stats.Lost)
			return nil
		default:
			return err
		}
	}
}

// writeLog plays one host.
func writeLog(ctx context.Context, pub *publisher.Publisher, host string) error {
	topic, err := pub.Topic("logs")
	if err != nil {
		return err
	}
	defer topic.End()
	line := func(source, severity, text string) transport.Message {
		return transport.Message{
			Key:     []byte("log." + source + "." + host),
			Headers: []transport.Header{{Name: "severity", Value: []byte(severity)}},
			Data:    []byte(text),
		}
	}
	_, err = topic.Send(ctx, line("nginx", "6", "GET / 200"), line("nginx", "3", "upstream timed out"), line("kernel", "2", "out of memory"))
	return err
}
