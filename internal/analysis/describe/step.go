package describe

import (
	"os"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/analysis/catalogue"
	"github.com/tooltrail/tooltrail/internal/analysis/shell"
)

// A Step is one simple command of a script, with what it touches.
type Step struct {
	*shell.Command
	Dir     string   // where it runs, or "" if that is not known
	Reads   []string // resolved against Dir
	Writes  []string // or changes, or removes
	Hosts   []string
	Uploads []string // files sent to a host; "-" is standard input

	Effect    string   // one of the catalogue's, or ""
	Harmless  bool     // it only prints its help, or what it would do
	Deletes   []string // dir/** stands for some of the files under dir
	Clears    []string // folders that lose all, or all but a few, of what is in them
	Mirrors   string   // the folder, here or on its host, in which a sync leaves only what it brings
	Unguarded bool     // it clears "$dir/*", and the call does not set the variable

	traffic   string   // catalogue.Fetch, catalogue.Send or ""
	moved     []string // files that are gone from their place, other than by Deletes
	reverted  []string // what git puts back, as dir/**
	folders   bool     // what it moves may be folders
	unnamed   bool     // it changes files whose names are only known when it runs
	ownWrites int      // how many of Writes are not by redirects
	staged    []string
	assigned  map[string]bool // every variable that the script has set
	options   *shell.Options  // of Args, if they have been parsed
	line      *shell.Options  // the same, of Line
	vars      map[string]string
	dropped   map[string]bool // variables that a bound kept out of vars
	partial   bool            // a bound kept a path or a host from being worked out
}

// Options returns the step's flags and operands, as far as its program is known.
func (s *Step) Options() shell.Options {
	if s.line == nil {
		s.line = s.options
	}
	if s.line == nil || len(s.Line()) != len(s.Args) && s.line == s.options {
		s.line = new(shell.SyntaxOf(catalogue.Of(s.Program)).Parse(s.Line()))
	}
	return *s.line
}

// Verb returns the first operand, or "".
func (s *Step) Verb() string {
	if len(s.Line()) == 0 {
		return ""
	}
	if operands := s.Options().Operands; len(operands) > 0 {
		return operands[0].Value
	}
	return ""
}

// Path resolves one of the step's words as a path.
func (s *Step) Path(w shell.Word) string { return join(s.Dir, s.expand(w)) }

// expand fills in HOME, PWD and the variables that the script itself has set.
func (s *Step) expand(w shell.Word) string {
	if !w.Dynamic || len(w.Value) > maxPath {
		return w.Value
	}
	text := strings.ReplaceAll(w.Value, "$(pwd)", "$PWD")
	if strings.Contains(text, "$(") {
		return text
	}
	return os.Expand(text, func(name string) string {
		switch value, ok := s.vars[name]; {
		case ok:
			return value
		case before(name, ":") == "HOME":
			return "~"
		case name == "PWD" && s.Dir != "":
			return s.Dir
		case strings.Contains(text, "${"+name+"}"):
			return "${" + name + "}"
		}
		return "$" + name
	})
}

// unexpanded reports whether a bound keeps expand from filling in what it knows.
func (s *Step) unexpanded(w shell.Word) (found bool) {
	if !w.Dynamic || len(s.dropped) == 0 && len(w.Value) <= maxPath || strings.Contains(w.Value, "$(") {
		return false
	}
	os.Expand(w.Value, func(name string) string {
		_, known := s.vars[name]
		known = known || name == "HOME" || name == "PWD"
		found = found || s.dropped[name] || known && len(w.Value) > maxPath
		return ""
	})
	return found
}

func (s *Step) redirects() {
	s.ownWrites = len(s.Writes)
	for _, r := range s.Redirects {
		if r.Inline() {
			continue
		}
		if strings.HasPrefix(r.Word.Value, "/dev/tcp/") || strings.HasPrefix(r.Word.Value, "/dev/udp/") {
			s.contact(bareHost(s.expand(r.Word)[len("/dev/tcp/"):]))
			if r.Writes() && s.Uploads == nil {
				s.Uploads = slices.Clone(s.Reads)
			}
			continue
		}
		if r.Reads() {
			s.read(r.Word)
		}
		if r.Writes() {
			s.write(r.Word)
		}
	}
}

// file resolves a word that names a file, or returns "" if it names none that we can tell.
func (s *Step) file(w shell.Word) string {
	s.partial = s.partial || s.unexpanded(w)
	name := s.expand(w)
	computed := w.Dynamic && name != "" && (strings.ContainsAny(name[:1], "<>") || strings.ContainsAny(name[:1], "$`") && !strings.Contains(name, "/"))
	if computed || name == "-" || name == "{}" || stream(name) || strings.Contains(name, "\n") {
		return ""
	}
	return join(s.Dir, name)
}

func (s *Step) read(words ...shell.Word) { s.Reads = s.files(s.Reads, words) }

func (s *Step) write(words ...shell.Word) {
	for _, w := range words {
		if path := s.target(w); path != "" {
			s.Writes = append(s.Writes, path)
		}
	}
}

// target is file, for a word that names what is changed. It notes a name that is computed.
func (s *Step) target(w shell.Word) string {
	path := s.file(w)
	s.unnamed = s.unnamed || s.isComputed(w, path)
	return path
}

func (s *Step) isComputed(w shell.Word, path string) bool {
	switch {
	case strings.Contains(w.Value, "{}"):
		return true
	case path == "":
		return w.Dynamic && strings.IndexAny(s.expand(w), "$`") == 0
	case strings.HasPrefix(path, "/tmp/"):
		return false
	}
	return (w.Dynamic || strings.HasPrefix(path, s.Dir) && strings.ContainsAny(s.Dir, "$`")) && strings.ContainsAny(path, "$`")
}

// feeder returns the xargs, or the like, that adds operands to the step, or nil.
func (s *Step) feeder() *shell.Command {
	for c := s.Wrapper; c != nil; c = c.Wrapper {
		if slices.ContainsFunc(catalogue.Of(c.Program).Wrappers, func(w catalogue.Wrapper) bool { return w.Feeds }) {
			return c
		}
	}
	return nil
}

func (s *Step) files(list []string, words []shell.Word) []string {
	for _, w := range words {
		if path := s.file(w); path != "" {
			list = append(list, path)
		}
	}
	return list
}

func (s *Step) upload(w shell.Word) {
	s.read(w)
	if path := s.file(w); path != "" {
		s.Uploads = append(s.Uploads, path)
	} else if s.Stdin() == nil { // a heredoc is the call's own text
		s.Uploads = append(s.Uploads, w.Value)
	}
}

func (s *Step) contact(host string) {
	if host != "" {
		s.Hosts = append(s.Hosts, host)
	}
}
