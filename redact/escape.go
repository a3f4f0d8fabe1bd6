package redact

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// escaping is a way to write characters as sequences that start with lead.
type escaping struct {
	lead byte
	// read decodes the sequence that s starts with, and says how long it is.
	read func(s string) (value string, n int)
}

var (
	backslashes = escaping{'\\', readBackslash}
	colours     = escaping{'\x1b', readColour} // a terminal's, which may lie inside a name or touch a token
	percents    = escaping{'%', readPercent}
)

var shortEscapes = [256]byte{'n': '\n', 'r': '\r', 't': '\t', 'b': '\b', 'f': '\f', '"': '"', '\\': '\\', '/': '/'}

func readBackslash(s string) (string, int) {
	if c := shortEscapes[at(s, 1)]; c != 0 {
		return string([]byte{c}), 2
	}
	if strings.HasPrefix(s, `\x00`) {
		return "\x00", 4
	}
	r, ok := readUnit(s)
	if !ok {
		return s[:1], 1
	}
	if low, ok := readUnit(s[6:]); ok && utf16.DecodeRune(r, low) != utf8.RuneError {
		return string(utf16.DecodeRune(r, low)), 12
	}
	return string(r), 6
}

func readUnit(s string) (rune, bool) {
	if len(s) < 6 || s[:2] != `\u` {
		return 0, false
	}
	n, err := strconv.ParseUint(s[2:6], 16, 16)
	return rune(n), err == nil
}

func readColour(s string) (string, int) {
	if at(s, 1) == '[' {
		if end := len(s) - len(strings.TrimLeft(s[2:], "0123456789;")); is(at(s, end), letter) {
			return "", end + 1
		}
	}
	return " ", 1
}

func readPercent(s string) (string, int) {
	if len(s) < 3 || !all(s[1:3], hexDigit) {
		return s[:1], 1
	}
	n, _ := strconv.ParseUint(s[1:3], 16, 8)
	return string([]byte{byte(n)}), 3
}

func (e escaping) decode(raw string) string {
	i := strings.IndexByte(raw, e.lead)
	if i < 0 {
		return raw
	}
	var b strings.Builder
	b.Grow(len(raw))
	for ; i >= 0; i = strings.IndexByte(raw, e.lead) {
		b.WriteString(raw[:i])
		for raw = raw[i:]; raw != "" && raw[0] == e.lead; {
			if c := shortEscapes[at(raw, 1)]; c != 0 && e.lead == '\\' {
				b.WriteByte(c)
				raw = raw[2:]
				continue
			}
			value, n := e.read(raw)
			b.WriteString(value)
			raw = raw[n:]
		}
	}
	b.WriteString(raw)
	return b.String()
}

// locate moves findings in the decoded text to where they lie in raw, which
// starts at offset base. A sequence is never split.
func (e escaping) locate(found []finding, raw string, base int) {
	ends := make([]*int, 0, 2*len(found))
	for i := range found {
		ends = append(ends, &found[i].from, &found[i].to)
	}
	slices.SortFunc(ends, func(a, b *int) int { return cmp.Compare(*a, *b) })
	i, decoded := 0, 0
	for _, end := range ends {
		for decoded < *end && i < len(raw) {
			value := ahead(raw, i, *end-decoded)
			n := strings.IndexByte(value, e.lead)
			if n == 0 {
				value, n = e.read(raw[i:])
			} else if n > 0 {
				value = value[:n]
			} else {
				n = len(value)
			}
			i, decoded = i+n, decoded+len(value)
		}
		*end = base + i
	}
}
