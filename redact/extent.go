package redact

import (
	"strings"

	"github.com/tooltrail/tooltrail/internal/analysis/shell"
)

// Where strings, values and lines end in text that no parser reads.

// quoteAt is the quote that opens or closes a string at i, with the backslashes of an outer string.
func quoteAt(t string, i int) string {
	j := i
	for at(t, j) == '\\' && j < i+7 {
		j++
	}
	if is(at(t, j), quote) {
		return t[i : j+1]
	}
	return ""
}

// literal reads the string that starts at i, with any prefix such as b or r#.
// One that is not closed on its line ends there.
func literal(t string, i int) (inside span, end int, ok bool) {
	if j := skip(t, i, letter); j-i <= 2 && j > i && strings.Trim(t[i:j], "bBrRuUfFNEL") == "" || at(t, i) == '@' {
		i = max(j, i+1)
	}
	q := quoteAt(t, i)
	if q == "" {
		return span{}, i, false
	}
	if triple := q + q + q; strings.HasPrefix(t[i:], triple) {
		if n := strings.Index(ahead(t, i+len(triple), 4096), triple); n >= 0 {
			return span{i + len(triple), i + len(triple) + n}, i + n + 2*len(triple), true
		}
	}
	from := i + len(q)
	for i = from; i < len(t) && !is(t[i], newline); i++ {
		if t[i] == q[0] && strings.HasPrefix(t[i:], q) {
			if q != "'" || at(t, i+1) != '\'' || i == from {
				return span{from, i}, i + len(q), true
			}
			i++ // SQL and YAML double a quote
		} else if t[i] == '\\' && !is(at(t, i+1), newline) {
			i++
		}
	}
	return span{from, i}, i, true
}

// openQuote is the quote that is open at the end of line, or 0.
func openQuote(line string) (open byte) {
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '\\':
			i++
		case c == open:
			open = 0
		case open == 0 && is(c, quote) && (c != '\'' || !is(at(line, i-2), letter) || !is(at(line, i-1), letter)):
			open = c
		}
	}
	return open
}

// startsLine reports whether a name that follows before is the first thing on
// its line, but for line numbers, list marks and the like.
func startsLine(before string) bool {
	before = strings.TrimRight(before, " \t\"'")
	return !has(before, letter) && !strings.ContainsAny(before, "({,") || hasAnySuffix(before, "export")
}

// lineEnd is the end of the line's text from i on, without a comment.
func (v *view) lineEnd(i int) int {
	line := ahead(v.text, i, maxBack)
	line = line[:until(line, 0, newline)]
	for _, stop := range [...]string{" #", "\t#", `\n`} {
		line, _, _ = strings.Cut(line, stop)
	}
	return i + len(strings.TrimRight(line, " \t"))
}

// valueEnd is where an unquoted value ends in running text. prev is the byte before its name.
func valueEnd(t string, from int, prev byte) int {
	i := from
scan:
	for ; i < len(t) && !is(t[i], space); i++ {
		switch c := t[i]; c {
		case '"', '\'', '`':
			if !is(at(t, i+1), alnum) || c == '`' {
				break scan
			}
		case '\\':
			if strings.IndexByte("nr\"'\\", at(t, i+1)) >= 0 {
				break scan
			}
		case '&', ';', ',', '|', '#':
			if nextPair(t, i) || c == '&' && at(t, i+1) == '&' || (prev == '?' || prev == '&') && (c == '&' || c == '#') || (c == ';' || c == '|') && startsCommand(ahead(t, i+1, 16)) {
				break scan
			}
		case '@':
			if isHost(t[i+1:skip(ahead(t, 0, i+maxBack), i+1, nameChar)]) && i > from {
				break scan
			}
		case 0xe3, 0xef: // the punctuation of Chinese and Japanese
			if hasAnyPrefix(t[i:], "，", "。", "；", "、", "）", "（") {
				break scan
			}
		case ')': // the end of a Markdown image
			if hasAnyPrefix(t[i:], ")](") {
				break scan
			}
		case '<':
			if at(t, i+1) == '/' {
				break scan
			}
		case '$':
			if i > from && at(t, i+1) == '(' {
				break scan
			}
		}
	}
	for i > from+1 && (strings.IndexByte(",;", t[i-1]) >= 0 || strings.IndexByte(")]}>", t[i-1]) >= 0 && !strings.ContainsAny(ahead(t, from, min(i-from, maxBack)), "([{<")) {
		i--
	}
	return i
}

// startsCommand reports whether text, after an operator, looks like a command and not like more of a password.
func startsCommand(text string) bool {
	end := skip(text, 0, lower)
	return hasAnyPrefix(text, "./", "/bin", "/usr", "~/", "|") || end >= 2 && end <= 8 && (at(text, end) == ' ' || shell.IsShell(text[:end]))
}

// nextPair reports whether a separator at i is followed by another name and value.
func nextPair(t string, i int) bool {
	if strings.IndexByte("&;, ", at(t, i)) < 0 {
		return false
	}
	rest := strings.TrimPrefix(strings.TrimPrefix(ahead(t, i+1, 48), "amp;"), " ")
	end := skip(rest, 0, nameChar)
	if t[i] == ';' {
		end = skip(rest, 0, nameChar|blank)
	}
	return end > 0 && at(rest, end) == '=' && is(rest[0], letter|underscore) && (end < 6 || t[i] == ' ' || oddness(rest[:end]) < 55) || end == 0 && is(at(rest, 0), quote) && t[i] == ','
}
