package catalogue

import (
	_ "embed"
	"strconv"
	"strings"
	"sync"
)

//go:embed secrets.txt
var secretsText string

// A SecretRule is one line of secrets.txt, which explains the notation: where a
// program takes a secret that no name announces.
type SecretRule struct {
	Verbs    []string // subcommands, each a list of choices
	Needs    string   // options of which one must be given
	Valued   string   // options that take a value, besides the program's
	Switches string   // letters that may be bundled in front of a flag
	Flags    []Slot
	Operands []Slot
	Stdin    *Slot
}

// A Slot is a place in a command line that holds a secret.
type Slot struct {
	Flag     string
	Position int  // of an operand, from 1
	Reach    byte // '+' or '$', if the line has one
	Cut      byte // the secret follows this byte, if it is not 0
}

type secretsTable struct {
	rules map[string][]*SecretRule
	sets  map[[2]string]bool // by the list's name and the program's
}

var secrets = sync.OnceValue(func() secretsTable {
	t := secretsTable{make(map[string][]*SecretRule, 1024), make(map[[2]string]bool, 512)}
	for line := range strings.Lines(secretsText) {
		if list, names, ok := strings.Cut(line, " = "); ok && line[0] == '@' {
			for name := range strings.FieldsSeq(names) {
				t.sets[[2]string{list[1:], name}] = true
			}
		} else if names, items, ok := strings.Cut(line, "|"); ok && line[0] != '#' {
			rule := readSecretRule(items)
			for name := range strings.FieldsSeq(names) {
				t.rules[name] = append(t.rules[name], rule)
			}
		}
	}
	return t
})

// SecretRules returns the rules of every program that has any, by its name in lower case. It is read-only.
func SecretRules() map[string][]*SecretRule { return secrets().rules }

// SecretSet is Set for the lists of secrets.txt.
func SecretSet(list string) func(program string) bool {
	return func(program string) bool { return secrets().sets[[2]string{list, program}] }
}

func readSecretRule(items string) *SecretRule {
	rule := &SecretRule{}
	for item := range strings.FieldsSeq(items) {
		var slot Slot
		if last := item[len(item)-1]; strings.IndexByte(":%=/,>", last) >= 0 {
			slot.Cut, item = last, item[:len(item)-1]
		}
		if last := item[len(item)-1]; last == '+' || last == '$' {
			slot.Reach, item = last, item[:len(item)-1]
		}
		switch item[0] {
		case '?':
			rule.Needs = strings.ReplaceAll(item[1:], ",", " ")
		case '~':
			rule.Valued = strings.ReplaceAll(item[1:], ",", " ")
		case '^':
			rule.Switches = item[1:]
		case '-', '/':
			slot.Flag = item
			rule.Flags = append(rule.Flags, slot)
		case '@':
			slot.Position, _ = strconv.Atoi(item[1:])
			rule.Operands = append(rule.Operands, slot)
		case '<':
			rule.Stdin = &slot
		default:
			rule.Verbs = append(rule.Verbs, strings.ReplaceAll(item, ",", " "))
		}
	}
	return rule
}
