package history

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/call"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/ui/when"
)

// A Filter picks calls. All of its fields must hold, each by any one of its values.
type Filter struct {
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"` // not included

	User    []string `json:"user,omitempty"` // a name or a uid
	Host    []string `json:"host,omitempty"`
	Session []string `json:"session,omitempty"` // an id, or else the start of one

	// These look at what any one witness says of the input, so a call that a hook
	// rewrote is found by what was asked and by what ran.
	Grep     []string `json:"grep,omitempty"`
	Program  []string `json:"program,omitempty"`
	Runs     []string `json:"runs,omitempty"`
	File     []string `json:"file,omitempty"`
	Read     []string `json:"read,omitempty"`
	Written  []string `json:"written,omitempty"`
	Remote   []string `json:"remote,omitempty"`
	MCP      []string `json:"mcp,omitempty"`
	Rule     []string `json:"rule,omitempty"`
	Severity []string `json:"severity,omitempty"`

	Deleted []string `json:"deleted,omitempty"`
	Commit  []string `json:"commit,omitempty"`
	Branch  []string `json:"branch,omitempty"`
	Package []string `json:"package,omitempty"`
	Network []string `json:"network,omitempty"`

	ID       []string `json:"id,omitempty"`
	Secret   []string `json:"secret,omitempty"`
	Prompt   []string `json:"prompt,omitempty"`
	Agent    []string `json:"agent,omitempty"`
	Login    []string `json:"login,omitempty"`
	Approval []string `json:"approval,omitempty"`
	Outcome  []string `json:"outcome,omitempty"`
	Mode     []string `json:"mode,omitempty"`
	Tool     []string `json:"tool,omitempty"`
	Cwd      []string `json:"cwd,omitempty"`
	Coverage []string `json:"coverage,omitempty"`

	Disputed bool `json:"disputed,omitzero"`
}

// The values of a call's outcome, a rule's severity, and a call's coverage.
var (
	Outcomes   = []string{record.OK, record.Failed, record.Denied, record.Invalid, record.Interrupted, record.Unfinished, record.Unknown}
	Severities = []string{"low", "medium", "high"}
	Coverages  = []string{Both, HooksOnly, Missed, Backfill, Shell, Waiting}
)

// A Field is a list of a filter, under the name that flags and URLs give it.
type Field struct {
	Name    string
	Help    string   // with the value's placeholder in back quotes
	Choices []string // all the values it takes, if they are few
	Text    bool     // its values are free text, and may hold commas or secrets
	Values  *[]string
}

// Fields returns the filter's lists.
func (f *Filter) Fields() []Field {
	return []Field{
		{"user", "by this `USER`, a name or a uid", nil, false, &f.User},
		{"host", "on this `HOST`", nil, false, &f.Host},
		{"session", "in the session whose `ID` starts so", nil, false, &f.Session},
		{"tool", "of this `TOOL`, such as Bash or 'mcp__*'", nil, false, &f.Tool},
		{"outcome", "with this `OUTCOME`", Outcomes, false, &f.Outcome},
		{"grep", "whose input holds this `TEXT`, in either case", nil, true, &f.Grep},
		{"program", "that ran this `PROGRAM`", nil, false, &f.Program},
		{"runs", "that ran this `COMMAND`: a program and its verb, such as 'git push'", nil, true, &f.Runs},
		{"file", "that read, wrote, deleted or staged a path that matches `GLOB`, or lies under one", nil, true, &f.File},
		{"read", "that read such a `GLOB`", nil, true, &f.Read},
		{"written", "that wrote such a `GLOB`", nil, true, &f.Written},
		{"deleted", "that deleted such a `GLOB`, or a folder that holds it", nil, true, &f.Deleted},
		{"commit", "that made the commit with this `SHA`, or its start", nil, false, &f.Commit},
		{"branch", "that committed to or pushed this `BRANCH`", nil, false, &f.Branch},
		{"package", "that installed or ran this `PACKAGE`, such as left-pad or 'npm:*'", nil, false, &f.Package},
		{"network", "that used the network in this `WAY`", []string{call.Fetch, call.Send}, false, &f.Network},
		{"remote", "that contacted this `HOST`, such as '*.example.com'", nil, false, &f.Remote},
		{"mcp", "to this MCP `SERVER`", nil, false, &f.MCP},
		{"mode", "under this permission `MODE`, such as bypassPermissions", nil, false, &f.Mode},
		{"approval", "decided by `WHO`: person, config, hook, mode or classifier", nil, false, &f.Approval},
		{"rule", "flagged by this `RULE`", nil, false, &f.Rule},
		{"severity", "flagged with this `SEVERITY`", Severities, false, &f.Severity},
		{"secret", "in which the secret with this `FINGERPRINT` appeared", nil, false, &f.Secret},
		{"id", "with this tool_use_`ID`", nil, false, &f.ID},
		{"prompt", "that followed the prompt whose `ID` starts so", nil, false, &f.Prompt},
		{"agent", "by the subagent with this `ID`", nil, false, &f.Agent},
		{"login", "by whoever had logged in as `USER`", nil, false, &f.Login},
		{"cwd", "made in a folder that matches `GLOB`, or under one", nil, true, &f.Cwd},
		{"coverage", "with this `COVERAGE`", Coverages, false, &f.Coverage},
	}
}

