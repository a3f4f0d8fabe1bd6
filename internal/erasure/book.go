package erasure

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/proof"
	"github.com/tooltrail/tooltrail/internal/record"

	"github.com/tooltrail/tooltrail/internal/durable"
)

const bookFormat = 1

// A Hold keeps records from erasure and expiry. It is also the note of a Hold or Release record.
type Hold struct {
	Name      string    `json:"hold"`
	Placed    time.Time `json:"placed"`
	Selection Selection `json:"selection"`
	proof.Order
}

func held(holds []Hold) record.Cond {
	var each []record.Cond
	for _, h := range holds {
		each = append(each, h.Selection.Cond())
	}
	return record.Any(each...)
}

// A rule is an erasure, as it bears on what arrives afterwards. It covers the
// past only: anybody can reuse a session's id, and must not go unrecorded by that.
type rule struct {
	Selection Selection       `json:"selection"`
	At        time.Time       `json:"at"`
	Sessions  map[string]bool `json:"sessions,omitempty"` // that it erased
	Calls     map[string]bool `json:"calls,omitempty"`    // that may have been under way
}

// covers is for a record that the rule's selection holds for.
func (e *rule) covers(r *record.Record) bool {
	undated := r.Route == record.RouteImport && r.Time.Equal(r.Received)
	return !r.Time.After(e.At) || e.Selection.Call != "" || e.Calls[r.ToolUseID] || undated && e.Sessions[r.Session]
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
	path   string
	mu     sync.RWMutex
	absent bool // there was no file, and the store has not been asked whether there should be
	pages
	selected []record.Cond // by each of Rules, and by no hold
}

func (b *Book) compile() {
	b.selected = nil
	for _, rule := range b.Rules {
		b.selected = append(b.selected, record.All(rule.Selection.Cond(), record.Not(held(b.pages.Holds))))
	}
}

const sumMember = `,"crc32":`

// summed closes a JSON object with a checksum of what comes before.
func summed(open []byte) []byte {
	return fmt.Appendf(open, "%s%d}", sumMember, crc32.ChecksumIEEE(open))
}

// OpenBook reads the book at path, which need not exist.
func OpenBook(path string) (*Book, error) {
	b := &Book{path: path, pages: pages{Format: bookFormat}}
	text, err := os.ReadFile(path)
	if err == nil {
		if err = json.Unmarshal(text, &b.pages); b.Format > bookFormat {
			return nil, fmt.Errorf("%s was written by a later tooltrail; upgrade this one", path)
		}
		// 0.1.0 wrote no sum.
		if at := bytes.LastIndex(text, []byte(sumMember)); at >= 0 && !bytes.Equal(summed(text[:at:at]), bytes.TrimSpace(text)) {
			err = errors.New("its checksum is wrong")
		}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s, which lists the holds and erasures, cannot be read; restore it from a backup, or remove it to have the holds taken from the record: %w", path, err)
	}
	b.absent = err != nil
	b.compile()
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
		err = durable.WriteFile(b.path, summed(text[:len(text)-1]), 0o600)
	}
	if err == nil {
		b.pages, b.absent = next, false
		b.compile()
	}
	return err
}

// Absent reports whether the book waits for Remover.Recover.
func (b *Book) Absent() bool {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.absent
}

// Holds returns the holds in force.
func (b *Book) Holds() []Hold { return b.read().Holds }

// Covers reports whether an erasure reaches a record, which needs only its facts.
func (b *Book) Covers(r *record.Record) bool {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.covers(r)
}

func (b *Book) covers(r *record.Record) bool {
	for i := range b.Rules {
		if b.selected[i].Holds(r) && b.Rules[i].covers(r) {
			return true
		}
	}
	return false
}

// Admit takes the content out of the entries that an erasure covers, and passes
// all of them to add. No erasure can begin in between.
func (b *Book) Admit(entries []ledger.Entry, add func(...ledger.Entry) (int, error)) (int, error) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if len(b.Rules) == 0 {
		return add(entries...)
	}
	var r record.Record
	for i := range entries {
		if r.Decode(entries[i].Body) != nil || r.Route == record.RouteCollector {
			continue
		}
		if b.covers(&r) {
			r.SealErased()
			entries[i] = ledger.Seal(&r, nil)
		}
	}
	return add(entries...)
}
