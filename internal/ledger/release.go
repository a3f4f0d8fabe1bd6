package ledger

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/tooltrail/tooltrail/internal/record"
)

// keepHeld is how long a segment outlives its delivery, in case the store loses it.
const keepHeld = 24 * time.Hour

// Spare tells the ledger that the store holds every record before held, and returns the records of the segments that
// it no longer needs: those that have been held for a day, or sooner when they take a quarter of the size limit
// or tight is set, because the disk is full.
func (l *Ledger) Spare(held Position, tight bool) (spare record.Range, err error) {
	err = l.exclusively(func() (err error) {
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
		var count int
		var heldBytes int64
		for ; count+1 < len(segments) && segments[count+1].first <= held.Seq; count++ {
			s := &segments[count]
			if heldBytes += s.bytes; segments[count+1].first > before.Seq {
				s.touched = now
				err = errors.Join(err, unlessGone(os.Chtimes(s.path, now, now)), l.SaveCursor(storeCursor, held))
			}
		}
		l.publish(func() { l.segments = segments })
		spare = record.Range{From: segments[0].first, To: segments[0].first}
		for i := 0; i < count && (tight || heldBytes > l.maxBytes/4 || now.Sub(segments[i].touched) > keepHeld); i++ {
			heldBytes, spare.To = heldBytes-segments[i].bytes, segments[i+1].first
		}
		return err
	})
	return spare, err
}

// Release deletes the closed segments whose records all come before a position.
func (l *Ledger) Release(before Position) error {
	return l.exclusively(func() (err error) {
		segments := l.segments
		for ; before.Log == l.head.Log && len(segments) > 1 && segments[1].first <= before.Seq; segments = segments[1:] {
			err = errors.Join(err, unlessGone(os.Remove(segments[0].path)))
		}
		l.publish(func() { l.segments = segments })
		return err
	})
}

func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// First returns the seq from which the ledger has kept its records.
func (l *Ledger) First() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.segments[0].first
}
