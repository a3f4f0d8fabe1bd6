// Package ledger is the collector's durable, ordered record: an append-only log
// in checksummed segments, the Merkle tree over it, and the index of the events
// it has ever held. docs/format.md specifies the files.
package ledger

import (
	"context"
	"errors"
	"os"
	"sync"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/tooltrail/tooltrail/internal/record"
)

// Format is the version of the ledger's files. They are laid out as in version 1, but may hold records of format 2.
const Format = 2

// A Position is a place in a log: that of record Seq, which may be yet to come.
type Position struct {
	Log string `json:"log"`
	Seq uint64 `json:"seq"`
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
	broken error // see Check

	mu       sync.Mutex
	head     Position
	liveEnd  uint64 // every record from here on is backfill
	tree     *Tree
	segments []segment // never empty; the last is active
	changed  chan struct{}
	index    IndexState
	stored   func(log string, r record.Range, take func(uint64, tlog.Hash))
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
		err = errors.Join(l.active.Close(), l.tree.close())
	}
	if l.seen != nil {
		err = errors.Join(err, l.seen.close())
	}
	return err
}
