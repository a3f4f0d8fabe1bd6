// Package drafts remembers the scripts that sessions have lately written, so that a
// call that runs one can be judged by its text. It holds redacted text, in bounded memory.
package drafts

import (
	"sync"

	"github.com/tooltrail/tooltrail/internal/analysis/describe"
	"github.com/tooltrail/tooltrail/internal/recent"
	"github.com/tooltrail/tooltrail/internal/record"
)

// Each of a memory's four parts keeps at least this many of the bytes last written, and at most twice that.
const budget = 2 << 20

// A Memory is safe for concurrent use.
type Memory struct {
	mu sync.Mutex
	// By route and by kind of file, so that neither an import nor a day's
	// programming pushes out the scripts of a running session.
	files [4]*recent.Map[key, *version]
	calls *recent.Map[key, struct{}] // whose drafts have been applied
}

type key struct {
	uid      uint32
	session  string
	imported bool // a transcript tells of the same calls as the hooks, later
	name     string
}

type version struct {
	text, by string
	before   *version // what the file held before that call, with no before of its own
}

// New returns an empty memory.
func New() *Memory {
	m := &Memory{calls: recent.New[key, struct{}](4 << 10)}
	for i := range m.files {
		m.files[i] = recent.New[key, *version](budget)
	}
	return m
}

func keyOf(r *record.Record, name string) key { return key{r.UID, r.Session, !r.Live(), name} }

func (m *Memory) part(k key) *recent.Map[key, *version] {
	i := 0
	if k.imported {
		i = 2
	}
	if describe.IsScript(k.name) {
		i++
	}
	return m.files[i]
}

func (m *Memory) get(k key) *version {
	v, _ := m.part(k).Get(k)
	return v
}

func (m *Memory) put(k key, v *version) {
	const overhead = 256
	cost := overhead + len(k.name)
	for held := v; held != nil; held = held.before {
		cost += len(held.text)
	}
	m.part(k).Put(k, v, cost)
}

// Before returns the files as they were before a record's call.
func (m *Memory) Before(r *record.Record) describe.Earlier {
	return func(path string) (text, writtenBy string, known bool) {
		v := m.get(keyOf(r, path))
		if v != nil && r.ToolUseID != "" && v.by == r.ToolUseID {
			v = v.before
		}
		if v == nil {
			return "", "", false
		}
		return v.text, v.by, true
	}
}

// Knows reports whether the record's session has written one of these files.
func (m *Memory) Knows(r *record.Record, paths []string) bool {
	for _, path := range paths {
		if v := m.get(keyOf(r, path)); v != nil && (v.text != "" || v.before != nil) {
			return true
		}
	}
	return false
}

// Note takes what a record's call writes. That counts from the call's first event,
// since the next call may come before its last, and is undone if the call did not run.
func (m *Memory) Note(r *record.Record, drafts []describe.Draft) {
	if len(drafts) == 0 || r.Kind == record.PermissionRequest || r.Kind == record.LoggerEcho {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	call := keyOf(r, r.ToolUseID)
	_, applied := m.calls.Get(call)
	switch {
	case r.Outcome == record.Denied || r.Outcome == record.Invalid || r.Outcome == record.Failed && r.Tool != "Bash":
		m.undo(r, drafts)
	case !applied || r.ToolUseID == "":
		m.apply(r, drafts)
	}
	m.calls.Put(call, struct{}{}, 1)
}

func (m *Memory) undo(r *record.Record, drafts []describe.Draft) {
	for _, d := range drafts {
		k := keyOf(r, d.Path)
		if v := m.get(k); v != nil && r.ToolUseID != "" && v.by == r.ToolUseID {
			m.put(k, v.before)
		}
	}
}

func (m *Memory) apply(r *record.Record, drafts []describe.Draft) {
	const most = 16 << 20 // bytes copied for one call
	copied := 0
	textOf := func(path string) string {
		if v := m.get(keyOf(r, path)); v != nil {
			return v.text
		}
		return ""
	}
	for _, d := range drafts {
		k := keyOf(r, d.Path)
		old, text := m.get(k), textOf(d.Path)
		if copied += len(text); copied > most {
			d = describe.Draft{New: describe.TooLong}
		}
		next := &version{text: d.Apply(text, textOf), by: r.ToolUseID}
		switch {
		case old == nil && next.text == "":
			continue
		case old != nil && old.by == r.ToolUseID:
			next.before = old.before
		case old != nil:
			next.before = &version{text: old.text, by: old.by}
		}
		m.put(k, next)
	}
}
