// Package ledger is the collector's durable, ordered record: an append-only log
// in checksummed segments, the Merkle tree over it, and the index of the events
// it has ever held. docs/format.md specifies the files.
package ledger

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/durable"
)

// Format is the version of the ledger's files. They are laid out as in version 1, but may hold records of format 2.
const Format = 2

// A Position is a place in a log: that of record Seq, which may be yet to come.
type Position struct {
	Log string `json:"log"`
	Seq uint64 `json:"seq"`
}

// Recovery says what opening the ledger had to mend.
type Recovery struct {
	TornBytes    int64 // cut from the end: a write that was never acknowledged, or damage
	DamagedBytes int64 // passed over, before the end
	IndexRebuilt bool  // the index of seen events was lost, so very old events could repeat
}

// A Ledger is safe for concurrent use. One process may hold it at a time; the
// caller sees to that.
type Ledger struct {
	dir      string
	maxBytes int64
	requests chan *request
	done     chan struct{}
	closing  sync.RWMutex // held for reading while a request is sent
	closed   bool

	// Only the committing goroutine uses these.
	active *os.File
	seen   *seenIndex
	frames []byte
	broken error // a failed write could not be undone

	mu       sync.Mutex
	head     Position
	liveEnd  uint64 // every record from here on is backfill
	tree     *Tree
	segments []segment // never empty; the last is active
	changed  chan struct{}
}

type current struct {
	Format int    `json:"format"`
	Log    string `json:"log"`
}

// Open opens the ledger in dir, or starts one. It holds at most maxBytes.
func Open(dir string, maxBytes int64) (*Ledger, Recovery, error) {
	l := &Ledger{
		dir: dir, maxBytes: maxBytes,
		requests: make(chan *request, 256), done: make(chan struct{}), changed: make(chan struct{}),
	}
	recovery, err := l.open()
	if err != nil {
		_ = l.closeFiles()
		return nil, recovery, fmt.Errorf("ledger in %s: %w", dir, err)
	}
	go l.commitLoop()
	return l, recovery, nil
}

func (l *Ledger) open() (recovery Recovery, err error) {
	if err := os.MkdirAll(filepath.Join(l.dir, "cursors"), 0o700); err != nil {
		return recovery, err
	}
	var now current
	b, err := os.ReadFile(filepath.Join(l.dir, "current"))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		now.Log = newLogID()
		err = l.setCurrent(now.Log)
	case err == nil:
		if err = json.Unmarshal(b, &now); err == nil && (now.Format < 1 || now.Format > Format) {
			err = fmt.Errorf("it has format %d and this tooltrail reads format %d; upgrade tooltrail", now.Format, Format)
		} else if err == nil && now.Format < Format {
			err = l.setCurrent(now.Log) // so that an earlier release refuses it
		}
	}
	if err != nil {
		return recovery, err
	}
	var fresh bool
	if l.seen, fresh, err = openSeen(filepath.Join(l.dir, "seen.db")); err != nil {
		return recovery, err
	}
	recovery, err = l.openLog(now.Log, fresh)
	recovery.IndexRebuilt = fresh && l.head.Seq > 0
	return recovery, err
}

func newLogID() string {
	var id [8]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

func (l *Ledger) setCurrent(log string) error {
	b, err := json.Marshal(current{Format, log})
	if err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(l.dir, "current"), b, 0o600)
}

// openLog makes log the current one. The tree and the index are durable up to
// the active segment, so it replays that, or more if they are behind.
func (l *Ledger) openLog(log string, reindex bool) (found Recovery, err error) {
	dir := filepath.Join(l.dir, log)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return found, err
	}
	tree, err := OpenTree(dir)
	if err != nil {
		return found, err
	}
	segments, err := listSegments(dir, tree.Size())
	if err != nil {
		return found, errors.Join(err, tree.Close())
	}
	last := &segments[len(segments)-1]
	for i, s := range segments {
		if i+1 < len(segments) && !reindex && segments[i+1].first <= tree.Size() {
			continue
		}
		end, damaged, err := l.replay(s, tree)
		if err == nil && i+1 < len(segments) {
			err = l.seen.flush()
		}
		if err != nil {
			return found, errors.Join(err, tree.Close())
		}
		found.TornBytes, found.DamagedBytes = s.bytes-end, found.DamagedBytes+damaged
	}
	last.bytes -= found.TornBytes
	active, err := os.OpenFile(last.path, os.O_WRONLY, 0)
	if err == nil {
		// The last run may have died before its fsync, and followers must see only what is durable.
		err = errors.Join(active.Truncate(last.bytes), active.Sync(), tree.fillTo(last.first))
	}
	if err != nil {
		return found, errors.Join(err, tree.Close(), active.Close())
	}
	l.active.Close()
	l.active = active
	l.publish(func() {
		l.head, l.liveEnd, l.tree, l.segments = Position{log, tree.Size()}, tree.Size(), tree, segments
	})
	return found, nil
}

// publish changes the shared state and wakes those who wait.
func (l *Ledger) publish(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	close(l.changed)
	l.changed = make(chan struct{})
}

// Head returns the position of the next record. All before it are durable.
func (l *Ledger) Head() Position {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.head
}

// Tree returns the head and the tree of its log, which holds at least that many leaves.
func (l *Ledger) Tree() (Position, *Tree) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.head, l.tree
}

// Bytes returns the size of the segments.
func (l *Ledger) Bytes() (n int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.segments {
		n += s.bytes
	}
	return n
}

// Wait returns when the head is no longer at p, or ctx ends.
func (l *Ledger) Wait(ctx context.Context, p Position) error {
	for {
		l.mu.Lock()
		head, changed := l.head, l.changed
		l.mu.Unlock()
		if head != p {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Close finishes the appends under way. Later ones get ErrClosed.
func (l *Ledger) Close() error {
	l.closing.Lock()
	defer l.closing.Unlock()
	if l.closed {
		return nil
	}
	l.closed = true
	close(l.requests)
	<-l.done
	return l.closeFiles()
}

func (l *Ledger) closeFiles() (err error) {
	if l.active != nil {
		err = errors.Join(l.active.Close(), l.tree.Close())
	}
	if l.seen != nil {
		err = errors.Join(err, l.seen.db.Close())
	}
	return err
}
