package ledger

import (
	"cmp"
	"fmt"
	"iter"
	"os"

	"github.com/tooltrail/tooltrail/internal/record"
)

// An IndexState says whether the index of seen events can be relied on.
type IndexState int

// The states. In all but the first, it waits for Reindex.
const (
	IndexWhole  IndexState = iota
	IndexNew               // so is the ledger, but the store may be older
	IndexLost              // it lacks keys that it had
	indexWaived            // it is new, and the store is away
)

func (s IndexState) holdsBack() bool { return s == IndexNew || s == IndexLost }

// Index returns the state of the index.
func (l *Ledger) Index() IndexState {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.index
}

func (l *Ledger) setIndex(s IndexState) { l.publish(func() { l.index = s }) }

// WaiveIndex lets a new ledger take every event while the store is away.
func (l *Ledger) WaiveIndex() {
	_ = l.exclusively(func() error {
		if l.index == IndexNew {
			l.setIndex(indexWaived)
		}
		return nil
	})
}

// reopenIndex checks an index that has changed under the ledger, or replaces it. It returns why the append in hand fails.
func (l *Ledger) reopenIndex() error {
	if err := l.checkActive(); err != nil {
		return err
	}
	old := l.seen
	if _ = old.close(); old.damaged {
		_ = os.Remove(old.path)
	}
	seen, err := openSeen(old.path)
	if err == nil && seen.summary != old.summary {
		err = seen.replace()
	}
	if err != nil {
		l.broken = fmt.Errorf("%w: %w", ErrBroken, err)
		return l.broken
	}
	if l.seen, seen.fresh = seen, old.fresh; seen.State == IndexLost {
		l.setIndex(IndexLost)
	}
	return ErrIndexing
}

// Reindex makes the index whole, from the ledger's records and the keys that the store has. It says how
// many of those it did not know. Appends go on meanwhile.
func (l *Ledger) Reindex(stored iter.Seq2[Key, error]) (learned int, err error) {
	var index *seenIndex
	var keys []Key
	save := func(done bool) error {
		defer func() { keys = keys[:0] }()
		return l.exclusively(func() error {
			if index = cmp.Or(index, l.seen); index != l.seen {
				return errIndexDamaged
			}
			err := index.view(func(add func(Key) bool) {
				for _, key := range keys {
					if add(key) {
						learned++
					}
				}
			})
			was := index.State
			if err == nil && done {
				index.State = IndexWhole
			}
			if err = cmp.Or(err, index.flush(l.head)); err != nil {
				index.State = was
			} else if done {
				l.setIndex(IndexWhole)
			}
			return err
		})
	}
	take := func(key Key) bool {
		const atOnce = 1 << 15 // so that no hook waits long
		if keys = append(keys, key); len(keys) >= atOnce {
			err = save(false)
		}
		return err == nil
	}
	if err := save(false); err != nil {
		return 0, err
	}
	// The segments come first, since one that is deleted meanwhile is in the store.
	head := l.Head()
	reader := l.NewReader(Position{Log: head.Log})
	defer reader.Close()
	if failure := reader.Records(head, func(r *record.Record) bool { return take(Key{r.UID, r.ID}) }); failure != nil || err != nil {
		return 0, cmp.Or(failure, err)
	}
	for key, failure := range stored {
		if failure != nil || !take(key) {
			return 0, cmp.Or(failure, err)
		}
	}
	err = save(true)
	return learned, err
}
