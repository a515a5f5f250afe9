package publisher

import "github.com/seqcast/seqcast/internal/wire"

// report appends the figures that go into each announcement. The node's lock is held.
func (p *Publisher) report(_ wire.Time, b []byte) []byte { return b }
