package ledger

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"sort"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/record"
)

const storeCursor = "store"

// Cursor returns the position that a follower saved under name, or the start
// of the current log if it saved none there.
func (l *Ledger) Cursor(name string) Position {
	head := l.Head()
	var p Position
	b, err := os.ReadFile(filepath.Join(l.dir, "cursors", name))
	if err != nil || json.Unmarshal(b, &p) != nil || p.Log != head.Log {
		return Position{Log: head.Log}
	}
	p.Seq = min(p.Seq, head.Seq)
	return p
}

// SaveCursor saves a follower's position. It is cheap and needs no free space,
// since it overwrites in place without an fsync: it survives a killed process,
// and a power cut may move it back.
func (l *Ledger) SaveCursor(name string, p Position) error {
	_ = os.Mkdir(filepath.Join(l.dir, "cursors"), 0o700) // in case it was removed
	file, err := os.OpenFile(filepath.Join(l.dir, "cursors", name), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, `{"log":%q,"seq":%20d}`, p.Log, p.Seq)
	return errors.Join(err, file.Close())
}

// A Reader follows the ledger for one goroutine. It sees only durable records
// and holds nothing back: records that are deleted or damaged before it reaches
// them are passed over, and reported by Lost. When the ledger opens a new log,
// the reader moves to the start of it.
type Reader struct {
	ledger  *Ledger
	at      Position
	lost    []record.Range
	file    *os.File
	first   uint64 // of the open segment
	scanner frameScanner
}

// NewReader returns a reader whose first record is the one at p.
func (l *Ledger) NewReader(p Position) *Reader { return &Reader{ledger: l, at: p} }

// Position returns the position of the reader's next record. Pass it to Wait
// when Next has no more, and to SaveCursor.
func (r *Reader) Position() Position { return r.at }

// Lost returns the records that were passed over since it was last called.
func (r *Reader) Lost() []record.Range {
	lost := r.lost
	r.lost = nil
	return lost
}

// SkipBackfill moves the reader to the head if only imported history lies between.
func (r *Reader) SkipBackfill() {
	l := r.ledger
	l.mu.Lock()
	head, active, liveEnd := l.head, l.segments[len(l.segments)-1], l.liveEnd
	var file *os.File
	if r.at.Log == head.Log && liveEnd <= r.at.Seq && r.at.Seq < head.Seq {
		file, _ = os.Open(active.path) // under the lock, so that it is the file of that size
	}
	l.mu.Unlock()
	if file != nil {
		r.Close()
		r.at, r.file, r.first, r.scanner = head, file, active.first, frameScanner{file: file, offset: active.bytes}
	}
}

// Close releases the reader's file.
func (r *Reader) Close() {
	r.file.Close()
	r.file = nil
}

// Next returns the next record, or false if the reader has reached the head.
func (r *Reader) Next() (Frame, bool, error) {
	for {
		s, end, next, more := r.locate()
		if !more {
			return Frame{}, false, nil
		}
		if r.file == nil {
			file, err := os.Open(s.path)
			if errors.Is(err, fs.ErrNotExist) {
				r.passTo(next)
				continue
			} else if err != nil {
				return Frame{}, false, err
			}
			r.file, r.first, r.scanner = file, s.first, frameScanner{file: file}
		}
		f, ok, err := r.scanner.next(end)
		switch {
		case err != nil:
			return Frame{}, false, err
		case !ok:
			r.passTo(next)
		case f.Seq >= r.at.Seq && f.Seq < next:
			r.passTo(f.Seq)
			r.at.Seq++
			return f, true, nil
		}
	}
}

// locate finds the segment that holds the reader's next record, how far it may
// be read, and the seq that follows it.
func (r *Reader) locate() (s segment, end int64, next uint64, more bool) {
	l := r.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	if r.at.Log != l.head.Log {
		r.Close()
		r.at, r.lost = Position{Log: l.head.Log}, nil
	}
	r.passTo(l.segments[0].first)
	if r.at.Seq >= l.head.Seq {
		return s, 0, 0, false
	}
	i := sort.Search(len(l.segments), func(i int) bool { return l.segments[i].first > r.at.Seq }) - 1
	s, end, next = l.segments[i], l.segments[i].bytes, l.head.Seq
	if i+1 < len(l.segments) {
		// To the file's own end, since the open file may be the one from before a rewrite.
		end, next = math.MaxInt64, l.segments[i+1].first
	}
	if r.file != nil && r.first != s.first {
		r.Close()
	}
	return s, end, next, true
}

func (r *Reader) passTo(seq uint64) {
	if seq <= r.at.Seq {
		return
	}
	if n := len(r.lost) - 1; n >= 0 && r.lost[n].To == r.at.Seq {
		r.lost[n].To = seq
	} else {
		r.lost = append(r.lost, record.Range{From: r.at.Seq, To: seq})
	}
	r.at.Seq = seq
}

// Frames passes take the frames before end, until it returns false or the reader is at the head.
func (r *Reader) Frames(end Position, take func(Frame) bool) error {
	for r.at.Log != end.Log || r.at.Seq < end.Seq {
		f, ok, err := r.Next()
		if !ok || !take(f) {
			return err
		}
	}
	return nil
}

// Records is Frames for the records that they hold. The Record is reused, but what it points to may be kept.
func (r *Reader) Records(end Position, take func(*record.Record) bool) error {
	var decoded record.Record
	return r.Frames(end, func(f Frame) bool {
		decoded.Log, decoded.Seq = r.at.Log, f.Seq
		return decoded.Decode(f.Body) != nil || take(&decoded)
	})
}

// Resume returns a reader at the cursor that a follower saved under name. First it passes
// recall up to warmUp records from before the cursor, to rebuild what the follower knew.
func (l *Ledger) Resume(name string, warmUp uint64, recall func(*record.Record)) *Reader {
	cursor := l.Cursor(name)
	earlier := l.NewReader(Position{cursor.Log, cursor.Seq - min(cursor.Seq, warmUp)})
	defer earlier.Close()
	_ = earlier.Records(cursor, func(r *record.Record) bool { // at worst, something is told twice
		if r.Seq < cursor.Seq { // past deleted records, a reader overshoots
			recall(r)
		}
		return true
	})
	return l.NewReader(cursor)
}
