package proof

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
)

// Kinds of problem.
const (
	Changed   = "changed"
	Missing   = "missing"
	Added     = "added"
	Reordered = "reordered"
	Blanked   = "blanked"   // content is gone, and no signed record allows it
	Untrusted = "untrusted" // no trusted key has signed it
	Schema    = "schema"    // a column or a view is not tooltrail's
)

// Where a trusted key came from.
const (
	KeyGiven     = "given"
	KeyCollector = "collector"
	KeyStore     = "store" // so whoever can write the store could have chosen it
)

const maxProblems = 20 // of a log

// A Problem is a reason why verification failed.
type Problem struct {
	Kind   string `json:"kind"`
	Log    string `json:"log,omitzero"`
	From   uint64 `json:"from"` // the records from From up to To; none if they are equal
	To     uint64 `json:"to"`
	Detail string `json:"detail"`
}

func (p Problem) String() string {
	where := ""
	if p.Log != "" {
		where = "log " + plain(p.Log)
		if p.To != p.From {
			where = records(p.From, p.To) + " of " + where
		}
		where += ": "
	}
	return p.Kind + ": " + where + p.Detail
}

func records(from, to uint64) string {
	if to-from == 1 {
		return fmt.Sprint("record ", from)
	}
	return fmt.Sprintf("records %d to %d", from, to-1)
}

// plain quotes a text from the store, unless it is harmless on a terminal.
func plain(s string) string {
	if quoted := strconv.Quote(s); s == "" || quoted[1:len(quoted)-1] != s {
		return quoted
	}
	return s
}

// A LogReport is what verification found of one log.
type LogReport struct {
	Log       string `json:"log"`
	Host      string `json:"host"`
	Parent    string `json:"parent,omitzero"` // the log that this one continues
	Key       string `json:"key"`             // the key that was trusted; empty if none
	KeySource string `json:"key_source"`

	Records  uint64    `json:"records"`            // rows that were read
	Signed   uint64    `json:"signed"`             // the records before this seq are under a checkpoint
	SignedAt time.Time `json:"signed_at,omitzero"` // by the collector's clock
	Anchored uint64    `json:"anchored"`           // and those before this, under one kept elsewhere
	Unsigned uint64    `json:"unsigned"`           // rows after the last checkpoint
	Erased   uint64    `json:"erased"`             // rows without content, as signed records allow
	Expired  uint64    `json:"expired"`            // records deleted, as signed records allow
	Removing bool      `json:"removing,omitzero"`  // an erasure or expiry has begun and not ended
	Notices  []string  `json:"notices,omitzero"`
}

// Findings are problems, up to a limit.
type Findings struct {
	Problems []Problem `json:"problems"`         // for each log, its first ones in order
	Omitted  int       `json:"omitted,omitzero"` // how many more there are
}

// Add adds a problem, or extends the last one.
func (f *Findings) Add(p Problem) {
	switch n := len(f.Problems) - 1; {
	case n >= 0 && p.From != p.To && f.Problems[n] == (Problem{p.Kind, p.Log, f.Problems[n].From, p.From, p.Detail}):
		f.Problems[n].To = p.To
	case n+1 < maxProblems:
		f.Problems = append(f.Problems, p)
	default:
		f.Omitted++
	}
}

// A Report is the result of a verification.
type Report struct {
	OK      bool        `json:"ok"`
	Time    time.Time   `json:"time"`
	Seconds float64     `json:"seconds"`
	Records uint64      `json:"records"`
	Logs    []LogReport `json:"logs"`
	Findings
	Notices []string `json:"notices,omitzero"`
}

// Print writes the report for a person.
func (r *Report) Print(w io.Writer) {
	for _, l := range r.Logs {
		l.print(w)
	}
	for _, notice := range r.Notices {
		fmt.Fprintf(w, "Note: %s.\n", notice)
	}
	if r.OK {
		fmt.Fprintf(w, "OK: verified %s in %s (%.1f s).\n", count(r.Records, "record"), count(uint64(len(r.Logs)), "log"), r.Seconds)
		return
	}
	fmt.Fprintf(w, "FAILED: %s in %s.\n", count(uint64(len(r.Problems)+r.Omitted), "problem"), count(r.Records, "record"))
	for _, p := range r.Problems {
		fmt.Fprintf(w, "  %s\n", p)
	}
	if r.Omitted > 0 {
		fmt.Fprintf(w, "  and %d more\n", r.Omitted)
	}
}

func count(n uint64, noun string) string { return english.Plural(int(n), noun, "") }

func (l *LogReport) print(w io.Writer) {
	line := func(label, format string, args ...any) {
		fmt.Fprintf(w, "  %-9s%s\n", label, fmt.Sprintf(format, args...))
	}
	fmt.Fprintf(w, "Log %s of %s: %s\n", plain(l.Log), plain(l.Host), count(l.Records, "record"))
	if l.Parent != "" {
		line("follows", "log %s", plain(l.Parent))
	}
	if l.Key == "" {
		line("key", "none trusted")
	} else {
		line("key", "%s (%s)", plain(l.Key), map[string]string{
			KeyGiven:     "given with --key",
			KeyCollector: "the collector's own",
			KeyStore:     "found in the store; pass --key to be sure of it",
		}[l.KeySource])
	}
	if l.Signed == 0 {
		line("signed", "no record")
	} else if l.SignedAt.IsZero() {
		line("signed", "up to record %d", l.Signed-1)
	} else {
		line("signed", "up to record %d, at %s", l.Signed-1, l.SignedAt.Format(time.RFC3339))
	}
	if l.Anchored > 0 {
		line("matches", "the checkpoint given, up to record %d", l.Anchored-1)
	}
	if l.Unsigned > 0 {
		line("unsigned", "%s after that, of which nothing is proved", count(l.Unsigned, "record"))
	}
	var removed []string
	if l.Erased > 0 {
		removed = append(removed, "the content of "+count(l.Erased, "record"))
	}
	if l.Expired > 0 {
		removed = append(removed, count(l.Expired, "expired record"))
	}
	if removed != nil {
		line("removed", "%s, by signed order", strings.Join(removed, " and "))
	}
	for _, notice := range l.Notices {
		line("note", "%s", notice)
	}
}
