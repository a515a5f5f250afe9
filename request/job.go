package request

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/seqcast/seqcast/transport"
)

const (
	// busyAfter is how long an answer may take before the caller is told that it is coming.
	busyAfter = 10 * time.Millisecond
	// A request whose time is further than freshWithin from ours may be stale, or
	// the clocks may differ. Only its caller knows, so it is worked on only with a grant.
	freshWithin = 100 * time.Millisecond
	// grantPatience is how long a worker is kept free for a grant, which a dead caller never sends.
	grantPatience = 100 * time.Millisecond
	maxErrorText  = 4096
)

var (
	errOverloaded = errors.New("overloaded: too many requests are waiting; ask less often, or add workers or responders")
	errUnwanted   = errors.New("the caller no longer waits for this answer")
	errClosing    = errors.New("it closed before starting on the request")
)

type jobID struct {
	client nodeID
	call   callID
}

// job is a request that a responder holds.
type job struct {
	jobID
	request    *transport.Message
	size       int
	needsGrant bool
	granted    chan struct{}
	cancel     context.CancelCauseFunc
}

func (r *Responder) dispatch(e envelope, m *transport.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	id := jobID{e.client, e.call}
	switch j := r.jobs[id]; {
	case j == nil:
		if e.kind == kindAsk && !r.isClosing() {
			r.accept(id, e.timeout, m)
		}
	case e.kind == kindGrant && e.responder == r.id:
		select {
		case j.granted <- struct{}{}:
		default:
		}
	case e.kind == kindCancel, e.kind == kindGrant && r.share != "" && e.share == r.share:
		j.cancel(errUnwanted)
	}
}

// accept starts a job. The lock is held.
func (r *Responder) accept(id jobID, timeout time.Duration, m *transport.Message) {
	j := &job{jobID: id, request: m, size: len(m.Key) + len(m.Data), granted: make(chan struct{}, 1)}
	for _, h := range m.Headers {
		j.size += len(h.Name) + len(h.Value)
	}
	if len(r.jobs) >= maxJobs || r.bytes+j.size > maxJobBytes {
		if r.share == "" {
			r.answer(j, transport.Message{}, errOverloaded)
		} else {
			_ = r.send(j, kindBusy, transport.Message{}) // another member may have room
		}
		return
	}
	m.Topic = plainTopic(m.Topic)
	j.needsGrant = r.share != "" || time.Since(m.Time).Abs() > min(freshWithin, timeout/4)
	ctx, cancel := context.WithCancelCause(r.ctx)
	ctx, stop := context.WithTimeout(ctx, timeout)
	j.cancel, r.jobs[id], r.bytes = cancel, j, r.bytes+j.size
	busy := time.AfterFunc(busyAfter, func() { _ = r.send(j, kindBusy, transport.Message{}) })
	r.running.Go(func() {
		r.run(ctx, j)
		busy.Stop()
		stop()
		cancel(nil)
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.jobs, id)
		r.bytes -= j.size
	})
}

func (r *Responder) run(ctx context.Context, j *job) {
	ours, working := r.await(ctx, j)
	if working {
		defer func() { <-r.workers }()
	}
	if working && ctx.Err() == nil {
		reply, err := r.handle(ctx, j.request)
		// An error that only echoes the deadline must not race with the caller's own timeout.
		if ctx.Err() == nil || r.ctx.Err() != nil {
			r.answer(j, reply, err)
		}
	} else if ours && r.isClosing() {
		r.answer(j, transport.Message{}, errClosing)
	}
}

// await waits until the job is ours to do and has a worker, or until ctx ends.
// An offer is made only with a worker in hand, so a share's work goes to who is free.
func (r *Responder) await(ctx context.Context, j *job) (ours, working bool) {
	if working = r.takeWorker(ctx); !working || !j.needsGrant {
		return r.share == "", working
	}
	if ctx.Err() == nil && r.send(j, kindOffer, transport.Message{Data: []byte(j.request.Topic)}) == nil {
		select {
		case <-j.granted:
			return true, true
		case <-time.After(grantPatience):
		case <-ctx.Done():
		}
	}
	<-r.workers
	select {
	case <-j.granted:
		return true, r.takeWorker(ctx)
	case <-ctx.Done():
	case <-r.closing:
	}
	return false, false
}

func (r *Responder) takeWorker(ctx context.Context) bool {
	select {
	case r.workers <- struct{}{}:
		if !r.isClosing() {
			return true
		}
		<-r.workers
	case <-ctx.Done():
	case <-r.closing:
	}
	return false
}

func (r *Responder) handle(ctx context.Context, request *transport.Message) (reply transport.Message, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			r.log.Error("a request's handler panicked", slog.Any("panic", cause), slog.String("stack", string(debug.Stack())))
			err = errors.New("its handler panicked; see its log")
		}
	}()
	return r.handler(ctx, request)
}

func (r *Responder) answer(j *job, reply transport.Message, err error) {
	if err == nil {
		if err = r.send(j, kindReply, reply); err == nil {
			return
		}
		err = fmt.Errorf("its reply cannot be sent: %w", err)
	}
	text := err.Error()
	if err := r.send(j, kindError, transport.Message{Data: []byte(text[:min(len(text), maxErrorText)])}); err != nil {
		r.log.Warn("cannot answer a request", slog.String("error", err.Error()))
	}
}

func (r *Responder) send(j *job, k kind, m transport.Message) error {
	return r.out.send(j.client.inbox(), envelope{kind: k, client: j.client, call: j.call, responder: r.id, share: r.share}, m)
}
