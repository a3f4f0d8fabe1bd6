package shell

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A spelling is a word's text, and for each byte how it was written.
type spelling struct{ text, kinds string }

// The kinds of byte.
const (
	activeByte   = 'a' // neither quoted nor escaped
	quotedByte   = 'q'
	computedByte = 'c'
)

func spell(w Word) spelling {
	kinds := make([]byte, len(w.Value))
	for i := range kinds {
		one := w.Slice(i, i+1)
		kinds[i] = activeByte
		if one.Dynamic {
			kinds[i] = computedByte
		} else if ps := one.covered(); len(ps) > 0 && (ps[0].quote != bare || ps[0].end-ps[0].at != ps[0].to-ps[0].from) {
			kinds[i] = quotedByte
		}
	}
	return spelling{w.Value, string(kinds)}
}

func (p spelling) slice(from, to int) spelling { return spelling{p.text[from:to], p.kinds[from:to]} }

func (p spelling) word() Word {
	var b builder
	for p.text != "" {
		n := len(p.kinds) - len(strings.TrimLeft(p.kinds, p.kinds[:1]))
		if p.kinds[0] == computedByte {
			b.expansion(p.text[:n], 0, 0, bare)
		} else {
			b.literalText(p.text[:n])
		}
		p = p.slice(n, len(p.text))
	}
	return Word{Value: string(b.value), Dynamic: b.dynamic, pieces: b.pieces, unplaced: true}
}

// expandBraces returns what Bash makes of argv, if a word has a{b,c} or {a..c} in it.
func (s *scope) expandBraces(written []*syntax.Word, argv []Word) (expanded []Word, changed bool) {
	if !slices.ContainsFunc(written, opensBrace) {
		return nil, false
	}
	for i, w := range argv {
		if !opensBrace(written[i]) || !strings.Contains(w.Value, ",") && !strings.Contains(w.Value, "..") {
			expanded = append(expanded, w)
			continue
		}
		if !s.script.derive(len(w.Value)) {
			return nil, false
		}
		for todo := []spelling{spell(w)}; len(todo) > 0; {
			p := todo[len(todo)-1]
			todo = todo[:len(todo)-1]
			from, to, choices := p.firstBraces()
			if choices == nil && p.text != "" {
				expanded = append(expanded, p.word())
			}
			for _, choice := range slices.Backward(choices) {
				if !s.script.derive(len(p.text)) {
					return nil, false
				}
				todo = append(todo, spelling{p.text[:from] + choice.text + p.text[to:], p.kinds[:from] + choice.kinds + p.kinds[to:]})
				changed = true
			}
		}
	}
	return expanded, changed
}

func opensBrace(w *syntax.Word) bool {
	return slices.ContainsFunc(w.Parts, func(part syntax.WordPart) bool {
		lit, ok := part.(*syntax.Lit)
		return ok && strings.Contains(lit.Value, "{")
	})
}

// firstBraces finds the leftmost braces that expand, and what they stand for.
func (p spelling) firstBraces() (from, to int, choices []spelling) {
	var open [][]int // for each open brace, its place and those of its commas
	for i := range len(p.text) {
		top := len(open) - 1
		switch c := p.text[i]; {
		case p.kinds[i] != activeByte:
		case c == '{':
			open = append(open, []int{i})
		case c == ',' && top >= 0:
			open[top] = append(open[top], i)
		case c == '}' && top >= 0:
			marks := append(open[top], i)
			open = open[:top]
			if choices != nil && marks[0] > from {
				continue
			}
			if found := p.choices(marks); found != nil {
				from, to, choices = marks[0], i+1, found
			}
		}
	}
	return from, to, choices
}

var sequence = regexp.MustCompile(`^(?:(-?\d+)\.\.(-?\d+)|([a-zA-Z])\.\.([a-zA-Z]))(?:\.\.-?\d+)?$`)

// choices lists what lies between the marks. A range of numbers gives only its
// ends, and one of letters every letter, whatever its step.
func (p spelling) choices(marks []int) (list []spelling) {
	if len(marks) > 2 {
		for i, end := range marks[1:] {
			list = append(list, p.slice(marks[i]+1, end))
		}
		return list
	}
	const longest = 64
	if marks[1]-marks[0] > longest {
		return nil
	}
	add := func(text string) { list = append(list, spelling{text, strings.Repeat(string(quotedByte), len(text))}) }
	switch ends := sequence.FindStringSubmatch(p.text[marks[0]+1 : marks[1]]); {
	case ends == nil:
	case ends[1] != "":
		add(ends[1])
		add(ends[2])
	default:
		for c := min(ends[3][0], ends[4][0]); c <= max(ends[3][0], ends[4][0]); c++ {
			add(string(c))
		}
	}
	return list
}
