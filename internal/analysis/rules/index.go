package rules

import (
	"bytes"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/tooltrail/tooltrail/internal/analysis/describe"
	"github.com/tooltrail/tooltrail/internal/analysis/shell"
	"github.com/tooltrail/tooltrail/internal/record"
)

// A need is something cheap to look up that a call must have for a condition to
// hold. Needs are worked out from the condition, so they cannot disagree with it.
type need struct {
	variable string // the one that must hold text; with no text, that must not be empty
	text     string
	verbs    string // of a program: its first operand must be one of these
	fragment bool   // of a path: text is anywhere in it, not a whole name
}

// indexedLists are the variables for which the index knows whether they are empty.
const indexedLists = "commands actions sql lasting_sql remotes files_uploaded"

// needsOf returns needs of which one is met whenever e is true, or nil.
func needsOf(e ast.Expr) []need {
	switch e.Kind() {
	case ast.IdentKind:
		if shell.Listed("has_secret secret_acts not_understood unsandboxed", e.AsIdent()) {
			return []need{{variable: e.AsIdent()}}
		}
	case ast.ComprehensionKind:
		return needsOfExists(e.AsComprehension())
	case ast.CallKind:
		return needsOfCall(e.AsCall())
	}
	return nil
}

func needsOfExists(c ast.ComprehensionExpr) []need {
	step := c.LoopStep()
	if _, shadows := variables()[c.IterVar()]; shadows || c.AccuInit().AsLiteral() != types.False ||
		step.Kind() != ast.CallKind || step.AsCall().FunctionName() != operators.LogicalOr {
		return nil
	}
	if needs := needsOf(step.AsCall().Args()[1]); needs != nil {
		return needs
	}
	return notEmpty(c.IterRange().AsIdent())
}

func needsOfCall(call ast.CallExpr) (needs []need) {
	args := call.Args()
	switch call.FunctionName() {
	case operators.LogicalAnd:
		for _, arg := range args {
			if needs = needsOf(arg); needs != nil {
				break
			}
		}
	case operators.LogicalOr:
		for _, arg := range args {
			more := needsOf(arg)
			if more == nil {
				return nil
			}
			needs = append(needs, more...)
		}
	case operators.Equals:
		return oneOf(args[0].AsIdent(), args[1:])
	case operators.Greater:
		size := args[0].AsCall()
		if size.FunctionName() == "size" && len(size.Args()) == 1 && args[1].AsLiteral() == types.IntZero {
			return notEmpty(size.Args()[0].AsIdent())
		}
	case operators.In:
		if text := literal(args[0]); text != "" && args[1].AsIdent() == "programs" {
			return []need{{variable: "programs", text: text}}
		}
		return oneOf(args[0].AsIdent(), args[1].AsList().Elements())
	case "runs":
		for name := range strings.FieldsSeq(literal(args[0])) {
			n := need{variable: "programs", text: name}
			if len(args) == 2 {
				n.verbs = spaced(literal(args[1]))
			}
			needs = append(needs, n)
		}
	case "does":
		for effect := range strings.FieldsSeq(literal(args[0])) {
			needs = append(needs, need{variable: "effects", text: effect})
		}
	case "removes":
		return []need{{variable: "removals"}}
	case "sends":
		return []need{{variable: "uploads"}}
	case "glob":
		name := call.Target().AsIdent()
		needs = notEmpty(name)
		if g, err := parseGlobs(literal(args[0])); err == nil && shell.Listed("files_read files_exposed files_written programs", name) {
			for _, p := range g.include {
				if segment := p.segment(); segment != "" {
					needs = append(needs, need{variable: name, text: segment})
				} else {
					needs = append(needs, need{variable: name, text: p.fragment, fragment: true})
				}
			}
		}
	}
	return needs
}

func notEmpty(variable string) []need {
	if !shell.Listed(indexedLists, variable) {
		return nil
	}
	return []need{{variable: variable}}
}

func oneOf(variable string, values []ast.Expr) (needs []need) {
	if !shell.Listed("tool permission_mode mcp_server", variable) {
		return nil
	}
	for _, value := range values {
		if literal(value) == "" {
			return nil
		}
		needs = append(needs, need{variable: variable, text: literal(value)})
	}
	return needs
}

