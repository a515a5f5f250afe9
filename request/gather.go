package request

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/seqcast/seqcast/transport"
)

const (
	// A request fails once no responder on its topic has been heard for maxSilence
	// since it was sent. Less than minSilence proves nothing.
	maxSilence = 2 * time.Second
	minSilence = 250 * time.Millisecond
	// maxResponders bounds those that are heard for one request.
	maxResponders = 4096
)

// Reply is one responder's answer.
type Reply struct {
	// Message has the reply's Key, Headers, Data and Time, and the request's Topic.
	Message transport.Message
	// Err is an *Error if the responder failed, and otherwise nil.
	Err error
}

// Until says when Gather has enough: as soon as either field is met. The zero value gathers until the deadline.
type Until struct {
	// Count, if not 0, is the number of replies to wait for, failures included.
	Count int
	// Done, if set, is called after each reply with all so far, on Gather's goroutine.
	Done func([]Reply) bool
}

// audience is what the calls in progress on one topic have heard. A flooded
// responder may be late to acknowledge one call, but is still heard by the others.
type audience struct {
	calls int
	signs uint64
}

// call is a request in progress. The client's lock guards it.
type call struct {
	topic    string
	audience *audience
	// signsBefore is the audience's count when the call began.
	signsBefore uint64
	fresh       []Reply
	arrived     chan struct{}
	// heard says, for each responder or share that has the request, whether it has answered.
	heard   map[party]bool
	granted map[party]bool
}

// party is who owes one answer: a share, or a responder that is in none.
type party struct {
	share     string
	responder nodeID
}

// take handles a responder's message, and reports whether it is an offer to be granted.
func (k *call) take(e envelope, m transport.Message) (grant bool) {
	k.audience.signs++
	from := party{share: e.share}
	if e.share == "" {
		from.responder = e.responder
	}
	answered, known := k.heard[from]
	if answered || !known && len(k.heard) >= maxResponders {
		return false
	}
	k.heard[from] = e.kind == kindReply || e.kind == kindError
	switch e.kind {
	case kindOffer:
		if k.granted == nil {
			k.granted = map[party]bool{}
		}
		grant, k.granted[from] = !k.granted[from], true
		return grant
	case kindReply:
		k.fresh = append(k.fresh, Reply{Message: transport.Message{Key: m.Key, Headers: m.Headers, Data: m.Data, Topic: k.topic, Time: m.Time}})
	case kindError:
		k.fresh = append(k.fresh, Reply{Err: &Error{string(m.Data)}})
	default:
		return false
	}
	select {
	case k.arrived <- struct{}{}:
	default:
	}
	return false
}

// Gather sends the Key, Headers and Data of m, which it copies, and returns the
// replies in order of arrival. The caller owns them. If until is not met, they
// come with an error that wraps ErrNoResponders or the context's. With a zero
// until, reaching the deadline is an error only if there is no reply.
func (c *Client) Gather(ctx context.Context, topic string, m transport.Message, until Until) (replies []Reply, err error) {
	ask, err := askTopic(topic)
	if err = errors.Join(err, transport.CheckTopic(topic)); err != nil {
		return nil, err
	}
	if until.Count < 0 {
		return nil, fmt.Errorf("%w count of %d replies: it cannot be negative; 0 means any number", transport.ErrInvalid, until.Count)
	}
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.timeout)
		defer cancel()
	}
	if err := ctx.Err(); err != nil {
		return nil, fmt.Errorf("request to %q was not sent: %w", topic, err)
	}
	k := &call{topic: topic, arrived: make(chan struct{}, 1), heard: map[party]bool{}}
	id, err := c.begin(k)
	if err != nil {
		return nil, err
	}
	defer func() { c.end(id, k, err != nil) }()
	deadline, _ := ctx.Deadline()
	timeout := time.Until(deadline)
	if err := c.out.send(ask, envelope{kind: kindAsk, client: c.id, call: id, timeout: timeout}, m); err != nil {
		return nil, fmt.Errorf("request to %q: %w", topic, err)
	}
	// Silence is counted in steps, so that a pause of our own counts as one.
	step := time.NewTimer(minSilence)
	defer step.Stop()
	for quiet, seen := time.Duration(0), k.signsBefore; ; {
		silent := false
		select {
		case <-k.arrived:
		case <-ctx.Done():
			// A little under minSilence, so that a timeout of exactly that counts.
			err = ctx.Err()
			silent = errors.Is(err, context.DeadlineExceeded) && (quiet > 0 || seen == k.signsBefore && timeout > minSilence*9/10)
		case <-step.C:
			quiet += minSilence
			silent = quiet >= maxSilence
			step.Reset(minSilence)
		case <-c.done:
			return replies, c.failure
		}
		c.mu.Lock()
		fresh, heard := k.fresh, len(k.heard)
		signs := k.audience.signs
		k.fresh = nil
		c.mu.Unlock()
		if heard > 0 {
			step.Stop()
		} else if signs != seen {
			seen, quiet, silent = signs, 0, false
		}
		for _, reply := range fresh {
			if replies = append(replies, reply); len(replies) == until.Count || until.Done != nil && until.Done(replies) {
				return replies, nil
			}
		}
		switch {
		case silent && heard == 0:
			return nil, fmt.Errorf("request to %q: %w; start a responder, and check that it has the same interface, port and secret", topic, ErrNoResponders)
		case errors.Is(err, context.DeadlineExceeded) && until.Count == 0 && until.Done == nil && len(replies) > 0:
			return replies, nil
		case err != nil:
			return replies, fmt.Errorf("request to %q: %d answered of the %d known to have it: %w", topic, len(replies), heard, err)
		}
	}
}

func (c *Client) begin(k *call) (callID, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.calls) >= maxCalls {
		return 0, fmt.Errorf("request to %q: %d are in progress, which is the limit; wait for some to end", k.topic, maxCalls)
	}
	c.last++
	if k.audience = c.audiences[k.topic]; k.audience == nil {
		k.audience = new(audience)
		c.audiences[k.topic] = k.audience
	}
	k.audience.calls++
	c.calls[c.last], k.signsBefore = k, k.audience.signs
	return c.last, nil
}

// end forgets a call, and stops whoever may still be working on it.
func (c *Client) end(id callID, k *call, failed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.calls, id)
	if k.audience.calls--; k.audience.calls == 0 {
		delete(c.audiences, k.topic)
	}
	for _, answered := range k.heard {
		failed = failed || !answered
	}
	if failed {
		c.tell(k.topic, envelope{kind: kindCancel, call: id})
	}
}
