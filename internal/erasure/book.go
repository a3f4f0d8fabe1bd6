package erasure

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/renameio/v2"

	"github.com/tooltrail/tooltrail/internal/event"
	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/proof"
)

const bookFormat = 1

// A Hold keeps records from erasure and expiry. It is also the note of a Hold or Release record.
type Hold struct {
	Name      string    `json:"hold"`
	Placed    time.Time `json:"placed"`
	Selection Selection `json:"selection"`
	proof.Order
}

func held(holds []Hold, r *event.Record) bool {
	return slices.ContainsFunc(holds, func(h Hold) bool { return h.Selection.matches(r) })
}

func heldCondition(holds []Hold) condition {
	var each []condition
	for _, h := range holds {
		each = append(each, h.Selection.condition())
	}
	return or(each...)
}

// A rule is an erasure, as it bears on what arrives afterwards. It covers the
// past only: anybody can reuse a session's id, and must not go unrecorded by that.
type rule struct {
	Selection Selection       `json:"selection"`
	At        time.Time       `json:"at"`
	Sessions  map[string]bool `json:"sessions,omitempty"` // that it erased
	Calls     map[string]bool `json:"calls,omitempty"`    // that may have been under way
}

func (e *rule) covers(r *event.Record) bool {
	undated := r.Route == event.RouteImport && r.Time.Equal(r.Received)
	return e.Selection.matches(r) && (!r.Time.After(e.At) || e.Selection.Call != "" || e.Calls[r.ToolUseID] || undated && e.Sessions[r.Session])
}

type pages struct {
	Format int    `json:"format"`
	Holds  []Hold `json:"holds"`
	Rules  []rule `json:"erasures"`
	Job    *job   `json:"unfinished,omitzero"`
	Clock  clock  `json:"clock,omitzero"`
}

// A Book is the collector's own memory of holds and erasures. It is not read back
// from the store, where whoever can insert could forge it.
type Book struct {
	path string
	mu   sync.RWMutex
	pages
}

// OpenBook reads the book at path, which need not exist.
func OpenBook(path string) (*Book, error) {
	b := &Book{path: path, pages: pages{Format: bookFormat}}
	text, err := os.ReadFile(path)
	if err == nil {
		if err = json.Unmarshal(text, &b.pages); b.Format > bookFormat {
			return nil, fmt.Errorf("%s was written by a later tooltrail; upgrade this one", path)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s, which lists the holds and erasures, cannot be read; restore it from a backup: %w", path, err)
	}
	return b, nil
}

func (b *Book) read() pages {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.pages
}

// change applies an edit durably or not at all. The edit must not write through
// the slices and pointers that it finds.
func (b *Book) change(edit func(*pages)) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	next := b.pages
	edit(&next)
	text, err := json.Marshal(next, json.Deterministic(true))
	if err == nil {
		err = writeDurably(b.path, text)
	}
	if err == nil {
		b.pages = next
	}
	return err
}

func writeDurably(path string, content []byte) error {
	if err := renameio.WriteFile(path, content, 0o600, renameio.WithTempDir(filepath.Dir(path))); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Holds returns the holds in force.
func (b *Book) Holds() []Hold { return b.read().Holds }

// Admit takes the content out of the entries that an erasure covers, and passes
// all of them to add. No erasure can begin in between.
func (b *Book) Admit(entries []ledger.Entry, add func(...ledger.Entry) (int, error)) (int, error) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if len(b.Rules) == 0 {
		return add(entries...)
	}
	var r event.Record
	for i := range entries {
		if r.Decode(entries[i].Body) != nil || r.Route == event.RouteCollector {
			continue
		}
		for j := range b.Rules {
			if b.Rules[j].covers(&r) && !held(b.pages.Holds, &r) {
				r.SealErased()
				entries[i] = ledger.Seal(&r, nil)
				break
			}
		}
	}
	return add(entries...)
}
