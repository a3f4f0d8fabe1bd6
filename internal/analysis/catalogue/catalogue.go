// Package catalogue is the one table of what is known of programs: their options,
// what they wrap, touch and destroy, and what makes a run harmless. The shell
// reader, describe, the rules and redaction all read it. README.md specifies the
// files in data.
package catalogue

import (
	"strings"
	"sync"
)

// A Program is what every line that names it says. It is read-only. Its lists are
// separated by spaces, and options keep their dashes: "-u --user".
type Program struct {
	Valued   string // every option that takes a value
	Attached string // options whose value is only ever in the same word
	Stop     bool   // options end at the first operand

	Wrappers []Wrapper // the first whose verbs are given applies

	Reads, Writes, Hosts, SQL string // options whose value is such a thing
	Scripts                   string // options whose value is a file of SQL
	Operands                  string // the name of describe's reading of its operands
	Skip                      int    // operands that come first and are a pattern, a mode or a script
	Instead                   string // options that stand for those operands
	InPlace                   string // options with which the files read are written too
	URLs                      bool   // a URL among the arguments is contacted
	Text                      bool   // none is, although nothing reads its operands
	Tasks                     bool   // its operands name a project's own tasks
	Creates                   bool   // the files that it writes are usually new
	Database                  bool   // standard input is SQL
	Interpreter               bool   // its first operand is a script, which may be a program of the table

	Kind     Kind
	Harmless string   // options with which it changes nothing, besides those of any program
	Switches string   // options that would make any other program harmless
	Actions  []Action // the first that matches applies
	Traffic  []Action // the same, of Fetch and Send
	Packages []Install
}

// Kind says how far the general patterns apply to a program's verbs.
type Kind uint8

// The kinds.
const (
	Unlisted Kind = iota // a plainly destroying verb counts, and a doubtful one with --force
	Service              // it operates a service, so every destroying verb counts
	Plain                // only its own actions count
)

// A Wrapper says how a program finds the command that it runs.
type Wrapper struct {
	Verbs  []string // subcommands that come first, each a list of choices; one that ends in " ?" may be left out
	Valued string   // the program's, and those that it has only here
	Runner bool     // the command stays part of the program's own line
	Skip   int      // operands before the command; with a place, the first is the target
	Place  string   // "remote", "container" or ""
	Code   string   // options whose value is shell text
	Inert  string   // options with which nothing is run
	Login  string   // options without one of which it starts no shell
	Module string   // the option whose value begins the command, as in python -m

	Joins   bool // the operands are joined into shell text
	Assigns bool // NAME=value may come before the command
	Dashes  bool // the command is what follows "--"
	Only    bool // the command is only ever the value of a Code option
	Shell   bool // with no command, standard input is shell text
	Feeds   bool // standard input is used up, not passed on
	Package bool // the command is named as a package, perhaps with a version
	Tools   bool // it is a command only if the table knows what that does
}

// An Action is what a command does if it fits a pattern.
type Action struct {
	Effect string
	Pattern
}

// An Install is a pattern after whose words come the names of packages.
type Install struct {
	Ecosystem string
	Pattern
	Options string // if set, the packages are these options' values, and there is no pattern
	Prefix  string // that the program puts before a name, as npm create does
	First   bool   // only the first operand is one, and the rest are its arguments
}

// A Pattern describes a command line. Each part is a list of choices, in which * is any text and ? any byte.
type Pattern struct {
	Words  [][]string // the leading operands, in lower case; nil stands for any number of others
	With   [][]string // options or arguments, of each of which lists one is given
	Unless []string   // those of which none is
}

// The effects that are not a rule's concern.
const (
	Nothing = "nothing" // an exception to the patterns after it, and to the general ones
	Fetch   = "fetch"
	Send    = "send"
)

var table = sync.OnceValue(func() *loader { return load(files) })

var unlisted = Program{URLs: true}

// Lookup returns what is known of a program. Of any other it assumes that an
// argument that is a whole URL is contacted.
func Lookup(name string) (p *Program, known bool) {
	programs := table().programs
	if p = programs[name]; p != nil {
		return p, true
	}
	for _, suffix := range [...]string{".sh", ".bat", ".cmd", ".jar", ".js", ".py", ".phar"} {
		if stem, ok := strings.CutSuffix(name, suffix); ok && programs[stem] != nil && programs[stem].Kind == Service {
			return programs[stem], true
		}
	}
	if p = programs[strings.TrimRight(name, "0123456789.")]; p != nil && (p.Interpreter || p.Packages != nil) { // python3.13, pip3.13
		return p, true
	}
	return &unlisted, false
}

// Of is Lookup for a caller that has no use for the difference.
func Of(name string) *Program {
	p, _ := Lookup(name)
	return p
}

// List returns the words of a named list. It panics if there is none.
func List(name string) []string {
	words, ok := table().lists[name]
	if !ok {
		panic("the catalogue has no list @" + name)
	}
	return words
}

// HasList reports whether there is a list of that name.
func HasList(name string) bool { return table().lists[name] != nil }

// Set returns a function that reports whether a word is in a named list.
func Set(name string) func(word string) bool {
	set := sync.OnceValue(func() map[string]bool {
		set := map[string]bool{}
		for _, word := range List(name) {
			set[word] = true
		}
		return set
	})
	return func(word string) bool { return set()[word] }
}
