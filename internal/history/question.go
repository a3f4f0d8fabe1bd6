// Package history holds the questions that can be put to the stored record, and their answers.
// A Client asks a Source: the store itself, or a collector's query socket, which knows who is asking.
package history

import (
	"errors"
	"slices"

	"github.com/tooltrail/tooltrail/internal/refusal"
)

// A Question asks for rows on one topic.
type Question struct {
	Topic  Topic  `json:"topic"`
	Filter Filter `json:"filter,omitzero"`
	Page   Page   `json:"page,omitzero"`

	Groupings []Grouping `json:"groupings,omitempty"` // of counts
	Zone      string     `json:"zone,omitzero"`       // of their days
	Kinds     []string   `json:"kinds,omitempty"`     // of records
	Text      string     `json:"text,omitzero"`       // SQL, or the secret to fingerprint
}

// A Page is part of a list.
type Page struct {
	Limit       int    `json:"limit,omitzero"`  // 0 is all
	Cursor      string `json:"cursor,omitzero"` // the Next of the page before
	OldestFirst bool   `json:"oldest_first,omitzero"`
}

// An End says what a list leaves out.
type End struct {
	Next       string `json:"next,omitzero"`        // if the limit cut the list; for calls, the next page's cursor
	LagSeconds int    `json:"lag_seconds,omitzero"` // how far the store is behind what was acknowledged
	Notice     string `json:"notice,omitzero"`      // what else the answer may lack
}

// More is the Next of a list that has no cursor.
const More = "more"

// A Topic is a kind of question.
type Topic string

// The topics.
const (
	OfCalls       Topic = "calls"
	OfExport      Topic = "export"
	OfFindings    Topic = "findings"
	OfChanges     Topic = "changes"
	OfTail        Topic = "tail"
	OfCounts      Topic = "counts"
	OfCoverage    Topic = "coverage"
	OfSessions    Topic = "sessions"
	OfTimeline    Topic = "timeline"
	OfSecrets     Topic = "secrets"
	OfClients     Topic = "clients"
	OfRecords     Topic = "records"
	OfSQL         Topic = "sql"
	OfFingerprint Topic = "fingerprint"
)

// ForAuditors returns what the topic is, if only auditors may ask about it.
func (t Topic) ForAuditors() string {
	return map[Topic]string{OfRecords: "the collector's own records", OfSQL: "SQL", OfFingerprint: "looking for a secret by its value"}[t]
}

// AboutCalls reports whether the answer comes from the derived tables.
func (t Topic) AboutCalls() bool {
	return slices.Contains([]Topic{OfCalls, OfExport, OfFindings, OfChanges, OfTail, OfCounts, OfCoverage, OfSessions, OfTimeline}, t)
}

// ListsCalls reports whether the answer is whole calls, which are read a page at a time.
func (t Topic) ListsCalls() bool {
	return slices.Contains([]Topic{OfCalls, OfExport, OfFindings, OfTail, OfTimeline}, t)
}

// Check returns a refusal if the question's form is not valid.
func (q Question) Check() error {
	known := q.Topic.AboutCalls() || q.Topic.ForAuditors() != "" || q.Topic == OfSecrets || q.Topic == OfClients
	if !known || q.Page.Limit < 0 || q.Page.Limit > 1<<30 {
		return refusal.Invalid.Errorf("the question's topic or limit is not valid")
	}
	if err := errors.Join(q.Filter.Check(), checkGroupings(q.Groupings, q.Zone), checkKinds(q.Kinds)); err != nil {
		return refusal.Invalid.Errorf("%v", err)
	}
	return nil
}
