package redact

import (
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/analysis/catalogue"
	"github.com/tooltrail/tooltrail/internal/analysis/shell"
)

// What the catalogue knows of programs. Its secrets.txt says what each list means.

type (
	program = catalogue.SecretRule
	slotted = catalogue.Slot
)

var (
	isFileTool      = catalogue.SecretSet("file-tools")
	isAimed         = catalogue.SecretSet("aimed")
	isTextTool      = catalogue.SecretSet("text-tools")
	runsOperand     = catalogue.SecretSet("task-runners")
	isPrinter       = catalogue.SecretSet("printers")
	hasOwnHabits    = catalogue.SecretSet("no-conventions")
	isFilter        = catalogue.SecretSet("filters")
	copies          = catalogue.SecretSet("copiers")
	isFed           = catalogue.SecretSet("fed")
	holdsDialogue   = catalogue.SecretSet("dialogues")
	namesSecrets    = catalogue.SecretSet("secret-refs")
	prompts         = catalogue.SecretSet("prompting")
	isEverydayWord  = catalogue.SecretSet("everyday")
	needsNoArgument = catalogue.SecretSet("bare-actions")
)

func isProgram(name string) bool {
	_, known := catalogue.Lookup(name)
	return known || catalogue.SecretRules()[name] != nil || isFileTool(name) || isAimed(name) || isTextTool(name) || hasOwnHabits(name)
}

// isWrapper reports whether the program does nothing but run another.
func isWrapper(name string) bool {
	wrappers := catalogue.Of(name).Wrappers
	return len(wrappers) > 0 && wrappers[0].Verbs == nil
}

// isInterpreter leaves out shells, whose code is parsed.
func isInterpreter(name string) bool { return catalogue.Of(name).Interpreter && !shell.IsShell(name) }

// takesCode reports whether the flag gives the program code or SQL to run.
func takesCode(name, flag string) bool {
	p := catalogue.Of(name)
	return shell.Listed(p.SQL, flag) || p.Interpreter && shell.Listed("-c -e -r -p --eval", flag)
}

// mayApply is a quick test on the text that follows the program's name.
func mayApply(p *program, rest string) bool {
	mentions := func(list string) bool {
		for word := range strings.SplitSeq(list, " ") {
			if strings.Contains(rest, word) || word[0] != '-' && containsFold(rest, word) || len(word) == 2 && word[0] == '-' && strings.Contains(rest, word[1:]) && strings.Contains(rest, "-") {
				return true
			}
		}
		return false
	}
	if len(p.Verbs) > 0 && !mentions(p.Verbs[0]) || p.Needs != "" && !mentions(p.Needs) {
		return false
	}
	return p.Stdin != nil || p.Operands != nil || strings.ContainsAny(rest, "-/")
}

// apply takes what the rule says is secret in c.
func (r *reading) apply(p *program) {
	args, valued := r.Args, p.Valued+" "+catalogue.Of(r.Program).Valued
	if p.Needs != "" && !(shell.Syntax{Valued: valued}).Parse(args).Has(p.Needs) && !slices.ContainsFunc(args, func(a shell.Word) bool {
		name, _, _ := strings.Cut(a.Value, ":") // /user:ann
		return shell.Listed(p.Needs, name)
	}) {
		return
	}
	start := 0
	for _, verb := range p.Verbs {
		i := slices.IndexFunc(args[start:], func(a shell.Word) bool { return len(a.Value) < 40 && shell.Listed(verb, strings.ToLower(a.Value)) })
		if i < 0 {
			return
		}
		start += i + 1
	}
	var operands []shell.Word
	for i := 0; i < len(args); i++ {
		arg := args[i].Value
		if slot, value, next := flagAt(p, arg); slot != nil {
			if !next {
				r.takeSlot(slot, args[i].From(value), ruleProgram)
			} else if i++; i < len(args) && !isFlag(args[i].Value) {
				r.takeSlot(slot, args[i], ruleProgram)
			}
		} else if shell.Listed(valued, arg) {
			i++
		} else if i >= start && !isFlag(arg) && arg != "-" && (!hasAnyPrefix(arg, "/") || !strings.Contains(arg, ":")) {
			operands = append(operands, args[i])
		}
	}
	for _, slot := range p.Operands {
		for i, operand := range operands {
			n := i + 1
			wanted := slot.Reach == 0 && n == slot.Position || n >= slot.Position && (slot.Reach == '+' || slot.Reach == '$' && n == len(operands))
			if wanted && (!r.loose || !plainWord(operand.Value)) && (slot.Cut != 0 || !strings.Contains(operand.Value, "=") || random(operand.Value)) {
				r.takeSlot(&slot, operand, ruleProgram)
			}
		}
	}
	if p.Stdin != nil {
		r.takeInput(p.Stdin)
	}
}

// flagAt says whether arg is one of the secret flags, and where its value is.
func flagAt(p *program, arg string) (slot *slotted, value int, next bool) {
	for i := range p.Flags {
		slot = &p.Flags[i]
		word := arg
		if len(slot.Flag) == 2 && strings.HasPrefix(arg, "-") {
			word = "-" + strings.TrimLeft(arg[1:], p.Switches)
		}
		rest, ok := strings.CutPrefix(word, slot.Flag)
		switch {
		case !ok:
		case rest == "":
			if slot.Reach != '+' {
				return slot, 0, true
			}
		case rest[0] == '=' || rest[0] == ':' && slot.Cut == 0:
			return slot, len(arg) - len(rest) + 1, false
		case slot.Reach == '+' || slot.Reach == 0 && len(slot.Flag) == 2 && !longFlags.has(arg[1:skip(arg, 1, letter)]):
			return slot, len(arg) - len(rest), false
		}
	}
	return nil, 0, false
}

// longFlags start like a short flag with its value attached.
var longFlags = &list{words: "pass password passwd passin passout port path print profile proxy prompt user username url kfile key keyform"}

func isFlag(arg string) bool {
	return len(arg) > 1 && arg[0] == '-' && (arg[1] == '-' || len(arg) < 8 || !likely(arg))
}
