package shell

import (
	"slices"
	"sort"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Word is a shell word, or part of one.
type Word struct {
	// Value is the word without its quotes and escapes. Expansions stay as written.
	Value string
	// Dynamic says that Value holds a variable or a substitution.
	Dynamic bool

	// Value starts at offset shift of pieces or, with no pieces, of the text it
	// was parsed from. That text is outer's Value, or else the source.
	shift    int
	pieces   []piece
	outer    *Word
	unplaced bool // it was worked out, and lies nowhere in the source
}

// piece maps value[at:end] to text[from:to].
type piece struct {
	at, end, from, to int
	quote             quoting
	expands           bool
}

type quoting uint8

const (
	bare quoting = iota
	single
	double
	ansi
	heredoc
	verbatim // a heredoc with a quoted delimiter
)

// Span is a range of bytes of the source.
type Span struct{ Start, End int }

// Literal makes a word of text that lies at offset at of some source.
func Literal(text string, at int) Word { return Word{Value: text, shift: at} }

// Slice is the word for Value[from:to].
func (w Word) Slice(from, to int) Word {
	w.Value, w.shift = w.Value[from:to], w.shift+from
	if w.Dynamic {
		w.Dynamic = w.expands()
	}
	return w
}

// From is the word for Value[from:].
func (w Word) From(from int) Word { return w.Slice(from, len(w.Value)) }

// Spans locates the literal text of the word in the source, leaving out
// expansions. Each span starts and ends inside the same kind of quotes, so it
// can be replaced without changing how the rest is read.
func (w Word) Spans() []Span {
	return w.spans(nil)
}

func (w Word) spans(out []Span) []Span {
	if w.Value == "" || w.unplaced {
		return out
	}
	if w.pieces == nil {
		return w.place(out, w.shift, w.shift+len(w.Value))
	}
	for rest := w.covered(); len(rest) > 0; {
		if rest[0].expands {
			rest = rest[1:]
			continue
		}
		last := 0
		for i := 1; i < len(rest) && !rest[i].expands; i++ {
			if rest[i].quote == rest[0].quote {
				last = i
			}
		}
		from, _ := w.clip(rest[0])
		_, to := w.clip(rest[last])
		out = w.place(out, from, to)
		rest = rest[last+1:]
	}
	return out
}

func (w Word) place(out []Span, from, to int) []Span {
	if w.outer != nil {
		return w.outer.Slice(from, to).spans(out)
	}
	return append(out, Span{from, to})
}

// AsWritten is the word with its expansions taken for literal text, as whoever
// typed a password with a "$" in it meant them.
func (w Word) AsWritten() Word {
	w.pieces, w.Dynamic = slices.Clone(w.covered()), false
	for i := range w.pieces {
		w.pieces[i].expands = false
	}
	if w.outer != nil && w.outer.Dynamic && len(w.outer.pieces) < 256 {
		w.outer = new(w.outer.AsWritten())
	}
	return w
}

// Literals splits the word at its expansions, and leaves those out.
func (w Word) Literals() []Word {
	var out []Word
	start := 0
	for i := 0; i <= len(w.Value); i++ {
		if i < len(w.Value) && !w.Slice(i, i+1).Dynamic {
			continue
		}
		if start < i {
			out = append(out, w.Slice(start, i))
		}
		start = i + 1
	}
	return out
}

// covered returns the pieces that Value touches.
func (w Word) covered() []piece {
	ps := w.pieces[sort.Search(len(w.pieces), func(i int) bool { return w.pieces[i].end > w.shift }):]
	return ps[:sort.Search(len(ps), func(i int) bool { return ps[i].at >= w.shift+len(w.Value) })]
}

// clip is the part of p's text that Value touches. An escape is never split.
func (w Word) clip(p piece) (from, to int) {
	if p.end-p.at != p.to-p.from {
		return p.from, p.to
	}
	return p.from + max(0, w.shift-p.at), p.to - max(0, p.end-w.shift-len(w.Value))
}

// expands reports whether an expansion of this shell or an outer one lies in Value.
func (w Word) expands() bool {
	if w.Value == "" {
		return false
	}
	if w.pieces == nil {
		return w.outer != nil && w.outer.Slice(w.shift, w.shift+len(w.Value)).Dynamic
	}
	for _, p := range w.covered() {
		if p.expands || w.outer != nil && w.outer.Slice(w.clip(p)).Dynamic {
			return true
		}
	}
	return false
}

// Join is the words, which come from one command, with spaces between them.
func Join(words []Word) Word {
	if len(words) == 1 {
		return words[0]
	}
	var b builder
	var joined Word
	for i, w := range words {
		if i > 0 {
			b.value = append(b.value, ' ')
		}
		joined.outer, joined.Dynamic = w.outer, joined.Dynamic || w.Dynamic
		joined.unplaced = joined.unplaced || w.unplaced
		if w.pieces == nil {
			b.add(w.Value, w.shift, w.shift+len(w.Value), bare)
			continue
		}
		for _, p := range w.covered() {
			from, to := w.clip(p)
			if value := w.Value[max(0, p.at-w.shift):min(len(w.Value), p.end-w.shift)]; p.expands {
				b.expansion(value, from, to, p.quote)
			} else {
				b.add(value, from, to, p.quote)
			}
		}
	}
	joined.Value, joined.pieces = string(b.value), b.pieces
	return joined
}

// builder unquotes the parts of a word.
type builder struct {
	text    string
	value   []byte
	pieces  []piece
	dynamic bool
}

func (b *builder) add(value string, from, to int, q quoting) {
	if value != "" {
		b.pieces = append(b.pieces, piece{len(b.value), len(b.value) + len(value), from, to, q, false})
		b.value = append(b.value, value...)
	}
}

func (b *builder) expansion(value string, from, to int, q quoting) {
	if b.add(value, from, to, q); value != "" {
		b.pieces[len(b.pieces)-1].expands, b.dynamic = true, true
	}
}

func (b *builder) parts(parts []syntax.WordPart, q quoting) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			from, to := bounds(part, b.text)
			b.literal(from, to, q)
		case *syntax.SglQuoted:
			from, to := quoted(part, b.text)
			if part.Dollar {
				b.literal(from, to, ansi)
			} else {
				b.add(b.text[from:to], from, to, single)
			}
		case *syntax.DblQuoted:
			b.parts(part.Parts, double)
		default:
			from, to := bounds(part, b.text)
			b.expansion(b.text[from:to], from, to, q)
		}
	}
}

