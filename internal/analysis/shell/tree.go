package shell

import (
	"errors"
	"io"
	"reflect"
	"runtime"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

// A tree is what the Bash parser made of some text.
type tree struct {
	stmts     []*syntax.Stmt // up to the first error
	read      int            // bytes of the text that the parser was given
	structure int            // what those counted towards the limit
	closed    bool           // the parser closed a quote or block that was left open
	err       error
}

var (
	errParser = errors.New("the parser panicked")
	errDeep   = errors.New("nested too deeply")
)

// A parser feeds the Bash parser, which has no limits of its own and reads a
// little at a time, and stops when it goes too deep or has built too much.
type parser struct {
	bash *syntax.Parser
	// Two of its fields, for which it has no methods. Should they be renamed,
	// reading them panics, and no script counts as complete.
	literal, recovered reflect.Value

	text             string
	at, last         int // where the next read starts, and the previous one did
	structure, limit int
}

var parsers = sync.Pool{New: func() any {
	bash := syntax.NewParser(syntax.RecoverErrors(8))
	fields := reflect.ValueOf(bash).Elem()
	return &parser{bash: bash, literal: fields.FieldByName("litBs"), recovered: fields.FieldByName("recoveredErrors")}
}}

func (p *parser) Read(buf []byte) (int, error) {
	p.count()
	if p.at == len(p.text) || p.structure >= p.limit {
		return 0, io.EOF
	}
	const frames = 4000
	var pc [1]uintptr
	if p.at > 1024 && runtime.Callers(frames, pc[:]) > 0 {
		return 0, errDeep
	}
	n := copy(buf, p.text[p.at:])
	p.at += n
	return n, nil
}

// count adds up the previous read. What went into the literal that is still
// open, such as a heredoc, builds no nodes, and only its escapes count.
func (p *parser) count() {
	chunk := p.text[p.last:p.at]
	literal := min(len(chunk), p.literal.Len())
	escapes := strings.Count(chunk[len(chunk)-literal:], `\`)
	p.structure += min(literal, wordCost*escapes)
	for i := range len(chunk) - literal {
		p.structure += int(costs[chunk[i]]) + 1
	}
	p.last = p.at
}

// costs holds what a byte adds to structure beyond itself.
var costs = func() (table [256]uint8) {
	for _, c := range " \t$\"'\\=<>" {
		table[c] = wordCost
	}
	for _, c := range "|&;\n(`{" {
		table[c] = commandCost
	}
	return table
}()

// read parses text until it has met limit bytes of structure. The parser panics
// on a few malformed inputs, which count as errors.
func read(text string, limit int) (t tree) {
	defer func() {
		if recover() != nil {
			t = tree{read: len(text), structure: min(len(text), limit), err: errParser}
		}
	}()
	p := parsers.Get().(*parser)
	p.text, p.at, p.last, p.structure, p.limit = text, 0, 0, 0, limit
	file, err := p.bash.Parse(p, "")
	t = tree{stmts: file.Stmts, read: len(text), closed: p.recovered.Int() > 0, err: err}
	if p.structure >= limit {
		t.read = p.at
	}
	p.count()
	t.structure = p.structure
	parsers.Put(p)
	return t
}
