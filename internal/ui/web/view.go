package web

import (
	"cmp"
	"context"
	"html/template"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/ui/report"

	"github.com/tooltrail/tooltrail/internal/refusal"
)

// defaultSince is the range of a page whose address names none.
const defaultSince = "24h"

// scope names the filters that follow the reader from page to page.
var scope = []string{"since", "until", "user", "host"}

// A view is one request for a page, and what its template sees.
type view struct {
	Name   string
	Page   page
	Status *api.Status // nil for a fleet
	Filter history.Filter
	Data   any

	source report.Source
	notice atomic.Pointer[string]
	query  url.Values // as it came
	typed  url.Values // the filters that the page heeds, as they were typed; nil in a report, which has no links
}

// Notice says what the page's answers lack, or is empty.
func (v *view) Notice() string { return *cmp.Or(v.notice.Load(), new("")) }

// noting is a source that keeps the last notice of an incomplete answer.
type noting struct {
	history.Source
	notice *atomic.Pointer[string]
}

func (n noting) Ask(ctx context.Context, q history.Question, take func([]byte) error) (history.End, error) {
	end, err := n.Source.Ask(ctx, q, take)
	if end.Notice != "" {
		n.notice.Store(&end.Notice)
	}
	return end, err
}

// read takes the page and its filter from a request.
func (v *view) read(r *http.Request) (err error) {
	v.typed = url.Values{}
	i := slices.IndexFunc(pages, func(p page) bool { return p.Name == v.Name })
	if i < 0 {
		return refusal.NotFound.Errorf("the console has no such page")
	}
	v.Page = pages[i]
	if v.query, err = url.ParseQuery(r.URL.RawQuery); err != nil { // a filter that is passed over would widen the answer
		return refusal.Invalid.Errorf("the address is damaged: %v", err)
	}
	for _, name := range v.Page.filters {
		for _, value := range v.query[name] {
			if value != "" {
				v.typed.Add(name, value)
			}
		}
	}
	switch {
	case !v.Page.Timed() || v.typed.Has("since"):
	case v.query.Has("since") || v.typed.Has("until"):
		v.typed.Set("since", "") // all of history
	default:
		v.typed.Set("since", defaultSince)
	}
	if v.Filter, err = history.ParseFilter(v.typed, time.Now()); err != nil {
		return refusal.Invalid.Errorf("%v", err)
	}
	v.Status, err = v.source.Status(r.Context())
	return err
}

// Typed returns a filter's first value as the reader typed it.
func (v *view) Typed(name string) string { return v.typed.Get(name) }

// Auditor reports whether the reader may see the collector's own records.
func (v *view) Auditor() bool { return v.Status == nil || v.Status.Auditor }

// Lag returns how far the store is behind, in whole seconds.
func (v *view) Lag() time.Duration {
	if v.Status == nil {
		return 0
	}
	return time.Duration(v.Status.LagSeconds) * time.Second
}

// link returns the href of a page with some values, changed by pairs of a name
// and a value. An empty value takes its name out, but for since it is all of history.
func (v *view) link(name string, values url.Values, pairs []string) template.HTMLAttr {
	if v.typed == nil {
		return ""
	}
	for pair := range slices.Chunk(pairs, 2) {
		if values.Set(pair[0], pair[1]); pair[1] == "" && pair[0] != "since" {
			values.Del(pair[0])
		}
	}
	return template.HTMLAttr(`href="` + template.HTMLEscapeString(strings.TrimSuffix("./"+name+"?"+values.Encode(), "?")) + `"`)
}

// to links to a page in the reader's scope.
func (v *view) to(name string, pairs ...string) template.HTMLAttr {
	values := url.Values{}
	for _, filter := range scope {
		if v.typed.Has(filter) && v.Page.Timed() {
			values[filter] = v.typed[filter]
		}
	}
	return v.link(name, values, pairs)
}

// with links to a page with all of this page's filters.
func (v *view) with(name string, pairs ...string) template.HTMLAttr {
	return v.link(name, maps.Clone(v.typed), pairs)
}

// session links to a session's timeline, at a call if one is named.
func (v *view) session(host, user, session, call string) template.HTMLAttr {
	if session == "" {
		return ""
	}
	href := v.link("session", url.Values{}, []string{"session", session, "host", host, "user", user, "at", call})
	if call != "" && href != "" {
		return href[:len(href)-1] + `#at"`
	}
	return href
}

// A chip is a filter in force, with the link that lifts it.
type chip struct {
	Name, Value string
	Lift        template.HTMLAttr
}

// Chips returns the filters in force, but for the times.
func (v *view) Chips() (chips []chip) {
	for _, name := range v.Page.filters {
		if v.typed.Has(name) && name != "since" && name != "until" {
			chips = append(chips, chip{name, strings.Join(v.typed[name], ", "), v.with(v.Name, name, "")})
		}
	}
	return chips
}

// Kept returns the filters that the form of the range carries along.
func (v *view) Kept() url.Values {
	kept := maps.Clone(v.typed)
	kept.Del("since")
	kept.Del("until")
	return kept
}

// A field is an input of the search form.
type field struct {
	Name, Label, Help, Value string
	Choices                  []string
}

// A form has every filter of calls. Those in use and the common ones come first.
type form struct{ First, More []field }

// Form returns the search form, with a field for each value in force.
func (v *view) Form() (f form) {
	labels := map[string]string{"grep": "Text", "mcp": "MCP server", "id": "Call id", "cwd": "Folder", "remote": "Remote host",
		"read": "File read", "deleted": "File deleted", "runs": "Program and verb", "written": "File written", "mode": "Permission mode", "login": "Login user", "secret": "Secret fingerprint"}
	fields := append(new(history.Filter).Fields(), history.Field{Name: "disputed", Help: "whose witnesses disagree", Choices: []string{"true"}})
	for _, from := range fields {
		one := field{Name: from.Name, Label: labels[from.Name], Help: "Calls " + strings.ReplaceAll(from.Help, "`", ""), Choices: from.Choices}
		if one.Label == "" {
			one.Label = strings.ToUpper(one.Name[:1]) + one.Name[1:]
		}
		values := v.typed[one.Name]
		if len(values) == 0 && !slices.Contains([]string{"grep", "user", "tool", "outcome"}, one.Name) {
			f.More = append(f.More, one)
			continue
		} else if len(values) == 0 {
			values = []string{""}
		}
		for _, one.Value = range values {
			if one.Value != "" && !slices.Contains(one.Choices, one.Value) { // such as a list
				one.Choices = nil
			}
			if one.Name == "grep" {
				f.First = slices.Insert(f.First, 0, one)
			} else {
				f.First = append(f.First, one)
			}
		}
	}
	return f
}
