package jsonscan

import (
	"bytes"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A clipper rewrites one JSON value, however flawed, as valid, compact JSON
// with unique names, within bounds. What it leaves out becomes "[CUT:bytes]".
type clipper struct {
	Scanner
	out      []byte
	perText  int // the longest string, as written
	total    int // once the output is this long, the rest of each list is left out
	depth    int
	cutBytes int
}

// Shorten returns the JSON value v in at most limit bytes (64 or more) and with
// at most depth levels, and how many bytes it left out. It cuts the longest
// strings first, so that a short field after a huge one survives.
func Shorten(v []byte, limit, depth int) (short jsontext.Value, cut int) {
	short, cut, _ = Clip(v, limit, depth)
	return short, cut
}

// Clip is Shorten, and also reports whether v was not valid JSON.
func Clip(v []byte, limit, depth int) (short jsontext.Value, cut int, broken bool) {
	const grown = 8 // mending can lengthen: a control character takes six bytes
	c := clipper{out: make([]byte, 0, min(len(v), limit)), perText: limit, total: grown * limit, depth: depth}
	if len(v) > limit {
		c.perText, c.total = limit-limit/8, 2*limit
	}
	for shortest := max(32, limit/32); ; {
		c.Scanner, c.out, c.cutBytes = Scanner{Src: v}, c.out[:0], 0
		c.copyValue(0)
		switch {
		case len(c.out) <= limit:
			return c.out, c.cutBytes, c.Broken
		case c.perText > shortest:
			c.perText, c.total = max(shortest, min(c.perText/2, c.perText*limit/len(c.out))), 2*limit
		case c.total > 16:
			c.total /= 2
		default:
			return fmt.Appendf(nil, `{"cut":"[CUT:%d]"}`, len(v)), len(v), c.Broken
		}
	}
}

func (c *clipper) copyValue(depth int) {
	first := c.Peek()
	switch {
	case first == '"':
		c.copyText(c.quoted())
	case first != '{' && first != '[':
		literal := jsontext.Value(c.Value())
		if len(literal) <= 64 && literal.IsValid() {
			c.out = append(c.out, literal...)
			return
		}
		c.Broken = c.Broken || !literal.IsValid()
		c.appendText(bytes.ToValidUTF8(literal[:min(len(literal), c.perText)], nil), max(0, len(literal)-c.perText))
	case depth >= c.depth:
		c.appendText(nil, len(c.Value()))
	case first == '[':
		c.copyArray(depth)
	default:
		c.copyObject(depth)
	}
}

func (c *clipper) copyArray(depth int) {
	c.out = append(c.out, '[')
	dropped := 0
	c.Elements(func() {
		if dropped > 0 || len(c.out) > c.total {
			dropped += len(c.Value()) + 1
			return
		}
		c.comma()
		c.copyValue(depth + 1)
	})
	if dropped > 0 {
		c.comma()
		c.appendText(nil, dropped)
	}
	c.out = append(c.out, ']')
}

func (c *clipper) copyObject(depth int) {
	c.out = append(c.out, '{')
	var names nameSet
	dropped, total := 0, c.total
	if depth == 0 {
		total += total / 2 // room for the fields that follow a huge list
	}
	c.Members(func(name []byte) {
		if dropped > 0 || len(c.out) > total {
			dropped += len(name) + len(c.Value()) + 2
			return
		}
		c.copyName(name, &names)
		c.copyValue(depth + 1)
	})
	if dropped > 0 {
		c.copyName([]byte(`"cut"`), &names)
		c.appendText(nil, dropped)
	}
	c.out = append(c.out, '}')
}

func (c *clipper) comma() {
	if last := c.out[len(c.out)-1]; last != '{' && last != '[' {
		c.out = append(c.out, ',')
	}
}

// copyName writes a member's name. A repeated one gets a prefix, since most
// readers would hide one of the two values and some refuse the object.
func (c *clipper) copyName(quoted []byte, names *nameSet) {
	c.comma()
	name, cut := c.text(quoted)
	if cut > 0 {
		c.cutBytes += cut
		name = appendCut(bytes.Clone(name), cut)
	}
	for original := name; !names.add(name); {
		names.repeats++
		name = fmt.Appendf(nil, "repeated%d_%s", names.repeats, original)
	}
	if len(name) == len(quoted)-2 && plain(quoted) && cut == 0 {
		c.out = append(c.out, quoted...)
	} else {
		c.appendText(name, 0)
	}
	c.out = append(c.out, ':')
}

func (c *clipper) copyText(quoted []byte) {
	// Needless escapes are undone, so that text has one spelling to search for.
	if len(quoted) <= c.perText && canonical(quoted) {
		c.out = append(c.out, quoted...)
		return
	}
	c.appendText(c.text(quoted))
}

// text decodes as much of a quoted string as is allowed.
func (c *clipper) text(quoted []byte) (text []byte, cut int) {
	if len(quoted) <= c.perText {
		text, valid := Unquote(quoted)
		c.Broken = c.Broken || !valid
		return text, 0
	}
	end := c.perText
	if n := bytes.LastIndexByte(quoted[:end], '\\'); n > end-6 {
		for end = n; quoted[end-1] == '\\'; { // do not end inside an escape
			end--
		}
	}
	for i := 0; i < utf8.UTFMax && end > 1 && !utf8.RuneStart(quoted[end]); i++ {
		end--
	}
	text, _ = Unquote(append(quoted[:end:end], '"'))
	return text, len(quoted) - end
}

func (c *clipper) appendText(text []byte, cut int) {
	c.out, _ = jsontext.AppendQuote(c.out, text) // text is valid UTF-8
	if cut > 0 {
		c.cutBytes += cut
		c.out = append(appendCut(c.out[:len(c.out)-1], cut), '"')
	}
}

func appendCut(b []byte, cut int) []byte {
	return append(strconv.AppendInt(append(b, "[CUT:"...), int64(cut), 10), ']')
}

// A nameSet holds an object's names, without allocating for a small object.
type nameSet struct {
	few     [12][]byte
	n       int
	many    map[string]bool
	repeats int
}

func (s *nameSet) add(name []byte) bool {
	for _, have := range s.few[:s.n] {
		if bytes.Equal(have, name) {
			return false
		}
	}
	switch {
	case s.n < len(s.few):
		s.few[s.n] = name
		s.n++
	case s.many[string(name)]:
		return false
	case s.many == nil:
		s.many = map[string]bool{string(name): true}
	default:
		s.many[string(name)] = true
	}
	return true
}
