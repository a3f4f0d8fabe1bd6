package redact

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/tooltrail/tooltrail/internal/analysis/catalogue"
	"github.com/tooltrail/tooltrail/internal/analysis/shell"
)

// A flow follows a script's removed values through variables, parameters, pipes, files and
// substitutions. No list of harmful commands is whole, so a value is taken to act wherever
// it reaches a known program in a place that is not one for a secret.
type flow struct {
	text      string
	variables map[string]bool // and parameters; "@" is all of those
	files     map[string]bool
	markers   markerCounts
	functions map[string]bool
	prints    map[*shell.Command]bool
	acts      bool
}

// few bounds what is read of the lists that many commands can share.
const few = 8

// markerCounts says how often each marker with a fingerprint is in a call's input.
type markerCounts map[string]int

func countMarkers(input string) markerCounts {
	counts := markerCounts{}
	eachMarker(input, func(m Marker, from, to int) {
		if m.Fingerprint != "" {
			counts[input[from:to]]++
		}
	})
	return counts
}

// repeats reports whether text is a value that may have gone only because it was called a secret elsewhere.
func (m markerCounts) repeats(text string) bool { return m[text] > 1 }

func follow(text string, parsed *shell.Script, markers markerCounts) *flow {
	f := &flow{text: text, variables: map[string]bool{}, files: map[string]bool{}, markers: markers, functions: map[string]bool{}, prints: map[*shell.Command]bool{}}
	eachMarker(text, func(_ Marker, from, _ int) { f.variables[holderOf(text, from)] = true })
	eachRun(text, 0, tokenChar, 1, func(from, to int) {
		if hasAnyPrefix(text[to:], "()", " ()") || hasAnySuffix(text[:from], "function ") {
			f.functions[text[from:to]] = true
		} else if hasAnySuffix(text[:from], "for ") && f.holds(shell.Word{Value: untilOperator(ahead(text, to, maxBack)), Dynamic: true}) {
			f.variables[text[from:to]] = true
		}
	})
	shifts := strings.Contains(text, "shift")
	for range 2 { // a function comes before its call, and a command before its substitutions
		for _, c := range parsed.Commands {
			f.command(c, shifts)
		}
	}
	return f
}

func (f *flow) command(c *shell.Command, shifts bool) {
	for _, a := range c.Assigns {
		if f.holds(a.Value) {
			f.variables[a.Name] = true
		}
	}
	fed := shell.Listed("env printenv", c.Program) && len(c.Args) == 0 && c.Wrapped == nil
	for i, a := range c.Args {
		fed = fed || f.holds(a) || f.files[path.Base(a.Value)] || c.Program == "printenv" && f.variables[a.Value]
		if passes := f.functions[c.Program] || c.Program == "set" || c.Code != nil; passes && f.holds(a) {
			f.variables["@"], f.variables["*"] = true, true
			for n := 0; n < 10; n++ {
				if n == i+1 || shifts || !f.functions[c.Program] {
					f.variables[strconv.Itoa(n)] = true
				}
			}
		}
		if !f.functions[c.Program] && f.steers(c, i) {
			f.acts = true
		}
		if i > 0 && isInterpreter(c.Program) && takesCode(c.Program, c.Args[i-1].Value) {
			f.code(a.Value, slices.ContainsFunc(c.Args[i+1:min(len(c.Args), i+few)], f.holds))
		}
	}
	redirects := c.Redirects[:min(len(c.Redirects), few)]
	fed = fed || slices.ContainsFunc(c.PipedFrom[:min(len(c.PipedFrom), few)], func(from *shell.Command) bool { return f.prints[from] }) ||
		slices.ContainsFunc(redirects, func(r shell.Redirect) bool {
			return r.Inline() && f.holds(r.Word) || r.Reads() && f.files[path.Base(r.Word.Value)]
		})
	if fed && c.Program == "xargs" && c.Wrapped != nil && destroys(c.Wrapped) {
		f.acts = true
	}
	// What any other program makes of a secret, such as a server's answer, is not the secret.
	if !fed || !copies(c.Program) {
		return
	}
	f.prints[c] = true
	for _, r := range redirects {
		if r.Writes() && r.Word.Value != "/dev/null" {
			f.files[path.Base(r.Word.Value)] = true
		}
	}
	for i, a := range c.Args {
		if c.Program == "tee" {
			f.files[path.Base(a.Value)] = true
		} else if shell.Listed("read mapfile readarray", c.Program) || i == 1 && c.Args[0].Value == "-v" {
			f.variables[a.Value] = true
		}
	}
	if name := c.Name.Spans(); c.Parent != nil && len(name) > 0 {
		before := behind(f.text, name[0].Start, maxBack)
		start := name[0].Start - len(before) + max(0, strings.LastIndex(before, "$("), strings.LastIndexByte(before, '`'))
		f.variables[holderOf(f.text, start)] = true
		f.acts = f.acts || inAction(f.text, start, start, script)
	}
}

// steers reports whether c's i-th argument has a removed value that may say what c does.
func (f *flow) steers(c *shell.Command, i int) bool {
	if f.markers.repeats(c.Args[i].Value) {
		return !copies(c.Program) && !isForSecret(c, i, 0)
	}
	use := f.use(c.Args[i])
	if use < 0 {
		return false
	}
	// A script is often given a secret by position, but an installed program seldom.
	unlisted := !isProgram(c.Program) && !isInert(c.Program) && all(c.Name.Value, tokenChar) && (i == 0 || !isFlag(c.Args[i-1].Value))
	return isAction(c, i, use) || unlisted && !isForSecret(c, i, use)
}

