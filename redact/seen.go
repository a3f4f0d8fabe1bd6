package redact

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Shown is text that a model was given: a call's output, a file or a prompt.
type Shown struct {
	Part
	// Input is the JSON of the call's input, if there is a call. It says what file the text is.
	Input string
	// Limit bounds the bytes of text that are searched. Images and the like do not count.
	Limit int
}

// Seen lists the different secrets in shown text, and says how many bytes lay past
// the limit. It reads the text once and rewrites nothing.
func (r *Redactor) Seen(shown Shown) (secrets []Marker, unread int) {
	s := r.scanner()
	defer func() {
		if recover() != nil {
			secrets, unread = nil, len(shown.Data)
		}
	}()
	if s.readJSON(shown.Input); len(s.nodes) > 0 {
		(&document{scanner: s, text: shown.Input}).relate(1, len(s.nodes), &holder{})
	}
	s.nodes = s.nodes[:0]
	text, _ := s.masked(shown.Data)
	if shown.JSON && !strings.HasPrefix(text, `"`) {
		_, unread = s.readNodes(text, shown.Limit/2+maxArguments)
		unread += s.limitNodes(text, shown.Limit)
		(&document{scanner: s, text: text}).members(0, len(s.nodes), &holder{array: true, output: true, name: "tool_response"})
	} else {
		if shown.JSON {
			text = strings.TrimSuffix(text[1:], `"`)
		}
		head := wholeWords(text, shown.Limit)
		if unread = len(text) - len(head); shown.JSON {
			head = backslashes.decode(head)
		}
		s.scan(withoutLineNumbers(head), s.outputFormat())
	}
	for _, f := range merged(s.found) {
		s.note(f)
	}
	secrets = s.secrets()
	s.release()
	return secrets, unread
}

// limitNodes leaves out encoded images, and the strings past a limit, whose size it returns.
func (s *scanner) limitNodes(text string, limit int) (unread int) {
	for i := range s.nodes {
		n := &s.nodes[i]
		if n.shape != '"' {
			continue
		}
		raw := n.raw(text)
		if name := s.nodes[max(0, i-1)].raw(text); (name == "base64" || name == "data") && len(raw) > 4*maxBack && all(raw[:4*maxBack], base64Char) {
			n.to = n.from
			continue
		}
		kept := len(wholeWords(raw, limit))
		n.to, unread, limit = n.from+int32(kept), unread+len(raw)-kept, max(0, limit-len(raw))
	}
	return unread
}

// wholeWords is the start of text. It ends between words, since half a secret has the wrong fingerprint.
func wholeWords(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return text[:skipBack(text, limit, nameChar|plusSlash|symbol|high)]
}

var lineNumber = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^ *\d+(\t|→)`) })

// withoutLineNumbers undoes the way in which a file is shown to the model.
func withoutLineNumbers(text string) string {
	if !lineNumber().MatchString(ahead(text, 0, 16)) {
		return text
	}
	var b strings.Builder
	b.Grow(len(text))
	for line := range strings.Lines(text) {
		rest := line[skip(line, 0, blank):]
		rest = rest[skip(rest, 0, digit):]
		if cut := strings.TrimPrefix(strings.TrimPrefix(rest, "\t"), "→"); len(cut) < len(rest) {
			line = cut
		}
		b.WriteString(line)
	}
	return b.String()
}

// note remembers a secret as one to rotate.
func (s *scanner) note(f finding) {
	if s.Private(f.kind) || strings.IndexByte(f.value, mask) >= 0 {
		return
	}
	if s.kinds == nil {
		s.kinds = map[string]string{}
	}
	if _, known := s.kinds[f.value]; !known || f.rule == ruleProvider {
		s.kinds[f.value] = f.kind
	}
}

// secrets lists what was noted, in order of kind. Without a key, two of a kind are equal.
func (s *scanner) secrets() (secrets []Marker) {
	for value, kind := range s.kinds {
		secrets = append(secrets, Marker{kind, s.Fingerprint(value)})
	}
	slices.SortFunc(secrets, func(a, b Marker) int { return strings.Compare(a.Kind+":"+a.Fingerprint, b.Kind+":"+b.Fingerprint) })
	return secrets
}

// Private reports whether a kind is that of a pattern for private data, which is nothing to rotate.
func (r *Redactor) Private(kind string) bool {
	return slices.ContainsFunc(r.patterns, func(p pattern) bool { return p.name == kind && p.private })
}

// Knows reports whether r could give a secret this kind.
func (r *Redactor) Knows(kind string) bool { return r.genuine(Marker{Kind: kind}) }

// outputFormat is the format of what the event's call printed: that of the file it
// read, or a secret by itself if it asked for one.
func (s *scanner) outputFormat() format {
	f := format{}
	if s.call.path != "" && s.call.command == "" {
		f = formatOf(s.call.path)
	}
	prints, asks, alone := false, false, !strings.ContainsAny(s.call.command, ";&\n")
	for word := range strings.FieldsSeq(ahead(s.call.command, 0, maxBack)) {
		word = strings.Trim(word, "\"'\\;${}")
		if file := formatOf(word); prints && file != (format{}) && f.holds == anything && (alone || file.syntax != code && file.syntax != script) {
			f = file
		}
		prints = prints || isPrinter(word)
		asks = asks || !isFileName(word) && s.classify(word).level >= ifLikely
	}
	if asks && f == (format{}) {
		f.holds = answer
	}
	f.output = true
	return f
}
