package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const byteOrderMark = "\ufeff"

// lenient reads JSON as the client does: the last of two equal names wins.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// A document is a JSON object that is edited by splicing, so that every byte
// outside an edit stays as its author wrote it.
type document struct {
	text []byte
	root node
}

// A node is a value and its place in the text.
type node struct {
	kind       jsontext.Kind
	name       string // if it is a member of an object
	from       int    // where it begins, with its name
	start, end int    // the value alone
	children   []node
}

func parseDocument(text []byte) (*document, error) {
	if len(bytes.TrimSpace(bytes.TrimPrefix(text, []byte(byteOrderMark)))) == 0 {
		text = []byte("{}\n")
	}
	d := &document{text: text}
	return d, d.parse()
}

func (d *document) parse() (err error) {
	body := bytes.TrimPrefix(d.text, []byte(byteOrderMark))
	p := parser{jsontext.NewDecoder(bytes.NewReader(body), lenient), d.text, len(d.text) - len(body)}
	if d.root, err = p.value(); err == nil {
		if rest := bytes.TrimLeft(d.text[d.root.end:], " \t\r\n"); len(rest) > 0 {
			return d.errorAt(len(d.text)-len(rest), "text follows the end of the settings")
		}
		return d.expect(d.root, '{', "the settings")
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok && !errors.Is(err, io.ErrUnexpectedEOF) {
		return d.errorAt(p.skipped+int(syntax.ByteOffset), "not valid JSON: "+syntax.Err.Error())
	}
	return d.errorAt(len(d.text), "not valid JSON: it ends too early")
}

type parser struct {
	*jsontext.Decoder
	text    []byte
	skipped int
}

func (p parser) offset() int { return p.skipped + int(p.InputOffset()) }

// next returns where the next token begins.
func (p parser) next() int {
	return len(p.text) - len(bytes.TrimLeft(p.text[p.offset():], " \t\r\n,:"))
}

func (p parser) value() (node, error) {
	n := node{start: p.next()}
	token, err := p.ReadToken()
	if err != nil {
		return n, err
	}
	if n.kind = token.Kind(); n.kind == '{' || n.kind == '[' {
		for p.PeekKind() != '}' && p.PeekKind() != ']' {
			from, name := p.next(), ""
			if n.kind == '{' {
				if token, err = p.ReadToken(); err != nil {
					return n, err
				}
				name = token.String()
			}
			child, err := p.value()
			if err != nil {
				return n, err
			}
			child.from, child.name = from, name
			n.children = append(n.children, child)
		}
		_, err = p.ReadToken()
	}
	n.end = p.offset()
	return n, err
}

func (d *document) errorAt(offset int, problem string) error {
	before := bytes.TrimPrefix(d.text[:offset], []byte(byteOrderMark))
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return fmt.Errorf("line %d, column %d: %s", bytes.Count(before, []byte("\n"))+1, utf8.RuneCount(line)+1, problem)
}

func (d *document) expect(n node, kind jsontext.Kind, what string) error {
	if n.kind == kind {
		return nil
	}
	return d.errorAt(n.start, what+" must be "+map[jsontext.Kind]string{'{': "an object", '[': "a list"}[kind])
}

// member returns the value that the client sees under name.
func (n node) member(name string) (node, bool) {
	for _, child := range slices.Backward(n.children) {
		if child.name == name && n.kind == '{' {
			return child, true
		}
	}
	return node{}, false
}

// decode reads n into v, and reports whether it has v's shape.
func (d *document) decode(n node, v any) bool {
	return json.Unmarshal(d.text[n.start:n.end], v, lenient) == nil
}

// splice replaces text[from:to], after which all earlier nodes are stale.
func (d *document) splice(from, to int, with string) error {
	d.text = slices.Concat(d.text[:from], []byte(with), d.text[to:])
	return d.parse()
}

// remove takes child out of parent, with its comma.
func (d *document) remove(parent, child node) error {
	switch i := slices.IndexFunc(parent.children, func(c node) bool { return c.from == child.from }); {
	case len(parent.children) == 1:
		return d.splice(parent.start+1, parent.end-1, "")
	case i == 0:
		return d.splice(child.from, parent.children[1].from, "")
	default:
		return d.splice(parent.children[i-1].end, child.end, "")
	}
}

// add appends a value to parent, under name if that is an object, laid out like its neighbours.
func (d *document) add(parent node, name string, value any) error {
	newline, step := d.layout()
	outer := d.indentAt(parent.start)
	indent := outer + step
	if len(parent.children) > 0 {
		last := parent.children[len(parent.children)-1]
		if bytes.Contains(d.text[parent.start:last.from], []byte("\n")) {
			indent = d.indentAt(last.from)
		}
	}
	var options []json.Options
	lead, colon := "", ":"
	if newline != "" {
		options = []json.Options{jsontext.WithIndent(step), jsontext.WithIndentPrefix(indent)}
		lead, colon = newline+indent, ": "
	}
	encoded, err := json.Marshal(value, options...)
	if err != nil {
		return err
	}
	if parent.kind == '{' {
		lead += `"` + name + `"` + colon
	}
	entry := lead + string(bytes.ReplaceAll(encoded, []byte("\n"), []byte(newline)))
	if len(parent.children) > 0 {
		end := parent.children[len(parent.children)-1].end
		return d.splice(end, end, ","+entry)
	}
	if newline != "" {
		entry += newline + outer
	}
	return d.splice(parent.start+1, parent.end-1, entry)
}

// layout returns the file's line ending, which is empty if it is all on one line,
// and its step of indentation.
func (d *document) layout() (newline, step string) {
	newline, step = "\n", "  "
	if bytes.Contains(d.text, []byte("\r\n")) {
		newline = "\r\n"
	}
	if len(d.root.children) == 0 {
		return newline, step
	}
	if !bytes.Contains(d.text[d.root.start:d.root.end], []byte("\n")) {
		return "", ""
	}
	if first := d.indentAt(d.root.children[0].from); first != "" {
		step = first
	}
	return newline, step
}

// indentAt returns the blanks that begin the line of offset.
func (d *document) indentAt(offset int) string {
	line := d.text[bytes.LastIndexByte(d.text[:offset], '\n')+1 : offset]
	return string(line[:len(line)-len(bytes.TrimLeft(line, " \t"))])
}
