// Package erasure removes content and records on purpose, so that the proofs
// still hold: by order, by retention, and never what a hold keeps.
package erasure

import (
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/tooltrail/tooltrail/internal/record"
)

// A Selection picks records by their facts. All of its fields that are set must hold.
type Selection struct {
	UID     *uint32   `json:"uid,omitzero"`
	Session string    `json:"session,omitzero"`
	Since   time.Time `json:"since,omitzero"` // by a record's own time, or that of its receipt
	Until   time.Time `json:"until,omitzero"`
	// The records with this tool_use_id, and those with one of these ids.
	Call string   `json:"call,omitzero"`
	IDs  []string `json:"ids,omitempty"`
}

// Cond returns the selection as a condition.
func (s Selection) Cond() record.Cond {
	all := []record.Cond{s.whose()}
	if !s.Since.IsZero() || !s.Until.IsZero() {
		all = append(all, record.Any(s.period("time"), s.period("received")))
	}
	var either []record.Cond
	if s.Call != "" {
		either = append(either, record.Is("tool_use_id", s.Call))
	}
	for _, text := range s.IDs {
		id, _ := uuid.Parse(text) // the store gave it
		either = append(either, record.Is("id", record.ID(id)))
	}
	if either != nil {
		all = append(all, record.Any(either...))
	}
	return record.All(all...)
}

// whose is the part of the condition that holds for a session's records alike.
func (s Selection) whose() record.Cond {
	var all []record.Cond
	if s.UID != nil {
		all = append(all, record.Is("uid", *s.UID))
	}
	if s.Session != "" {
		all = append(all, record.Is("session", s.Session))
	}
	return record.All(all...)
}

func (s Selection) period(column string) record.Cond {
	var all []record.Cond
	if !s.Since.IsZero() {
		all = append(all, record.Not(record.Below(column, s.Since)))
	}
	if !s.Until.IsZero() {
		all = append(all, record.Below(column, s.Until))
	}
	return record.All(all...)
}

// String describes the selection by facts alone, so it may go into a note.
func (s Selection) String() string {
	var parts []string
	if s.Call != "" {
		parts = append(parts, fmt.Sprintf("call %+q", s.Call))
	} else if len(s.IDs) > 0 {
		parts = append(parts, "event "+s.IDs[0])
	}
	if s.Session != "" {
		parts = append(parts, fmt.Sprintf("session %+q", s.Session))
	}
	if s.UID != nil {
		parts = append(parts, fmt.Sprint("uid ", *s.UID))
	}
	if !s.Since.IsZero() {
		parts = append(parts, "since "+s.Since.UTC().Format(time.RFC3339))
	}
	if !s.Until.IsZero() {
		parts = append(parts, "until "+s.Until.UTC().Format(time.RFC3339))
	}
	if parts == nil {
		return "all records"
	}
	return strings.ReplaceAll(strings.Join(parts, ", "), `"`, "")
}
