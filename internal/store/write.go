package store

import (
	"cmp"
	"errors"
	"slices"

	"github.com/seqcast/seqcast/internal/proto/storage"
	"github.com/seqcast/seqcast/internal/proto/wire"
)

// maxUnsynced bounds the open files of a caller that writes many segments between syncs.
const maxUnsynced = 128

// Write hands the queue to the operating system, after syncing the entries of new streams. What it cannot write stays queued.
func (s *Store) Write(now wire.Time) error {
	if err := s.writable(); err != nil {
		return err
	}
	return s.failure(s.write(s.fromCaller(now)))
}

// Sync makes all that was appended and described durable, then indexes full
// segments and applies retention. Datagrams whose fsync fails are reported by
// Lost. Later calls succeed again once the disk does.
func (s *Store) Sync(now wire.Time) error {
	if err := s.writable(); err != nil {
		return err
	}
	now = s.fromCaller(now)
	err := cmp.Or(s.checkSegments(), s.write(now), s.flush())
	if s.gone.Load() {
		return s.failure(storage.ErrGone)
	}
	s.roll(now)
	return s.failure(cmp.Or(err, s.expire(now), s.maintain(), s.saveIdentity(false)))
}

// Close syncs, indexes the last segment so that the next Open is fast, and unlocks the directory.
func (s *Store) Close() error {
	s.mu.Lock()
	closed := s.closed
	s.closed = true
	now := s.queue.latest
	s.mu.Unlock()
	if closed || s.options.ReadOnly {
		return nil
	}
	err := s.checkDirectory()
	if err == nil {
		err = cmp.Or(s.write(now), s.flush())
	}
	s.finishActive()
	if !s.gone.Load() {
		err = cmp.Or(err, s.maintain(), s.saveIdentity(false))
	}
	for _, g := range s.unsynced {
		g.closeFile()
	}
	return errors.Join(s.failure(err), s.lock.Close())
}

func (s *Store) writable() error {
	s.mu.Lock()
	closed := s.closed
	s.mu.Unlock()
	switch {
	case closed:
		return errClosed
	case s.options.ReadOnly:
		return errReadOnly
	}
	return s.failure(s.checkDirectory())
}

func (s *Store) failure(err error) error {
	if err == nil {
		return nil
	}
	s.mu.Lock()
	s.stats.Failures++
	s.mu.Unlock()
	return explain(s.dir, "written", err)
}

func (s *Store) write(now wire.Time) error {
	s.mu.Lock()
	s.queue.shed(now)
	chunks := len(s.queue.chunks) // no more, or a busy feed would keep Sync from its fsync
	if chunks > 0 {
		s.queue.chunks[chunks-1].closed = true // or a new stream's data could get ahead of its entry
	}
	s.mu.Unlock()
	if err := s.writeEntries(now); err != nil {
		return err
	}
	// A power cut keeps any part of what is unsynced, and nobody can learn of data that has no entry.
	var listErr error
	if chunks > 0 && slices.ContainsFunc(s.logged, loggedEntry.isFirst) {
		listErr = s.flush()
	}
	for range chunks {
		s.mu.Lock()
		c := s.queue.chunks[0]
		s.mu.Unlock()
		for c.doneBytes < len(c.frames) {
			g, n, err := s.put(c.frames[c.doneBytes:], now)
			if err != nil {
				return err
			}
			s.moved(c, g, n)
		}
		s.mu.Lock()
		s.queue.pop()
		s.mu.Unlock()
	}
	return listErr
}

// moved records that the next n bytes of c are now the last of g.
func (s *Store) moved(c *chunk, g *segment, n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for at := g.size - int64(n); at < g.size; c.doneItems++ {
		it, size := c.items[c.doneItems], frameSize(c.frames[c.doneBytes:])
		it.stream.queued.dequeue(it.number)
		it.stream.trimQueued()
		g.add(it.stream, it.number, place{uint32(at), uint16(size)}).wrote(one(it.number))
		at += int64(size)
		c.doneBytes += size
		s.queue.bytes -= size - frameOverhead
	}
}

// put writes as many frames as fill the active segment, and returns it and their size.
func (s *Store) put(frames []byte, now wire.Time) (*segment, int, error) {
	s.roll(now)
	if s.active == nil {
		if len(s.unsynced) >= maxUnsynced {
			if err := s.flush(); err != nil {
				return nil, 0, err
			}
		}
		if err := s.begin(now); err != nil {
			return nil, 0, err
		}
	}
	g, n := s.active, frameSize(frames)
	for n < len(frames) && g.size+int64(n) < s.options.SegmentBytes {
		n += frameSize(frames[n:])
	}
	s.markDirty(g)
	if err := s.extend(g, frames[:n]); err != nil {
		// What was written whole before is still good if it can be synced.
		s.finishActive()
		return nil, 0, cmp.Or(err, s.flush())
	}
	g.newest = max(g.newest, now)
	return g, n, nil
}

func (s *Store) extend(g *segment, frames []byte) error {
	stamp(frames, g.marker, g.size, g.synced)
	if _, err := g.file.WriteAt(frames, g.size); err != nil {
		_ = g.file.Truncate(g.size) // else the index's size hides the fragment
		return err
	}
	s.mu.Lock()
	g.size += int64(len(frames))
	s.mu.Unlock()
	return nil
}

func (s *Store) markDirty(g *segment) {
	if !g.dirty {
		g.dirty = true
		s.unsynced = append(s.unsynced, g)
	}
}

func (s *Store) begin(now wire.Time) error {
	if err := s.checkDirectory(); err != nil {
		return err
	}
	g := &segment{number: s.nextSegment, oldest: now}
	g.summary = summary{marker: s.markerFor(g.number), size: headersSize, newest: now}
	path := s.path(g.number.name(segmentSuffix))
	f, err := s.fs.Open(path, ModeCreate)
	if err != nil {
		return err
	}
	s.dirChanged = true
	if _, err := f.WriteAt(header{s.ID(), g.marker}.append(nil), 0); err != nil {
		f.Close()
		_ = s.fs.Remove(path) // else the next attempt uses it again
		return err
	}
	g.file = f
	s.active = g
	s.nextSegment++
	s.mu.Lock()
	s.segments = append(s.segments, g)
	s.mu.Unlock()
	return nil
}

// roll finishes the active segment if it is full, old or damaged. The last
// is so that restored datagrams are always in a later segment.
func (s *Store) roll(now wire.Time) {
	g := s.active
	if g == nil {
		return
	}
	s.mu.Lock()
	full, damaged := g.size >= s.options.SegmentBytes, g.incomplete
	s.mu.Unlock()
	old := s.options.Retain > 0 && now.Sub(g.oldest) > s.options.Retain/8
	if full || old || damaged {
		s.finishActive()
	}
}

func (s *Store) finishActive() {
	if g := s.active; g != nil && !g.dirty {
		g.closeFile()
	}
	s.active = nil
}
