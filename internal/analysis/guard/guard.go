// Package guard turns the rules that a call matches into a verdict for the
// client, and puts on record what the hook then really told it. It is pure.
package guard

import (
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/analysis/rules"
	"github.com/tooltrail/tooltrail/internal/capture/wire"
	"github.com/tooltrail/tooltrail/internal/record"
)

// Decides reports whether a guard gives a verdict on the event. A strict one
// does on a payload that it cannot read, which may be of a call.
func Decides(e *record.Event, strict bool) bool {
	return record.Guarded(e.Kind) || strict && e.Kind == record.Malformed
}

// A Decision is a verdict with the reason that the model is given.
type Decision struct {
	Verdict wire.Verdict
	Reason  string
}

// Decide never allows, so the client's own permission checks always run.
func Decide(matched []*rules.Rule, understood, strict bool) Decision {
	verdict, rule := rules.Verdict(matched)
	switch {
	case verdict == rules.Deny:
		return Decision{wire.Deny, reason(rule.ID, rule.Reason)}
	case strict && !understood:
		return Decision{wire.Deny, reason(rules.NotUnderstood, "the call could not be wholly read, and the guard is strict")}
	case verdict == rules.Ask:
		return Decision{wire.Ask, reason(rule.ID, rule.Reason)}
	}
	return Decision{Verdict: wire.Pass}
}

const prefix = "tooltrail guard: "

func reason(id, text string) string {
	return record.Head(prefix+id+": "+strings.ToValidUTF8(text, ""), record.MaxError)
}

var words = map[wire.Verdict]string{wire.Pass: rules.Pass, wire.Ask: rules.Ask, wire.Deny: rules.Deny}

// Output returns what the hook prints for an event of the given kind, in Claude Code's form.
func (d Decision) Output(kind string) string {
	if d.Verdict == wire.Pass {
		return ""
	}
	var output struct {
		Hook struct {
			Event    string `json:"hookEventName"`
			Decision string `json:"permissionDecision"`
			Reason   string `json:"permissionDecisionReason"`
		} `json:"hookSpecificOutput"`
	}
	output.Hook.Event, output.Hook.Decision, output.Hook.Reason = record.PreToolUse, words[d.Verdict], d.Reason
	if record.Guarded(kind) {
		output.Hook.Event = kind
	}
	b, _ := json.Marshal(output) // three valid strings
	return string(b)
}

// Told is the hook's word on what it told the client.
type Told struct {
	Verdict wire.Verdict // zero if the hook did not say
	Strict  bool
}

func (t Told) blocked() bool { return t.Verdict == wire.Unanswered && t.Strict }

// End marks the event as denied, if what was told kept its call from running.
// The decision, if there is one and it agrees, gives the reason.
func (t Told) End(e *record.Event, d *Decision) {
	// Nobody is asked about a skill's command: the client takes the question for a refusal.
	refused := t.Verdict == wire.Deny || t.Verdict == wire.Ask && e.Kind == record.PreSkillShellCommand
	if !refused && !t.blocked() {
		return
	}
	e.Outcome, e.Approval = record.Denied, "hook"
	switch {
	case e.Kind == record.Malformed: // its error says what is wrong with it
	case t.blocked():
		e.Error = prefix + "the collector did not answer, and the guard is strict"
	case d != nil && d.Verdict == t.Verdict:
		e.Error = d.Reason
	default:
		e.Error = prefix + "a rule stopped the call"
	}
}

// Record puts what was told into the call's record.
func (t Told) Record(r *record.Record, d Decision) {
	t.End(&r.Event, &d)
	r.Verdict = words[t.Verdict]
	if t.blocked() {
		r.Verdict = rules.Deny
	} else if r.Verdict == "" {
		r.Note = `{"guard":"unanswered"}`
	}
}
