package shell

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/analysis/catalogue"
)

// IsShell reports whether program reads shell text.
func IsShell(program string) bool {
	switch program {
	case "sh", "bash", "dash", "zsh", "ksh", "ash", "mksh", "rbash":
		return true
	}
	return false
}

// run adds the command argv and what it wraps, and returns the innermost that
// is written in argv itself.
func (s scope) run(argv []Word) *Command {
	c := s.add()
	if len(argv) == 0 {
		return c
	}
	c.Name, c.Args = argv[0], argv[1:]
	base := c.Name.From(strings.LastIndexByte(c.Name.Value, '/') + 1)
	if base.Dynamic {
		return s.computed(c)
	}
	c.Program = strings.TrimSuffix(base.Value, ".exe")
	if s.isPattern(c.Program) {
		s.script.Incomplete = true
	}
	if s.packaged {
		c.Program, s.packaged = unversioned(c.Program), false
	}
	p, read := catalogue.Of(c.Program), readerOf(c.Program)
	if p.Wrappers == nil && read == nil {
		return c
	}
	if s.wrappers++; s.wrappers > maxWrappers {
		s.script.Incomplete = true
		return c
	}
	s.wrapper = c
	if read != nil {
		read(s, c)
		return c
	}
	for i := range p.Wrappers {
		w := &p.Wrappers[i]
		syntax := Syntax{Valued: w.Valued, Attached: p.Attached, Stop: true}
		if rest, ok := afterVerbs(syntax, w.Verbs, c.Args); ok {
			return s.unwrap(c, w, syntax, rest)
		}
	}
	return c
}

// unversioned turns prisma@5 or ruff==0.6 into the program's name.
func unversioned(name string) string {
	if end := strings.IndexAny(name, "@=<>["); end > 0 {
		return name[:end]
	}
	return name
}

// afterVerbs returns what follows a wrapper's subcommands, if they are given.
func afterVerbs(syntax Syntax, verbs []string, args []Word) (rest []Word, given bool) {
	for _, choices := range verbs {
		operands := syntax.Parse(args).Operands
		if len(operands) > 0 && Listed(choices, operands[0].Value) {
			args = operands[1:]
		} else if !strings.HasSuffix(choices, " ?") {
			return nil, false
		}
	}
	return args, true
}

// readerOf returns what finds the commands of a program that no wrapper describes, or nil.
func readerOf(program string) func(scope, *Command) {
	if IsShell(program) {
		return scope.shell
	}
	switch strings.ToLower(program) {
	case "find":
		return scope.find
	case "trap":
		return scope.trap
	case "source", ".":
		return scope.source
	case "pwsh", "powershell", "pwsh-preview":
		return scope.psHost
	case "fish", "csh", "tcsh", "nu", "cmd":
		return scope.foreignShell
	case "alias", "hash":
		return scope.rename
	}
	return nil
}

var places = map[string]Place{"remote": Remote, "container": Container}

// unwrap adds the command that is in rest, which ends c's arguments.
func (s scope) unwrap(c *Command, w *catalogue.Wrapper, syntax Syntax, rest []Word) *Command {
	syntax.Stop = !w.Only
	options := syntax.Parse(rest)
	if options.Has(w.Inert) || len(options.Operands) < w.Skip {
		return c
	}
	if w.Runner {
		c.line = c.Args
	}
	if w.Place != "" {
		s.place, s.target = places[w.Place], c.Program
	}
	operands := options.Operands
	if w.Skip > 0 {
		if w.Place != "" {
			s.target = operands[0].Value
		}
		options = syntax.Parse(operands[w.Skip:]) // options may follow the host, too
		operands = options.Operands
	}
	if code, ok := options.Value(w.Code); ok {
		c.Args = slices.DeleteFunc(slices.Clone(c.Args), func(a Word) bool { return a.Value == code.Value })
		s.code(c, code)
		return c
	}
	rest = commandOf(c.Program, w, rest, operands)
	c.Args = c.Args[:len(c.Args)-len(rest)]
	for w.Assigns && len(rest) > 0 {
		assign, ok := assignment(rest[0])
		if !ok {
			break
		}
		c.Assigns, rest = append(c.Assigns, assign), rest[1:]
	}
	if w.Feeds {
		s.piped, s.stdin, s.fed = nil, nil, false
		s.placeholder = placeholder(options)
		s.appends = s.placeholder == ""
	}
	switch {
	case len(rest) == 0:
		if s.appends && !w.Feeds && !w.Runner { // the command is among the words that are added
			s.script.Incomplete = true
		}
		if w.Shell && places[w.Place] != Container && (w.Login == "" || options.Has(w.Login)) {
			s.input(c)
		}
	case w.Joins:
		s.code(c, Join(rest))
	default:
		next := len(s.script.Commands)
		s.packaged = w.Package
		innermost := s.run(rest)
		c.Wrapped = s.script.Commands[next]
		return innermost
	}
	return c
}

