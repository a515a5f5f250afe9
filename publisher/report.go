package publisher

import (
	"github.com/seqcast/seqcast/internal/watch/report"
	"github.com/seqcast/seqcast/internal/wire"
)

// report appends the figures that go into each announcement. The node's lock is held.
func (p *Publisher) report(now wire.Time, b []byte) []byte {
	const ipAndUDP = 28
	r, counts := report.New(p.node), p.sender.Counts()
	r.Repairing(&p.sender.Server.Counts)
	f := &r.Figures
	f[wire.FigureMessages], f[wire.FigureDatagrams], f[wire.FigureBytes] = counts.Messages, counts.Datagrams, counts.Bytes
	f[wire.FigurePacket] = uint64(p.sender.Datagram + ipAndUDP)
	for _, s := range p.sender.Streams() {
		if s.Ended() {
			continue
		}
		stream := wire.StreamReport{Topic: s.Topic(), Last: uint64(s.Last())}
		if !s.Status(now).NoLog {
			stream.Lag = uint64(s.Last() - min(p.sender.StableAt(s, max(p.config.Stable, 1)), s.Last()))
		}
		r.AddStream(stream)
	}
	return r.Append(b)
}
