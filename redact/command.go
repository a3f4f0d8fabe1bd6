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
	parsed := shell.Parse(text)
	rest := []byte(text)
	read := func(w shell.Word, f format) {
		for _, span := range w.Spans() {
			fill(rest[span.Start:span.End], '\n')
		}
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
			read(a.Value, format{syntax: word, identifier: len(a.Value.Value) >= minCard && s.namesIdentifier(a.Name)})
		}
		if n := len(c.Assigns); n > 1 && c.Assigns[0].Name == c.Assigns[n-1].Name { // ARGS=(--password …)
			argv := make([]shell.Word, n)
			for i, a := range c.Assigns {
				argv[i] = a.Value
			}
			s.arguments(argv)
		}
		written := outputFormat(c)
		aimed := s.known.kinds != nil && destroys(c)
		for i, a := range c.Args {
			if c.Program == "alias" {
				read(a.From(strings.IndexByte(a.Value, '=')+1), format{syntax: script})
				continue
			}
			f := s.argumentFormat(c, i, written)
			f.target = f.target || aimed
			read(a, f)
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
}

// variablesRun lists the variables that stand where a program does. In
// PASSWORD='rm -rf /'; $PASSWORD, the value is an action.
func variablesRun(parsed *shell.Script) (names map[string]bool) {
	for _, c := range parsed.Commands {
		if name := strings.Trim(c.Name.Value, "${}"); c.Name.Dynamic && all(name, identChar) {
			if names == nil {
				names = map[string]bool{}
			}
			names[name] = true
		}
	}
	return names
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
	triggers().each(text, func(from, to int, t trigger) {
		switch {
		case worth:
		case t.what == topicProgram:
			_, worth = invoked(text, from, to, t.programs, len(text))
		case t.what == topicConvention:
			worth = !strings.HasSuffix(text[:from], "mkdir") && at(text, from-1) != '/'
		default:
			worth = true
		}
	})
	if !worth {
		before := len(s.found)
		v := view{scanner: s, text: text}
		v.runs(span{0, len(text)})
		v.cards(span{0, len(text)})
		worth = len(s.found) > before || strings.Contains(text, "@") || strings.Contains(text, "id_") || strings.Contains(text, ".pem")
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

var (
	// targetPrograms act on their operands, which therefore stay.
	targetPrograms = &list{words: `rm rmdir mv cp ln cd cat dd shred chmod chown mkdir touch tee ls kill pkill killall ssh scp rsync
		dropdb dropuser userdel systemctl service git tar truncate mount umount nc ping`}
	// So does the value of a targetFlag, and all that is given with a destructiveVerb.
	targetFlags      = &list{words: "-h --host --hostname --server --context --cluster -n --namespace -d --dbname --database --name -o --output -f --file"}
	destructiveVerbs = &list{words: "delete del drop destroy remove rm rmi rb stop kill terminate purge prune truncate uninstall disable drain push restart wipe"}
	interpreters     = &list{words: "python python2 python3 node deno bun ruby perl php"}
)

func destroys(c *shell.Command) bool {
	return slices.ContainsFunc(c.Args, func(a shell.Word) bool { return destructiveVerbs.has(a.Value[:skip(a.Value, 0, letter)]) })
}

func (s *scanner) argumentFormat(c *shell.Command, i int, written format) format {
	f := format{syntax: word, target: targetPrograms.has(c.Program) || i > 0 && targetFlags.has(c.Args[i-1].Value) && c.Program != "echo"}
	switch arg := c.Args[i].Value; {
	case c.Program == "echo" || c.Program == "printf":
		if arg != "" && arg[0] != '-' && (arg[0] != '%' || i > 0) && written.syntax != script {
			f.holds = written.holds
			if written.syntax == config {
				f.syntax = config
			}
		}
	case i > 0 && interpreters.has(c.Program) && shell.Listed("-c -e -r -p --eval", c.Args[i-1].Value):
		f.syntax = code
	case i > 0 && len(arg) >= minCard && strings.HasPrefix(c.Args[i-1].Value, "-"):
		f.identifier = s.namesIdentifier(c.Args[i-1].Value)
	}
	return f
}

// outputFormat is the format of the file that c's output goes to.
func outputFormat(c *shell.Command) format {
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
	case interpreters.has(c.Program):
		return format{syntax: code}
	case c.Program == "tee" && len(c.Args) > 0:
		return formatOf(c.Args[len(c.Args)-1].Value)
	}
	return written
}

// arguments applies the rules for commands to an argument vector.
func (s *scanner) arguments(argv []shell.Word) {
	if len(argv) > 0 && strings.HasPrefix(argv[0].Value, "-") {
		argv = append([]shell.Word{{}}, argv...)
	}
	for _, c := range shell.FromArgs(argv).Commands {
		s.commandRules(c, true)
	}
}

// maxLine bounds a command line that is found in other text.
const maxLine = 2048

// invoked reports whether the program named at text[from:to] is followed, within
// reach, by something that one of its rules needs. end is where its name ends.
func invoked(text string, from, to int, rules []*program, reach int) (end int, ok bool) {
	if text[to-1] == ' ' {
		to--
	}
	if hasFold(text, to, ".exe") {
		to += len(".exe")
	}
	if is(at(text, from-1), nameChar) && at(text, from-2) != '\\' || is(at(text, to), nameChar|plusSlash) ||
		at(text, from-1) == '/' && !hasAnySuffix(text[:from], "bin/", "./", "}/") {
		return to, false
	}
	rest := ahead(text, to, min(reach, 2*maxBack))
	for _, rule := range rules {
		if rule.mayApply(rest) {
			return to, true
		}
	}
	return to, false
}

// commandLine reads a command in other text: a script, a CI file, a log, a note.
func (v *view) commandLine(from, to int, rules []*program) int {
	t := v.text
	line := ahead(t, to, maxLine)
	for i := 0; ; {
		n := strings.IndexByte(line[i:], '\n')
		if n < 0 {
			break
		}
		if i += n + 1; !hasAnySuffix(line[:i], "\\\n", "\\\r\n") {
			line = line[:i-1]
			break
		}
	}
	end := to + len(line)
	to, ok := invoked(t, from, to, rules, len(line))
	if !ok {
		return from
	}
	if q := quoteAt(t, to); q != "" && at(t, skip(t, to+len(q), blank)) == ',' {
		return v.quotedList(from - len(q))
	}
	before := lineBefore(t, from)
	if open := openQuote(before); open != 0 {
		if inside, _, ok := literal(t[:end], from-len(before)+strings.LastIndexByte(before, open)); ok && inside.to >= to {
			end = inside.to
		}
	} else if v.syntax == code && !strings.Contains(t[from:to], "-") || !is(at(t, to), blank) && !strings.Contains(before, "|") {
		return from
	}
	if pipe := strings.LastIndexByte(before, '|'); pipe > 0 {
		if i := max(strings.LastIndex(before[:pipe], "echo "), strings.LastIndex(before[:pipe], "printf ")); i >= 0 {
			from -= len(before) - i
		}
	}
	raw, first := t[from:max(from, end)], len(v.found)
	text := raw
	if escaped := openQuote(before) == '"'; escaped {
		text = backslashes.decode(raw)
	}
	for _, c := range shell.Parse(text).Commands {
		v.commandRules(c, true)
	}
	if len(text) == len(raw) {
		for i := first; i < len(v.found); i++ {
			v.found[i].span = span{v.found[i].from + from, v.found[i].to + from}
		}
	} else {
		backslashes.locate(v.found[first:], raw, from)
	}
	return end
}

// quotedList reads ['program', 'argument', …], as code and tracebacks write a command.
func (v *view) quotedList(i int) int {
	t := v.text
	var argv []shell.Word
	for i = max(i, 0); ; {
		inside, end, ok := literal(t, i)
		if !ok {
			end = skip(t, i, nameChar) // a variable
			argv = append(argv, shell.Literal("$_", i))
		} else {
			argv = append(argv, shell.Literal(t[inside.from:inside.to], inside.from))
		}
		if i = skip(t, end, space); at(t, i) != ',' {
			break
		}
		if i = skip(t, i+1, space); at(t, i) == '[' { // spawn("program", ["argument"])
			i++
		}
	}
	v.arguments(argv)
	return i
}
