package web

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/ui/report"

	"github.com/tooltrail/tooltrail/internal/call"
	"github.com/tooltrail/tooltrail/internal/refusal"
)

// A page is an address of the console.
type page struct {
	Name, Title string
	Listed      bool // in the navigation
	template    string
	filters     []string // that it heeds
	ask         func(*view, context.Context) (any, error)
}

// Timed reports whether the page is of a range of time.
func (p page) Timed() bool { return slices.Contains(p.filters, "since") }

var pages = []page{
	{"", "Overview", true, "overview", scope, (*view).overview},
	{"search", "Search", true, "search", everyFilter(), (*view).search},
	{"sessions", "Sessions", true, "sessions", scope, (*view).sessions},
	{"findings", "Findings", true, "findings", slices.Concat(scope, []string{"severity", "rule"}), (*view).findings},
	{"secrets", "Secrets", true, "secrets", scope, (*view).secrets},
	{"coverage", "Coverage", true, "coverage", scope, (*view).coverage},
	{"session", "Session", false, "session", []string{"user", "host"}, (*view).timeline},
	{"report", "Report", false, "report", scope, (*view).report},
	{"export", "Export", false, "", everyFilter(), nil},
}

func everyFilter() []string {
	names := []string{"since", "until", "disputed"}
	for _, field := range new(history.Filter).Fields() {
		names = append(names, field.Name)
	}
	return names
}

// How many rows a page lists, until the reader asks for more.
const (
	pageCalls    = 50
	pageRows     = 200
	sessionCalls = 500
)

// together asks questions side by side.
func together(ctx context.Context, questions ...func(context.Context) error) error {
	g, ctx := errgroup.WithContext(ctx)
	for _, ask := range questions {
		g.Go(func() error { return ask(ctx) })
	}
	return g.Wait()
}

// limit returns 0 if the reader has asked for all rows.
func (v *view) limit(usual int) int {
	if v.query.Has("all") {
		return 0
	}
	return usual
}

type overview struct {
	report.Activity
	Secrets   report.Secrets
	Latest    []report.Entry
	Integrity report.Integrity
}

func (v *view) overview(ctx context.Context) (any, error) {
	var o overview
	return &o, together(ctx,
		func(ctx context.Context) (err error) {
			o.Activity, err = v.source.Activity(ctx, v.Filter, 6)
			return err
		},
		func(ctx context.Context) (err error) {
			o.Secrets, err = v.source.ToRotate(ctx, v.Filter, 1000)
			return err
		},
		func(ctx context.Context) (err error) {
			o.Integrity = v.source.Integrity(ctx, v.Status)
			high := v.Filter
			high.Severity = []string{"high"}
			o.Latest, _, err = v.source.Entries(ctx, high, history.Page{Limit: 4})
			return err
		})
}

// A listing is a page of calls or findings.
type listing struct {
	Entries      []report.Entry
	Cursor, Next string
	Counted      bool
	Total        uint64
	Flags        report.Flags
}

func (v *view) search(ctx context.Context) (any, error) {
	l := listing{Cursor: v.query.Get("cursor")}
	end, err := v.source.EachCall(ctx, v.Filter, history.Page{Limit: pageCalls, Cursor: l.Cursor}, func(c call.Call) error {
		worst := history.Finding{Call: c}
		if len(c.Rules) > 0 {
			worst.Rule, worst.Severity = c.Rules[0], c.Severities[0]
		}
		l.Entries = append(l.Entries, report.EntryOf(worst))
		return nil
	})
	if l.Next = end.Next; l.Cursor+l.Next == "" {
		l.Counted, l.Total = true, uint64(len(l.Entries))
	} else if err == nil && v.query.Has("count") { // only when asked, since it reads every call in the range
		var all []history.Groups
		if all, _, err = v.source.Counts(ctx, v.Filter, 0, history.Grouping{}); err == nil && len(all[0].Counts) > 0 {
			l.Counted, l.Total = true, all[0].Counts[0].Calls
		}
	}
	return l, err
}

