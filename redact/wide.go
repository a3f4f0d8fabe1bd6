package redact

import "strings"

// isWide reports whether text holds UTF-16 or UTF-32, in which every other byte of ASCII is a NUL.
func isWide(text, nul string) bool {
	for {
		i := strings.Index(text, nul)
		if i < 0 {
			return false
		}
		if text = text[i+len(nul):]; len(text) > 1 && is(text[0], nameChar) && strings.HasPrefix(text[1:], nul) {
			return true
		}
	}
}

var nuls = escaping{0, readNULs}

// readNULs drops the NULs between wide characters. Any others separate lines.
func readNULs(s string) (string, int) {
	n := len(s) - len(strings.TrimLeft(s, "\x00"))
	if at(s, n+1) == 0 || len(s)-n <= 1 {
		return "", n
	}
	return "\n", n
}

// wide scans text without its NULs. In wide text other scripts cannot be read, so
// beside them every word that may be a secret goes.
func (s *scanner) wide(text string, f format) {
	narrow, before := nuls.decode(text), len(s.found)
	s.scan(narrow, f)
	if v := (view{scanner: s, text: narrow}); has(narrow, high) && !s.namesOnly && isWide(text, "\x00") {
		for i := until(narrow, 0, alnum); i < len(narrow); i = until(narrow, i, alnum) {
			word := v.proseWord(i)
			if text := narrow[word.from:word.to]; likely(text) && !placeholder(text) {
				v.add(word.from, word.to, kindSecret, ruleNearby)
			}
			i = max(word.to, i+1)
		}
	}
	nuls.locate(s.found[before:], text, 0)
}
