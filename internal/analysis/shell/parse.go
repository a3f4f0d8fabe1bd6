package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Parse lists the commands of src, in time linear in its length. It never
// fails: quotes and blocks left open are closed at the end, and after a syntax
// error the remaining lines are read one at a time.
func Parse(src string) *Script {
	script := &Script{}
	if len(src) > maxSource {
		src, script.Incomplete, script.Overrun = src[:maxSource], true, true
	}
	script.source = src
	(&scope{script: script, text: src}).parse()
	return script
}

// FromArgs lists the commands of an argument vector that no shell reads, such
// as a JSON array. Its words come from Literal.
func FromArgs(argv []Word) *Script {
	script := &Script{}
	(&scope{script: script}).run(argv)
	return script
}

// scope is some text being read and what surrounds its commands.
type scope struct {
	script *Script
	text   string
	outer  *Word // the word that text is the value of; nil for the source

	wrapper, parent   *Command
	place             Place
	target            string
	piped             []*Command
	stdin             *Word
	fed               bool   // standard input comes from a command that piped does not list
	placeholder       string // what find or xargs replaces
	appends           bool   // xargs adds words to the command
	packaged          bool   // the next command is named as a package
	wrappers, nesting int
}

func (s *scope) parse() {
	done, ok := s.statements()
	if ok {
		return
	}
	s.script.Incomplete = true
	whole := s.outer
	if whole == nil {
		whole = &Word{Value: s.text}
	}
	for line := range strings.Lines(s.text[done:]) {
		s.script.lines++
		if s.script.lines > maxLines {
			return
		}
		word := whole.Slice(done, done+len(line))
		done += len(line)
		one := *s
		one.text, one.outer = line, &word
		one.statements()
	}
}

// statements reads up to the first error, and says how far that was.
func (s *scope) statements() (done int, ok bool) {
	if s.full() || s.script.structure >= maxAllStructure {
		s.script.Overrun = true
		return len(s.text), false
	}
	t := read(s.text, min(maxStructure, maxAllStructure-s.script.structure))
	s.script.structure += t.structure
	if t.closed || t.read < len(s.text) {
		s.script.Overrun = s.script.Overrun || t.read < len(s.text)
		s.text, s.script.Incomplete = s.text[:t.read], true
	}
	stmts, err := t.stmts, t.err
	if err != nil && len(stmts) > 0 {
		stmts = stmts[:len(stmts)-1]
	}
	for _, stmt := range stmts {
		s.statement(stmt)
	}
	if err != nil && len(t.stmts) > 0 {
		done = min(int(t.stmts[len(stmts)].Pos().Offset()), len(s.text))
	}
	return done, err == nil
}

func (s *scope) full() bool {
	if len(s.script.Commands) < maxCommands && s.nesting < maxNesting {
		return false
	}
	s.script.Incomplete, s.script.Overrun = true, true
	return true
}

func (s *scope) add() *Command {
	c := &Command{Wrapper: s.wrapper, Parent: s.parent, Place: s.place, Target: s.target, PipedFrom: s.piped, stdin: s.stdin, fed: s.fed}
	s.script.piped += len(s.piped)
	if len(s.piped) > 1 && s.script.piped > maxPiped {
		c.PipedFrom, s.script.Incomplete = s.piped[len(s.piped)-1:], true
	}
	s.script.Commands = append(s.script.Commands, c)
	return c
}

func (s scope) statement(stmt *syntax.Stmt) {
	if s.nesting++; stmt == nil || s.full() {
		return
	}
	around := s
	redirects := s.redirects(stmt.Redirs)
	first := len(s.script.Commands)
	owner := s.parent
	switch cmd := stmt.Cmd.(type) {
	case *syntax.CallExpr:
		argv := make([]Word, len(cmd.Args))
		for i, arg := range cmd.Args {
			argv[i] = s.word(arg, bare)
		}
		owner = s.run(argv)
		if expanded, ok := s.expandBraces(cmd.Args, argv); ok {
			s.runDerived(expanded)
		}
		c := s.script.Commands[first]
		if len(cmd.Assigns) > 0 {
			c.Assigns = append(s.assigns(c, cmd.Assigns), c.Assigns...)
		}
		c.Redirects = redirects
		for _, assign := range cmd.Assigns {
			around.substitutions(assign, owner)
		}
		for i, arg := range cmd.Args {
			if argv[i].Dynamic {
				around.substitutions(arg, owner)
			}
		}
	case *syntax.DeclClause:
		owner = s.add()
		owner.Name = s.word(&syntax.Word{Parts: []syntax.WordPart{cmd.Variant}}, bare)
		owner.Program, owner.Assigns, owner.Redirects = cmd.Variant.Value, s.assigns(owner, cmd.Args), redirects
		around.substitutions(cmd, owner)
	default:
		if binary, ok := cmd.(*syntax.BinaryCmd); ok {
			s.chain(binary)
		} else if cmd != nil {
			s.substitutions(cmd, s.parent)
		}
		if len(redirects) > 0 {
			owner = s.add()
			owner.Redirects = redirects
		}
	}
	for i, r := range stmt.Redirs {
		if redirects[i].Word.Dynamic {
			around.substitutions(r, owner)
		}
	}
}

