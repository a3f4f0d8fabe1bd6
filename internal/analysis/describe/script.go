package describe

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/analysis/shell"
)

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

// singleLoop is a loop over one pattern, for which its variable can stand.
var singleLoop = regexp.MustCompile(`\bfor (\w+) in ((?:\$HOME)?[\w~./-]*\*[\w*./-]*)[;\n]`)

// loopVariables notes those that for and read set. A script lists no loops, so this reads the text.
func (w *walker) loopVariables() {
	if !strings.Contains(w.source, "$") || !strings.Contains(w.source, "done") {
		return
	}
	for _, loop := range singleLoop.FindAllStringSubmatch(w.source[:min(len(w.source), maxExpanded)], maxVars/2) {
		if w.expands && strings.Count(w.source, "for "+loop[1]+" ") == 1 && !strings.Contains(w.source, "read ") {
			w.vars = maps.Collect(maps.All(w.vars))
			w.vars[loop[1]] = strings.Replace(loop[2], "$HOME", "~", 1)
		}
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
