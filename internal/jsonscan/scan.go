// Package jsonscan reads JSON that may be cut, broken or huge, which no library does,
// and rewrites it as valid JSON within bounds.
package jsonscan

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A Scanner splits JSON without decoding it. Unlike a strict decoder it gets
// past what we do not keep at memory speed, whatever its depth, and still gives
// the fields before a cut or a flaw.
type Scanner struct {
	Src    []byte
	Pos    int
	Broken bool // the input is not valid JSON
}

// Peek returns the next byte that is not white space, or 0 at the end.
func (s *Scanner) Peek() byte {
	for ; s.Pos < len(s.Src); s.Pos++ {
		if c := s.Src[s.Pos]; c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

// Eat passes over c, if that comes next.
func (s *Scanner) Eat(c byte) bool {
	if s.Peek() != c {
		return false
	}
	s.Pos++
	return true
}

// quoted returns the string at pos with its quotes, or the rest if it never ends.
func (s *Scanner) quoted() []byte {
	start := s.Pos
	for i, src := start+1, s.Src; i < len(src); i++ {
		// Escaped quotes come close together, and then a call to IndexByte costs more than it saves.
		if i = nearQuote(src, i); i < len(src) && src[i] != '"' {
			n := bytes.IndexByte(src[i:], '"')
			if i += n; n < 0 {
				break
			}
		} else if i == len(src) {
			break
		}
		escapes := 0
		for src[i-1-escapes] == '\\' {
			escapes++
		}
		if escapes%2 == 0 {
			s.Pos = i + 1
			return src[start:s.Pos]
		}
	}
	s.Pos, s.Broken = len(s.Src), true
	return s.Src[start:]
}

// Each byte of these words is 1, and 0x80.
const ones, highs = 0x0101010101010101, 0x8080808080808080

// nearQuote moves i to the next quote if that is within 32 bytes, and otherwise some way towards it.
func nearQuote(src []byte, i int) int {
	for end := min(i+32, len(src)-7); i < end; i += 8 {
		word := binary.LittleEndian.Uint64(src[i:]) ^ ones*'"'
		if found := (word - ones) &^ word & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	return i
}

// Token returns the next bracket, string with its quotes, or run of other text, and
// nothing at the end. It passes over commas and colons, and checks no grammar.
func (s *Scanner) Token() []byte {
	for s.Eat(',') || s.Eat(':') {
	}
	start := s.Pos
	switch s.Peek() {
	case '"':
		return s.quoted()
	case '{', '}', '[', ']':
		s.Pos++
	default:
		for s.Pos < len(s.Src) && strings.IndexByte(" \t\r\n,:\"{}[]", s.Src[s.Pos]) < 0 {
			s.Pos++
		}
	}
	return s.Src[start:s.Pos]
}

// Value returns the next value, checking only that its brackets and quotes close.
func (s *Scanner) Value() []byte {
	first := s.Peek()
	start := s.Pos
	switch first {
	case '"':
		return s.quoted()
	case '{', '[':
		for depth := 0; s.Pos < len(s.Src); {
			switch s.Src[s.Pos] {
			case '"':
				s.quoted()
				continue
			case '{', '[':
				depth++
			case '}', ']':
				depth--
			}
			if s.Pos++; depth == 0 {
				return s.Src[start:s.Pos]
			}
		}
		s.Broken = true
	default:
		for s.Pos < len(s.Src) && s.Src[s.Pos] > ' ' && s.Src[s.Pos] != ',' && s.Src[s.Pos] != '}' && s.Src[s.Pos] != ']' {
			s.Pos++
		}
		s.Broken = s.Broken || s.Pos == start
	}
	return s.Src[start:s.Pos]
}

// Elements calls each, which must consume one value, for every element of the array at pos.
func (s *Scanner) Elements(each func()) { s.list('[', ']', each) }

// Members calls each, which must consume the value, for every member of the object at pos.
func (s *Scanner) Members(each func(quotedName []byte)) {
	s.list('{', '}', func() {
		if s.Peek() == '"' {
			if name := s.quoted(); s.Eat(':') {
				each(name)
				return
			}
		}
		s.Broken = true
	})
}

func (s *Scanner) list(opening, closing byte, each func()) {
	if !s.Eat(opening) {
		s.Broken = true
		return
	}
	if s.Eat(closing) {
		return
	}
	for each(); s.Eat(','); {
		each()
	}
	if !s.Eat(closing) {
		s.Broken = true
	}
}

// plain reports whether a quoted string is whole and needs no decoding.
func plain(quoted []byte) bool {
	if len(quoted) < 2 || quoted[len(quoted)-1] != '"' {
		return false
	}
	for _, c := range quoted {
		if c < ' ' || c == '\\' || c >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// canonical reports whether a quoted string is valid, and has only the short
// escapes that every encoder uses. It looks at eight bytes at a time.
func canonical(quoted []byte) bool {
	if len(quoted) < 2 || quoted[len(quoted)-1] != '"' {
		return false
	}
	var seen uint64
	for rest := quoted[1 : len(quoted)-1]; len(rest) > 0; {
		if len(rest) >= 8 {
			word := binary.LittleEndian.Uint64(rest)
			backslashes := word ^ ones*'\\'
			stops := ((word-ones*' ')&^word | (backslashes-ones)&^backslashes) & highs
			if seen |= word; stops == 0 {
				rest = rest[8:]
				continue
			}
			rest = rest[bits.TrailingZeros64(stops)/8:]
		}
		switch c := rest[0]; {
		case c < ' ' || c == '\\' && (len(rest) < 2 || strings.IndexByte(`n"\trbf`, rest[1]) < 0):
			return false
		case c == '\\':
			rest = rest[2:]
		default:
			seen, rest = seen|uint64(c), rest[1:]
		}
	}
	return seen&highs == 0 || utf8.Valid(quoted)
}

// Unquote returns the text of a quoted string as valid UTF-8, and whether the
// string was valid JSON. It copes with a cut, raw control characters, bad
// escapes and lone surrogates.
func Unquote(quoted []byte) (text []byte, valid bool) {
	if plain(quoted) {
		return quoted[1 : len(quoted)-1], true
	}
	if text, err := jsontext.AppendUnquote(nil, quoted); err == nil {
		return text, true
	}
	const hex = "0123456789abcdef"
	mended := append(make([]byte, 0, len(quoted)+8), '"')
	for i := 1; i < len(quoted) && quoted[i] != '"'; i++ {
		switch c := quoted[i]; {
		case c < ' ':
			mended = append(mended, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		case c != '\\':
			mended = append(mended, c)
		case validEscape(quoted[i+1:]):
			i++
			mended = append(mended, c, quoted[i])
		default:
			mended = append(mended, c, c)
		}
	}
	mended = append(mended, '"')
	text, _ = jsontext.AppendUnquote(nil, mended) // what is left is invalid UTF-8, which it replaces
	return text, bytes.Equal(mended, quoted)
}

func validEscape(b []byte) bool {
	if len(b) > 4 && b[0] == 'u' {
		return len(bytes.Trim(b[1:5], "0123456789abcdefABCDEF")) == 0
	}
	return len(b) > 0 && bytes.IndexByte([]byte(`"\/bfnrt`), b[0]) >= 0
}
