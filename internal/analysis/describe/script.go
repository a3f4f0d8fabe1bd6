package describe

import (
	"maps"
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

// A shellID tells apart the shells of a script, each of which has its own folder.
type shellID struct{ wrapper, parent *shell.Command }

// A walker follows cd and assignments through a script.
type walker struct {
	*Facts
	cwd        string
	dirs       map[shellID]folder
	subshells  []subshell
	vars       map[string]string
	dropped    map[string]bool
	assigned   map[string]bool
	finders    map[*shell.Command]bool // whose rm has been read
	invocation invocation
	source     string
	depth      int  // of scripts that run scripts
	expands    bool // variables are followed
	scanned    int  // bytes read in search of subshells' ends
}

type folder struct{ now, previous string }

// A subshell is a ( … ) that began with cd.
type subshell struct {
	end    int
	shell  shellID
	before folder
}

// Resolving paths and variables multiplies a script's size. Past these bounds
// they stay as written, and the call is not understood.
const (
	maxResolved = 8 << 20  // bytes of folder names put before words
	maxExpanded = 64 << 10 // bytes of words with variables, in a script whose variables are followed
	maxScanned  = 16 << 20 // bytes read to find where subshells end
	maxVars     = 32
)

func (f *Facts) walk(script *shell.Script, cwd string) {
	f.Script, f.partial = script, f.partial || script.Incomplete
	(&walker{Facts: f, cwd: cwd, source: f.Command}).walk(script)
}

func (w *walker) walk(script *shell.Script) {
	f := w.Facts
	w.expands = len(w.source) <= maxExpanded || expandable(script) <= maxExpanded
	steps := make([]Step, len(script.Commands))
	w.loopVariables()
	f.Steps = slices.Grow(f.Steps, len(steps))
	for i, c := range script.Commands {
		w.leaveSubshells(c)
		s := &steps[i]
		f.Steps = append(f.Steps, s)
		s.Command, s.Dir, s.vars, s.dropped, s.assigned = c, w.folder(c).now, w.vars, w.dropped, w.assigned
		if f.resolved += len(s.Dir) * (len(c.Args) + len(c.Redirects)); f.resolved > maxResolved || len(s.Dir) > maxDir {
			s.Dir, s.partial = "", true
		}
		switch c.Program {
		case "cd", "pushd", "popd":
			w.cd(s)
		case "", "export", "local", "declare", "readonly":
			w.assign(s)
		default:
			w.describe(s)
		}
		s.redirects()
		f.collect(s)
		w.follow(s)
		w.remember(s)
	}
}

// expandable returns the size of the words that expand may work on.
func expandable(script *shell.Script) (size int) {
	count := func(w shell.Word) {
		if w.Dynamic && len(w.Value) <= maxPath {
			size += len(w.Value)
		}
	}
	for _, c := range script.Commands {
		for _, w := range c.Args {
			count(w)
		}
		for _, a := range c.Assigns {
			count(a.Value)
		}
		for _, r := range c.Redirects {
			count(r.Word)
		}
	}
	return size
}

func (f *Facts) collect(s *Step) {
	f.partial = f.partial || s.partial
	f.Programs = add(f.Programs, s.Program)
	for _, host := range s.Hosts {
		f.contact(host)
	}
	f.note(s)
	if s.Effect != glance {
		f.Exposed = append(f.Exposed, s.Reads...)
	}
	if s.Place != shell.Local {
		f.Read, f.Written = append(f.Read, s.Reads...), append(f.Written, s.Writes...)
		return
	}
	f.Read = append(f.Read, s.Reads...)
	for _, path := range s.Reads {
		f.FilesRead = add(f.FilesRead, path)
	}
	for _, path := range s.Writes {
		f.write(path)
	}
}

// folder returns where c starts: a new shell inherits its starter's folder.
func (w *walker) folder(c *shell.Command) folder {
	if dir, ok := w.dirs[shellID{c.Wrapper, c.Parent}]; ok {
		return dir
	}
	outer := c.Wrapper
	if c.Parent != nil && (outer == nil || outer.Parent != c.Parent) {
		outer = c.Parent
	}
	switch {
	case outer == nil:
		return folder{now: w.cwd}
	case outer.Place != c.Place || outer.Target != c.Target:
		return folder{}
	}
	return w.folder(outer)
}

func (w *walker) cd(s *Step) {
	id, from := shellID{s.Wrapper, s.Parent}, w.folder(s.Command)
	to := "~"
	if operands := s.Options().Operands; s.Program == "popd" || len(operands) > 0 && operands[0].Value == "-" {
		to = from.previous
	} else if len(operands) > 0 {
		to = s.Path(operands[0])
		s.partial = s.partial || s.unexpanded(operands[0])
	}
	if end := w.subshellEnd(s.Command); end > 0 {
		w.subshells = append(w.subshells, subshell{end, id, from})
	}
	if w.dirs == nil {
		w.dirs = map[shellID]folder{}
	}
	w.dirs[id] = folder{to, from.now}
}

// subshellEnd returns where the parenthesis just before c closes, or 0. A script
// lists no blocks, so this reads the text, for the usual (cd x && make).
func (w *walker) subshellEnd(c *shell.Command) int {
	at := position(c)
	if at > len(w.source) || !strings.HasSuffix(strings.TrimRight(w.source[:at], " \t\n"), "(") {
		return 0
	}
	depth, quote := 1, byte(0)
	for i := at; i < len(w.source); i++ {
		w.scanned++
		if w.scanned > maxScanned {
			w.partial = true
			return 0
		}
		switch b := w.source[i]; {
		case b == '\\' && quote != '\'':
			i++
		case quote != 0:
			if b == quote {
				quote = 0
			}
		case b == '\'' || b == '"':
			quote = b
		case b == '(':
			depth++
		case b == ')':
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return 0
}

func (w *walker) leaveSubshells(c *shell.Command) {
	for n := len(w.subshells) - 1; n >= 0 && position(c) > w.subshells[n].end; n-- {
		w.dirs[w.subshells[n].shell], w.subshells = w.subshells[n].before, w.subshells[:n]
	}
}

// position returns where a command is in the source, or 0.
func position(c *shell.Command) int {
	spans := c.Name.Spans()
	if len(spans) == 0 && len(c.Redirects) > 0 {
		spans = c.Redirects[0].Word.Spans()
	}
	if len(spans) == 0 {
		return 0
	}
	return spans[0].Start
}

// assign notes variables. Earlier steps keep the values that they saw.
func (w *walker) assign(s *Step) {
	if len(s.Assigns) == 0 || s.Program == "" && s.Name.Value != "" {
		return
	}
	vars := make(map[string]string, len(w.vars)+1)
	maps.Copy(vars, w.vars)
	for _, a := range s.Assigns {
		delete(vars, a.Name)
		delete(w.dropped, a.Name)
		w.set(a.Name)
		value := s.expand(a.Value)
		plain := !strings.ContainsAny(value, "$` \n")
		if isTemporary(value) {
			value, plain = temporary, true
		}
		switch {
		case plain && w.expands && len(vars) < maxVars && len(value) <= maxPath/4:
			vars[a.Name] = value
		case plain || s.unexpanded(a.Value):
			if w.dropped == nil {
				w.dropped = map[string]bool{}
			}
			w.dropped[a.Name] = true
		}
	}
	w.vars = vars
}

// loopVariables notes those that for and read set. A script lists no loops, so this reads the text.
func (w *walker) loopVariables() {
	if !strings.Contains(w.source, "$") || !strings.Contains(w.source, "done") {
		return
	}
	sets := false
	for word := range strings.FieldsSeq(w.source) {
		if sets && !strings.HasPrefix(word, "-") {
			w.set(strings.TrimSuffix(word, ";"))
		}
		sets = word == "for" || word == "read" || sets && strings.HasPrefix(word, "-")
	}
}

func (w *walker) set(variable string) {
	if w.assigned == nil {
		w.assigned = map[string]bool{}
	}
	w.assigned[variable] = true
}

// temporary stands for whatever mktemp makes.
const temporary = "/tmp/tmp.XXXXXXXXXX"

func isTemporary(value string) bool {
	return wild("$(mktemp*)", value) && strings.Count(value, ")") == 1 && !strings.Contains(value, " -p") || wild("`mktemp*`", value)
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

func (s *Step) read(words ...shell.Word)  { s.Reads = s.files(s.Reads, words) }
func (s *Step) write(words ...shell.Word) { s.Writes = s.files(s.Writes, words) }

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
