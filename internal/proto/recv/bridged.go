package recv

// A stream from another site has no publisher here. A bridge sends its data and its heartbeats, and
// their absence may only mean that the link is cut. So the source alone says when it is abandoned.

import (
	"slices"
	"time"

	"github.com/seqcast/seqcast/internal/proto/contract"
	"github.com/seqcast/seqcast/internal/proto/knowledge"
	"github.com/seqcast/seqcast/internal/proto/presence"
	"github.com/seqcast/seqcast/internal/proto/wire"
	"github.com/seqcast/seqcast/nak"
)

const (
	// SeenWithin is how far two estimates of one moment in a publisher's life may differ.
	SeenWithin = time.Second
	// presumedSilence is not 0, as that would pass for the publisher's own word.
	presumedSilence = time.Millisecond
)

type bridged struct {
	// final is the last datagram that the source had when it abandoned the stream.
	final wire.Number
}

// IsBridged reports whether the stream is from another site.
func (s *Stream) IsBridged() bool { return s.Crossing != nil }

// isEcho reports whether an entry is of a copy that has come back to the stream's own site.
// That only presumes the publisher alive until this site says otherwise, so it is no sign of life.
func (s *Stream) isEcho(status *wire.Status) bool { return s.Local && status.Crossing != nil }

// RanUntil returns when the publisher may last have run, on its own clock.
func (s *Stream) RanUntil() wire.Time {
	switch {
	case !s.IsBridged():
		return s.PublisherTime(s.Alive)
	case s.Crossing.Over:
		return s.Crossing.Seen
	}
	return nak.Never
}

// mergeCrossing takes an entry's word on where a stream is from, and how it stands there. Entries
// come in any order, so the later sign of life wins, and an end counts as just after its last one.
func (r *Receiver) mergeCrossing(now wire.Time, s *Stream, status *wire.Status, own bool) {
	heard := status.Crossing
	switch {
	case own || status.Local || s.Local:
		s.Local = true
		s.Crossing = nil
		return
	case heard == nil:
		return
	case !s.IsBridged():
		s.Crossing = heard
	case *heard != *s.Crossing:
		// Logs that restart forget an idle publisher's last signs of life, so one that is old by now outweighs no abandonment.
		isOutlived := heard.Abandoned && status.Last >= s.Last && status.Clock.Sub(s.Crossing.Seen) >= AbandonAfter
		s.Crossing = mergedCrossing(*s.Crossing, *heard, isOutlived)
	}
	if heard.Abandoned {
		s.final = max(s.final, status.Last)
	}
	if status.Heartbeat && !r.ep.JustResumed(now) { // or it may have lain unread
		s.skew = status.Clock.Sub(now)
		s.Sparse = status.Sparse
	}
}

func mergedCrossing(known, heard wire.Crossing, isOutlived bool) *wire.Crossing {
	stops := heard.Over && known.Seen.Sub(heard.Seen) <= SeenWithin || isOutlived
	revives := known.Over && heard.Seen.Sub(known.Seen) > SeenWithin
	switch {
	case known.Over == heard.Over:
		known.Abandoned = known.Abandoned || heard.Abandoned
		known.Seen = max(known.Seen, heard.Seen)
	case stops, revives:
		known.Over = heard.Over
		known.Abandoned = heard.Abandoned
		known.Seen = max(known.Seen, heard.Seen)
	}
	known.Quiet = max(known.Quiet, heard.Quiet)
	if len(heard.Route) < len(known.Route) {
		known.Route = heard.Route
	}
	return &known
}

// IsAbandonedAtSource is false once more has come than the source had then.
func (s *Stream) IsAbandonedAtSource() bool {
	return s.IsBridged() && s.Crossing.Abandoned && s.Last <= s.final
}

func (s *Stream) currentCrossing() *wire.Crossing {
	if s.IsAbandonedAtSource() {
		return s.Crossing
	}
	return s.Crossing.Reopened()
}

// followSource makes a bridged stream's publisher seem dead if its source says so, and else alive.
// Once all its bridges are retired no word can come, so it is left to fall silent like any other.
func (r *Receiver) followSource(now wire.Time, s *Stream) {
	if !s.IsBridged() || s.Ended {
		return
	}
	s.Superseded = false // a logger of release 1 may have concluded that
	if s.IsAbandonedAtSource() {
		s.Alive = min(s.Alive, now.Add(-AbandonAfter))
	} else if len(r.bridgesOf(s)) > 0 {
		s.Alive = max(s.Alive, now.Add(-presumedSilence))
	}
}

