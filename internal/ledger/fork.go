package ledger

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"

	"github.com/tooltrail/tooltrail/internal/record"

	"golang.org/x/mod/sumdb/tlog"
)

// Fork leaves the current log, because the store holds other records under its
// name from agreed on: the state folder was restored or cloned. The new log
// starts with link. Then come the old log's records from agreed on, but for
// those among held, the keys that the store has from that point; none of these
// will be taken again. If Fork fails or is cut short, the old log stays current.
func (l *Ledger) Fork(agreed uint64, link Entry, held iter.Seq2[Key, error]) error {
	return l.exclusively(func() error {
		carry, err := l.keysFrom(agreed)
		if err != nil {
			return err
		}
		for key, err := range held {
			delete(carry, key)
			if l.seen.fresh[key] = struct{}{}; err == nil && len(l.seen.fresh) >= 1<<16 {
				err = l.seen.flush(l.head)
			}
			if err != nil {
				return err
			}
		}
		log := newLogID()
		if err := errors.Join(l.seen.flush(l.head), l.tree.sync(), l.writeFork(log, agreed, link, carry)); err != nil {
			return errors.Join(fmt.Errorf("opening a new log: %w", err), os.RemoveAll(filepath.Join(l.dir, log)))
		}
		if err := l.setCurrent(log); err != nil {
			return err
		}
		segments, old := l.segments, l.tree
		if _, _, err := l.openLog(log); err != nil {
			l.broken = fmt.Errorf("%w: the new log does not open: %w", ErrBroken, err)
			return l.broken
		}
		// The old tree stays, cut to what the store agrees with. Its records are all in the store or the new log.
		err = errors.Join(old.leaves.Truncate(int64(agreed)*tlog.HashSize), old.roots.Truncate(int64(agreed/tileWidth)*tlog.HashSize))
		for _, s := range segments {
			err = errors.Join(err, unlessGone(os.Remove(s.path)))
		}
		return err
	})
}

// eachFrom calls f for the records from seq on, between commits.
func (l *Ledger) eachFrom(seq uint64, f func(*record.Record) error) error {
	reader := l.NewReader(Position{l.head.Log, seq})
	defer reader.Close()
	for {
		frame, ok, err := reader.Next()
		if !ok {
			return err
		}
		var r record.Record
		if err := r.Decode(frame.Body); err != nil {
			return err
		}
		if err := f(&r); err != nil {
			return err
		}
	}
}

func (l *Ledger) keysFrom(seq uint64) (map[Key]bool, error) {
	keys := map[Key]bool{}
	return keys, l.eachFrom(seq, func(r *record.Record) error {
		// A checkpoint of the abandoned tree would contradict the store's.
		if r.Route != record.RouteCollector || r.Kind != record.Checkpoint {
			keys[Key{r.UID, r.ID}] = true
		}
		return nil
	})
}

func (l *Ledger) writeFork(log string, agreed uint64, link Entry, carry map[Key]bool) error {
	dir := filepath.Join(l.dir, log)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	var seq uint64
	frames := appendFrame(nil, Frame{0, link.Leaf(log, 0), link.Body})
	first := seq
	flush := func() error {
		_, file, err := createSegment(dir, first)
		if err != nil {
			return err
		}
		_, err = file.Write(frames)
		frames, first = frames[:0], seq+1
		return errors.Join(err, file.Sync(), file.Close())
	}
	err := l.eachFrom(agreed, func(r *record.Record) error {
		if !carry[Key{r.UID, r.ID}] {
			return nil
		}
		seq++
		if r.Erased() { // the record of its erasure names its place in the old log
			r.SealErased()
		}
		d := r.Draft(nil)
		frames = appendFrame(frames, Frame{seq, d.Leaf(log, seq), d.Body})
		if int64(len(frames)) >= l.segmentBytes() {
			return flush()
		}
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}
