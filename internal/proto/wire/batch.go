package wire

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const (
	batchPlain = iota
	batchZstd

	// minCompress is the size below which a zstd frame costs more than it saves.
	minCompress = 128
	// maxExpansion is the most that zstd can make of a byte, so a larger claim allocates nothing.
	maxExpansion = 1 << 15
)

var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		// The window is small, as the encoder keeps one for each core.
		return must(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
			zstd.WithWindowSize(256<<10), zstd.WithLowerEncoderMem(true)))
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		return must(zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxMemory(2*MaxRecord)))
	})
)

// Compress appends data to b as one zstd frame.
func Compress(b, data []byte) []byte { return encoder().EncodeAll(data, b) }

// Expand undoes Compress in the memory of buf, and fails unless that gives size bytes. The caller bounds size.
func Expand(buf, compressed []byte, size int) ([]byte, error) {
	buf = slices.Grow(buf[:0], size)
	data, err := decoder().DecodeAll(compressed, buf)
	if err != nil || len(data) != size {
		return buf, ErrMalformed
	}
	return data, nil
}

// Packer turns the records of several messages into one batch record, and
// back. Results are valid until the next call.
type Packer struct{ prefix, buf []byte }

// Pack returns the batch of count records in two parts, compressed if asked
// and if that makes it smaller.
func (p *Packer) Pack(records []byte, count int, compress bool) (prefix, body []byte) {
	var head [2*binary.MaxVarintLen32 + 1]byte
	n := binary.PutUvarint(head[:], uint64(count)<<2|formBatch)
	head[n] = batchPlain
	body = records
	n++
	if compress && len(records) >= minCompress {
		p.buf = Compress(p.buf[:0], records)
		if len(p.buf)+binary.MaxVarintLen32 < len(records) {
			head[n-1], body = batchZstd, p.buf
			n += binary.PutUvarint(head[n:], uint64(len(records)))
		}
	}
	p.prefix = append(binary.AppendUvarint(p.prefix[:0], uint64(n+len(body))<<1|1), head[:n]...)
	return p.prefix, body
}

// Unpack returns the records of a batch, having checked that they are exactly
// r.Count readable messages, so that the batch is delivered whole or not at all.
func (p *Packer) Unpack(r *Record) ([]byte, error) {
	if r.reserved || len(r.Data) == 0 || r.Data[0] > batchZstd {
		return nil, ErrUnknown
	}
	records := r.Data[1:]
	if r.Data[0] == batchZstd {
		size, n := binary.Uvarint(records)
		if n <= 0 || size > MaxRecord || size > uint64(len(records))*maxExpansion {
			return nil, ErrMalformed
		}
		var err error
		if p.buf, err = Expand(p.buf, records[n:], int(size)); err != nil {
			return nil, err
		}
		records = p.buf
	}
	var count uint64
	for rest := records; len(rest) > 0; count++ {
		var inner Record
		size, err := inner.Parse(rest)
		if err != nil || size == 0 || inner.Count != 0 {
			return nil, ErrMalformed
		}
		rest = rest[size:]
	}
	if count != r.Count {
		return nil, ErrMalformed
	}
	return records, nil
}
