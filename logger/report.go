package logger

import (
	"github.com/seqcast/seqcast/internal/watch/report"
	"github.com/seqcast/seqcast/internal/wire"
)

// report appends the figures that go into each announcement. The node's lock is held.
func (l *Logger) report(_ wire.Time, b []byte) []byte {
	r, recorder := report.New(l.archive.Node), l.archive.Recorder
	r.Receiving(&recorder.Recv.Counts)
	r.Repairing(&recorder.Server.Counts)
	disk, f := recorder.Store.Stats(), &r.Figures
	f[wire.FigureStreams], f[wire.FigureDiskBytes], f[wire.FigureDamaged] = uint64(disk.Streams), uint64(disk.Bytes), disk.Damaged
	f[wire.FigureLag] = recorder.Missing()
	if err := recorder.Failure(); err != nil {
		r.DiskError = err.Error()
	}
	return r.Append(b)
}
