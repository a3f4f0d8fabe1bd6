package proof

import (
	"context"
	"errors"
	"math"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/tooltrail/tooltrail/internal/record"
)

const (
	// A log is read a window of seqs at a time, in whatever order the server
	// likes. So it sorts nothing, and neither side holds more than a block.
	windowRows = 1 << 18
	// How far from its place a moved record is recognised.
	moveRange = 2048
)

// A slot is what a walk needs of the rows with one seq.
type slot struct {
	leaf  tlog.Hash
	rows  uint8 // 0, 1 or more
	flags flags
}

type flags uint8

const (
	badCheck     flags = 1 << iota // the leaf disagrees with leaf_check
	erased                         // it has no content
	sealedErased                   // and never had
	own                            // it is the collector's
	stop                           // of a clean stop
	signs                          // a checkpoint
)

// A window holds the rows of a log from a seq on.
type window struct {
	from        uint64
	slots       []slot
	rows        uint64
	checkpoints map[uint64]string // their notes
	moved       map[uint64]uint64 // the seq under which a row was sealed
}

// read fills the window, up to and including last.
func (w *window) read(ctx context.Context, source Source, log string, last uint64) error {
	clear(w.slots)
	w.rows, w.checkpoints, w.moved = 0, map[uint64]string{}, map[uint64]uint64{}
	var buf []byte
	searches := 0
	wanted := record.All(record.Is("log", log), record.Not(record.Below("seq", w.from)), record.Any(record.Below("seq", last), record.Is("seq", last)))
	return source.Leaves(ctx, wanted, false, func(r *record.Stored, blank bool) error {
		if r.Seq < w.from || r.Seq > last {
			return errors.New("the store gave a record that was not asked for")
		}
		draft := r.Draft(buf)
		buf, w.rows = draft.Body, w.rows+1
		s, known := slot{leaf: draft.Leaf(r.Log, r.Seq), rows: 1, flags: flagsOf(&r.Record, blank)}, &w.slots[r.Seq-w.from]
		if record.LeafCheck(s.leaf) != r.Check {
			if s.flags |= badCheck; searches < 2*maxProblems {
				searches++
				w.findPlace(r, &draft)
			}
		}
		if known.rows > 0 {
			if s.rows, known.rows = 2, 2; known.flags&badCheck == 0 {
				return nil
			}
		}
		if *known = s; s.flags&signs != 0 {
			w.checkpoints[r.Seq] = r.Note
		}
		return nil
	})
}

func flagsOf(r *record.Record, blank bool) (f flags) {
	if blank {
		if f |= erased; r.SealedErased() {
			f |= sealedErased
		}
	}
	if r.Route == record.RouteCollector {
		switch f |= own; r.Kind {
		case record.Stop:
			f |= stop
		case record.Checkpoint:
			f |= signs
		}
	}
	return f
}

func (w *window) findPlace(r *record.Stored, draft *record.Draft) {
	for seq := r.Seq - min(r.Seq, moveRange); seq < min(r.Seq, math.MaxInt64)+moveRange; seq++ {
		if record.LeafCheck(draft.Leaf(r.Log, seq)) == r.Check {
			w.moved[r.Seq] = seq
		}
	}
}

// eachWindow reads all of a log's rows up to its last, and passes over what is empty.
func eachWindow(ctx context.Context, source Source, l *log, slots []slot, each func(*window) error) error {
	for w := (window{}); l.rows > 0; {
		last := w.from + min(l.last-w.from, windowRows-1)
		w.slots = slots[:last-w.from+1]
		if err := w.read(ctx, source, l.id, last); err != nil {
			return err
		}
		if err := each(&w); err != nil || last == l.last {
			return err
		}
		if w.from = last + 1; w.rows == 0 {
			_, rest, err := source.Span(ctx, record.All(record.Is("log", l.id), record.Not(record.Below("seq", last+1))))
			if err != nil {
				return err
			}
			if w.from = rest.From; rest.From <= last || rest.From > l.last {
				w.from = l.last
			}
		}
	}
	return nil
}
