package redact

import (
	_ "embed"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tooltrail/tooltrail/internal/analysis/shell"
)

//go:embed programs.txt
var programTable string

// program is one line of programs.txt, which explains the notation.
type program struct {
	verbs    []string
	needs    string
	valued   string
	switches string
	flags    []slotted
	operands []slotted
	stdin    *slotted
}

// slotted is a place in a command line that holds a secret.
type slotted struct {
	flag     string
	position int  // of an operand, from 1
	reach    byte // '+' or '$', if the table has one
	cut      byte // the secret follows this byte, if it is not 0
}

var programs = sync.OnceValue(func() map[string][]*program {
	byName := make(map[string][]*program, 512)
	for line := range strings.Lines(programTable) {
		names, rest, ok := strings.Cut(line, "|")
		if !ok || line[0] == '#' {
			continue
		}
		p := readProgram(rest)
		for name := range strings.FieldsSeq(names) {
			byName[name] = append(byName[name], p)
		}
	}
	return byName
})

func readProgram(spec string) *program {
	p := &program{}
	for item := range strings.FieldsSeq(spec) {
		var slot slotted
		if last := item[len(item)-1]; strings.IndexByte(":%=/,>", last) >= 0 {
			slot.cut, item = last, item[:len(item)-1]
		}
		if last := item[len(item)-1]; last == '+' || last == '$' {
			slot.reach, item = last, item[:len(item)-1]
		}
		switch item[0] {
		case '?':
			p.needs = strings.ReplaceAll(item[1:], ",", " ")
		case '~':
			p.valued = strings.ReplaceAll(item[1:], ",", " ")
		case '^':
			p.switches = item[1:]
		case '-', '/':
			slot.flag = item
			p.flags = append(p.flags, slot)
		case '@':
			slot.position, _ = strconv.Atoi(item[1:])
			p.operands = append(p.operands, slot)
		case '<':
			p.stdin = &slot
		default:
			p.verbs = append(p.verbs, strings.ReplaceAll(item, ",", " "))
		}
	}
	return p
}

// mayApply is a quick test on the text that follows the program's name.
func (p *program) mayApply(rest string) bool {
	mentions := func(list string) bool {
		for word := range strings.SplitSeq(list, " ") {
			if strings.Contains(rest, word) || word[0] != '-' && containsFold(rest, word) || len(word) == 2 && word[0] == '-' && strings.Contains(rest, word[1:]) && strings.Contains(rest, "-") {
				return true
			}
		}
		return false
	}
	if len(p.verbs) > 0 && !mentions(p.verbs[0]) || p.needs != "" && !mentions(p.needs) {
		return false
	}
	return p.stdin != nil || p.operands != nil || strings.ContainsAny(rest, "-/")
}

// apply takes what the rule says is secret in c.
func (p *program) apply(r *reading) {
	args := r.Args
	if p.needs != "" && !(shell.Syntax{Valued: p.valued}).Parse(args).Has(p.needs) && !slices.ContainsFunc(args, func(a shell.Word) bool { return shell.Listed(p.needs, a.Value) }) {
		return
	}
	start := 0
	for _, verb := range p.verbs {
		i := slices.IndexFunc(args[start:], func(a shell.Word) bool { return len(a.Value) < 40 && shell.Listed(verb, strings.ToLower(a.Value)) })
		if i < 0 {
			return
		}
		start += i + 1
	}
	var operands []shell.Word
	for i := 0; i < len(args); i++ {
		arg := args[i].Value
		if slot, value, next := p.flagAt(arg); slot != nil {
			if !next {
				r.takeSlot(slot, args[i].From(value), ruleProgram)
			} else if i++; i < len(args) && !isFlag(args[i].Value) {
				r.takeSlot(slot, args[i], ruleProgram)
			}
		} else if shell.Listed(p.valued, arg) {
			i++
		} else if i >= start && !isFlag(arg) && arg != "-" {
			operands = append(operands, args[i])
		}
	}
	for _, slot := range p.operands {
		for i, operand := range operands {
			n := i + 1
			wanted := slot.reach == 0 && n == slot.position || n >= slot.position && (slot.reach == '+' || slot.reach == '$' && n == len(operands))
			if wanted && (!r.loose || !plainWord(operand.Value)) && (slot.cut != 0 || !strings.Contains(operand.Value, "=") || random(operand.Value)) {
				r.takeSlot(&slot, operand, ruleProgram)
			}
		}
	}
	if p.stdin != nil {
		r.takeInput(p.stdin)
	}
}

// flagAt says whether arg is one of the secret flags, and where its value is.
func (p *program) flagAt(arg string) (slot *slotted, value int, next bool) {
	for i := range p.flags {
		slot = &p.flags[i]
		word := arg
		if len(slot.flag) == 2 && strings.HasPrefix(arg, "-") {
			word = "-" + strings.TrimLeft(arg[1:], p.switches)
		}
		rest, ok := strings.CutPrefix(word, slot.flag)
		switch {
		case !ok:
		case rest == "":
			if slot.reach != '+' {
				return slot, 0, true
			}
		case rest[0] == '=' || rest[0] == ':' && slot.cut == 0:
			return slot, len(arg) - len(rest) + 1, false
		case slot.reach == '+' || slot.reach == 0 && len(slot.flag) == 2 && !longFlags.has(arg[1:skip(arg, 1, letter)]):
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