// bridgesOf returns the logs that bring a stream to this site, and are not retired.
func (r *Receiver) bridgesOf(s *Stream) []wire.LoggerID {
	return slices.DeleteFunc(slices.Collect(s.Logs.All()), r.ep.Logs.IsRetired)
}

// learnBridges notes which logs are bridges, so that a replay waits for one that it has never heard.
func (r *Receiver) learnBridges(s *Stream) {
	if !s.IsBridged() || r.Relays {
		return
	}
	for id := range s.Logs.All() {
		if l := r.ep.Logs.Find(id); l != nil {
			l.IsBridge = true
		}
	}
}

// awaitBridges tells a subscriber's user that a stream has no bridge that runs.
func (r *Receiver) awaitBridges(now wire.Time, s *Stream) {
	runs := func(log wire.LoggerID) bool {
		node := r.ep.NodeOf(log)
		return node != nil && node.Present(now)
	}
	if bridges := r.bridgesOf(s); r.ep.Role == wire.RoleSubscriber && !slices.ContainsFunc(bridges, runs) {
		for _, log := range bridges {
			r.ep.Await(now, log, s.Topic)
		}
	}
}

// mayComeFromAfar reports whether a hole has a bridge that may yet bring it, and none that has refused it.
func (round *repairRound) mayComeFromAfar(holders []knowledge.Holder) (may bool) {
	if !round.s.IsBridged() {
		return false
	}
	for _, h := range holders {
		if !round.s.Logs.Has(h.Log) || round.ep.Logs.IsRetired(h.Log) {
			continue
		}
		if h.Answer == knowledge.Lacks {
			return false
		}
		may = true
	}
	return may
}

// AwaitsBridge reports whether a stream is from another site, and none of its bridges has shown that it
// has brought all that was there at a time. It asks them, and tells the user, so call it until it is false.
func (r *Receiver) AwaitsBridge(now wire.Time, s *Stream, since wire.Time) bool {
	if !s.IsBridged() {
		return false
	}
	bridges := r.bridgesOf(s)
	hasShown := func(log wire.LoggerID) bool {
		peer := r.byLog(log)
		return peer != nil && peer.currentAt >= since
	}
	if len(bridges) == 0 || slices.ContainsFunc(bridges, hasShown) {
		return false
	}
	r.askForNews(now, since, func(l *presence.Logger) bool { return s.Logs.Has(l.Log) })
	if now.Sub(since) >= knowledge.AnswerWait {
		for _, log := range bridges {
			r.ep.Await(now, log, s.Topic)
		}
	}
	return true
}

// KnowsStreamsOf reports whether the receiver has heard of every stream that there was at a time. It asks the loggers, so call it until it has.
func (r *Receiver) KnowsStreamsOf(now, at wire.Time) bool {
	asking := r.askForNews(now, at, func(l *presence.Logger) bool { return l.Topics.Overlaps(r.ep.Topics) })
	return r.complete && !asking && !r.SeeksAny()
}

// LogsOf returns the logs that are known to have a stream, without journals.
func (r *Receiver) LogsOf(s *Stream) wire.LogSet {
	r.forgetVacated(s)
	logs := s.Logs
	for _, peer := range r.ranked {
		if l := peer.logger; s.holders&peer.bit() != 0 && !l.Journal && l.Log != noLog {
			logs = logs.With(l.Log)
		}
	}
	return logs
}

// Import takes a status that has come over this node's own link.
func (r *Receiver) Import(now wire.Time, status *wire.Status) {
	in := presence.Input{From: contract.Source{Addr: r.ep.Home(), Via: contract.ViaGroup}}
	in.Header.Stream = [16]byte(r.ep.ID)
	r.onStatus(now, &in, status, 0)
}

// SetSources notes which logs have a bridged stream at the site that this node takes it from.
func (s *Stream) SetSources(logs wire.LogSet) {
	if s.IsBridged() && s.Crossing.Sources != logs {
		changed := *s.Crossing
		changed.Sources = logs
		s.Crossing = &changed
	}
}
