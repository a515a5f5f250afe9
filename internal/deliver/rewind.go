package deliver

import (
	"cmp"

	"github.com/seqcast/seqcast/transport"
)

// Rewind makes a stream unfinished, to be read again from next or, if that is 0, from where it stands.
func (c *Cursor) Rewind(id transport.StreamID, topic string, next transport.Sequence) {
	c.streams[id] = entry{topic: topic, next: cmp.Or(next, c.streams[id].next, 1)}
}
