// Package redact removes secrets from text and JSON, and is made for what an
// agent types: shell commands, file edits, tool arguments and error output.
//
// A secret becomes [REDACTED:kind:fingerprint], or [REDACTED:kind] without a
// key. Nothing else changes, so programs, operators, substitutions, hosts and
// paths stay readable. Redacting twice changes nothing, and time is linear in
// the input. The package opens no file or connection.
package redact

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Options adds to the built-in rules. The zero value is ready to use.
type Options struct {
	// Key makes fingerprints. Without one, markers have none.
	Key []byte
	// Patterns match further secrets.
	Patterns []Pattern
	// Keys are further names whose values are secret. Case and separators are
	// ignored, and a longer name that ends in one counts too.
	Keys []string
	// Exceptions are regular expressions for values that are not secret. One
	// must match the whole value.
	Exceptions []string
}

// Pattern is a user's rule.
type Pattern struct {
	// Name is the kind in the marker: lower-case letters, digits, "-" and "_".
	Name string
	// Regexp is in Go's syntax. If it has groups, the first that matched is the secret.
	Regexp string
	// Private marks data, such as a person's number, that is removed but is nothing to rotate.
	Private bool
}

// Redactor is safe for concurrent use.
type Redactor struct {
	key        []byte
	patterns   []pattern
	keys       []string // folded
	keyFinder  *matcher[struct{}]
	exceptions []*regexp.Regexp
}

type pattern struct {
	name    string
	private bool
	*regexp.Regexp
}

// New checks the options; its error starts with the field at fault, as in
// "patterns[0].regexp". Built-in rules are compiled when first needed.
func New(o Options) (*Redactor, error) {
	r := &Redactor{key: slices.Clone(o.Key)}
	for i, p := range o.Patterns {
		if !validKind(p.Name) {
			return nil, fmt.Errorf("patterns[%d].name: %q is not 1 to %d lower-case letters, digits, - or _", i, p.Name, maxKind)
		}
		re, err := regexp.Compile(p.Regexp)
		if err == nil && re.MatchString("") {
			err = errors.New("it matches empty text; make it require at least one character")
		}
		if err != nil {
			return nil, fmt.Errorf("patterns[%d].regexp: %w", i, err)
		}
		r.patterns = append(r.patterns, pattern{p.Name, p.Private, re})
	}
	for i, key := range o.Keys {
		words := strings.FieldsFunc(key, func(c rune) bool { return c > 127 || !is(byte(c), alnum) })
		if !all(strings.ReplaceAll(key, " ", ""), nameChar) || len(words) == 0 || len(longest(words)) < minKeyword {
			return nil, fmt.Errorf("keys[%d]: %q is not a name of ASCII letters, digits, _, - and . with a word of %d characters or more", i, key, minKeyword)
		}
		if r.keyFinder == nil {
			r.keyFinder = &matcher[struct{}]{}
		}
		r.keys = append(r.keys, fold(key))
		r.keyFinder.add(strings.ToLower(longest(words)), struct{}{})
	}
	for i, exception := range o.Exceptions {
		re, err := regexp.Compile(exception)
		if err != nil {
			return nil, fmt.Errorf("exceptions[%d]: %w", i, err)
		}
		re.Longest()
		r.exceptions = append(r.exceptions, re)
	}
	return r, nil
}

func longest(words []string) string {
	return slices.MaxFunc(words, func(a, b string) int { return len(a) - len(b) })
}

// Part is one piece of an event.
type Part struct {
	Data string
	// JSON says that Data is one JSON value, which stays valid and keeps its
	// shape. Should it be broken after all, it is redacted as text.
	JSON bool
}

// Result is what Together makes of an event.
type Result struct {
	// Parts are in the order given. An unchanged part is the same string.
	Parts []string
	// Found counts the markers written.
	Found int
	// Findings say what each of those markers replaced, in order.
	Findings []Finding
	// Secrets has a marker for each different value that went, but for private data.
	Secrets []Marker
}

// Finding says which rule fired where. It holds nothing of the secret.
type Finding struct {
	Part       int
	Start, End int // bytes of the part as it was given
	Kind, Rule string
}

// maxPasses bounds the search for text that no longer changes. The second pass
// spreads what the first found, and a third is rare.
const maxPasses = 8

// Together redacts the parts of one event. A secret found in one goes from all,
// unless that would hide an action.
func (r *Redactor) Together(parts []Part) Result {
	return r.scanner().guarded(parts)
}

// Text redacts text of any kind.
func (r *Redactor) Text(text string) string {
	return r.Together([]Part{{Data: text}}).Parts[0]
}

// ErrNotJSON is the error of JSON for input that is not one JSON value.
var ErrNotJSON = errors.New("not valid JSON")

// JSON redacts one JSON value, keeping its shape and layout. A secret number
// becomes a string. If nothing changes, the result is data itself.
func (r *Redactor) JSON(data []byte) ([]byte, error) {
	if !jsontext.Value(data).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
		return nil, ErrNotJSON
	}
	result := r.Together([]Part{{Data: string(data), JSON: true}})
	if result.Found == 0 {
		return data, nil
	}
	return []byte(result.Parts[0]), nil
}

// Name redacts an identifier, such as a session id, tool name or folder, where
// random text is usual: only providers' tokens, credentials in URLs and the
// user's patterns go.
func (r *Redactor) Name(name string) string {
	if len(r.patterns) == 0 && (len(name) < minRun && !strings.Contains(name, "@") || isUUID(name) || isClaudeID(name)) {
		return name
	}
	s := r.scanner()
	s.namesOnly = true
	return s.guarded([]Part{{Data: name}}).Parts[0]
}
