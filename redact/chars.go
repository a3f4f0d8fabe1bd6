package redact

import (
	"strings"
	"sync"
)

// class is a set of kinds of bytes.
type class uint16

const (
	lower class = 1 << iota
	upper
	digit
	hexDigit
	underscore
	dash
	dot
	plusSlash
	blank // space and tab
	newline
	quote
	symbol // what else passwords are made of
	high   // part of a multi-byte character

	letter     = lower | upper
	alnum      = letter | digit
	identChar  = alnum | underscore
	tokenChar  = identChar | dash
	nameChar   = tokenChar | dot
	base64Char = alnum | plusSlash
	runChar    = tokenChar | plusSlash
	space      = blank | newline
)

var classes = func() (t [256]class) {
	for c, members := range map[class]string{
		lower: "abcdefghijklmnopqrstuvwxyz", upper: "ABCDEFGHIJKLMNOPQRSTUVWXYZ", digit: "0123456789",
		hexDigit: "0123456789abcdefABCDEF", underscore: "_", dash: "-", dot: ".", plusSlash: "+/",
		blank: " \t", newline: "\r\n", quote: "\"'`", symbol: "!@#$%^&*?;|:=~",
	} {
		for i := range len(members) {
			t[members[i]] |= c
		}
	}
	for i := 128; i < 256; i++ {
		t[i] = high
	}
	return t
}()

func is(b byte, c class) bool { return classes[b]&c != 0 }

// at is text[i], or a newline past either end.
func at(text string, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return '\n'
}

// skip is the first offset from i on whose byte is not in c.
func skip(text string, i int, c class) int {
	for i < len(text) && is(text[i], c) {
		i++
	}
	return i
}

// until is the first offset from i on whose byte is in c.
func until(text string, i int, c class) int {
	for i < len(text) && !is(text[i], c) {
		i++
	}
	return i
}

// maxBack bounds every look backwards, which keeps a scan linear.
const maxBack = 256

// skipBack is the start of the bytes in c that end at i.
func skipBack(text string, i int, c class) int {
	for stop := max(0, i-maxBack); i > stop && is(text[i-1], c); {
		i--
	}
	return i
}

func all(text string, c class) bool { return skip(text, 0, c) == len(text) }
func has(text string, c class) bool { return until(text, 0, c) < len(text) }

// worded reports whether text holds anything but punctuation and masks.
func worded(text string) bool { return has(text, alnum|high) }

func ahead(text string, i, n int) string  { return text[min(i, len(text)):min(i+n, len(text))] }
func behind(text string, i, n int) string { return text[max(0, i-n):i] }

// lineBefore is the part of the line that precedes i.
func lineBefore(text string, i int) string {
	before := behind(text, i, maxBack)
	return before[strings.LastIndexByte(before, '\n')+1:]
}

// hasFold reports whether the lower-case word lies at text[i:], in any case.
func hasFold(text string, i int, word string) bool {
	if i < 0 || i+len(word) > len(text) {
		return false
	}
	for j := range len(word) {
		if toLower(text[i+j]) != word[j] {
			return false
		}
	}
	return true
}

func containsFold(text, word string) bool {
	for i := 0; i+len(word) <= len(text); i++ {
		if text[i]|0x20 == word[0]|0x20 && hasFold(text, i, word) {
			return true
		}
	}
	return false
}

// toLower has no branch, which would often be mispredicted.
func toLower(c byte) byte { return c + byte(classes[c]&upper/upper)*('a'-'A') }

// fold is the letters and digits of name, in lower case.
func fold(name string) string {
	out := make([]byte, 0, len(name))
	for i := range len(name) {
		if is(name[i], alnum) {
			out = append(out, toLower(name[i]))
		}
	}
	return string(out)
}

// list is a fixed set of lower-case words, separated by white space. It is
// indexed on first use, so that a table costs nothing at start-up.
type list struct {
	words string
	once  sync.Once
	set   map[string]bool
	sizes [32]uint32 // a bit for the size of each word, by its first letter; most look-ups end there
}

// has ignores case.
func (l *list) has(word string) bool {
	l.once.Do(func() {
		l.set = make(map[string]bool, len(l.words)/6)
		for w := range strings.FieldsSeq(l.words) {
			l.set[w] = true
			l.sizes[w[0]%32] |= 1 << (len(w) % 32)
		}
	})
	var buf [32]byte
	if word == "" || len(word) > len(buf) || l.sizes[word[0]%32]>>(len(word)%32)&1 == 0 {
		return false
	}
	for i := range len(word) {
		buf[i] = toLower(word[i])
	}
	return l.set[string(buf[:len(word)])]
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	for _, p := range prefixes {
		if hasFold(text, 0, p) {
			return true
		}
	}
	return false
}

func hasAnySuffix(text string, suffixes ...string) bool {
	for _, s := range suffixes {
		if hasFold(text, len(text)-len(s), s) {
			return true
		}
	}
	return false
}