// commandOf returns the end of args that is a command. The operands are those after the wrapper's own.
func commandOf(program string, w *catalogue.Wrapper, args, operands []Word) []Word {
	after := func(list string, within []Word) []Word {
		at := slices.IndexFunc(within, func(a Word) bool { return Listed(list, a.Value) })
		if at < 0 {
			return nil
		}
		return args[at+1:]
	}
	switch {
	case w.Only:
		return nil
	case w.Dashes:
		return after("--", args)
	case w.Module != "" && catalogue.Of(program).Interpreter: // after a script's name, options are the script's
		return after(w.Module, args[:len(args)-len(operands)])
	case w.Module != "":
		return after(w.Module, args)
	case w.Tools && len(operands) > 0:
		if p := catalogue.Of(operands[0].Value); p.Kind != catalogue.Service && (p.Actions == nil || p.Operands != "") {
			return nil
		}
	}
	return operands
}

// placeholder returns the text that xargs replaces with its input, if any.
func placeholder(options Options) string {
	if text, ok := options.Value("-I -i --replace"); ok {
		return cmp.Or(text.Value, "{}")
	}
	return ""
}

func (s scope) shell(c *Command) {
	args := slices.Clone(c.Args)
	for i, arg := range args {
		if strings.HasPrefix(arg.Value, "+") { // +x and +o NAME are read as -x and -o NAME are
			args[i] = Literal("-"+arg.Value[1:], 0)
		}
	}
	options := Syntax{Valued: "-o -O --rcfile --init-file", Stop: true}.Parse(args)
	switch at := len(args) - len(options.Operands); {
	case options.Has("-c") && at < len(args):
		s.codeAt(c, at)
	case options.Has("-c"): // xargs may add the code
		s.script.Incomplete = true
	case options.Has("--version --help"):
	case at == len(args) || options.Has("-s"):
		s.input(c)
	default:
		s.scriptFile(c, c.Args[at])
	}
}

func (s scope) trap(c *Command) {
	if operands := (Syntax{Stop: true}).Parse(c.Args).Operands; len(operands) > 1 && operands[0].Value != "-" {
		s.codeAt(c, len(c.Args)-len(operands))
	}
}

func (s scope) source(c *Command) {
	if operands := (Syntax{Stop: true}).Parse(c.Args).Operands; len(operands) > 0 {
		s.scriptFile(c, operands[0])
	}
}

// foreignShell gives up on code in a language that is not read.
func (s scope) foreignShell(c *Command) {
	given := slices.ContainsFunc(c.Args, func(a Word) bool { return Listed("/c /k //c", strings.ToLower(a.Value)) })
	options := Syntax{Stop: true}.Parse(c.Args)
	if given || options.Has("-c -C --command --commands") || len(options.Operands) == 0 && s.fedText() != nil {
		s.script.Incomplete = true
	}
}

// rename gives up on a new name for a command: alias g=git, or hash -p /bin/git g.
func (s scope) rename(c *Command) {
	if slices.ContainsFunc(c.Args, func(a Word) bool { return strings.Contains(a.Value, "=") || c.Program == "hash" && a.Value == "-p" }) {
		s.script.Incomplete = true
	}
}

// codeAt reads one of c's arguments as its code.
func (s scope) codeAt(c *Command, at int) {
	text := c.Args[at]
	c.Args = slices.Delete(slices.Clone(c.Args), at, at+1)
	s.code(c, text)
}

func (s scope) code(c *Command, text Word) {
	c.Code = &text
	s.text, s.outer, s.appends = text.Value, c.Code, false
	// Several shells can be fed one heredoc, so the depth alone is no bound.
	if s.script.nested += len(s.text); s.script.nested > maxNested {
		s.script.Incomplete = true
		return
	}
	s.parse()
}

func (s scope) find(c *Command) {
	s.piped, s.stdin, s.fed, s.placeholder = nil, nil, false, "{}"
	args := c.Args
	c.Args = make([]Word, 0, len(args))
	for len(args) > 0 {
		c.Args = append(c.Args, args[0])
		runs := Listed("-exec -execdir -ok -okdir", args[0].Value)
		if args = args[1:]; !runs {
			continue
		}
		end := slices.IndexFunc(args, func(a Word) bool { return a.Value == ";" || a.Value == "+" })
		if end < 0 {
			end = len(args)
		}
		if end > 0 && !s.full() {
			s.run(args[:end])
		}
		args = args[end:]
	}
}
