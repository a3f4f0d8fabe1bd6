package report

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/ui/table"
	"github.com/tooltrail/tooltrail/internal/version"

	"github.com/tooltrail/tooltrail/internal/call"
)

// DefaultLimit is how many rows each list has, unless more are asked for.
const DefaultLimit = 100

// A Report is the record of a period, summed up. Its text is as stored, not yet safe to print.
type Report struct {
	Version    int            `json:"version"` // of this JSON
	Made       time.Time      `json:"made"`
	Tooltrail  string         `json:"tooltrail"`
	Host       string         `json:"host,omitzero"` // of the collector; empty for a fleet
	Auditor    bool           `json:"auditor"`       // if not, it has one user's calls and none of the collector's records
	Filter     history.Filter `json:"filter"`
	LagSeconds int            `json:"lag_seconds"`
	Notice     string         `json:"notice,omitzero"` // what else the report may lack

	Activity Activity    `json:"activity"`
	Findings []Findings  `json:"findings"` // the most severe first
	Denials  List[Entry] `json:"denials"`
	Secrets  Secrets     `json:"secrets"`
	Coverage Witnessed   `json:"coverage"`

	Gaps      List[Incident] `json:"gaps"`
	Readers   []Reader       `json:"readers"`
	Erasures  List[Erasure]  `json:"erasures"`
	Integrity Integrity      `json:"integrity"`
	Controls  []Control      `json:"controls"`
}

// A List has the latest rows.
type List[T any] struct {
	Rows []T  `json:"rows"`
	Cut  bool `json:"cut"` // there are more
}

func listOf[T any](rows []T, limit int) List[T] {
	if limit > 0 && len(rows) > limit {
		return List[T]{rows[:limit], true}
	}
	return List[T]{Rows: rows}
}

// Findings are those of one severity.
type Findings struct {
	Severity string `json:"severity"`
	List[Entry]
}

// An Entry is a call in brief.
type Entry struct {
	Time      time.Time `json:"time"`
	Host      string    `json:"host"`
	User      string    `json:"user"`
	LoginUser string    `json:"login_user,omitzero"`
	Session   string    `json:"session"`
	ToolUseID string    `json:"tool_use_id"`
	Tool      string    `json:"tool"`
	Summary   string    `json:"summary"` // its command, path or address
	Outcome   string    `json:"outcome"`
	Notes     []string  `json:"notes,omitempty"`
	Rule      string    `json:"rule,omitzero"`
	Severity  string    `json:"severity,omitzero"`
}

// EntryOf returns a call in brief, with the rule of its finding if it has one.
func EntryOf(f history.Finding) Entry {
	return Entry{f.Time, f.Host, f.User, f.LoginUser, f.Session, f.ToolUseID, f.Tool, f.Summary(), f.Outcome, f.Notes(), f.Rule, f.Severity}
}

// Entries returns the findings of a page of calls.
func (s Source) Entries(ctx context.Context, f history.Filter, page history.Page) (entries []Entry, end history.End, err error) {
	end, err = s.EachFinding(ctx, f, page, func(finding history.Finding) error { entries = append(entries, EntryOf(finding)); return nil })
	return entries, end, err
}

// Witnessed compares hooks with transcripts.
type Witnessed struct {
	Users  []history.Coverage     `json:"users"`
	Missed List[history.Coverage] `json:"missed"` // sessions with calls that hooks missed
}

// Witnessed returns the coverage of each user, and up to limit sessions with missed calls.
func (s Source) Witnessed(ctx context.Context, f history.Filter, limit int) (w Witnessed, end history.End, err error) {
	sessions, end, err := s.Coverage(ctx, f)
	w.Users = history.ByUser(sessions)
	w.Missed = listOf(slices.DeleteFunc(sessions, func(c history.Coverage) bool { return c.Missed == 0 }), limit)
	return w, end, err
}

// Gather makes the report of a filter's times, users and hosts, with up to limit
// rows (0 for all) in each list. Its Integrity is the last verification; see Verify.
func (s Source) Gather(ctx context.Context, f history.Filter, limit int) (*Report, error) {
	status, err := s.Status(ctx)
	if err != nil {
		return nil, err
	}
	r := &Report{Version: 1, Made: time.Now(), Tooltrail: version.String(), Auditor: true, Controls: controls}
	if status != nil {
		r.Host, r.Auditor = status.Host, status.Auditor
	}
	if f.Until.IsZero() && f.Since.Before(r.Made) { // so that every question is of the same calls
		f.Until = r.Made
	}
	r.Filter = f
	page := history.Page{Limit: limit}
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(4) // a user may have only so many connections to the collector
	g.Go(func() (err error) { r.Activity, err = s.Activity(ctx, f, 10); return err })
	g.Go(func() error {
		coverage, end, err := s.Witnessed(ctx, f, limit)
		r.Coverage, r.LagSeconds, r.Notice = coverage, end.LagSeconds, end.Notice
		return err
	})
	r.Findings = make([]Findings, len(history.Severities))
	for i, severity := range history.Severities {
		g.Go(func() error {
			flagged := f
			flagged.Severity = []string{severity}
			entries, end, err := s.Entries(ctx, flagged, page)
			r.Findings[len(r.Findings)-1-i] = Findings{severity, List[Entry]{entries, end.Next != ""}}
			return err
		})
	}
	g.Go(func() error {
		denied := f
		denied.Outcome = []string{record.Denied}
		end, err := s.EachCall(ctx, denied, page, func(c call.Call) error {
			r.Denials.Rows = append(r.Denials.Rows, EntryOf(history.Finding{Call: c}))
			return nil
		})
		r.Denials.Cut = end.Next != ""
		return err
	})
	g.Go(func() (err error) { r.Secrets, err = s.ToRotate(ctx, f, limit); return err })
	if r.Auditor {
		g.Go(func() (err error) { r.Gaps, err = s.Gaps(ctx, f, limit); return err })
		g.Go(func() (err error) { r.Readers, err = s.readers(ctx, f); return err })
		g.Go(func() (err error) { r.Erasures, err = s.erasures(ctx, f, limit); return err })
	}
	g.Go(func() error { r.Integrity = s.Integrity(ctx, status); return nil })
	return r, g.Wait()
}

// WriteJSON writes the report for programs.
func (r *Report) WriteJSON(w io.Writer) error {
	b, err := json.Marshal(r, call.Lenient, jsontext.WithIndent("  "), jsontext.EscapeForHTML(true))
	if err == nil {
		_, err = w.Write(append(table.AppendSafeJSON(nil, b), '\n'))
	}
	return err
}
