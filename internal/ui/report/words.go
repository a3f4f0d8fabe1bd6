package report

import (
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/record"
)

// Funcs returns what the templates of every format share.
func Funcs() map[string]any {
	return map[string]any{
		"number":    Number,
		"count":     count,
		"time":      func(t time.Time) string { return t.Local().Format(time.DateTime) },
		"minute":    func(t time.Time) string { return t.Local().Format("2006-01-02 15:04") },
		"period":    period,
		"join":      func(list []string) string { return strings.Join(list, ", ") },
		"list":      func(words ...string) []string { return words },
		"outcomes":  func() []string { return history.Outcomes },
		"outcome":   func(t history.Tally, outcome string) uint64 { return *t.Of(outcome) },
		"who":       history.Who,
		"trust":     Trust,
		"statement": func(name string) string { return statements[name] },
	}
}

// Number writes an int or a uint64 with its thousands apart.
func Number(n any) string {
	if i, ok := n.(int); ok {
		return humanize.Comma(int64(i))
	}
	return humanize.Comma(int64(n.(uint64)))
}

func count(n any, noun string) string {
	if Number(n) == "1" {
		return "1 " + noun
	}
	return Number(n) + " " + noun + "s"
}

func period(f history.Filter) string {
	const layout = "2 Jan 2006 15:04"
	since, until := "The first record", "now"
	if !f.Since.IsZero() {
		since = f.Since.Local().Format(layout)
	}
	if f.Until.IsZero() {
		return since + " to " + until + " (" + time.Now().Format("MST") + ")"
	}
	return since + " to " + f.Until.Local().Format(layout+" (MST)")
}

// Clip returns the start of a text, within some bytes and lines, and how many bytes are left out.
func Clip(text string, size, lines int) (head string, left int) {
	text = strings.TrimSuffix(text, "\n")
	head = record.Head(text, size)
	if parts := strings.SplitN(head, "\n", lines+1); len(parts) > lines {
		head = strings.Join(parts[:lines], "\n")
	}
	return head, len(text) - len(head)
}

// statements are the report's fixed words, which are the same in every format.
var statements = map[string]string{
	"own":      "This report was made by a user who is no auditor. It has that user's calls alone, and leaves out gaps, readers, erasures and verification.",
	"findings": "A finding is a call that a rule marks as worth a look. It need not have been harmful, and its outcome says whether it ran.",
	"denials":  "These calls were refused by a person, a permission rule or a hook, and did not run.",
	"secrets":  "An agent wrote each of these values in a call, or was shown it in a file, an output or a prompt, so each should be rotated. The log holds a fingerprint, never the value.",
	"keyless":  "Those with no fingerprint were used while the collector was down. Each has a row for each call, and several may be one secret, until their transcripts are imported.",
	"coverage": "Hooks report each call as it happens, and Claude Code's transcripts are a second witness. A call that only a transcript has was missed by hooks, unless it came before auditing began (backfill) or was typed by a person (shell). Where hooks are the only witness, a miss would not show.",
	"gaps":     "The collector records what it knows it may have lost.",
	"readers":  "Each question put to a collector is recorded as a read. Reads through a fleet's ClickHouse account are in that server's query log instead.",
	"erasures": "Content can be erased, and old records can expire, only under a signed record that names them. A hold prevents both.",
	"proof":    "Verification recomputes the hash of every stored record and holds it against signed checkpoints. Root on a host could rewrite its log and sign it again, so only a checkpoint kept elsewhere proves that this did not happen.",
	"controls": "This table says where to look. It does not claim that anyone complies with a standard: that is an assessor's judgement, and the log covers Claude Code's tool calls alone.",
}
