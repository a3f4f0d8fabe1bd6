package redact

import (
	"math"
	"strings"
)

// maxNesting bounds the objects and arrays around a value. Deeper values count
// as members of the deepest, under their own names.
const maxNesting = 512

// node is a JSON value, or the name of a member, which the value follows.
type node struct {
	from, to int32 // of a string, the inside
	next     int32 // the index past it and all it holds
	shape    byte  // '{', '[', '"', '0' for a number, 't' for a constant, or ':' for a name
}

func (n node) raw(document string) string  { return document[n.from:n.to] }
func (n node) text(document string) string { return backslashes.decode(n.raw(document)) }

func looksLikeJSON(text string) bool {
	i := skip(text, 0, space)
	c, next := at(text, i), at(text, skip(text, min(i+1, len(text)), space))
	return c == '{' && next == '"' || c == '[' && (next == '"' || next == '{' || next == '[')
}

// readJSON appends the nodes of text. It reads what it can of JSON that is cut
// or broken, which no library does, and reports whether that was all the text.
func (s *scanner) readJSON(text string) (whole bool) {
	if len(text) > math.MaxInt32 {
		return false
	}
	whole = true
	open, flattened := make([]int, 0, 16), 0
	for i := 0; i < len(text); i++ {
		c, from, to := text[i], i, i
		switch c {
		case ' ', '\t', '\r', '\n', ',', ':':
			continue
		case '{', '[':
			if len(open) == maxNesting {
				flattened++
				continue
			}
			open = append(open, len(s.nodes))
		case '}', ']':
			if flattened > 0 {
				flattened--
			} else if last := len(open) - 1; last >= 0 {
				s.nodes[open[last]].next, open = int32(len(s.nodes)), open[:last]
			}
			continue
		case '"':
			from, to = i+1, stringEnd(text, i+1)
			if i = to; at(text, skip(text, i+1, space)) == ':' {
				c = ':'
			}
		default:
			to = max(i+1, skip(text, i, nameChar|plusSlash))
			word := text[i:to]
			if i, c = to-1, '0'; word == "true" || word == "false" || word == "null" {
				c = 't'
			} else if !has(word, digit) || strings.Trim(word, "0123456789+-.eE") != "" {
				whole = false
				continue
			}
		}
		s.nodes = append(s.nodes, node{int32(from), int32(to), int32(len(s.nodes) + 1), c})
	}
	for _, i := range open {
		s.nodes[i].next = int32(len(s.nodes))
	}
	return whole
}

// stringEnd is the offset of the quote that closes the string starting at i.
func stringEnd(text string, i int) int {
	for from := i; ; i++ {
		n := strings.IndexByte(text[i:], '"')
		if n < 0 {
			return len(text)
		}
		i += n
		if escapes := i - from - len(strings.TrimRight(text[from:i], `\`)); escapes%2 == 0 {
			return i
		}
	}
}
