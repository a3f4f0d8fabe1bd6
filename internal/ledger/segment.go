package ledger

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/record"

	"github.com/tooltrail/tooltrail/internal/durable"
)

// keepHeld is how long a segment outlives its delivery, in case the store loses it.
const keepHeld = 24 * time.Hour

// A segment is one file of frames, named for the seq of its first.
type segment struct {
	path    string
	first   uint64
	bytes   int64
	touched time.Time // when it was started, closed or first seen in the store
}

func createSegment(dir string, first uint64) (segment, *os.File, error) {
	path := filepath.Join(dir, fmt.Sprintf("%020d.seg", first))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return segment{}, nil, err
	}
	if err := durable.SyncDir(dir); err != nil {
		return segment{}, nil, errors.Join(err, file.Close(), os.Remove(path))
	}
	return segment{path: path, first: first, touched: time.Now()}, file, nil
}

// listSegments returns the segments in dir in order, starting one at next if there is none.
func listSegments(dir string, next uint64) ([]segment, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var segments []segment
	for _, entry := range entries {
		number, ok := strings.CutSuffix(entry.Name(), ".seg")
		first, err := strconv.ParseUint(number, 10, 64)
		if !ok || err != nil {
			continue
		}
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		segments = append(segments, segment{filepath.Join(dir, entry.Name()), first, info.Size(), info.ModTime()})
	}
	if segments == nil {
		s, file, err := createSegment(dir, next)
		if err != nil {
			return nil, err
		}
		return []segment{s}, errors.Join(file.Close(), durable.SyncDir(filepath.Dir(dir)))
	}
	return segments, nil
}

// each calls f for every whole frame, and returns where the last one ends.
func (s segment) each(f func(Frame) error) (end int64, err error) {
	file, err := os.Open(s.path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	scanner := frameScanner{file: file}
	for {
		frame, ok, err := scanner.next(s.bytes)
		if !ok {
			return end, err
		}
		if err := f(frame); err != nil {
			return end, err
		}
		end = scanner.offset
	}
}

// replay puts a segment's records back into the tree and the index. It returns
// where the last one ends, and how many bytes before that belong to none.
func (l *Ledger) replay(s segment, tree *Tree) (end, damaged int64, err error) {
	var r record.Record
	var whole int64
	end, err = s.each(func(f Frame) error {
		whole += int64(frameStart + frameFixed + len(f.Body))
		if r.Decode(f.Body) == nil {
			l.seen.fresh[Key{r.UID, r.ID}] = struct{}{}
		}
		return tree.restore(f.Seq, f.Leaf)
	})
	return end, end - whole, err
}

// Release tells the ledger that the store holds every record before held. It
// deletes the segments that have been held for a day, or sooner when they take
// a quarter of the size limit or tight is set, because the disk is full.
func (l *Ledger) Release(held Position, tight bool) error {
	return l.exclusively(func() error {
		if held.Log != l.head.Log {
			return nil
		}
		now, before := time.Now(), l.Cursor(storeCursor)
		if now.Sub(l.segments[len(l.segments)-1].touched) > keepHeld {
			if err := l.roll(); err != nil && !tight {
				return err
			}
		}
		segments := slices.Clone(l.segments)
		var err error
		var count int
		var heldBytes int64
		for ; count+1 < len(segments) && segments[count+1].first <= held.Seq; count++ {
			s := &segments[count]
			if heldBytes += s.bytes; segments[count+1].first > before.Seq {
				s.touched = now
				err = errors.Join(err, os.Chtimes(s.path, now, now), l.SaveCursor(storeCursor, held))
			}
		}
		for ; count > 0 && (tight || heldBytes > l.maxBytes/4 || now.Sub(segments[0].touched) > keepHeld); count-- {
			err = errors.Join(err, os.Remove(segments[0].path))
			heldBytes, segments = heldBytes-segments[0].bytes, segments[1:]
		}
		l.publish(func() { l.segments = segments })
		return err
	})
}
