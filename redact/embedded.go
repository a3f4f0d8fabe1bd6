package redact

import (
	"strings"

	"github.com/tooltrail/tooltrail/internal/analysis/shell"
)

// Commands in other text: a script, a CI file, a log, an error, a note.

// maxLine bounds one.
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
		if mayApply(rule, rest) {
			return to, true
		}
	}
	return to, false
}

// commandEnd is the end of the line at i, with the lines that continue it.
func commandEnd(t string, i int) int {
	line := ahead(t, i, maxLine)
	for end := 0; ; {
		n := strings.IndexByte(line[end:], '\n')
		if n < 0 {
			return i + len(line)
		}
		if end += n + 1; !hasAnySuffix(line[:end], "\\\n", "\\\r\n") {
			return i + end - 1
		}
	}
}

// commandLine reads a command that starts with a listed program.
func (v *view) commandLine(from, to int, rules []*program) int {
	t := v.text
	end := commandEnd(t, to)
	to, ok := invoked(t, from, to, rules, end-to)
	if !ok {
		return from
	}
	if q := quoteAt(t, to); at(t, skip(t, to+len(q), blank)) == ',' && (q != "" || v.syntax == config) {
		return v.quotedList(skipBack(t, from, nameChar|plusSlash) - len(q))
	}
	before := lineBefore(t, from)
	if openQuote(before) == 0 && (v.syntax == code && !strings.Contains(t[from:to], "-") || !is(at(t, to), blank) && !strings.Contains(before, "|")) {
		return from
	}
	return v.parseLine(from, end, true)
}

// shownCommand reads a command of any program, after the words with which errors, traces and prompts show one.
func (v *view) shownCommand(from, to int) int {
	t := v.text
	to = skip(t, to, blank)
	name := skip(t, to, nameChar|plusSlash)
	if v.syntax == code || v.syntax == word || name == to || at(t, name) != ' ' || is(t[to], upper) || t[from+1] == '#' && !isProgram(t[to:name]) {
		return from
	}
	return v.parseLine(to, commandEnd(t, to), !containsFold(t[from:to], "failed") && t[from+1] != '+' && t[from+1] != '$')
}

// parseLine applies the rules for commands to text[from:end], or up to the end of the string that it lies in.
func (v *view) parseLine(from, end int, loose bool) int {
	t := v.text
	before := lineBefore(t, from)
	open := openQuote(before)
	if open != 0 {
		if inside, _, ok := literal(t[:end], from-len(before)+strings.LastIndexByte(before, open)); ok && inside.to > from {
			end = inside.to
		}
	}
	if pipe := strings.LastIndexByte(before, '|'); pipe > 0 {
		if i := max(strings.LastIndex(before[:pipe], "echo "), strings.LastIndex(before[:pipe], "printf ")); i >= 0 {
			from -= len(before) - i
		}
	}
	raw, first := t[from:max(from, end)], len(v.found)
	text := raw
	if open == '"' {
		text = backslashes.decode(raw)
	}
	for _, c := range shell.Parse(text).Commands {
		v.commandRules(c, loose)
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

// argumentList reads the list in which an item that is a flag follows i: in brackets, or YAML's.
func (v *view) argumentList(i int) int {
	t := v.text
	if t[i] == ',' {
		start := max(v.done[topicList], i-maxBack)
		open := strings.LastIndexAny(t[start:i], "[{(")
		if open < 0 || !is(at(t, i-1), quote) {
			return i
		}
		return v.quotedList(skip(t, start+open+1, space))
	}
	if !all(lineBefore(t, i), blank) {
		return i
	}
	for range 8 { // up to the list's first item
		above := skipBack(t, i, space)
		above = skip(t, above-len(lineBefore(t, above)), blank)
		if above < v.done[topicList] || !strings.HasPrefix(t[above:], "- ") {
			break
		}
		i = above
	}
	var argv []shell.Word
	for strings.HasPrefix(t[i:], "- ") && len(argv) < maxArguments {
		item, _, ok := literal(t, i+2)
		if !ok {
			item = span{i + 2, max(i+2, v.lineEnd(i+2))}
		}
		if text := t[item.from:item.to]; ok || !strings.Contains(text+" ", ": ") {
			argv = append(argv, shell.Literal(text, item.from))
		}
		i = skip(t, until(t, i, newline), space)
	}
	v.arguments(argv)
	return i
}

// quotedList reads ['program', 'argument', …], as code and tracebacks write a command.
func (v *view) quotedList(i int) int {
	t := v.text
	var argv []shell.Word
	for i = max(i, 0); ; {
		inside, end, ok := literal(t, i)
		if !ok && v.syntax == config {
			end = i + strings.IndexAny(ahead(t, i, maxBack)+",", ", ]\n")
			argv = append(argv, shell.Literal(t[i:end], i))
		} else if !ok {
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
