package shell

import (
	"regexp"
	"slices"
	"strings"
)

// derive spends n bytes on text that is worked out, and reports whether they were left.
func (s *Script) derive(n int) bool {
	s.derived += n
	if s.derived > maxDerived {
		s.Incomplete = true
	}
	return s.derived <= maxDerived
}

// unplace takes the spans from the commands listed since first, whose words were
// worked out and so cannot be replaced in the source.
func (s *Script) unplace(first int) {
	for _, c := range s.Commands[first:] {
		c.Name.unplaced, c.Args = true, slices.Clone(c.Args)
		for i := range c.Args {
			c.Args[i].unplaced = true
		}
		for i := range c.Assigns {
			c.Assigns[i].Value.unplaced = true
		}
		for i := range c.Redirects {
			c.Redirects[i].Word.unplaced = true
		}
		if c.Code != nil {
			c.Code.unplaced = true
		}
		if c.stdin != nil { // or it would seem to be listed with its spans
			c.Code = nil
		}
	}
}

// runDerived adds the command that the previous one turns into, and returns the innermost.
func (s scope) runDerived(argv []Word) *Command {
	defer s.script.unplace(len(s.script.Commands))
	return s.run(argv)
}

var (
	variable = regexp.MustCompile(`^\$(?:(\w+)|\{(\w+)\})$`)
	lookup   = regexp.MustCompile("^(?:\\$\\(|`)(?:which|command -v|type -[pP]) ([\\w.+-]+)[)`]$")
	// Text that means the same whether a shell splits it or reads it as code.
	plainWords = regexp.MustCompile(`^[ \w./~+-]*(?:[\w./~+-] [ \w./~+:,=@%-]*)?$`)
	// What these print only sets up the environment.
	setUp = regexp.MustCompile("^(?:[$<]\\(|`)(?:[\\w./~-]*/)?(?:ssh-agent(?: -[sk])?|dircolors(?: -b)?|" +
		`(?:(?:py|rb|nod|go|j)env (?:init|virtualenv-init)|direnv (?:export|hook)|(?:conda|mamba|micromamba) shell[\w.]*|` +
		`brew shellenv|(?:fnm|opam|mise) env|mise activate|minikube docker-env)(?: [\w=-]+)*)` + "[)`]$")
)

// isPattern reports whether a program's name is filled in by a glob, find or xargs.
func (s scope) isPattern(name string) bool {
	return len(name) > 1 && (strings.ContainsAny(name, "*?") || strings.Contains(name, "[") && strings.Contains(name, "]")) ||
		s.placeholder != "" && strings.Contains(name, s.placeholder)
}

// computed follows a command whose program is not written out, or gives up on it.
func (s scope) computed(c *Command) *Command {
	if s.wrapper != nil && s.wrapper.Program == "eval" && len(c.Args) == 0 && setUp.MatchString(c.Name.Value) {
		return c
	}
	words, known := s.resolve(c.Name)
	s.wrappers++
	if !known || s.wrappers > maxWrappers {
		s.script.Incomplete = true
		return c
	}
	return s.runDerived(slices.Concat(words, c.Args))
}

// resolve returns the words that $(which git) or a constant stands for.
func (s scope) resolve(name Word) (words []Word, known bool) {
	if m := lookup.FindStringSubmatch(name.Value); m != nil {
		return []Word{Literal(m[1], 0)}, true
	}
	m := variable.FindStringSubmatch(name.Value)
	if m == nil {
		return nil, false
	}
	value, known := s.script.constant(m[1] + m[2])
	if !known || !s.script.derive(len(value.Value)) {
		return nil, false
	}
	if value.Dynamic { // as in $HOME/bin/tool
		return []Word{value}, lookup.MatchString(value.Value) || !strings.ContainsAny(value.Value, " \t\n;&|")
	}
	for field := range strings.FieldsSeq(value.Value) {
		words = append(words, Literal(field, 0))
	}
	return words, plainWords.MatchString(value.Value)
}

// constant returns the value of a variable that has been assigned, and that the
// source names nowhere else but to use it.
func (s *Script) constant(name string) (value Word, known bool) {
	if s.searched += len(s.source) + len(s.Commands); s.searched > maxSearched {
		return value, false
	}
	assigned := 0
	for _, c := range s.Commands {
		for _, a := range c.Assigns {
			if a.Name == name {
				assigned++
				value, known = a.Value, c.Name.Value == "" || Listed("export readonly declare local", c.Program)
			}
		}
	}
	if assigned != 1 || s.mentions(name) != 1 || s.mentions("IFS") > 0 {
		return value, false
	}
	return value, known && !strings.Contains(s.source, name+"+=") && !strings.Contains(s.source, name+"=(")
}

// mentions counts the places where a name stands alone in the source, other than after "$" or "${".
func (s *Script) mentions(name string) (count int) {
	inName := func(i int) bool {
		return i >= 0 && i < len(s.source) && s.source[i] != ':' && psNameRune(rune(s.source[i]))
	}
	for at := 0; ; at += len(name) {
		n := strings.Index(s.source[at:], name)
		if n < 0 {
			return count
		}
		at += n
		before := s.source[:at]
		if !inName(at-1) && !inName(at+len(name)) && !strings.HasSuffix(before, "$") && !strings.HasSuffix(before, "${") {
			count++
		}
	}
}
