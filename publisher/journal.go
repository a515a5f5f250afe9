package publisher

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/seqcast/seqcast/internal/archive"
	"github.com/seqcast/seqcast/internal/node"
	"github.com/seqcast/seqcast/internal/pattern"
	"github.com/seqcast/seqcast/internal/presence"
	"github.com/seqcast/seqcast/internal/store"
	"github.com/seqcast/seqcast/transport"
)

const (
	defaultJournalBytes = 1 << 30
	// journalMemory is small, as the publisher's window has the same data.
	journalMemory = 1 << 20
)

// journal is a logger inside the publisher. It is handed the datagrams
// directly, so that it records them even when the network is down.
type journal struct {
	*archive.Archive
	from   presence.Source
	topics []string
}

func openJournal(c Config, publisher *presence.Endpoint) (*journal, error) {
	a, err := archive.Open(archive.Config{
		Node: node.Config{Network: c.Network, Journal: true}, Dir: c.Journal, Memory: journalMemory, Publisher: publisher.ID,
		Store: store.Options{MaxBytes: cmp.Or(c.JournalBytes, defaultJournalBytes)},
	})
	if err != nil {
		return nil, fmt.Errorf("journal: %w", err)
	}
	j := &journal{Archive: a, from: presence.Source{Addr: presence.Addr{At: publisher.Addrs[0]}, Via: presence.ViaGroup}}
	now := a.Node.Enter()
	defer a.Node.Exit()
	for _, status := range a.Recorder.Statuses(now) {
		j.topics = append(j.topics, status.Topic)
	}
	j.announce()
	return j, nil
}

// announce tells the others which topics the journal has, so that only their readers keep track of it.
func (j *journal) announce() {
	slices.Sort(j.topics)
	j.topics = slices.Compact(j.topics)
	j.Node.Endpoint.Topics, _ = pattern.ParseTopics(j.topics) // they are valid names
	j.Node.Endpoint.Announce(j.Node.Now())
}

// latest returns the stream that a new one on the topic follows.
func (j *journal) latest(topic string) transport.StreamID {
	j.Node.Enter()
	defer j.Node.Exit()
	if _, known := slices.BinarySearch(j.topics, topic); known {
		return j.Recorder.Latest(topic)
	}
	j.topics = append(j.topics, topic)
	j.announce()
	return transport.StreamID{}
}

func (j *journal) feed(datagrams []byte, segment int) {
	now := j.Node.Enter()
	defer j.Node.Exit()
	for datagram := range slices.Chunk(datagrams, segment) {
		j.Recorder.Receive(now, j.from, datagram)
	}
}

// quiet returns how long ago anyone asked the journal for data.
func (j *journal) quiet() time.Duration {
	now := j.Node.Enter()
	defer j.Node.Exit()
	return now.Sub(j.Recorder.Server.LastRequest)
}
