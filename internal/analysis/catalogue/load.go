package catalogue

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"
	"strconv"
	"strings"
)

//go:embed data/*.txt
var files embed.FS

type loader struct {
	programs map[string]*Program
	lists    map[string][]string
	errs     []error
}

// An entry is a line with its continuations, or an example.
type entry struct {
	file    string
	line    int
	text    string
	example bool
}

func (e entry) source() string { return e.file + ":" + strconv.Itoa(e.line) }

func entries(from fs.FS) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		names, _ := fs.Glob(from, "data/*.txt") // the pattern is valid
		for _, name := range names {
			data, _ := fs.ReadFile(from, name) // it was just listed
			lines := strings.Split(string(data), "\n")
			for i := 0; i < len(lines); i++ {
				e := entry{name, i + 1, lines[i], strings.HasPrefix(lines[i], " ")}
				for i+1 < len(lines) && strings.HasPrefix(lines[i+1], "    ") {
					i++
					e.text += lines[i]
				}
				if e.text != "" && e.text[0] != '#' && !yield(e) {
					return
				}
			}
		}
	}
}

func load(from fs.FS) *loader {
	l := &loader{programs: make(map[string]*Program, 2048), lists: map[string][]string{}}
	for e := range entries(from) {
		if e.example {
			continue
		}
		if err := l.entry(e.text); err != nil {
			l.errs = append(l.errs, fmt.Errorf("%s: %w", e.source(), err))
		}
	}
	for _, p := range l.programs {
		p.URLs = p.URLs || p.Operands == "" && !p.Text
		for i := range p.Wrappers {
			p.Wrappers[i].Valued = union(p.Valued, p.Wrappers[i].Valued)
		}
	}
	return l
}

func (l *loader) entry(text string) error {
	if name, words, ok := strings.Cut(text, " = "); ok && name[0] == '@' {
		list, err := l.expand(strings.Fields(words))
		l.lists[name[1:]] = list
		return err
	}
	clauses := strings.Split(text, " | ")
	if len(clauses) < 2 {
		return errors.New("a line is names, then clauses after |")
	}
	var said Program
	for _, clause := range clauses[1:] {
		if err := l.clause(&said, strings.Fields(clause)); err != nil {
			return err
		}
	}
	names, err := l.expand(strings.Fields(clauses[0]))
	for _, name := range names {
		if l.programs[name] == nil {
			l.programs[name] = &Program{}
		}
		l.programs[name].merge(&said)
	}
	return err
}

// expand replaces each @name with the words of that list.
func (l *loader) expand(words []string) ([]string, error) {
	out := make([]string, 0, len(words))
	for _, word := range words {
		if !strings.HasPrefix(word, "@") {
			out = append(out, word)
			continue
		}
		list, ok := l.lists[word[1:]]
		if !ok {
			return nil, fmt.Errorf("no earlier line defines the list %s", word)
		}
		out = append(out, list...)
	}
	return out, nil
}

// choices reads "a,b,@list".
func (l *loader) choices(word string) ([]string, error) { return l.expand(strings.Split(word, ",")) }

func union(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + " " + b
}

// The keys of clauses that are a list of options, and of those that are one word.
var (
	optionKeys = []string{"valued", "reads", "writes", "hosts", "sql", "scripts", "instead", "attached", "inplace", "harmless", "switches"}
	markKeys   = []string{"stop", "urls", "database", "interpreter", "text", "creates", "tasks"}
)

// takeValues is how many of optionKeys, from the first, list options that take a value.
const takeValues = 7

func (p *Program) options() [11]*string {
	return [...]*string{&p.Valued, &p.Reads, &p.Writes, &p.Hosts, &p.SQL, &p.Scripts, &p.Instead, &p.Attached, &p.InPlace, &p.Harmless, &p.Switches}
}

func (p *Program) marks() [7]*bool {
	return [...]*bool{&p.Stop, &p.URLs, &p.Database, &p.Interpreter, &p.Text, &p.Creates, &p.Tasks}
}

func (p *Program) merge(more *Program) {
	for i, list := range p.options() {
		*list = union(*list, *more.options()[i])
	}
	for i, mark := range p.marks() {
		*mark = *mark || *more.marks()[i]
	}
	if more.Operands != "" {
		p.Operands = more.Operands
	}
	p.Skip, p.Kind = max(p.Skip, more.Skip), max(p.Kind, more.Kind)
	p.Wrappers = append(p.Wrappers, more.Wrappers...)
	p.Actions = append(p.Actions, more.Actions...)
	p.Traffic = append(p.Traffic, more.Traffic...)
	p.Packages = append(p.Packages, more.Packages...)
}