func (b *builder) literal(from, to int, q quoting) {
	for at := from; q != verbatim; {
		i := strings.IndexByte(b.text[at:to], '\\')
		if i < 0 || at+i+1 == to {
			break
		}
		at += i
		value, n := unescape(b.text[at:to], q)
		if n == 0 {
			at++
			continue
		}
		b.add(b.text[from:at], from, at, q)
		b.add(value, at, at+n, q)
		at += n
		from = at
	}
	b.add(b.text[from:to], from, to, q)
}

// unescape reads the escape that s starts with; n is 0 if the backslash stays.
func unescape(s string, q quoting) (value string, n int) {
	switch c := s[1]; {
	case q == ansi:
		if c == '\'' || c == '"' {
			return s[1:2], 2
		}
		r, multibyte, tail, err := strconv.UnquoteChar(s, 0)
		if err != nil {
			return "", 0
		}
		if multibyte {
			return string(r), len(s) - len(tail)
		}
		return string([]byte{byte(r)}), len(s) - len(tail)
	case c == '\n':
		return "", 2
	case q == bare, c == '$', c == '`', c == '\\', c == '"' && q == double:
		return s[1:2], 2
	}
	return "", 0
}

// bounds is where a node lies in text; an unclosed one runs to the end.
func bounds(n syntax.Node, text string) (from, to int) {
	from, to = min(int(n.Pos().Offset()), len(text)), len(text)
	if end := n.End(); end.IsValid() && !end.IsRecovered() {
		to = max(from, min(to, int(end.Offset())))
	}
	return from, to
}

// quoted is where the inside of single quotes lies in text.
func quoted(q *syntax.SglQuoted, text string) (from, to int) {
	from, to = int(q.Left.Offset())+1, len(text)
	if q.Dollar {
		from++
	}
	if !q.Right.IsRecovered() {
		to = min(to, int(q.Right.Offset()))
	}
	return min(from, to), to
}

// word converts w, which was parsed from the text of scope s.
func (s *scope) word(w *syntax.Word, q quoting) Word {
	if w == nil {
		return Word{}
	}
	out := Word{outer: s.outer}
	if from, to, ok := plain(w.Parts, s.text); ok {
		out.Value, out.shift = s.text[from:to], from
	} else {
		b := builder{text: s.text, pieces: make([]piece, 0, len(w.Parts)+1)}
		b.parts(w.Parts, q)
		out.Value, out.pieces, out.Dynamic = string(b.value), b.pieces, b.dynamic
	}
	if !out.Dynamic && s.outer != nil && s.outer.Dynamic {
		out.Dynamic = out.expands()
	}
	return out
}

// plain finds the value of the usual word, which is a substring of text.
func plain(parts []syntax.WordPart, text string) (from, to int, ok bool) {
	if len(parts) != 1 {
		return 0, 0, false
	}
	switch part := parts[0].(type) {
	case *syntax.Lit:
		from, to = bounds(part, text)
		return from, to, strings.IndexByte(text[from:to], '\\') < 0
	case *syntax.SglQuoted:
		from, to = quoted(part, text)
		return from, to, !part.Dollar
	case *syntax.DblQuoted:
		return plain(part.Parts, text)
	}
	return 0, 0, false
}