func (v *view) findings(ctx context.Context) (any, error) {
	l := listing{Cursor: v.query.Get("cursor")}
	return &l, together(ctx,
		func(ctx context.Context) (err error) {
			every := v.Filter
			every.Rule = nil
			l.Flags, err = v.source.Flags(ctx, every)
			return err
		},
		func(ctx context.Context) error {
			entries, end, err := v.source.Entries(ctx, v.Filter, history.Page{Limit: pageCalls, Cursor: l.Cursor})
			l.Entries, l.Next = entries, end.Next
			return err
		})
}

func (v *view) sessions(ctx context.Context) (any, error) {
	rows, end, err := v.source.Sessions(ctx, v.Filter, v.limit(pageCalls))
	return report.List[history.Session]{Rows: rows, Cut: end.Next != ""}, err
}

func (v *view) secrets(ctx context.Context) (any, error) {
	return v.source.ToRotate(ctx, v.Filter, v.limit(pageRows))
}

type coverage struct {
	report.Witnessed
	Total history.Coverage
	Gaps  report.List[report.Incident]
}

func (v *view) coverage(ctx context.Context) (any, error) {
	var c coverage
	return &c, together(ctx,
		func(ctx context.Context) (err error) {
			c.Witnessed, _, err = v.source.Witnessed(ctx, v.Filter, v.limit(pageRows))
			for _, user := range c.Users {
				c.Total.Add(user)
			}
			return err
		},
		func(ctx context.Context) (err error) {
			if v.Auditor() {
				c.Gaps, err = v.source.Gaps(ctx, v.Filter, v.limit(pageRows))
			}
			return err
		})
}

func (v *view) report(ctx context.Context) (any, error) {
	r, err := v.source.Gather(ctx, v.Filter, report.DefaultLimit)
	if err == nil {
		v.typed = nil // a saved page must not hold the token, or links that need it
	}
	return r, err
}

type timeline struct {
	ID       string
	Sessions []history.Session
	Changes  []section
	Unjudged int
	Steps    []step
	Cut      bool
}

// A step is one of a timeline, with the nesting that opens or closes before it.
type step struct {
	history.Step
	Time        time.Time
	User        string
	Day         string // if it is the first of one
	Open, Close int
	Wanted      bool // the reader came for this call
}

// A section is a list of a session's summary, whose long end is folded away.
type section struct {
	Name, Filter  string
	Shown, Folded []string
	Count         int
}

func (t *timeline) sumUp(s history.Summary) {
	const shown = 8
	filters := map[string]string{"deleted": "deleted", "committed": "commit", "pushed": "branch", "packages": "package"}
	for _, from := range s.Sections() {
		n := min(len(from.Items), shown)
		t.Changes = append(t.Changes, section{from.Name, cmp.Or(filters[from.Name], "written"), from.Items[:n], from.Items[n:], len(from.Items)})
	}
	t.Unjudged = s.Unjudged
}

func (v *view) timeline(ctx context.Context) (any, error) {
	id, at := v.query.Get("session"), v.query.Get("at")
	if id == "" {
		return nil, refusal.Invalid.Errorf("the address names no session")
	}
	v.Filter.Session = []string{id}
	wanted := func(s history.Step) bool { return at != "" && s.Call != nil && s.Call.ToolUseID == at }
	found, end, err := v.source.Timeline(ctx, v.Filter, v.limit(sessionCalls))
	if err == nil && end.Next != "" && at != "" && !slices.ContainsFunc(found.Steps, wanted) {
		found, end, err = v.source.Timeline(ctx, v.Filter, 0)
	}
	if err != nil {
		return nil, err
	}
	t := timeline{ID: id, Sessions: found.Sessions, Cut: end.Next != ""}
	t.sumUp(found.Summary())
	const deepest = 6
	day, depth, first := "", 0, slices.IndexFunc(found.Steps, wanted)
	for i, from := range append(found.Steps, history.Step{}) { // the last closes what is open
		to := min(from.Depth, deepest)
		s := step{Step: from, Open: max(0, to-depth), Close: max(0, depth-to), Wanted: i == first}
		if depth = to; from.Call != nil {
			s.Time, s.User = from.Call.Time.Local(), from.Call.User
		} else if from.Mark != nil {
			s.Time, s.User = from.Mark.Time.Local(), from.Mark.User
		}
		if date := s.Time.Format("Monday 2 January 2006 (MST)"); date != day && !s.Time.IsZero() {
			day, s.Day = date, date
		}
		t.Steps = append(t.Steps, s)
	}
	return t, nil
}
