package ledger

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"syscall"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/tooltrail/tooltrail/internal/record"
)

const groupBytes = 2 << 20 // so that one commit never keeps a hook waiting long

// Errors of Append.
var (
	ErrFull   = errors.New("the ledger is at its size limit (limits.ledger), because ClickHouse is behind")
	ErrClosed = errors.New("the collector is stopping")
	// ErrIndexing holds back events that may be repeats, until Reindex.
	ErrIndexing = errors.New("the index of seen events is being made from the store, and without it these could be stored twice; try again soon")
	// ErrBroken means that the ledger takes no more until it is opened again.
	ErrBroken = errors.New("the ledger cannot go on")
)

// A Key names an event for ever: a second with the same key is a repeat.
type Key struct {
	UID uint32
	ID  record.ID
}

// An Entry is a record that is ready to append.
type Entry struct {
	Key
	record.Draft
	backfill  bool
	mayRepeat bool // it is no hook's first try
}

// Seal salts and encodes a record, using buf's memory if it is large enough.
func Seal(r *record.Record, buf []byte) Entry {
	if r.Salt == "" && !r.Erased() {
		var salt [record.SaltBytes]byte
		rand.Read(salt[:])
		r.Salt = string(salt[:])
	}
	own := r.Route == record.RouteCollector
	return Entry{Key{r.UID, r.ID}, r.Draft(buf), !r.Live() && !own, r.Route != record.RouteSocket && !own}
}

type request struct {
	entries []Entry
	run     func() error // instead of entries
	added   int
	done    chan error
}

// Append adds the entries that are not repeats, in order, and says how many that
// was. When it returns nil, all of them are on disk, the repeats too. After an
// error none was added, and the caller may try again.
func (l *Ledger) Append(entries ...Entry) (added int, err error) {
	r := &request{entries: entries}
	if err := l.submit(r); err != nil {
		return 0, err
	}
	return r.added, nil
}

// exclusively runs f between two commits.
func (l *Ledger) exclusively(f func() error) error { return l.submit(&request{run: f}) }

func (l *Ledger) submit(r *request) error {
	r.done = make(chan error, 1)
	l.closing.RLock()
	if l.closed {
		r.done <- ErrClosed
	} else {
		l.requests <- r
	}
	l.closing.RUnlock()
	return <-r.done
}

// commitLoop writes all the requests that wait as one group, with one fsync.
func (l *Ledger) commitLoop() {
	defer close(l.done)
	var group []*request
	size := 0
	flush := func() {
		err := l.commit(group)
		for _, r := range group {
			r.done <- err
		}
		clear(group)
		group, size = group[:0], 0
	}
	for r := range l.requests {
		if r.run != nil {
			flush()
			r.done <- r.run()
			continue
		}
		if l.index.holdsBack() && slices.ContainsFunc(r.entries, func(e Entry) bool { return e.mayRepeat }) {
			r.done <- ErrIndexing
			r = &request{done: make(chan error, 1)} // so that those who wait are still flushed
		}
		group = append(group, r)
		for i := range r.entries {
			size += len(r.entries[i].Body)
		}
		if len(l.requests) == 0 {
			runtime.Gosched() // events that are nearly ready can still share this fsync
		}
		if size >= groupBytes || len(l.requests) == 0 {
			flush()
		}
	}
}

func (l *Ledger) commit(group []*request) error {
	switch {
	case len(group) == 0:
		return nil
	case l.broken != nil:
		return l.broken
	case l.seen.changed():
		return l.reopenIndex()
	case l.segments[len(l.segments)-1].bytes >= l.segmentBytes():
		if err := l.roll(); err != nil {
			return err
		}
	}
	if l.Bytes() >= l.maxBytes {
		return ErrFull
	}
	var (
		leaves  = make([]tlog.Hash, 0, len(group)-1+len(group[0].entries))
		keys    = make([]Key, 0, cap(leaves))
		frames  = l.frames[:0]
		liveEnd = l.liveEnd
	)
	err := l.seen.view(func(add func(Key) bool) {
		for _, r := range group {
			for i := range r.entries {
				e := &r.entries[i]
				if !add(e.Key) {
					continue
				}
				seq := l.head.Seq + uint64(len(leaves))
				leaf := tlog.Hash(e.Leaf(l.head.Log, seq))
				frames = appendFrame(frames, Frame{seq, leaf, e.Body})
				leaves, keys = append(leaves, leaf), append(keys, e.Key)
				if r.added++; !e.backfill {
					liveEnd = seq + 1
				}
			}
		}
	})
	if cap(frames) <= 2*groupBytes {
		l.frames = frames
	}
	if err != nil {
		l.seen.forget(keys)
		return errors.Join(err, l.reopenIndex())
	} else if len(leaves) == 0 {
		return l.checkActive()
	}
	if err := l.write(frames); err != nil {
		l.seen.forget(keys)
		return err
	}
	l.tree.add(leaves...)
	l.publish(func() {
		l.head.Seq, l.liveEnd = l.head.Seq+uint64(len(leaves)), liveEnd
		l.segments[len(l.segments)-1].bytes += int64(len(frames))
	})
	return nil
}

// write appends frames durably, or leaves the segment as it was.
func (l *Ledger) write(frames []byte) error {
	end := l.segments[len(l.segments)-1].bytes
	_, err := l.active.WriteAt(frames, end)
	if err == nil {
		err = syscall.Fdatasync(int(l.active.Fd()))
	}
	if err == nil {
		return l.checkActive()
	}
	if undo := l.active.Truncate(end); undo != nil {
		l.broken = fmt.Errorf("%w: a failed write cannot be undone: %w", ErrBroken, undo)
	}
	return fmt.Errorf("writing the ledger: %w", err)
}

// checkActive makes sure that the next start would find the file that is being written.
func (l *Ledger) checkActive() error {
	path := l.segments[len(l.segments)-1].path
	open, err := l.active.Stat()
	if named, _ := os.Stat(path); err == nil && !os.SameFile(open, named) {
		l.broken = fmt.Errorf("%w: %s was removed or replaced", ErrBroken, path)
	}
	return cmp.Or(l.broken, err)
}

// Check looks at the ledger's files, as each append does. After ErrBroken it must be opened again.
func (l *Ledger) Check() error {
	return l.exclusively(func() error {
		if err := l.checkActive(); err != nil || !l.seen.changed() {
			return err
		}
		_ = l.reopenIndex() // it only says that an append must be tried again
		return l.broken
	})
}

func (l *Ledger) segmentBytes() int64 { return min(16<<20, l.maxBytes/8) }

// roll starts a new segment, once the tree and the index no longer need the old one.
func (l *Ledger) roll() error {
	if l.segments[len(l.segments)-1].first == l.head.Seq {
		return nil
	}
	if err := l.checkActive(); err != nil {
		return err
	}
	if err := errors.Join(l.tree.sync(), l.seen.flush(l.head)); err != nil {
		return fmt.Errorf("closing a segment of the ledger: %w", err)
	}
	next, file, err := createSegment(l.tree.dir, l.head.Seq)
	if err != nil {
		return err
	}
	l.active.Close()
	l.active = file
	l.publish(func() {
		l.segments[len(l.segments)-1].touched = time.Now()
		l.segments = append(l.segments, next)
	})
	return nil
}
