package redact

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/analysis/shell"
)

// document is JSON being scanned. Its nodes lie on the scanner's stack.
type document struct {
	*scanner
	text   string
	labels bool
}

// holder is an object or array, and what it says of the values in it.
type holder struct {
	name     string  // the member it is the value of
	meaning  meaning // of that name and those around it
	array    bool
	depth    int
	file     format  // from "file_path"
	subject  meaning // from {"name": "PASSWORD", "value": …}
	manifest bool    // "kind" is "Secret"
	program  string  // from "command", as written
	replaced string  // from "old_string", as written
	output   bool    // it lies in a call's response
}

// json scans a JSON document by its structure, and reports whether it was one.
func (s *scanner) json(text string, f format) bool {
	base := len(s.nodes)
	whole := s.readJSON(text)
	s.depth++
	(&document{s, text, f.labels}).members(base, len(s.nodes), &holder{array: true})
	s.depth--
	s.nodes = s.nodes[:base]
	return whole
}

// members scans the nodes from first up to end, which h holds.
func (d *document) members(first, end int, h *holder) {
	name, named := h.name, false
	for i := first; i < end; i = int(d.nodes[i].next) {
		n := d.nodes[i]
		if n.shape == ':' {
			name, named = n.text(d.text), true
			d.leaf(n, name, "", meaning{}, format{target: true})
			continue
		}
		m := h.meaning
		if named {
			m = d.inherit(name, n.shape, h)
		} else if i == first+1 && i == end-1 {
			m = d.paired(d.nodes[first], h)
		}
		switch n.shape {
		case '{', '[':
			inner := holder{name: name, meaning: m, array: n.shape == '[', depth: h.depth + 1, file: h.file, output: h.output || name == "tool_response"}
			if inner.array {
				d.argv(d.nodes[i+1:n.next], name, h.program)
			} else {
				d.relate(i+1, int(n.next), &inner)
			}
			d.members(i+1, int(n.next), &inner)
		case '"', '0':
			d.value(n, name, m, h)
		}
	}
}

// role is what the name of a member says of its value, other than that it is secret.
type role uint8

const (
	other role = iota
	pathRole
	contentRole
	commandRole
	outputRole
)

// targetNames are the members that say what a call acts on.
var targetNames = &list{words: "table database db schema collection host hostname bucket branch repo repository namespace cluster project target instance resource name id"}

func roleOf(name string) role {
	switch name {
	case "file_path", "filePath", "path", "notebook_path", "filename", "file", "cwd", "transcript_path":
		return pathRole
	case "content", "contents", "old_string", "new_string", "oldString", "newString", "new_source", "originalFile", "old_str", "new_str",
		"oldText", "newText", "file_text", "lines":
		return contentRole
	case "command", "cmd", "Command", "commands", "shell_command", "entrypoint":
		return commandRole
	case "stdout", "stderr", "error", "tool_response":
		return outputRole
	}
	return other
}

