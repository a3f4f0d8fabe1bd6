// Package drafts remembers the scripts that sessions have lately written, so that a
// call that runs one can be judged by its text. It holds redacted text, in bounded memory.
package drafts

import (
	"sync"
	"sync/atomic"
	"time"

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
	gone  func(*record.Record) bool
}

type key struct {
	uid      uint32
	session  string
	imported bool // a transcript tells of the same calls as the hooks, later
	name     string
}

type version struct {
	text, by string
	from     *source
	before   atomic.Pointer[version] // what the file held before that call, with no before of its own
}

// A source is one of the records whose content is in a text.
type source struct {
	id             record.ID
	time, received time.Time
	route, call    string
	earlier        *source
	count          int // of this one and the earlier ones
}

// maxSources is how many calls may add to one text before it is too long to follow.
const maxSources = 1000

func sourceOf(r *record.Record, earlier *source) *source {
	s := &source{id: r.ID, time: r.Time, received: r.Received, route: r.Route, call: r.ToolUseID, earlier: earlier, count: 1}
	if earlier == nil {
		return s
	}
	if earlier.id == s.id && earlier.call == s.call {
		return earlier
	}
	s.count += earlier.count
	return s
}

// New returns an empty memory. It gives out no text that came, even in part, from a
// record for which gone is true. That is asked with the record's facts alone.
func New(gone func(*record.Record) bool) *Memory {
	m := &Memory{gone: gone, calls: recent.New[key, struct{}](4 << 10)}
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
	if m.isGone(k, v) {
		return nil
	}
	return v
}

func (m *Memory) isGone(k key, v *version) bool {
	if v == nil {
		return false
	}
	r := record.Record{UID: k.uid, Event: record.Event{Session: k.session}}
	for s := v.from; s != nil; s = s.earlier {
		r.ID, r.Time, r.Received, r.Route, r.ToolUseID = s.id, s.time, s.received, s.route, s.call
		if m.gone(&r) {
			return true
		}
	}
	return false
}

// Sweep frees the texts that are gone.
func (m *Memory) Sweep() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, part := range m.files {
		part.DeleteFunc(func(k key, v *version) bool {
			if v != nil && m.isGone(k, v.before.Load()) {
				v.before.Store(nil)
			}
			return m.isGone(k, v)
		})
	}
}

func (m *Memory) put(k key, v *version) {
	const overhead, perSource = 256, 128
	cost := overhead + len(k.name)
	for held := v; held != nil; held = held.before.Load() {
		cost += len(held.text) + perSource*held.from.count
	}
	m.part(k).Put(k, v, cost)
}

// Before returns the files as they were before a record's call.
func (m *Memory) Before(r *record.Record) describe.Earlier {
	return func(path string) (text, writtenBy string, known bool) {
		k := keyOf(r, path)
		v, _ := m.part(k).Get(k)
		if v != nil && r.ToolUseID != "" && v.by == r.ToolUseID {
			v = v.before.Load()
		}
		if v == nil || m.isGone(k, v) {
			return "", "", false
		}
		return v.text, v.by, true
	}
}

// Knows reports whether the record's session has written one of these files.
func (m *Memory) Knows(r *record.Record, paths []string) bool {
	for _, path := range paths {
		if v := m.get(keyOf(r, path)); v != nil && (v.text != "" || v.before.Load() != nil) {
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
			m.put(k, v.before.Load())
		}
	}
}

func (m *Memory) apply(r *record.Record, drafts []describe.Draft) {
	const most = 16 << 20 // bytes copied for one call
	copied := 0
	for _, d := range drafts {
		k := keyOf(r, d.Path)
		if copied > most {
			m.put(k, &version{text: describe.TooLong, by: r.ToolUseID, from: sourceOf(r, nil)})
			continue
		}
		old := m.get(k)
		base := old // the text that the new one starts from
		switch d.Kind {
		case describe.Whole:
			base = nil
		case describe.Copy:
			base = m.get(keyOf(r, d.Old))
		}
		var text string
		var from *source
		if base != nil {
			text, from = base.text, base.from
		}
		next := &version{text: d.Apply(text, func(string) string { return text }), by: r.ToolUseID, from: sourceOf(r, from)}
		if next.from.count > maxSources {
			next.text, next.from = describe.TooLong, sourceOf(r, nil)
		}
		copied += len(text) + next.from.count
		switch {
		case old == nil && next.text == "":
			continue
		case old != nil && old.by == r.ToolUseID:
			next.before.Store(old.before.Load())
		case old != nil:
			next.before.Store(&version{text: old.text, by: old.by, from: old.from})
		}
		m.put(k, next)
	}
}
