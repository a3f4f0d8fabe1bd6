package redact

import (
	"strings"

	"github.com/tooltrail/tooltrail/internal/shell"
)

// node is a JSON value, or the name of a member.
type node struct {
	span          // of a string, the inside
	shape  byte   // '{', '[', '"', '0' for a number, or ':' for a name
	parent int    // the index of the object or array it lies in, or -1
	end    int    // of an object or array, the index past its last node
	name   string // the member it is the value of; an array's items share the array's
	text   string // decoded

	meaning meaning // what the names around it say
	// What the members of an object say of each other:
	file     format  // "file_path"
	subject  meaning // {"name": "PASSWORD", "value": …}
	manifest bool    // "kind": "Secret"
	program  int     // the index of "command", or 0
}

func looksLikeJSON(text string) bool {
	i := skip(text, 0, space)
	c, next := at(text, i), at(text, skip(text, min(i+1, len(text)), space))
	return c == '{' && next == '"' || c == '[' && (next == '"' || next == '{' || next == '[')
}

// readJSON appends the nodes of text. It reads what it can of JSON that is cut
// or broken, which no library does, and reports whether that was all the text.
func (s *scanner) readJSON(text string) (whole bool) {
	parent, name := -1, ""
	defer func() {
		for ; parent >= 0; parent = s.nodes[parent].parent {
			s.nodes[parent].end = len(s.nodes)
		}
	}()
	whole = true
	for i := 0; i < len(text); i++ {
		c := text[i]
		if is(c, space) || c == ',' || c == ':' {
			continue
		}
		if parent >= 0 && s.nodes[parent].shape == '[' {
			name = s.nodes[parent].name
		}
		n := node{span: span{i, i}, shape: c, parent: parent, name: name}
		switch c {
		case '{', '[':
			parent = len(s.nodes)
		case '}', ']':
			if parent >= 0 {
				s.nodes[parent].end = len(s.nodes)
				parent = s.nodes[parent].parent
			}
			continue
		case '"':
			n.span = span{i + 1, stringEnd(text, i+1)}
			n.text, i = backslashes.decode(text[n.from:n.to]), n.to
			if at(text, skip(text, min(i+1, len(text)), space)) == ':' {
				n.shape, name = ':', n.text
			}
		default:
			n.to = max(i+1, skip(text, i, nameChar|plusSlash))
			n.shape, n.text, i = '0', text[i:n.to], n.to-1
			if !is(c, digit|dash) || strings.Trim(n.text, "0123456789+-.eE") != "" {
				whole = whole && (n.text == "true" || n.text == "false" || n.text == "null")
				continue
			}
		}
		s.nodes = append(s.nodes, n)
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

// json scans a JSON document by its structure, and reports whether it was one.
func (s *scanner) json(text string, f format) bool {
	base := len(s.nodes)
	whole := s.readJSON(text)
	end := len(s.nodes)
	s.depth++
	for i := base; i < end; i++ {
		s.relate(i)
	}
	for i := base; i < end; i++ {
		s.scanNode(i, text, f)
	}
	s.depth--
	clear(s.nodes[base:])
	s.nodes = s.nodes[:base]
	return whole
}

// role is what the name of a member says of its value, other than that it is secret.
type role uint8

const (
	other role = iota
	pathRole
	contentRole
	commandRole
)

func roleOf(name string) role {
	switch name {
	case "file_path", "filePath", "path", "notebook_path", "filename", "file", "cwd", "transcript_path":
		return pathRole
	case "content", "contents", "old_string", "new_string", "oldString", "newString", "new_source", "originalFile", "old_str", "new_str",
		"oldText", "newText", "file_text", "lines":
		return contentRole
	case "command", "cmd", "Command", "commands", "shell_command", "entrypoint":
		return commandRole
	}
	return other
}

// relate notes what a string says of the other members of its object.
func (s *scanner) relate(i int) {
	n := &s.nodes[i]
	if n.shape != '"' || n.parent < 0 {
		return
	}
	switch object, role := &s.nodes[n.parent], roleOf(n.name); {
	case role == pathRole && n.name != "cwd" && n.name != "transcript_path":
		object.file = formatOf(n.text)
	case role == commandRole:
		object.program = i
	case n.name == "kind":
		object.manifest = n.text == "Secret"
	case hasAnySuffix(n.name, "secret_name", "secretname", "secret_id", "secretid"):
		object.subject = secret
	case object.shape == '{' && len(n.text) <= maxName && nameFields.has(n.name):
		if m := s.classify(fieldName(n.text)); m.level > object.subject.level {
			object.subject = m
		}
	}
}

var fieldWords = &list{words: "field input box textbox"}

// fieldName strips a form field's description to its name: "Password" of "Password input field".
func fieldName(text string) string {
	for fieldWords.has(lastWord(text)) {
		text = text[:strings.LastIndex(text, lastWord(text))]
	}
	return text
}

// nameMeaning classifies a member's name, which is most often nothing special.
func (s *scanner) nameMeaning(name string) meaning {
	switch name {
	case "command", "description", "file_path", "content", "old_string", "new_string", "pattern", "path", "status", "id", "type", "text", "prompt":
		if len(s.keys) == 0 {
			return meaning{}
		}
	}
	return s.classify(name)
}

func (s *scanner) scanNode(i int, text string, outer format) {
	n := &s.nodes[i]
	var parent node
	if n.parent >= 0 {
		parent = s.nodes[n.parent]
	}
	if n.shape != ':' {
		n.meaning = s.inherit(n, &parent)
	}
	if n.shape == '{' || n.shape == '[' {
		if n.file == (format{}) {
			n.file = parent.file
		}
		if n.shape == '[' {
			s.argv(i, parent.program, text)
		}
		return
	}
	leaf := *n // scanning may move the nodes
	before := len(s.found)
	f := format{labels: outer.labels}
	switch roleOf(leaf.name) {
	case pathRole:
		f.target = true
	case contentRole:
		f = parent.file
	case commandRole:
		f.syntax = script
	}
	if leaf.shape == ':' {
		f = format{target: true}
	}
	if leaf.meaning.level > never {
		v := view{scanner: s, format: f, text: leaf.text}
		v.member(leaf.name, leaf.meaning, span{0, len(leaf.text)}, ruleName)
	}
	if len(leaf.text) >= minCard && len(leaf.text) < maxBack && f.syntax == unknown && !f.target && !has(leaf.text, space) {
		f.identifier = s.namesIdentifier(leaf.name)
	}
	if f.syntax == script && s.depth == 1 && leaf.name == "command" && leaf.parent == 0 {
		s.script = s.command(leaf.text)
	} else if len(leaf.text) >= minSpread || len(s.patterns) > 0 || f.holds != anything {
		s.scan(leaf.text, f)
	}
	s.place(s.found[before:], &leaf, text)
}

// place moves findings in a node's decoded text to the document.
func (s *scanner) place(found []finding, n *node, text string) {
	if len(found) == 0 {
		return
	}
	backslashes.locate(found, text[n.from:n.to], n.from)
	for i := range found {
		f := &found[i]
		f.isName = f.isName || n.shape == ':'
		if n.shape == '0' {
			f.span, f.quote = n.span, `"`
		} else if f.quote != "" {
			f.quote = strings.Repeat(`\`, len(f.quote)) + f.quote
		}
	}
}

var (
	secretMaps = &list{words: "secrets passwords credentials creds"}
	// Even among credentials, these say where and how.
	settingNames = &list{words: "host hostname server url uri endpoint port user username name type kind id region database db method provider scheme path file"}
)

// inherit works out the meaning of a value from its own name and those around it.
func (s *scanner) inherit(n, parent *node) meaning {
	if parent.shape == '[' {
		if parent.end-n.parent != 3 || n != &s.nodes[parent.end-1] {
			return parent.meaning
		}
		// A pair: ["X-Api-Key", …], or "auth": [user, password].
		if first := s.nodes[n.parent+1].text; n.name == "auth" {
			return password
		} else if m := s.classify(first); parent.parent >= 0 && s.nodes[parent.parent].shape == '[' && all(first, nameChar) && m.level > parent.meaning.level {
			return m
		}
		return parent.meaning
	}
	m := s.nameMeaning(n.name)
	switch {
	case parent.manifest && (n.name == "data" || n.name == "stringData"):
		return secret
	case parent.subject.level > m.level && valueFields.has(n.name):
		return parent.subject
	case n.shape == '{' && secretMaps.has(n.name):
		return secret
	case m.level >= parent.meaning.level || settingNames.has(n.name) || descriptorWords.has(lastWord(n.name)):
		return m
	case parent.meaning.level < always && !valueFields.has(n.name):
		return meaning{min(parent.meaning.level, ifRandom), parent.meaning.kind}
	}
	return parent.meaning
}

// argv reads an array of strings as a command line, after the "command" beside it if there is one.
func (s *scanner) argv(array, program int, text string) {
	items := s.nodes[array+1 : s.nodes[array].end]
	if len(items) < 2 && program == 0 || roleOf(s.nodes[array].name) == contentRole {
		return
	}
	for i := range items {
		if items[i].shape != '"' && items[i].shape != '0' {
			return
		}
	}
	// Each word is placed where its node starts, so a finding leads back to the node.
	argv := make([]shell.Word, 0, len(items)+1)
	if program > 0 && roleOf(s.nodes[array].name) != commandRole {
		argv = append(argv, shell.Literal(s.nodes[program].text, -len(s.nodes[program].text)-1))
	}
	for i := range items {
		if len(items[i].text) > items[i].to-items[i].from {
			return
		}
		argv = append(argv, shell.Literal(items[i].text, items[i].from))
	}
	before := len(s.found)
	s.arguments(argv)
	found := merged(s.found[before:])
	s.found = s.found[:before]
	for i := range items {
		first := len(s.found)
		for ; len(found) > 0 && found[0].from < items[i].to; found = found[1:] {
			if f := found[0]; f.from >= items[i].from {
				f.span = span{f.from - items[i].from, min(f.to-items[i].from, len(items[i].text))}
				s.found = append(s.found, f)
			}
		}
		s.place(s.found[first:], &items[i], text)
	}
}
