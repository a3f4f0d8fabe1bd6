// Package erasure removes content and records on purpose, so that the proofs
// still hold: by order, by retention, and never what a hold keeps.
package erasure

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/tooltrail/tooltrail/internal/event"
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

// A condition is SQL on events with its bound values.
type condition struct {
	sql  string
	args []any
}

func is(sql string, args ...any) condition { return condition{sql, args} }

func join(operator, none string, conditions []condition) (all condition) {
	parts := []string{none}
	for _, c := range conditions {
		parts, all.args = append(parts, "("+c.sql+")"), append(all.args, c.args...)
	}
	all.sql = strings.Join(parts[min(1, len(conditions)):], operator)
	return all
}

func and(conditions ...condition) condition { return join(" AND ", "1", conditions) }
func or(conditions ...condition) condition  { return join(" OR ", "0", conditions) }
func not(c condition) condition             { return is("NOT ("+c.sql+")", c.args...) }

// Where returns the selection as a condition on events.
func (s Selection) Where() (sql string, args []any) {
	c := s.condition()
	return c.sql, c.args
}

// condition and matches must agree.
func (s Selection) condition() condition {
	var all, either []condition
	if s.UID != nil {
		all = append(all, is("uid = ?", *s.UID))
	}
	if s.Session != "" {
		all = append(all, is("session = ?", s.Session))
	}
	if from, to := s.period(); !s.Since.IsZero() || !s.Until.IsZero() {
		const within = " >= fromUnixTimestamp64Milli(toInt64(?)) AND %s < fromUnixTimestamp64Milli(toInt64(?))"
		all = append(all, or(is("time"+fmt.Sprintf(within, "time"), from, to), is("received"+fmt.Sprintf(within, "received"), from, to)))
	}
	if s.Call != "" {
		either = append(either, is("tool_use_id = ?", s.Call))
	}
	if len(s.IDs) > 0 {
		either = append(either, is("has(?, toString(id))", s.IDs))
	}
	if either != nil {
		all = append(all, or(either...))
	}
	return and(all...)
}

// period returns the bounds in Unix milliseconds, within what ClickHouse can hold.
func (s Selection) period() (from, to int64) {
	const never = 9e12 // in the year 2255
	if from, to = max(s.Since.UnixMilli(), 0), min(s.Until.UnixMilli(), never); s.Until.IsZero() {
		to = never
	}
	return min(from, never), max(to, 0)
}

func (s *Selection) matches(r *event.Record) bool {
	if s.UID != nil && *s.UID != r.UID || s.Session != "" && s.Session != r.Session {
		return false
	}
	if !s.Since.IsZero() || !s.Until.IsZero() {
		from, to := s.period()
		within := func(t time.Time) bool { return t.UnixMilli() >= from && t.UnixMilli() < to }
		if !within(r.Time) && !within(r.Received) {
			return false
		}
	}
	return s.Call == "" && len(s.IDs) == 0 || s.Call != "" && s.Call == r.ToolUseID ||
		len(s.IDs) > 0 && slices.Contains(s.IDs, uuid.UUID(r.ID).String())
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