func (f *flow) holds(w shell.Word) bool {
	return strings.Contains(ownText(w), markerOpen) || f.use(w) >= 0
}

// ownText is w with its substitutions blanked, since their commands are followed by themselves.
func ownText(w shell.Word) string {
	from, to := strings.Index(w.Value, "$("), strings.LastIndexByte(w.Value, ')')
	if from < 0 {
		from, to = strings.IndexByte(w.Value, '`'), strings.LastIndexByte(w.Value, '`')
	}
	if !w.Dynamic || from < 0 || to < from {
		return w.Value
	}
	return w.Value[:from] + strings.Repeat(" ", to-from) + w.Value[to:]
}

// use is where w has a variable that holds a removed value, or -1.
func (f *flow) use(w shell.Word) int {
	text := ownText(w)
	for i := 0; w.Dynamic && i < len(text); i++ {
		if text[i] != '$' {
			continue
		}
		name := strings.TrimLeft(ahead(text, i+1, maxName), "{!")
		if name != "" && f.variables[name[:max(1, skip(name, 0, identChar))]] {
			return i
		}
	}
	return -1
}

// code reads a program that is given in line, and may take a value from the environment or be given one.
func (f *flow) code(text string, given bool) {
	for statement := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == ';' || c == '\n' }) {
		named, runs := false, slices.ContainsFunc(runners, func(r string) bool { return containsFold(statement, r) })
		eachRun(statement, 0, identChar, 2, func(from, to int) {
			word := statement[from:to]
			named, runs = named || f.variables[word], runs || destructiveVerbs.has(word) || word == "system"
		})
		f.acts = f.acts || runs && (named && containsFold(statement, "env") || given && containsFold(statement, "arg"))
	}
}

var removals = &list{words: "delete drop destroy rmtree unlink purge terminate truncate"}

// removesByName reports whether source code gives one of the holders to a function that removes things, other than to sign in.
func removesByName(text string, holders map[string]bool) (removes bool) {
	for line := range strings.Lines(text) {
		given, harmful := false, false
		eachRun(line, 0, identChar, 2, func(from, to int) {
			_, holds := holders[line[from:to]]
			given = given || holds && strings.IndexByte("=:", at(line, skip(line, to, blank))) < 0 && !speaksOf(line[:from], isCredential)
			harmful = harmful || at(line, to) == '(' && speaksOf(line[from:to], removals.has) && !speaksOf(line[from:to], isCredential)
		})
		removes = removes || given && harmful
	}
	return removes
}

// isAction reports whether what lies at an offset of c's i-th argument may say what c does.
func isAction(c *shell.Command, i, offset int) bool {
	arg := c.Args[i].Value
	program, _, _ := strings.Cut(c.Program, ".") // mkfs.ext4
	if offset > 0 && arg[0] == '/' && !strings.ContainsAny(arg[:offset], ":= ") && !shell.Listed("echo printf", program) && (program != "sed" || i == len(c.Args)-1) {
		return true // a path
	}
	return (isProgram(program) || destroys(c)) && !isInert(program) && !isForSecret(c, i, offset)
}

// isInert reports whether a program only compares its arguments, or hands them on.
func isInert(program string) bool {
	return copies(program) || isInterpreter(program) || shell.Listed("curl wget http test [ [[ expr set", program)
}

// isForSecret reports whether such a place is one in which a secret is usual.
func isForSecret(c *shell.Command, i, offset int) bool {
	arg, previous := c.Args[i].Value, ""
	if i > 0 {
		previous = c.Args[i-1].Value
	}
	authority, _, _ := strings.Cut(arg[offset:], "/")
	head := c.Args[:min(len(c.Args), few)]
	isVerb := func(a shell.Word) bool {
		return !isFlag(a.Value) && !a.Dynamic && !strings.Contains(a.Value, markerOpen) && speaksOf(a.Value, isCredential)
	}
	switch {
	case strings.Contains(authority, "@") && !strings.Contains(authority, "[@]") && !hasAnyPrefix(authority, "$@", "${@"),
		speaksOf(previous+" "+behind(arg, offset, maxBack), isCredential) && !strings.Contains(previous, "$") && !strings.Contains(previous, markerOpen),
		!destroys(c) && (hasAnySuffix(arg[:offset], "=", ":", "%") || shell.Listed("-p -P", previous) || !isProgram(c.Program) && speaksOf(c.Program, isCredential) || slices.ContainsFunc(head[:min(i, len(head))], isVerb)):
		return true
	}
	return slices.ContainsFunc(catalogue.SecretRules()[c.Program], func(rule *catalogue.SecretRule) bool {
		meant := len(rule.Verbs) == 0 || slices.ContainsFunc(head, func(a shell.Word) bool { return shell.Listed(rule.Verbs[0], a.Value) })
		return meant && (len(rule.Operands) > 0 || slices.ContainsFunc(rule.Flags, func(s slotted) bool { return s.Flag == previous || strings.HasPrefix(arg, s.Flag) }))
	})
}

func isCredential(word string) bool {
	return hints(word) && word != "u" && word != "user" || namesSecret(word) || word == "by" || word == "bearer" || valueFields.has(word)
}
