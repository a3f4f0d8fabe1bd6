package describe

import (
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/analysis/catalogue"
	"github.com/tooltrail/tooltrail/internal/analysis/shell"
)

// An invocation is a command line as the catalogue's patterns see it.
type invocation struct {
	program  *catalogue.Program
	args     []shell.Word
	operands []operand
	short    [256]bool // the letters of its short options
	input    func() []string
}

type operand struct {
	at    int    // among args
	text  string // in lower case, if it is short enough to be a verb
	loose bool   // it follows an unlisted option, and may be its value
}

const maxVerb = 64

func (v *invocation) read(p *catalogue.Program, args []shell.Word) {
	v.program, v.args, v.operands, v.short = p, args, v.operands[:0], [256]bool{}
	loose, ended := false, false
	for i := 0; i < len(args); i++ {
		text := args[i].Value
		switch {
		case ended || len(text) < 2 || text[0] != '-':
			if len(text) <= maxVerb {
				text = strings.ToLower(text)
			}
			v.operands = append(v.operands, operand{i, text, loose})
			loose, ended = false, ended || p.Stop
		case text == "--":
			loose, ended = false, true
		case shell.Listed(p.Valued, text):
			v.short[text[1]] = v.short[text[1]] || len(text) == 2
			loose = false
			if i+1 < len(args) && !isShort(args[i+1].Value) { // else it is a switch of this subcommand
				i++
			}
		default:
			loose = !strings.Contains(text, "=")
			v.bundle(text)
		}
	}
}

func isShort(text string) bool { return len(text) == 2 && text[0] == '-' }

// bundle notes the letters of a word such as -rf. A long one is an option such as -auto-approve.
func (v *invocation) bundle(text string) {
	const longest = 8
	for i := 1; i < len(text) && text[1] != '-' && len(text) <= longest; i++ {
		v.short[text[i]] = true
		if flag := "-" + text[i:i+1]; shell.Listed(v.program.Valued, flag) || shell.Listed(v.program.Attached, flag) {
			return
		}
	}
}

// fit reports whether the pattern fits, and how many operands its words took.
func (v *invocation) fit(p *catalogue.Pattern) (taken int, fits bool) {
	anywhere := false
	for _, choices := range p.Words {
		if choices == nil {
			anywhere = true
			continue
		}
		for ; taken < len(v.operands) && !anyOf(choices, v.operands[taken].text); taken++ {
			if !anywhere && !v.operands[taken].loose {
				return 0, false
			}
		}
		if taken == len(v.operands) {
			return 0, false
		}
		taken, anywhere = taken+1, false
	}
	for _, choices := range p.With {
		if !slices.ContainsFunc(choices, v.has) {
			return 0, false
		}
	}
	return taken, !slices.ContainsFunc(p.Unless, v.has)
}

// first returns the effect of the first action that fits, or "".
func (v *invocation) first(actions []catalogue.Action) string {
	for i := range actions {
		if _, fits := v.fit(&actions[i].Pattern); fits {
			return actions[i].Effect
		}
	}
	return ""
}

// has reports whether an option, an option with a value, an argument or some input is given.
func (v *invocation) has(want string) bool {
	if isShort(want) && want != "--" {
		return v.short[want[1]]
	}
	if text, isInput := strings.CutPrefix(want, "<"); isInput {
		return slices.ContainsFunc(v.input(), func(input string) bool { return wild(text, input) })
	}
	name, value, valued := strings.Cut(want, "=")
	for i, arg := range v.args {
		given, joined, _ := strings.Cut(arg.Value, "=")
		switch {
		case wild(want, arg.Value) && (valued || !isOff(joined)):
			return true
		case !strings.HasPrefix(want, "-") || given != name:
		case !valued && !isOff(joined):
			return true
		case valued && arg.Value == name && i+1 < len(v.args) && wild(value, v.args[i+1].Value):
			return true
		}
	}
	return false
}

// isOff reports whether a switch is given a value that takes it back, as in --dry-run=none.
func isOff(value string) bool { return shell.Listed("false False none no 0 off", value) }

func anyOf(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return wild(pattern, text) })
}

// wild matches text against a pattern in which * is any text and ? any byte.
func wild(pattern, text string) bool {
	star, resume := -1, 0
	p := 0
	for t := 0; t < len(text); {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			p++
			star, resume = p, t
		case p < len(pattern) && (pattern[p] == text[t] || pattern[p] == '?'):
			p, t = p+1, t+1
		case star < 0:
			return false
		default:
			resume++
			p, t = star, resume
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}
