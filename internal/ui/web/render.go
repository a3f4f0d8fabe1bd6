package web

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/ui/report"
	"github.com/tooltrail/tooltrail/internal/ui/table"

	"github.com/tooltrail/tooltrail/internal/call"
)

//go:embed templates
var templates embed.FS

//go:embed style.css
var style string

// policy allows the one style sheet, the icon, and forms that come back here.
func policy() string {
	sum := sha256.Sum256([]byte(style))
	return "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'; img-src data:; form-action 'self'; base-uri 'none'"
}

// WriteReport writes a report as one HTML file that needs nothing else.
func WriteReport(w io.Writer, r *report.Report) error { return (&view{Data: r}).render(w, "report") }

// render parses the templates each time, since their links depend on the view.
func (v *view) render(w io.Writer, file string) error {
	t, err := template.New(file+".html").Funcs(report.Funcs()).Funcs(template.FuncMap{
		"style": func() template.CSS { return template.CSS(style) }, "policy": policy,
		"pages": func() []page { return pages },
		"to":    v.to, "with_filters": v.with, "session": v.session,
		"calls":  func(pairs ...string) template.HTMLAttr { return v.to("search", pairs...) },
		"all":    func() template.HTMLAttr { return v.with(v.Name, "all", "1") },
		"linked": func() bool { return v.typed != nil },
		"reason": func(rule string) string { return v.source.Rule(rule).Reason },
		"name":   table.Safe, "code": code, "quote": v.quote, "input": input, "diff": diff,
		"chart": chartOf, "percent": percent, "share": share, "lasted": lasted,
		"exact": func(t time.Time) string { return t.Format(time.RFC3339Nano) },
		"short": func(id string) string { return table.Fit(table.Safe(history.ShortID(id)), 40) },
	}).ParseFS(templates, "templates/"+file+".html", "templates/layout.html", "templates/parts.html")
	if err != nil {
		return err
	}
	var page strings.Builder
	if err := t.Execute(&page, v); err != nil {
		return err
	}
	_, err = io.WriteString(w, report.Visible(page.String())) // wherever a template has put stored text
	return err
}

var marker = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\[REDACTED:[\w.-]{1,64}(:[0-9a-f]{16})?\]`) })

// code returns the start of stored text as HTML, with its redactions and hidden characters marked.
func code(size, lines int, text string) template.HTML {
	head, left := report.Clip(text, size, lines)
	var b strings.Builder
	for _, r := range marker().ReplaceAllString(template.HTMLEscapeString(strings.ReplaceAll(head, "\x00", `\x00`)), `<mark class="redacted">$0</mark>`) {
		if r >= ' ' && r < utf8.RuneSelf-1 || r == '\n' || r == '\t' {
			b.WriteRune(r)
		} else if spelled := table.Safe(string(r)); spelled != string(r) {
			b.WriteString(`<mark class="hidden" title="A hidden character">` + spelled + `</mark>`)
		} else {
			b.WriteRune(r)
		}
	}
	if left > 0 {
		b.WriteString(`<span class="left"> … ` + report.Number(left) + ` more bytes</span>`)
	}
	return template.HTML(b.String())
}

// quote is code for a list of calls. A report quotes more, since it cannot link to the rest.
func (v *view) quote(text string) template.HTML {
	if v.typed == nil {
		return code(report.QuoteBytes, report.QuoteLines, text)
	}
	return code(400, 4, text)
}

func input(c *call.Call) string {
	indented := c.Input.Clone()
	if len(indented) < 16<<10 { // deep nesting multiplies its size
		_ = indented.Indent(jsontext.WithIndent("  "), call.Lenient) // on an error it stays as it is
	}
	return string(indented)
}

// A change is a diff whose long end is folded away.
type change struct {
	*call.Diff
	Shown, Folded []call.DiffLine
	Left          int
}

func diff(s history.Step) *change {
	const shown, most = 16, 400
	d := s.Call.Diff(s.Patch)
	if d == nil {
		return nil
	}
	kept := d.Lines[:min(len(d.Lines), most)]
	return &change{Diff: d, Shown: kept[:min(len(kept), shown)], Folded: kept[min(len(kept), shown):], Left: len(d.Lines) - len(kept)}
}

// share never rounds to all or to none.
func share(part, whole uint64) string {
	switch s := 100 * float64(part) / float64(whole); {
	case part == 0:
		return "0%"
	case part == whole:
		return "100%"
	case s < 0.1:
		return "<0.1%"
	default:
		return fmt.Sprintf("%.1f%%", min(s, 99.9))
	}
}

func lasted(from, to time.Time) string {
	switch d := to.Sub(from); {
	case d < time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	default:
		return fmt.Sprintf("%d h %d min", d/time.Hour, d%time.Hour/time.Minute)
	}
}