func (l *loader) clause(p *Program, words []string) (err error) {
	if len(words) == 0 {
		return errors.New("a clause is empty")
	}
	key, words := words[0], words[1:]
	option, mark := slices.Index(optionKeys, key), slices.Index(markKeys, key)
	switch {
	case option >= 0:
		words, err = l.expand(words)
		list := strings.Join(words, " ")
		*p.options()[option] = union(*p.options()[option], list)
		if option > 0 && option < takeValues {
			p.Valued = union(p.Valued, list)
		}
	case mark >= 0 && len(words) == 0:
		*p.marks()[mark] = true
	case key == "service" && len(words) == 0:
		p.Kind = Service
	case key == "plain" && len(words) == 0:
		p.Kind = Plain
	case key == "operands" && len(words) == 1:
		p.Operands = words[0]
	case key == "skip" && len(words) == 1:
		p.Skip, err = strconv.Atoi(words[0])
	case key == "wraps", key == "runs":
		w := Wrapper{Runner: key == "runs"}
		err = l.wrapper(&w, words)
		p.Wrappers = append(p.Wrappers, w)
	case (key == "installs" || key == "launches") && len(words) > 0:
		install := Install{First: key == "launches"}
		install.Ecosystem, install.Prefix, _ = strings.Cut(words[0], ":")
		err = l.pattern(&install.Pattern, words[1:])
		p.Packages = append(p.Packages, install)
	case key == "packages" && len(words) > 1:
		p.Packages = append(p.Packages, Install{Ecosystem: words[0], Options: strings.Join(words[1:], " ")})
	case key == Fetch, key == Send:
		action := Action{Effect: key}
		err = l.pattern(&action.Pattern, words)
		p.Traffic = append(p.Traffic, action)
	case key == Nothing, slices.Contains(l.lists["effects"], key):
		action := Action{Effect: key}
		err = l.pattern(&action.Pattern, words)
		p.Actions = append(p.Actions, action)
	default:
		err = fmt.Errorf("%q with %d words is no clause", key, len(words))
	}
	return err
}

func (l *loader) pattern(p *Pattern, words []string) error {
	for _, word := range words {
		choices, err := l.choices(strings.TrimPrefix(strings.TrimPrefix(word, "?"), "!"))
		switch {
		case err != nil:
			return err
		case word == "...":
			p.Words = append(p.Words, nil)
		case word[0] == '?':
			p.With = append(p.With, choices)
		case word[0] == '!':
			p.Unless = append(p.Unless, choices...)
		case word[0] == '-' || word != strings.ToLower(word):
			return fmt.Errorf("%q is no operand in lower case; an option needs ? or ! before it", word)
		default:
			p.Words = append(p.Words, choices)
		}
	}
	return nil
}

func (l *loader) wrapper(w *Wrapper, words []string) error {
	texts := map[string]*string{"valued": &w.Valued, "place": &w.Place, "code": &w.Code, "inert": &w.Inert, "login": &w.Login, "module": &w.Module}
	marks := map[string]*bool{
		"joins": &w.Joins, "assigns": &w.Assigns, "dashes": &w.Dashes, "only": &w.Only,
		"shell": &w.Shell, "feeds": &w.Feeds, "package": &w.Package, "tools": &w.Tools,
	}
	for _, word := range words {
		attribute, isAttribute := strings.CutPrefix(word, "+")
		key, value, _ := strings.Cut(attribute, "=")
		choices, err := l.choices(value)
		switch {
		case !isAttribute:
			w.Verbs = append(w.Verbs, strings.NewReplacer(",", " ", "?", " ?").Replace(word))
		case marks[attribute] != nil:
			*marks[attribute] = true
		case texts[key] != nil:
			*texts[key] = strings.Join(choices, " ")
		case key == "skip":
			w.Skip, err = strconv.Atoi(value)
		default:
			err = fmt.Errorf("%q is no attribute of a wrapper", word)
		}
		if err != nil {
			return err
		}
	}
	w.Valued = union(w.Valued, w.Code)
	return nil
}

// An Example is a command, and something that must be found to be true of it. It is never run.
type Example struct {
	Source  string // file and line
	Claim   string // such as "runs rm" or "drop-data"
	Command string
}

// Examples returns the table's examples.
func Examples() (list []Example) {
	for e := range entries(files) {
		if e.example {
			claim, command, _ := strings.Cut(strings.TrimSpace(e.text), ": ")
			list = append(list, Example{e.source(), claim, command})
		}
	}
	return list
}
