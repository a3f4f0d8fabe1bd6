package history

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/record"

	"github.com/tooltrail/tooltrail/internal/call"
)

// A Record is one of the collector's own: a start, a gap, a read, an erasure.
type Record struct {
	Time      time.Time      `json:"time"`
	Host      string         `json:"host"`
	Kind      string         `json:"kind"` // such as record.Gap
	UID       uint32         `json:"uid"`  // of whoever read or erased; otherwise the collector's
	User      string         `json:"user"`
	LoginUser string         `json:"login_user"`
	Note      jsontext.Value `json:"note"`   // such as an record.GapNote or a ReadNote
	Detail    jsontext.Value `json:"detail"` // for a read, whose records were asked about
	Log       string         `json:"log"`
	Seq       uint64         `json:"seq"`
}

// Records returns up to limit (0 for all) of the collector's records of some kinds,
// the latest first. With no kinds it returns all but heartbeats, checkpoints and
// reads. Of the filter it heeds the times, User and Host. It is for auditors.
func (c Client) Records(ctx context.Context, f Filter, limit int, kinds ...string) ([]Record, End, error) {
	return collect[Record](ctx, c, Question{Topic: OfRecords, Filter: f, Page: Page{Limit: limit}, Kinds: kinds})
}

func checkKinds(kinds []string) error {
	valid := regexp.MustCompile(`^tooltrail\.[a-z_]{1,24}$`)
	for i, kind := range kinds {
		if !valid.MatchString(kind) || i > 32 {
			return errors.New("a kind of record is a word such as start, gap or alert")
		}
	}
	return nil
}

// A ReadNote is the note of a read's record. It is never erased, so it has the
// shape of the question and none of its text.
type ReadNote struct {
	Topic   string    `json:"topic"`
	Auditor bool      `json:"auditor"` // the reader could see every user's records
	Refused bool      `json:"refused,omitzero"`
	Since   time.Time `json:"since,omitzero"`
	Until   time.Time `json:"until,omitzero"`
	Filters []string  `json:"filters,omitempty"` // the names of the fields that were set
	Limit   int       `json:"limit,omitzero"`
	GroupBy []string  `json:"group_by,omitempty"`
}

// Account returns the note and the detail of the record of a question. What is
// typed freely may be a secret, or text that is later erased, so the detail has
// only its fingerprint. Names of users, hosts and sessions go through clean.
func (q Question) Account(auditor bool, fingerprint, clean func(string) string) (ReadNote, jsontext.Value) {
	note := ReadNote{Topic: string(q.Topic), Auditor: auditor, Refused: !auditor && q.Topic.ForAuditors() != "", Since: q.Filter.Since, Until: q.Filter.Until, Limit: q.Page.Limit}
	for _, g := range q.Groupings {
		note.GroupBy = append(note.GroupBy, strings.Join(g, ","))
	}
	hide := func(text string) string { return "#" + fingerprint(text) }
	detail := map[string][]string{}
	for _, field := range q.Filter.Fields() {
		values := (*field.Values)[:min(len(*field.Values), 16)]
		switch {
		case len(values) == 0:
			continue
		case field.Choices != nil:
			detail[field.Name] = values
		case slices.Contains([]string{"user", "login", "host", "session", "tool", "mode", "approval", "rule"}, field.Name):
			detail[field.Name] = each(values, func(v string) string { return record.Head(clean(v), record.MaxName) })
		default:
			detail[field.Name] = each(values, hide)
		}
		note.Filters = append(note.Filters, field.Name)
	}
	if q.Topic == OfSQL {
		detail["sql"] = []string{record.Head(clean(shapeOf(q.Text)), record.MaxError), hide(q.Text)}
	} else if q.Text != "" {
		detail["value"] = []string{hide(q.Text)}
	}
	b, _ := json.Marshal(detail, json.Deterministic(true), call.Lenient) // lists of strings
	return note, b
}

func each[T, U any](values []T, f func(T) U) []U {
	out := make([]U, len(values))
	for i, v := range values {
		out[i] = f(v)
	}
	return out
}
