package publisher

import (
	"errors"
	"sync"

	"github.com/seqcast/seqcast/internal/send"
	"github.com/seqcast/seqcast/internal/wire"
	"github.com/seqcast/seqcast/multicast"
)

// outlet is how live data leaves. Whoever changes a stream holds turn, and then
// the node's lock. It lets go of the node while the kernel takes a burst, which is
// most of a fast publisher's time, so that repairs and replays do not queue for it.
type outlet struct {
	turn sync.Mutex

	// Under the node's lock:
	inTurn  bool
	sockets [maxDSCP + 1][]*multicast.Socket // for each class, one on each network
}

func (p *Publisher) enter() wire.Time {
	p.turn.Lock()
	now := p.node.Enter()
	p.inTurn = true
	return now
}

// upgrade is enter for a caller that holds the node's lock.
func (p *Publisher) upgrade() wire.Time {
	if !p.turn.TryLock() {
		p.node.Unlock()
		return p.enter()
	}
	p.inTurn = true
	return p.node.Now()
}

func (p *Publisher) exit() {
	p.inTurn = false
	p.node.Exit()
	p.turn.Unlock()
}

// openSockets makes the sockets that live data of a class leaves by. They are
// not the node's own, so that a queue of data never delays a repair.
func (p *Publisher) openSockets(class uint8) error {
	for _, link := range p.node.Links[len(p.sockets[class]):] {
		socket, err := link.Listen(0)
		if err != nil {
			return err
		}
		if class != 0 {
			if err := socket.SetDSCP(class); err != nil {
				return errors.Join(err, socket.Close())
			}
		}
		p.sockets[class] = append(p.sockets[class], socket)
	}
	return nil
}

func (p *Publisher) output(s *send.Stream, datagrams []byte, segment int) wire.Time {
	sockets, group, unlock := p.sockets[s.Class], s.Group(), p.inTurn && len(datagrams) > segment
	if unlock {
		p.node.Unlock()
	}
	var failure error
	for _, socket := range sockets {
		if err := socket.Send(group, datagrams, segment); err != nil {
			failure = err
		}
	}
	if p.journal != nil {
		p.journal.feed(datagrams, segment)
	}
	if unlock {
		p.node.Lock()
	}
	if failure != nil {
		p.node.SendFailed(failure)
	}
	return p.node.Now()
}
