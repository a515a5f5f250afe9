package recv

import (
	"time"

	"github.com/seqcast/seqcast/internal/wire"
	"github.com/seqcast/seqcast/nak"
	"github.com/seqcast/seqcast/transport"
)

const (
	// triesEach is how often each repairer that may have a datagram is asked before it is given up.
	triesEach = 8
	// lastResortWait is how long a journal that has not named a stream is asked for it.
	lastResortWait = 2 * time.Second
	// answerLife is how long a refusal, or the lack of an answer, is trusted.
	answerLife = time.Second
	// patience is how long repairers may stay silent before a hole is given up.
	patience = 5 * time.Second
	// longPatience is the same while other repairs keep coming.
	longPatience = 30 * time.Second
)

// verdict says whether a hole is lost, given the repairers that have not refused it.
func (p *pass) verdict(h *nak.Hole[wire.Number], open []*repairer) (cause transport.Cause, lost bool) {
	waited := p.now.Sub(h.Asked)
	if h.Tries > 0 && p.GiveUp > 0 && waited >= p.GiveUp {
		return transport.CauseDeadline, true
	}
	if !p.ep.Settled(p.now) || p.ep.Groggy(p.now) {
		return "", false
	}
	unmet := p.s.publisher == nil && !p.s.Superseded && p.now.Sub(p.s.Alive) < staleAfter
	if len(open) == 0 && len(p.sources) > 0 && !unmet {
		return transport.CauseExpired, true
	}
	if p.cutOff() {
		return "", false
	}
	silent := len(open) > 0
	for _, source := range open {
		silent = silent && source.silentFor(p.now, patience)
	}
	// While other repairs keep coming, the repairers are slow rather than gone.
	stuck := waited >= patience && p.now.Sub(p.mended) >= patience || waited >= longPatience
	return transport.CauseUnanswered, h.Tries >= triesEach*max(len(open), 1) && (silent || stuck)
}

// outdated reports whether the answers that a hole has had are too old to give it up on,
// as a logger that refused it, or that has not been asked lately, may have got it since.
func (p *pass) outdated(h *nak.Hole[wire.Number]) bool {
	return h.Tries > 0 && (p.now.Sub(h.Due) >= answerLife || h.Refused != 0 && !h.Appealed && p.now.Sub(h.Asked) >= answerLife)
}

// cutOff reports whether this node hears neither the publisher nor any logger,
// or has only just begun to again. Their silence then says nothing of what they
// hold. It ends when the stream is abandoned and the loggers are forgotten.
func (p *pass) cutOff() bool {
	known, heard := !p.s.Finished(), p.s.Alive
	for _, l := range p.ranked {
		known, heard = known || !l.logger.Left && !l.logger.Journal, max(heard, l.heard)
	}
	if known && p.now.Sub(heard) >= staleAfter {
		p.s.deafUntil = p.now.Add(staleAfter)
	}
	return p.now < p.s.deafUntil
}

// lastResort lists the journals on the stream's topic that have yet to be
// asked. One may hold the stream with no word of it having come here.
func (p *pass) lastResort(h *nak.Hole[wire.Number], cause transport.Cause, into []*repairer) []*repairer {
	if cause == transport.CauseDeadline || p.s.NoLog || h.Tries > 0 && p.now.Sub(h.Asked) >= longPatience+lastResortWait {
		return nil
	}
	for _, j := range p.ranked {
		if j.logger.Journal && !j.covers(p.s) && h.Refused&j.bit() == 0 && j.logger.Present(p.now) && !j.silentFor(p.now, lastResortWait) && j.logger.Topics.Match(p.s.Topic) {
			into = append(into, j)
		}
	}
	return into
}

// giveUp drops a hole. When that is for want of an answer, the unasked rest of
// the same run goes with it if it has waited as long: else a node could fall
// behind for good by giving up more slowly than data comes.
func (p *pass) giveUp(h nak.Hole[wire.Number], cause transport.Cause) wire.Number {
	lost := h.Range
	if rest := p.s.Tracker.From(h.Last + 1); cause != transport.CauseExpired && len(rest) > 0 {
		if next := &rest[0]; next.First == h.Last+1 && next.Tries == 0 && next.Noticed == h.Noticed && next.Refused == h.Refused && h.Len() >= minBurst {
			lost.Last = next.Last
		}
	}
	p.Counts.GivenUp += lost.Len()
	p.s.Tracker.Drop(lost)
	p.s.follower.Lose(p.now, lost, cause)
	return lost.Last
}
