package transcript

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/record"

	"github.com/tooltrail/tooltrail/internal/client/claude"
)

// Who decided whether a call could run.
const (
	byPerson     = "person"
	byConfig     = "config"
	byHook       = "hook"
	byMode       = "mode"
	byClassifier = "classifier"
)

// ending holds what a result row says of how its call ended, under the
// client's own names. It is kept in the event's Detail.
type ending struct {
	Decision      jsontext.Value `json:"permissionDecision,omitzero"`
	DenialKind    string         `json:"toolDenialKind,omitzero"`
	BeforeRun     bool           `json:"toolDenialBeforeRun,omitzero"`
	ByPerson      bool           `json:"toolDenialByPerson,omitzero"`
	Ended         string         `json:"toolCallEnded,omitzero"`
	InputInvalid  bool           `json:"toolInputInvalid,omitzero"`
	ExecutedInput struct {
		Sources []string `json:"sources,omitzero"` // who rewrote the input
	} `json:"executedInput,omitzero"`
}

type decision struct {
	Decision   string `json:"decision"`
	Source     string `json:"source"`
	ReasonType string `json:"reasonType"`
	RuleSource string `json:"ruleSource"`
	GrantScope string `json:"grantScope"`
}

// outcome tells how a call whose result is an error ended. Denied claims that
// the call did not run, so it needs evidence: the client words a rejection, Esc
// and a signal all alike, and labels them all "user-rejected".
func (e *ending) outcome(d decision, tool, text string) string {
	refusal := claude.Refusal(text)
	switch {
	case e.ByPerson:
		return record.Denied
	case strings.HasPrefix(e.Ended, "stopped"), e.DenialKind == "interrupted", e.DenialKind == "cancelled",
		d.Source == "user_abort", refusal == record.Interrupted, cutOff(text):
		return record.Interrupted
	case d.Decision == "reject", e.DenialKind != "" && e.DenialKind != "user-rejected":
		return record.Denied
	case strings.HasPrefix(text, "The user doesn't want to "):
		if d.Decision != "accept" && (e.BeforeRun || instant(tool) || strings.Contains(text, "the user said")) {
			return record.Denied
		}
		return record.Interrupted
	case d.Decision == "accept", refusal == record.Failed:
		return record.Failed
	case e.InputInvalid, e.Ended == "target_unavailable":
		return record.Invalid
	case e.DenialKind != "":
		return record.Denied
	case refusal != "":
		return refusal
	}
	return record.Failed
}

func cutOff(text string) bool {
	end := record.Tail(text, 1024)
	return strings.Contains(end, "killed while Claude Code was shutting down") ||
		strings.Contains(end, "[Request interrupted by user")
}

// instant reports whether a tool ends too soon to be stopped while it runs.
func instant(tool string) bool {
	return slices.Contains([]string{"Edit", "MultiEdit", "Write", "NotebookEdit", "Read", "ExitPlanMode", "AskUserQuestion"}, tool)
}

// approval tells who decided. The client files a rule from the user's own
// settings under "user_permanent" too, so the source alone names no person.
func (e *ending) approval(d decision) string {
	switch {
	case e.ByPerson, d.GrantScope != "" && d.ReasonType == "":
		return byPerson
	case d.Source == "hook", d.ReasonType == "hook":
		return byHook
	case d.Source == "classifier", d.ReasonType == "classifier", strings.HasPrefix(e.DenialKind, "automode"):
		return byClassifier
	case d.ReasonType == "mode":
		return byMode
	case d.Source == "config", d.ReasonType != "", e.DenialKind == "permission-rule":
		return byConfig
	case d.Source == "user_temporary", d.Source == "user_permanent", d.Source == "user_reject":
		return byPerson
	}
	return ""
}
