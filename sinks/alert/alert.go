// Package alert tells people of findings and of trouble in the pipeline, through
// a webhook or a command. Delivery is at least once, and floods are grouped.
package alert

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/analysis/rules"
	"github.com/tooltrail/tooltrail/internal/record"

	"github.com/tooltrail/tooltrail/internal/jsonscan"
)

// The kinds of alert.
const (
	Finding  = "finding"
	Pipeline = "pipeline"
)

// An Alert is one thing to tell. Its text must already be redacted.
type Alert struct {
	ID       string    `json:"id"` // the same if it is delivered twice
	Time     time.Time `json:"time"`
	Kind     string    `json:"kind"`
	Rule     string    `json:"rule"` // or the name of the pipeline's trouble: disk, lag, gap…
	Severity string    `json:"severity"`
	Reason   string    `json:"reason"`
	*Call
}

// A Call is what a finding is about.
type Call struct {
	UID       uint32         `json:"uid"`
	User      string         `json:"user"`
	Session   string         `json:"session"`
	ToolUseID string         `json:"tool_use_id"`
	Tool      string         `json:"tool"`
	Cwd       string         `json:"cwd"`
	Input     jsontext.Value `json:"input,omitzero"`
	Verdict   string         `json:"verdict,omitzero"`
}

const maxInput = 1024

// Of returns the alert for a gap or alert record of the collector's own. Raising
// it does not make it come twice when the record reaches the ledger.
func Of(r *record.Record) Alert {
	var note struct {
		Name   string `json:"name"`
		Cause  string `json:"cause"`
		Detail string `json:"detail"`
	}
	_ = json.Unmarshal([]byte(r.Note), &note) // the collector wrote it
	if r.Kind == record.Gap {
		note.Name, note.Detail = "gap", note.Cause+": "+note.Detail
	}
	return Alert{ID: hex.EncodeToString(r.ID[:]), Time: r.Time, Kind: Pipeline, Rule: note.Name, Severity: rules.High, Reason: note.Detail}
}

// callOf shares no memory with the record, whose input may be large.
func callOf(r *record.Record) *Call {
	c := &Call{UID: r.UID, User: r.User, Session: r.Session, ToolUseID: r.ToolUseID, Tool: r.Tool, Cwd: record.Head(r.Cwd, maxInput), Verdict: r.Verdict}
	for _, field := range []*string{&c.User, &c.Session, &c.ToolUseID, &c.Tool, &c.Cwd, &c.Verdict} {
		*field = strings.Clone(*field)
	}
	if len(r.Input) > 0 {
		c.Input, _ = jsonscan.Shorten(r.Input, maxInput, 16)
	}
	return c
}

// A topic is what a flood is made of: one rule for one user, or one kind of trouble.
type topic struct {
	rule string
	uid  uint32
}

func (a *Alert) topic() topic {
	if a.Call == nil {
		return topic{rule: a.Rule}
	}
	return topic{a.Rule, a.UID}
}

// How many alerts a message spells out. The rest are counted.
const (
	maxPerTopic = 10
	maxAlerts   = 100
	maxLines    = 20
)

// A message is everything that waits for a receiver, in bounded memory.
type message struct {
	Version int            `json:"version"`
	Host    string         `json:"host"`
	Text    string         `json:"text"`
	Count   int            `json:"count"`
	Alerts  []Alert        `json:"alerts"`
	Omitted map[string]int `json:"omitted,omitempty"` // by rule

	topics map[topic]int
}

func (m *message) add(a Alert) {
	if m.Count++; m.topics == nil {
		m.topics, m.Omitted = map[topic]int{}, map[string]int{}
	}
	// Half the room is kept for the first alert of each topic.
	n := m.topics[a.topic()]
	if n >= maxPerTopic || len(m.Alerts) >= maxAlerts || n > 0 && len(m.Alerts) >= maxAlerts/2 {
		m.Omitted[a.Rule]++
		return
	}
	m.topics[a.topic()]++
	m.Alerts = append(m.Alerts, a)
}

func (m *message) title() string {
	if m.Count == 1 {
		return fmt.Sprintf("tooltrail on %s: %s", m.Host, m.Alerts[0].Rule)
	}
	return fmt.Sprintf("tooltrail on %s: %d alerts", m.Host, m.Count)
}

// body is the message for people: a line for each topic, the most severe first.
func (m *message) body() string {
	alerts := slices.Clone(m.Alerts)
	slices.SortStableFunc(alerts, func(a, b Alert) int { return rules.Rank(b.Severity) - rules.Rank(a.Severity) })
	var lines []string
	told := map[topic]bool{}
	for _, a := range alerts {
		if !told[a.topic()] && len(lines) < maxLines {
			told[a.topic()], lines = true, append(lines, a.line())
		}
	}
	if more := m.Count - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more; see tooltrail findings", more))
	}
	return strings.Join(lines, "\n")
}

func (a *Alert) line() string {
	line := fmt.Sprintf("[%s] %s", a.Severity, a.Rule)
	if a.Call == nil { // the collector's own words, which may be several lines
		lines := strings.Split(record.Head(a.Reason, 4*maxInput), "\n")
		for i := range lines {
			lines[i] = printable(lines[i])
		}
		return line + ": " + strings.Join(lines, "\n")
	}
	if a.Reason != "" {
		line += " (" + a.Reason + ")"
	}
	if a.Verdict == rules.Deny {
		line += ", denied"
	}
	var input struct {
		Command string `json:"command"`
		File    string `json:"file_path"`
	}
	_ = json.Unmarshal(a.Input, &input) // without either, the whole input is shown
	what := cmp.Or(input.Command, input.File, string(a.Input))
	if short := record.Head(what, 300); short != what {
		what = short + "…"
	}
	return printable(fmt.Sprintf("%s: %s, session %s, %s: %s", line, cmp.Or(a.User, fmt.Sprint("uid ", a.UID)), record.Head(a.Session, 8), a.Tool, what))
}

// printable escapes what could start a line of its own, or act on a terminal.
func printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}
