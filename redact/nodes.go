package redact

import (
	"math"
	"strings"
	"unsafe"

	"github.com/tooltrail/tooltrail/internal/jsonscan"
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
// or broken, and reports whether that was all the text.
func (s *scanner) readJSON(text string) (whole bool) {
	whole, _ = s.readNodes(text, math.MaxInt)
	return whole
}

// readNodes stops when the stack holds the most nodes, and says how many bytes are left.
func (s *scanner) readNodes(text string, most int) (whole bool, left int) {
	if len(text) > math.MaxInt32 {
		return false, len(text)
	}
	whole = true
	open, flattened := make([]int, 0, 16), 0
	in := jsonscan.Scanner{Src: unsafe.Slice(unsafe.StringData(text), len(text))} // which only reads
	for token := in.Token(); len(token) > 0 && len(s.nodes) < most; token = in.Token() {
		c, from, to := token[0], in.Pos-len(token), in.Pos
		switch c {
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
			if from++; !in.Broken { // it has its closing quote
				to--
			}
			if in.Peek() == ':' {
				c = ':'
			}
		default:
			word := text[from:to]
			if c = '0'; word == "true" || word == "false" || word == "null" {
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
	return whole, len(text) - in.Pos
}
