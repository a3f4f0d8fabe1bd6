// Package rules flags risky calls. A rule is a CEL condition over a call and its
// described facts; one set of them serves review, alerts and the guard.
// docs/rules.md specifies the files and the conditions.
package rules

import (
	"context"
	"slices"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/analysis/describe"
	"github.com/tooltrail/tooltrail/internal/record"
)

// The severities.
const (
	Low    = "low"
	Medium = "medium"
	High   = "high"
)

// Rank orders severities; it is 0 for any other word.
func Rank(severity string) int { return slices.Index([]string{Low, Medium, High}, severity) + 1 }

// What the guard does with a call that a rule matches.
const (
	Deny = "deny"
	Ask  = "ask"
	Pass = "pass"
)

// NotUnderstood is the id of the built-in rule for a call that was not wholly read.
const NotUnderstood = "not-understood"

// A Rule is read-only once loaded.
type Rule struct {
	ID       string
	Severity string
	Reason   string
	Guard    string // Deny, Ask or Pass
	When     string
	Disabled bool
	Source   string // file and line of its last definition or change, or "built in"

	examples []Example
	guardSet bool // Guard was given, and does not follow Severity
	program  cel.Program
	needs    []need // one of them holds whenever the rule matches; nil if none is known
}

// A Set is immutable, and safe for concurrent use.
type Set struct {
	rules []*Rule // most severe first, then by id
	index index

	private func(kind string) bool
}

// WithPrivate returns the same rules, to which markers of the private kinds are no secrets.
func (s *Set) WithPrivate(private func(kind string) bool) *Set {
	return &Set{s.rules, s.index, private}
}

// Rules returns every rule, disabled ones too, most severe first.
func (s *Set) Rules() []*Rule { return slices.Clone(s.rules) }

// Rule returns the rule with an id, or nil.
func (s *Set) Rule(id string) *Rule {
	if i := slices.IndexFunc(s.rules, func(r *Rule) bool { return r.ID == id }); i >= 0 {
		return s.rules[i]
	}
	return nil
}

// Match returns the enabled rules that match an event's call, most severe first.
// It reads only the event's tool, input, cwd and permission mode.
func (s *Set) Match(e *record.Event, f describe.Facts) []*Rule {
	if e.Tool == "" {
		return nil
	}
	var room [16]int
	candidates := s.index.candidates(room[:0], e, &f)
	if len(candidates) == 0 {
		return nil
	}
	c := newCall(e, f)
	c.private = s.private
	var matched []*Rule
	for _, i := range candidates {
		if s.rules[i].matches(c) {
			matched = append(matched, s.rules[i])
		}
	}
	return matched
}

// A condition can take time quadratic in a call's size, so that on a large one is limited.
const (
	largeInput = 4 << 10
	patience   = 2 * time.Second
)

// matches is false for a condition that fails, as on a member that the input
// lacks. It is true for one that runs out of time, lest noise hide a call.
func (r *Rule) matches(c *call) bool {
	if len(c.input) < largeInput {
		out, _, _ := r.program.Eval(c)
		return out == types.True
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	out, _, err := r.program.ContextEval(ctx, c)
	return out == types.True || err != nil && ctx.Err() != nil
}

// Verdict returns what the guard does with a call that these rules match, and the
// rule that decides it. With Pass the rule is nil.
func Verdict(matched []*Rule) (string, *Rule) {
	for _, verdict := range []string{Deny, Ask} {
		if i := slices.IndexFunc(matched, func(r *Rule) bool { return r.Guard == verdict }); i >= 0 {
			return verdict, matched[i]
		}
	}
	return Pass, nil
}

// An Example is a call that a rule must, or must not, match. It is never run.
type Example struct {
	Source string // file and line
	Match  bool
	Tool   string
	Input  jsontext.Value
	Cwd    string
	Mode   string
}

// Test tries a rule's examples, and returns their number and those that fail.
func (r *Rule) Test() (tried int, failed []Example) {
	alone := Only(r)
	for _, x := range r.examples {
		e := &record.Event{Tool: x.Tool, Input: x.Input, Cwd: x.Cwd, PermissionMode: x.Mode}
		if matched := alone.Match(e, describe.Call(e)); (matched != nil) != x.Match {
			failed = append(failed, x)
		}
	}
	return len(r.examples), failed
}

// Only returns a set of just these rules, in which even a disabled one matches.
func Only(rules ...*Rule) *Set {
	s := &Set{rules: rules}
	for i, r := range rules {
		s.index.add(i, r.needs)
	}
	return s
}