// chain reads "a && b | c", whose tree is as deep as it is long, in a loop.
func (s *scope) chain(last *syntax.BinaryCmd) {
	links := append(make([]*syntax.BinaryCmd, 0, 8), last)
	for {
		left := links[len(links)-1].X
		next, ok := left.Cmd.(*syntax.BinaryCmd)
		if !ok || len(left.Redirs) > 0 {
			break
		}
		links = append(links, next)
	}
	start := len(s.script.Commands)
	s.statement(links[len(links)-1].X)
	for _, link := range slices.Backward(links) {
		stage, end := *s, len(s.script.Commands)
		if link.Op == syntax.Pipe || link.Op == syntax.PipeAll {
			stage.piped, stage.stdin, stage.fed = s.script.Commands[start:end:end], nil, start == end
		}
		start = end
		stage.statement(link.Y)
	}
}

// substitutions reads the statements under node; those in substitutions get parent.
func (s scope) substitutions(node syntax.Node, parent *Command) {
	depth := 0
	syntax.Walk(node, func(n syntax.Node) bool {
		var stmts []*syntax.Stmt
		fed := s.fed || s.stdin != nil || len(s.piped) > 0
		switch n := n.(type) {
		case nil:
			depth--
			return true
		case *syntax.Stmt:
			s.statement(n)
			return false
		case *syntax.CmdSubst:
			stmts = n.Stmts
		case *syntax.ProcSubst:
			stmts, fed = n.Stmts, fed || n.Op == syntax.CmdOut
		default:
			if depth >= maxNesting {
				s.script.Incomplete = true
				return false
			}
			depth++
			return true
		}
		// What an outer shell expands is listed there, once.
		if from, to := bounds(n, s.text); s.outer == nil || !s.outer.Slice(from, min(from+1, to)).Dynamic {
			inner := s
			inner.parent, inner.piped, inner.stdin, inner.fed = parent, nil, nil, fed
			for _, stmt := range stmts {
				inner.statement(stmt)
			}
		}
		return false
	})
}

// redirects converts a statement's redirects and notes its inline input.
func (s *scope) redirects(redirs []*syntax.Redirect) []Redirect {
	if len(redirs) == 0 {
		return nil
	}
	out := make([]Redirect, len(redirs))
	for i, r := range redirs {
		out[i] = Redirect{Op: r.Op.String(), Word: s.word(r.Word, bare)}
		if r.N != nil {
			out[i].FD = r.N.Value
		}
		if r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc {
			out[i].Word = s.heredoc(r, out[i].Word.Value)
		}
		switch {
		case r.N != nil && r.N.Value != "0":
		case out[i].Inline():
			s.stdin = &out[i].Word
		case r.Op == syntax.DplIn && out[i].Word.Value != "-", out[i].Reads() && isStream(out[i].Word):
			s.stdin, s.fed = nil, true
		}
	}
	return out
}

func (s *scope) heredoc(r *syntax.Redirect, delimiter string) Word {
	q := heredoc
	if from, to := bounds(r.Word, s.text); s.text[from:to] != delimiter {
		q = verbatim
	}
	body := s.word(r.Hdoc, q)
	// The parser's last literal runs over the closing delimiter.
	last := strings.LastIndexByte(body.Value, '\n') + 1
	if strings.Trim(body.Value[last:], "\t\r") == delimiter {
		body = body.Slice(0, last)
	}
	return body
}

// assigns converts assignments. Other words among them, as in "export -n X", become c's arguments.
func (s *scope) assigns(c *Command, assigns []*syntax.Assign) []Assign {
	out := make([]Assign, 0, len(assigns))
	for _, a := range assigns {
		value := s.word(a.Value, bare)
		switch {
		case a.Name != nil && a.Array != nil:
			for _, elem := range a.Array.Elems {
				out = append(out, Assign{a.Name.Value, s.word(elem.Value, bare)})
			}
		case a.Name != nil && !a.Naked:
			out = append(out, Assign{a.Name.Value, value})
		case a.Name != nil:
			c.Args = append(c.Args, s.word(&syntax.Word{Parts: []syntax.WordPart{a.Name}}, bare))
		default:
			if assign, ok := assignment(value); ok {
				out = append(out, assign)
			} else {
				c.Args = append(c.Args, value)
			}
		}
	}
	return out
}

func assignment(w Word) (Assign, bool) {
	name, _, ok := strings.Cut(w.Value, "=")
	if !ok || !syntax.ValidName(name) {
		return Assign{}, false
	}
	return Assign{name, w.From(len(name) + 1)}, true
}
