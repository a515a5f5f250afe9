package mold

import (
	"context"
	"log/slog"
	"time"

	"github.com/seqcast/seqcast/publisher"
	"github.com/seqcast/seqcast/transport"
)

// stopPatience is how long a gateway that was told to stop may go on publishing what it holds.
const stopPatience = 5 * time.Second

// relay is the sink that publishes. After the first error it publishes nothing more.
type relay struct {
	ctx      context.Context
	pub      *publisher.Publisher
	name     string
	log      *slog.Logger
	ask      func(h header, tries int)
	topic    *publisher.Topic
	session  Session
	headers  []transport.Header
	messages []transport.Message
	err      error
}

// outlive makes the relay's context end a little after ctx.
func (r *relay) outlive(ctx context.Context) (release func()) {
	inner, cancel := context.WithCancel(context.WithoutCancel(ctx))
	r.ctx = inner
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(stopPatience, cancel) })
	return func() {
		stop()
		cancel()
	}
}

func (r *relay) begin(session Session, first transport.Sequence) {
	if r.err != nil {
		return
	}
	r.session = session
	r.headers = []transport.Header{{Name: sessionHeader, Value: r.session[:]}}
	if r.topic, r.err = r.pub.Topic(r.name); r.err == nil {
		r.err = r.topic.StartAt(first)
	}
	if r.err == nil {
		r.log.Info("session began", "session", session, "first", uint64(first), "stream", r.topic.Last().Stream)
	}
}

func (r *relay) deliver(messages run) {
	if r.err != nil {
		return
	}
	r.messages = r.messages[:0]
	for !messages.empty() {
		r.messages = append(r.messages, transport.Message{Headers: r.headers, Data: messages.pop()})
	}
	_, r.err = r.topic.Send(r.ctx, r.messages...)
}

func (r *relay) lose(lost span) {
	if r.err != nil {
		return
	}
	r.log.Warn("messages lost upstream", "session", r.session, "first", uint64(lost.First), "last", uint64(lost.Last), "count", lost.Len())
	for left := lost.Len(); left > 0 && r.err == nil; left -= min(left, maxJump) {
		r.err = r.topic.Skip(min(left, maxJump))
	}
}

func (r *relay) end(why ending) {
	if r.err != nil {
		return
	}
	log := r.log.With("session", r.session, "last", uint64(r.topic.Last().Sequence))
	r.topic.End()
	switch why {
	case announced:
		log.Info("session ended")
	case superseded:
		log.Warn("session gave way to another without announcing its end, so it may have had more messages")
	case renumbered:
		log.Warn("the sender renumbered the session, so a new stream begins")
	case stopped:
	}
}

func (r *relay) request(h header, tries int) { r.ask(h, tries) }
