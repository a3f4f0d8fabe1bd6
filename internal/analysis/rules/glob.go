package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/tooltrail/tooltrail/internal/analysis/catalogue"
)

// globs is a list of path patterns, and of exceptions to them.
type globs struct{ include, exclude []glob }

type glob struct {
	pattern  string
	fragment string // text that is in every path it matches
}

const (
	wildcards = `*?[\`
	maxGlobs  = 4096
)

// parseGlobs reads patterns separated by spaces. One that starts with neither /
// nor ~ matches at any depth, ~ is anybody's home, and ! makes an exception.
// @name stands for a list of the catalogue, if there is one.
func parseGlobs(text string) (*globs, error) {
	g := &globs{}
	var words []string
	for word := range strings.FieldsSeq(text) {
		if name, ok := strings.CutPrefix(word, "@"); ok && catalogue.HasList(name) {
			words = append(words, catalogue.List(name)...)
		} else {
			words = append(words, word)
		}
	}
	for _, word := range words {
		list := &g.include
		if rest, ok := strings.CutPrefix(word, "!"); ok {
			list, word = &g.exclude, rest
		}
		if word == "" || !doublestar.ValidatePattern(word) {
			return nil, fmt.Errorf("%q is not a valid glob", word)
		}
		if word == "~" || strings.HasPrefix(word, "~/") {
			word = "{~*,/root,/home/*,/Users/*}" + word[1:]
		} else if word[0] != '/' && word[0] != '~' {
			word = "**/" + word
		}
		for todo := []string{word}; len(todo) > 0; todo = todo[1:] {
			if len(todo)+len(*list) > maxGlobs {
				return nil, fmt.Errorf("the globs have more than %d alternatives", maxGlobs)
			}
			if more := alternatives(todo[0]); more != nil {
				todo = append(todo, more...)
			} else {
				*list = append(*list, glob{todo[0], fragment(todo[0])})
			}
		}
	}
	return g, nil
}

// alternatives expands the first innermost {a,b}, so that patterns can be
// indexed by their literal text. It returns nil if there is none that is plain.
func alternatives(pattern string) (out []string) {
	end := strings.IndexByte(pattern, '}')
	start := strings.LastIndexByte(pattern[:max(0, end)], '{')
	if start < 0 || strings.Contains(pattern, `\`) {
		return nil
	}
	for choice := range strings.SplitSeq(pattern[start+1:end], ",") {
		out = append(out, pattern[:start]+choice+pattern[end+1:])
	}
	return out
}

// fragment returns the longest literal text of a pattern.
func fragment(pattern string) (longest string) {
	if strings.ContainsAny(pattern, `{\`) {
		return ""
	}
	pattern, _, _ = strings.Cut(pattern, "[")
	for _, text := range strings.FieldsFunc(pattern, func(r rune) bool { return r == '*' || r == '?' }) {
		// The slashes around ** may match nothing.
		if text = strings.Trim(text, "/"); len(text) >= len(longest) {
			longest = text
		}
	}
	return longest
}

// segment returns the last name in the pattern that has no wildcard, or "".
func (g glob) segment() string {
	if strings.ContainsAny(g.pattern, `{\`) {
		return ""
	}
	for _, name := range slices.Backward(strings.Split(g.pattern, "/")) {
		if name != "" && name != "home" && !strings.ContainsAny(name, wildcards+"]") {
			return name
		}
	}
	return ""
}

func (g *globs) match(path string) bool {
	matches := func(g glob) bool {
		return strings.Contains(path, g.fragment) && doublestar.MatchUnvalidated(g.pattern, path)
	}
	return slices.ContainsFunc(g.include, matches) && !slices.ContainsFunc(g.exclude, matches)
}