const (
	maxValues     = 256
	maxValueBytes = 4096
)

// Check returns an error that names the first field with a value it cannot have.
func (f Filter) Check() error {
	if !f.Until.IsZero() && !f.Since.Before(f.Until) {
		return fmt.Errorf("since (%s) is not before until (%s)", f.Since.Format(time.RFC3339), f.Until.Format(time.RFC3339))
	}
	for _, field := range f.Fields() {
		if len(*field.Values) > maxValues {
			return fmt.Errorf("%s: more than %d values", field.Name, maxValues)
		}
		for _, value := range *field.Values {
			switch {
			case value == "":
				return fmt.Errorf("%s: the value is empty", field.Name)
			case len(value) > maxValueBytes:
				return fmt.Errorf("%s: the value is longer than %d bytes", field.Name, maxValueBytes)
			case field.Choices != nil && !slices.Contains(field.Choices, value):
				return fmt.Errorf("%s: %q is none of %s", field.Name, value, strings.Join(field.Choices, ", "))
			case field.Name == "commit" && (len(value) < 4 || strings.Trim(value, "0123456789abcdefABCDEF") != ""):
				return fmt.Errorf("commit: %q is not the start of a commit's id: give 4 or more hex digits", value)
			case field.Name == "runs" && !isCommand(value):
				return fmt.Errorf("runs: give a program and one verb of up to 64 bytes, such as 'git push', and use grep for the rest of %q", value)
			}
		}
	}
	return nil
}

func isCommand(text string) bool {
	words := strings.Fields(text)
	return len(words) == 1 || len(words) == 2 && len(words[1]) <= 64 && words[1][0] != '-'
}

// Values returns the filter as a URL's query.
func (f Filter) Values() url.Values {
	v := url.Values{}
	for name, t := range map[string]time.Time{"since": f.Since, "until": f.Until} {
		if !t.IsZero() {
			v.Set(name, t.Format(time.RFC3339Nano))
		}
	}
	for _, field := range f.Fields() {
		if len(*field.Values) > 0 {
			v[field.Name] = slices.Clone(*field.Values)
		}
	}
	if f.Disputed {
		v.Set("disputed", "true")
	}
	return v
}

// ParseFilter reads a filter from a URL's query, in which times are as people type
// them, in now's zone. It passes over empty values and names that it does not know.
func ParseFilter(v url.Values, now time.Time) (f Filter, err error) {
	if text := v.Get("since"); text != "" {
		if f.Since, _, err = when.Parse(text, now); err != nil {
			return f, fmt.Errorf("since: %w", err)
		}
	}
	if text := v.Get("until"); text != "" {
		if _, f.Until, err = when.Parse(text, now); err != nil {
			return f, fmt.Errorf("until: %w", err)
		}
	}
	for _, field := range f.Fields() {
		for _, value := range v[field.Name] {
			parts := []string{value}
			if !field.Text {
				parts = strings.Split(value, ",")
			}
			for _, part := range parts {
				if !field.Text {
					part = strings.TrimSpace(part)
				}
				if part != "" {
					*field.Values = append(*field.Values, part)
				}
			}
		}
	}
	f.Disputed, _ = strconv.ParseBool(v.Get("disputed"))
	return f, f.Check()
}
