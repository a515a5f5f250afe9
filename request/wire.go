// Package request is request and reply over seqcast, with no broker.
//
// A Client asks a topic, and every Responder on it answers, except that those
// which name the same share answer once between them. Requests are not logged,
// and one is never worked on twice by a responder or a share.
package request

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/seqcast/seqcast/publisher"
	"github.com/seqcast/seqcast/transport"
)

// A request travels on askPrefix and its topic, and answers on replyPrefix and
// the client's ID. The last header of each message is, big-endian,
//
//	kind(1) client(16) call(8) timeout(8) responder(16) share
//
// and its data is the request, the reply or the error's text.
const (
	askPrefix    = "sc.ask."
	replyPrefix  = "sc.reply."
	envelopeName = "sc.request"
	envelopeHead = 1 + 16 + 8 + 8 + 16
	maxShare     = 128
	// window is what is kept for repair. It holds two of the largest messages.
	window = 2 * transport.MaxBatch
)

type kind uint8

const (
	// From a client:
	kindAsk    kind = iota + 1
	kindGrant       // the responder may work, and the rest of its share must not
	kindCancel      // nobody waits for the answer any more
	// From a responder:
	kindBusy  // it has the request, and no answer yet
	kindOffer // it will work if it gets the grant; the data is the topic
	kindReply
	kindError
)

type (
	nodeID [16]byte
	callID uint64
)

func (id nodeID) inbox() string { return replyPrefix + hex.EncodeToString(id[:]) }

type envelope struct {
	kind      kind
	client    nodeID
	call      callID
	timeout   time.Duration
	responder nodeID
	share     string
}

func (e envelope) encode() []byte {
	b := append(append(make([]byte, 0, envelopeHead+len(e.share)), byte(e.kind)), e.client[:]...)
	b = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(b, uint64(e.call)), uint64(e.timeout))
	return append(append(b, e.responder[:]...), e.share...)
}

// send publishes m, which it does not change, in the envelope.
func (e envelope) send(topic *publisher.Topic, m transport.Message) error {
	m.Headers = append(slices.Clip(m.Headers), transport.Header{Name: envelopeName, Value: e.encode()})
	_, err := topic.Send(context.Background(), m)
	return err
}

// unwrap takes the envelope off m, if it has one.
func unwrap(m *transport.Message) (envelope, bool) {
	last := len(m.Headers) - 1
	if last < 0 || m.Headers[last].Name != envelopeName {
		return envelope{}, false
	}
	b := m.Headers[last].Value
	if len(b) < envelopeHead || len(b) > envelopeHead+maxShare {
		return envelope{}, false
	}
	m.Headers = m.Headers[:last]
	return envelope{
		kind: kind(b[0]), client: nodeID(b[1:17]), call: callID(binary.BigEndian.Uint64(b[17:])),
		timeout: time.Duration(binary.BigEndian.Uint64(b[25:])), responder: nodeID(b[33:49]), share: string(b[envelopeHead:]),
	}, true
}

// askTopic returns where the requests of a topic or pattern travel.
func askTopic(topic string) (string, error) {
	if limit := transport.MaxTopic - len(askPrefix); len(topic) > limit {
		return "", fmt.Errorf("%w topic of %d bytes: the limit for requests is %d", transport.ErrInvalid, len(topic), limit)
	}
	return askPrefix + topic, nil
}

func plainTopic(ask string) string { return strings.TrimPrefix(ask, askPrefix) }

// isGap reports loss. A lost request or answer ends as its caller's timeout, so both sides read on.
func isGap(err error) bool {
	var gap *transport.GapError
	return errors.As(err, &gap)
}