func literal(e ast.Expr) string {
	text, _ := e.AsLiteral().(types.String)
	return string(text)
}

func spaced(list string) string { return strings.Join(strings.Fields(list), " ") }

// An index finds the rules whose needs a call meets. Most calls meet none.
type index struct {
	always, commands, sql, remotes, uploads, secret          []int
	uploaded, notUnderstood, unsandboxed, removals, redacted []int
	tool, mode, server, programs, read, written, effects     table
}

type table struct {
	names     map[string][]entry
	fragments []entry
}

type entry struct {
	need
	rule int
}

func (x *index) add(rule int, needs []need) {
	if needs == nil {
		x.always = append(x.always, rule)
	}
	lists := map[string]*[]int{
		"commands": &x.commands, "sql": &x.sql, "remotes": &x.remotes, "uploads": &x.uploads, "has_secret": &x.secret,
		"files_uploaded": &x.uploaded, "not_understood": &x.notUnderstood, "unsandboxed": &x.unsandboxed,
		"actions": &x.commands, "lasting_sql": &x.sql, "removals": &x.removals, "secret_acts": &x.redacted,
	}
	tables := map[string]*table{
		"tool": &x.tool, "permission_mode": &x.mode, "mcp_server": &x.server,
		"programs": &x.programs, "files_read": &x.read, "files_written": &x.written, "files_exposed": &x.read, "effects": &x.effects,
	}
	for i, n := range needs {
		switch t := tables[n.variable]; {
		case slices.Contains(needs[:i], n):
		case t == nil:
			*lists[n.variable] = append(*lists[n.variable], rule)
		case n.fragment:
			t.fragments = append(t.fragments, entry{n, rule})
		case t.names == nil:
			t.names = map[string][]entry{n.text: {{n, rule}}}
		default:
			t.names[n.text] = append(t.names[n.text], entry{n, rule})
		}
	}
}

// candidates appends the rules that may match, in order.
func (x *index) candidates(out []int, e *record.Event, f *describe.Facts) []int {
	out = append(out, x.always...)
	when := func(met bool, rules []int) {
		if met {
			out = append(out, rules...)
		}
	}
	when(len(f.Steps) > 0, x.commands)
	when(len(f.SQL) > 0, x.sql)
	when(len(f.Remotes) > 0, x.remotes)
	when(hasSecret(f), x.secret)
	when(bytes.Contains(e.Input, []byte("[REDACTED:")), x.redacted)
	when(len(f.Uploaded) > 0, x.uploaded)
	when(!f.Understood(), x.notUnderstood)
	when(f.Unsandboxed, x.unsandboxed)
	out = x.tool.named(out, e.Tool)
	out = x.mode.named(out, e.PermissionMode)
	out = x.server.named(out, f.MCPServer)
	for i := range f.Steps {
		s := f.Steps[i]
		when(len(s.Uploads) > 0, x.uploads)
		when(removes(s), x.removals)
		out = x.effects.named(out, s.Effect)
		for _, n := range x.programs.names[s.Program] {
			if n.verbs == "" || shell.Listed(n.verbs, s.Verb()) {
				out = append(out, n.rule)
			}
		}
		out = x.programs.holding(out, s.Program)
	}
	out = x.read.paths(out, f.Read)
	out = x.written.paths(out, f.Written)
	slices.Sort(out)
	return slices.Compact(out)
}

func (t *table) named(out []int, name string) []int {
	for _, n := range t.names[name] {
		out = append(out, n.rule)
	}
	return out
}

func (t *table) holding(out []int, text string) []int {
	for i := range t.fragments {
		if strings.Contains(text, t.fragments[i].text) {
			out = append(out, t.fragments[i].rule)
		}
	}
	return out
}

func (t *table) paths(out []int, paths []string) []int {
	for _, path := range paths {
		for name := range strings.SplitSeq(path, "/") {
			out = t.named(out, name)
		}
		out = t.holding(out, path)
	}
	return out
}
