package redact

import (
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/analysis/shell"
)

// command scans shell text word by word, so that no secret can reach past its
// word and hide an action.
func (s *scanner) command(text string) {
	if !s.worthParsing(text) {
		return
	}
	s.depth++
	defer func() { s.depth-- }()
	parsed, first := shell.Parse(text), len(s.found)
	rest := []byte(text)
	read := func(w shell.Word, f format) {
		blankOut(rest, w)
		s.scanWord(w, f)
	}
	var scripts map[string]bool // heredocs whose commands are listed themselves
	for _, c := range parsed.Commands {
		if c.Code != nil && c.Stdin() != nil {
			if scripts == nil {
				scripts = map[string]bool{}
			}
			scripts[c.Code.Value] = true
		}
	}
	run := variablesRun(parsed)
	for _, c := range parsed.Commands {
		s.commandRules(c, false)
		read(c.Name, format{syntax: word, target: true})
		for _, a := range c.Assigns {
			if run[a.Name] && has(a.Value.Value, blank) {
				read(a.Value, format{syntax: script})
				continue
			}
			s.assignment(a)
			read(a.Value, format{syntax: word, setting: s.isSetting(a.Name), identifier: len(a.Value.Value) >= minCard && s.namesIdentifier(a.Name)})
		}
		if n := len(c.Assigns); n > 1 && c.Assigns[0].Name == c.Assigns[n-1].Name { // ARGS=(--password …)
			argv := make([]shell.Word, n)
			for i, a := range c.Assigns {
				argv[i] = a.Value
			}
			s.arguments(argv)
		}
		written := writtenFormat(c)
		harms := s.known.kinds != nil && destroys(c) && c.Program != "curl"
		aimed := s.known.kinds != nil && (destroys(c) || len(c.Args) > 0 && c.Args[0].Value == "install")
		for i, a := range c.Args {
			if c.Program == "alias" {
				read(a.From(strings.IndexByte(a.Value, '=')+1), format{syntax: script})
				continue
			}
			f := s.argumentFormat(c, i, written)
			f.target = f.target || aimed && (i == 0 || !isFlag(c.Args[i-1].Value)) || harms && i > 0 && aims(c.Args[i-1].Value)
			f.target = f.target || s.known.kinds[a.Value] != "" && !opaque(a.Value) && !striking(a.Value) && isAction(c, i, 0)
			s.namesOnly = isFileTool(c.Program)
			read(a, f)
			s.namesOnly = false
		}
		for _, r := range c.Redirects {
			if !r.Inline() {
				read(r.Word, format{syntax: word, target: true})
			} else if !scripts[r.Word.Value] {
				read(r.Word, inputFormat(c, written))
			}
		}
	}
	// What is left: comments, loops' lists, defaults in ${…}, and lines that did not parse.
	s.plain(string(rest), format{})
	if parsed.Incomplete || len(s.patterns) > 0 {
		s.acrossWords(text, parsed.Incomplete)
	}
	s.spare(first, text, run, script)
}

func blankOut(text []byte, w shell.Word) {
	for _, span := range w.Spans() {
		fill(text[span.Start:span.End], '\n')
	}
}

func (s *scanner) assignment(a shell.Assign) {
	(&reading{scanner: s}).take(a.Name, s.classify(a.Name), a.Value, ruleName)
}

// acrossWords runs the rules on a command's raw text: the user's patterns, which
// may span words, and all others if the parse cannot be trusted. A value then
// ends at an operator.
func (s *scanner) acrossWords(text string, everything bool) {
	before := len(s.found)
	if everything {
		s.plain(text, format{})
	} else {
		(&view{scanner: s, text: text}).userPatterns()
	}
	kept := s.found[:before]
	for _, f := range s.found[before:] {
		if f.rule == rulePattern || f.rule != ruleSpread && !strings.ContainsAny(text[f.from:f.to], "`;|&\n") && !strings.Contains(text[f.from:f.to], "$(") {
			kept = append(kept, f)
		}
	}
	s.found = kept
}

