package request

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/seqcast/seqcast/internal/pattern"
	"github.com/seqcast/seqcast/subscriber"
	"github.com/seqcast/seqcast/transport"
)

const (
	// A responder holds at most maxJobs requests, of maxJobBytes together.
	maxJobs     = 4096
	maxJobBytes = 64 << 20
	// The stream to a client is ended after inboxIdle without use.
	inboxIdle = 10 * time.Second
	// closePatience is how long Close lets handlers run before it ends their contexts.
	closePatience = 5 * time.Second
)

// Handler answers one request, which it owns. The Key, Headers and Data of the
// reply, or else the error's text, go to the caller. The context ends at the
// request's deadline, when the caller gives up, and 5 seconds into Close.
type Handler func(ctx context.Context, request *transport.Message) (reply transport.Message, err error)

// ResponderConfig describes a Responder. Topics and Handler are required.
type ResponderConfig struct {
	Network transport.Network
	// Topics are names and patterns, as for a subscriber.
	Topics  []string
	Handler Handler
	// Share, if set, names a group in which one responder that is free takes each request.
	Share string
	// Workers is how many calls of Handler may run at once. The default is 1.
	Workers int
}

// Responder answers requests in the background. It is safe from many goroutines.
type Responder struct {
	id      nodeID
	share   string
	handler Handler
	log     *slog.Logger
	in      *subscriber.Subscriber
	out     *streams
	workers chan struct{}
	ctx     context.Context
	cancel  context.CancelCauseFunc
	closing chan struct{} // closed under mu
	close   func() error
	group   sync.WaitGroup

	mu      sync.Mutex
	jobs    map[jobID]*job
	bytes   int
	running sync.WaitGroup // the jobs
}

// OpenResponder starts a responder. It gets the requests sent after it returns, and none from before it was called.
func OpenResponder(c ResponderConfig) (_ *Responder, err error) {
	topics, err := c.check()
	if err != nil {
		return nil, err
	}
	r := &Responder{
		share: c.Share, handler: c.Handler, log: cmp.Or(c.Network.Log, slog.Default()),
		workers: make(chan struct{}, cmp.Or(c.Workers, 1)), jobs: map[jobID]*job{}, closing: make(chan struct{}),
	}
	r.close = sync.OnceValue(r.shutDown)
	rand.Read(r.id[:])
	if r.in, err = subscriber.Open(subscriber.Config{Network: c.Network, Topics: topics}); err != nil {
		return nil, err
	}
	if r.out, err = openStreams(c.Network, 0); err != nil {
		return nil, errors.Join(err, r.in.Close())
	}
	r.ctx, r.cancel = context.WithCancelCause(context.Background())
	r.group.Go(r.listen)
	r.group.Go(r.sweep)
	return r, nil
}

func (c *ResponderConfig) check() (topics []string, err error) {
	switch {
	case len(c.Topics) == 0 || c.Handler == nil:
		return nil, fmt.Errorf("%w responder: it needs a topic or pattern, and a handler", transport.ErrInvalid)
	case c.Workers < 0 || c.Workers > maxJobs:
		return nil, fmt.Errorf("%w number of workers %d: use 1 to %d", transport.ErrInvalid, c.Workers, maxJobs)
	case len(c.Share) > maxShare:
		return nil, fmt.Errorf("%w share name of %d bytes: the limit is %d", transport.ErrInvalid, len(c.Share), maxShare)
	}
	if err := transport.CheckTopic(c.Share); c.Share != "" && err != nil {
		return nil, fmt.Errorf("a share is named like a topic: %w", err)
	}
	if _, err := pattern.ParseTopics(c.Topics); err != nil {
		return nil, err
	}
	for _, topic := range c.Topics {
		ask, err := askTopic(topic)
		if err != nil {
			return nil, err
		}
		topics = append(topics, ask)
	}
	return topics, nil
}

// listen never waits for a handler, so that a slow responder still shows that it is there.
func (r *Responder) listen() {
	for {
		m := new(transport.Message)
		if err := r.in.Receive(r.ctx, m); isGap(err) {
			continue
		} else if err != nil {
			r.cancel(err)
			return
		}
		if e, ok := unwrap(m); ok {
			r.dispatch(e, m)
		}
	}
}

func (r *Responder) sweep() {
	ticker := time.NewTicker(inboxIdle / 4)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			r.out.endIdle(now.Add(-inboxIdle))
		case <-r.ctx.Done():
			return
		}
	}
}

// Wait returns when ctx ends, the responder is closed or its sockets fail, and says which.
func (r *Responder) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-r.ctx.Done():
		return context.Cause(r.ctx)
	}
}

// SetSecrets replaces the secrets of a sealed responder, to rotate them with no downtime.
func (r *Responder) SetSecrets(secrets []transport.Secret) error {
	return errors.Join(r.in.SetSecrets(secrets), r.out.SetSecrets(secrets))
}

// Stats returns the figures of the subscriber that brings the requests. It counts grants and cancellations as messages too.
func (r *Responder) Stats() subscriber.Stats { return r.in.Stats() }

// Close waits for the handlers that are running and sends their replies. Requests
// that had not begun fail, or in a share go to another member. A handler must not call it.
func (r *Responder) Close() error { return r.close() }

func (r *Responder) shutDown() error {
	r.mu.Lock()
	close(r.closing)
	r.mu.Unlock()
	impatience := time.AfterFunc(closePatience, func() { r.cancel(transport.ErrClosed) })
	r.running.Wait()
	impatience.Stop()
	r.cancel(transport.ErrClosed)
	r.group.Wait()
	return errors.Join(r.in.Close(), r.out.Close())
}

func (r *Responder) isClosing() bool {
	select {
	case <-r.closing:
		return true
	default:
		return false
	}
}