// relate notes what the members of an object say of each other.
func (d *document) relate(first, end int, object *holder) {
	for i := first; i+1 < end; i = int(d.nodes[i].next) {
		value := d.nodes[i+1]
		if d.nodes[i].shape == ':' && value.shape == '{' && d.nodes[i].raw(d.text) == "tool_input" { // its output may come first
			d.relate(i+2, int(value.next), &holder{})
		}
		if d.nodes[i].shape != ':' || value.shape != '"' || value.to-value.from > 4096 {
			continue
		}
		switch name := d.nodes[i].text(d.text); {
		case name == "old_string", name == "oldText", name == "oldString":
			object.replaced = value.raw(d.text)
		case name == "cwd", name == "transcript_path", name == "description", roleOf(name) == contentRole:
		case roleOf(name) == pathRole:
			object.file = formatOf(value.text(d.text))
			d.call.path = cmp.Or(d.call.path, value.raw(d.text))
		case roleOf(name) == commandRole:
			object.program = value.raw(d.text)
			d.call.command = cmp.Or(d.call.command, object.program)
		case name == "kind":
			object.manifest = value.raw(d.text) == "Secret"
		case hasAnySuffix(name, "secret_name", "secretname", "secret_id", "secretid"):
			object.subject = secret
		case value.to-value.from <= maxName && nameFields.has(name):
			if m := d.classify(fieldName(value.text(d.text))); m.level > object.subject.level {
				object.subject = m
			}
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
	case "command", "description", "file_path", "content", "old_string", "new_string", "pattern", "path", "status", "id", "type", "text", "prompt",
		"tool_name", "tool_input", "tool_response", "stdout", "stderr", "activeForm", "priority", "todos", "limit", "offset", "timeout", "output_mode":
		if len(s.keys) == 0 {
			return meaning{}
		}
	}
	return s.classify(name)
}

var (
	secretMaps = &list{words: "secrets passwords credentials creds"}
	// Even among credentials, these say where and how.
	settingNames = &list{words: "host hostname server url uri endpoint port user username name type kind id region database db method provider scheme path file"}
)

// inherit works out the meaning of a member from its own name and those around it.
func (d *document) inherit(name string, shape byte, object *holder) meaning {
	m, around := d.nameMeaning(name), object.meaning
	switch {
	case object.manifest && name == "data", name == "stringData":
		return secret
	case object.subject.level > m.level && valueFields.has(name):
		return object.subject
	case shape == '{' && secretMaps.has(lastWord(name)) && m.level > never:
		return secret
	case m.level >= around.level || settingNames.has(name) || descriptorWords.has(lastWord(name)):
		return m
	case around.level < always && !valueFields.has(name):
		return meaning{min(around.level, ifRandom), around.kind}
	}
	return around
}

// paired is the meaning of the second of two items: ["X-Api-Key", …], or "auth": [user, password].
func (d *document) paired(first node, array *holder) meaning {
	if array.name == "auth" {
		return password
	}
	name := first.raw(d.text)
	if m := d.classify(name); m.level > array.meaning.level && all(name, nameChar) && (array.depth > 2 || containsFold(array.name, "header")) {
		return meaning{min(m.level, ifLikely), m.kind}
	}
	return array.meaning
}

// value scans a string or number in the format that its name calls for.
func (d *document) value(n node, name string, m meaning, h *holder) {
	n.to -= int32(cutMarkerSize(n.raw(d.text)))
	text, f := n.text(d.text), format{labels: d.labels}
	switch role := roleOf(name); {
	case role == pathRole:
		f.target = true
	case role == outputRole, h.output && (name == "text" || role == contentRole && h.file == format{}):
		f = d.outputFormat()
	case role == contentRole:
		f = h.file
		f.output = h.output
		if name == "new_string" || name == "newText" || name == "newString" {
			d.filledIn(n, text, h.replaced)
		}
	case role == commandRole:
		f.syntax = script
	default:
		f.target, f.output = targetNames.has(name), h.output
		f.identifier = len(text) >= minCard && len(text) < maxBack && !has(text, space) && d.namesIdentifier(name)
	}
	d.leaf(n, text, name, m, f)
}

// filledIn takes what an edit puts in the place of "changeme" or "<your password>".
func (d *document) filledIn(n node, text, replaced string) {
	if len(replaced) > 4*maxBack || !containsFold(replaced, "change") && !containsFold(replaced, "your") && !containsFold(replaced, "replace") {
		return
	}
	old := backslashes.decode(replaced)
	eachRun(old, 0, tokenChar, len("changeme"), func(from, to int) {
		word := old[from:to]
		asks := hasAnyPrefix(fold(word), "changeme", "changethis", "replaceme") || hasAnyPrefix(word, "your") && mentionsSecret(word)
		if !asks {
			return
		}
		if at(old, from-1) == '<' && at(old, to) == '>' {
			from, to = from-1, to+1
		}
		value, ok := strings.CutPrefix(text, old[:from])
		value, same := strings.CutSuffix(value, old[to:])
		if before := len(d.found); ok && same && (glaring(value) || opaque(value)) {
			(&view{scanner: d.scanner, text: text}).add(from, from+len(value), kindSecret, ruleNearby)
			d.place(d.found[before:], n)
		}
	})
}

func (d *document) leaf(n node, text, name string, m meaning, f format) {
	before := len(d.found)
	if m.level > never {
		(&view{scanner: d.scanner, format: f, text: text}).member(name, m, span{0, len(text)}, ruleName)
	}
	// A short name holds nothing that a built-in rule could find without a separator.
	short := len(text) < minSpread || n.shape == ':' && len(text) < minCard && d.known.kinds == nil && all(text, identChar)
	if !short || len(d.patterns) > 0 || f.holds != anything {
		d.scan(text, f)
	}
	d.place(d.found[before:], n)
}

// place moves findings in a node's decoded text to the document.
func (d *document) place(found []finding, n node) {
	if len(found) == 0 {
		return
	}
	whole := span{int(n.from), int(n.to)}
	backslashes.locate(found, n.raw(d.text), whole.from)
	for i := range found {
		f := &found[i]
		f.isName = n.shape == ':' && f.span == whole
		if n.shape == '0' {
			f.span, f.quote = whole, `"`
		} else if f.quote != "" {
			f.quote = strings.Repeat(`\`, len(f.quote)) + f.quote
		}
	}
}

const maxArguments = 1024

// argv reads an array of strings as a command line, after the "command" beside it if there is one.
func (d *document) argv(items []node, name, program string) {
	if roleOf(name) == commandRole {
		program = ""
	}
	if len(items) < 2 && program == "" || len(items) > maxArguments || roleOf(name) == contentRole {
		return
	}
	for _, item := range items {
		if item.shape != '"' && item.shape != '0' {
			return
		}
	}
	// The words are laid end to end, so that a finding leads back to its item.
	argv := make([]shell.Word, 0, len(items)+1)
	if program != "" {
		argv = append(argv, shell.Literal(program, -len(program)-1))
	}
	offset := 0
	for _, item := range items {
		text := item.text(d.text)
		argv = append(argv, shell.Literal(text, offset))
		offset += len(text) + 1
	}
	listed := program != "" || roleOf(name) == commandRole || hasAnyPrefix(name, "arg") || isProgram(argv[0].Value)
	if !listed && !slices.ContainsFunc(argv, func(w shell.Word) bool { return isFlag(w.Value) || mentionsSecret(w.Value) }) {
		return
	}
	before := len(d.found)
	d.arguments(argv)
	found := merged(d.found[before:])
	d.found, offset = d.found[:before], 0
	for i, word := range argv[len(argv)-len(items):] {
		first, size := len(d.found), len(word.Value)
		for ; len(found) > 0 && found[0].from < offset+size; found = found[1:] {
			if f := found[0]; f.from >= offset {
				f.span = span{f.from - offset, min(f.to-offset, size)}
				d.found = append(d.found, f)
			}
		}
		d.place(d.found[first:], items[i])
		offset += size + 1
	}
}