// worthParsing reports whether any rule could fire. Most commands end here.
func (s *scanner) worthParsing(text string) bool {
	worth := s.known.kinds != nil || len(s.patterns)+len(s.keys) > 0 || strings.Contains(text, `$'`) ||
		strings.Contains(text, "|") && (strings.Contains(text, "echo ") || strings.Contains(text, "printf "))
	heredoc := strings.Contains(text, "<<")
	triggers().each(text, func(from, to int, t trigger) {
		switch {
		case worth:
		case t.what == topicProgram:
			_, worth = invoked(text, from, to, t.programs, len(text))
		case t.what == topicShown, t.what == topicList:
			worth = heredoc
		case t.what == topicConvention:
			worth = !strings.HasSuffix(text[:from], "mkdir") && at(text, from-1) != '/'
		default:
			worth = true
		}
	})
	if !worth {
		before := len(s.found)
		v := view{scanner: s, text: text}
		eachCandidate(text, span{0, len(text)}, script, func(span, candidate) { worth = true })
		v.runs(span{0, len(text)})
		v.cards(span{0, len(text)})
		worth = worth || len(s.found) > before || strings.Contains(text, "@") || strings.Contains(text, "id_") || strings.Contains(text, ".pem")
		s.found = s.found[:before]
	}
	return worth
}

// scanWord runs the text rules on the value of a word.
func (s *scanner) scanWord(w shell.Word, f format) {
	if len(w.Value) < minSpread && f.holds == anything {
		return
	}
	before := len(s.found)
	s.scan(w.Value, f)
	if len(s.found) == before {
		return
	}
	inner := append([]finding(nil), s.found[before:]...)
	s.found = s.found[:before]
	for _, f := range inner {
		s.takeWord(w.Slice(f.from, f.to), f)
	}
}

// takeWord reports the literal text of w. Around an expansion, only what looks like a secret goes.
func (s *scanner) takeWord(w shell.Word, f finding) {
	if !w.Dynamic {
		for _, where := range w.Spans() {
			s.report(span{where.Start, where.End}, f.value, f.kind, f.rule)
		}
		return
	}
	for _, part := range w.Literals() {
		if f.value = part.Value; (likely(f.value) || len(f.value) >= 9 && all(f.value, letter)) && !isPath(f.value) || f.rule == ruleKey {
			s.takeWord(part, f)
		}
	}
}

// targetFlags say what a command acts on.
var targetFlags = &list{words: "-h --host --hostname --server --context --cluster -n --namespace -d --dbname --database --name -o --output -f --file"}

// aims reports whether a flag of a destructive command may say what is destroyed.
func aims(flag string) bool {
	return targetFlags.has(flag) || isFlag(flag) && len(flag) > 2 && !speaksOf(flag, namesSecret) && !hasAnySuffix(flag, "user", "header", "creds")
}

func destroys(c *shell.Command) bool {
	return slices.ContainsFunc(c.Args[:min(len(c.Args), 32)], func(a shell.Word) bool { return isDestructive(a.Value) })
}

func (s *scanner) argumentFormat(c *shell.Command, i int, written format) format {
	f := format{syntax: word, target: isFileTool(c.Program) || isAimed(c.Program) || i > 0 && targetFlags.has(c.Args[i-1].Value) && c.Program != "echo"}
	switch arg := c.Args[i].Value; {
	case c.Program == "echo" || c.Program == "printf":
		if arg != "" && arg[0] != '-' && (arg[0] != '%' || i > 0) && written.syntax != script {
			f.holds = written.holds
			if written.syntax == config {
				f.syntax = config
			}
		}
	case i > 0 && isInterpreter(c.Program) && takesCode(c.Program, c.Args[i-1].Value):
		f.syntax = code
	case i > 0 && len(arg) >= minCard && strings.HasPrefix(c.Args[i-1].Value, "-"):
		f.identifier = s.namesIdentifier(c.Args[i-1].Value)
	}
	return f
}

// writtenFormat is the format of the file that c's output goes to.
func writtenFormat(c *shell.Command) format {
	for ; c != nil; c = c.Wrapper {
		for _, r := range c.Redirects[:min(len(c.Redirects), 8)] {
			if r.Writes() && r.FD != "2" && r.Word.Value != "/dev/null" {
				return formatOf(r.Word.Value)
			}
		}
	}
	return format{}
}

// inputFormat is the format of a heredoc given to c, whose output has the format written.
func inputFormat(c *shell.Command, written format) format {
	for c.Wrapped != nil {
		c = c.Wrapped
	}
	switch {
	case isInterpreter(c.Program):
		return format{syntax: code}
	case c.Program == "tee" && len(c.Args) > 0:
		return formatOf(c.Args[len(c.Args)-1].Value)
	}
	return written
}

// arguments applies the rules for commands to an argument vector.
func (s *scanner) arguments(argv []shell.Word) {
	if len(argv) > 0 && argv[0].Value == "CMD" { // a health check
		argv = argv[1:]
	}
	if len(argv) > 0 && strings.HasPrefix(argv[0].Value, "-") {
		argv = append([]shell.Word{{}}, argv...)
	}
	for _, c := range shell.FromArgs(argv).Commands {
		s.commandRules(c, true)
	}
}
