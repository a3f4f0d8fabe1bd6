package store

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"
)

// These turn the values of a filter's fields into conditions, of which any one must hold.

func anyOf(values []string, condition func(string) fragment) fragment {
	return or(each(values, condition)...)
}

func oneOf(column string, values []string) fragment {
	if len(values) == 0 {
		return fragment{}
	}
	return sql(column+" IN ?", values)
}

func startsWith(column string, values []string) fragment {
	return anyOf(values, func(v string) fragment { return sql("startsWith("+column+", ?)", v) })
}

func isUser(values []string) fragment {
	return anyOf(values, func(v string) fragment {
		if uid, err := strconv.ParseUint(v, 10, 32); err == nil {
			return sql("uid = ?", uid)
		}
		return sql("user = ?", v)
	})
}

// named matches a name without regard to case, with * for anything.
func named(column string, values []string) fragment {
	return anyOf(values, func(v string) fragment {
		return sql(column+" ILIKE ?", strings.NewReplacer(`\`, `\\`, "%", `\%`, "_", `\_`, "*", "%").Replace(v))
	})
}

// holds matches an array that has one of the names.
func holds(column string, values []string) fragment {
	return anyOf(values, func(v string) fragment {
		if strings.Contains(v, "*") {
			return sql("arrayExists(x -> ?, "+column+")", named("x", []string{v}))
		}
		return sql("has("+column+", ?)", v)
	})
}

func holdsSecret(column string, values []string) fragment {
	return anyOf(values, func(v string) fragment {
		fingerprint := strings.TrimSuffix(v[strings.LastIndexByte(v, ':')+1:], "]") // a whole marker will do
		if fingerprint == "" {
			return sql("has("+column+", ?)", v) // a kind's markers that have no fingerprint
		}
		return sql("arrayExists(x -> position(x, ?) > 0, "+column+")", ":"+fingerprint)
	})
}

// pathPattern returns a regular expression for the paths that match a glob, or lie
// under one that does. A glob that does not start at the root matches at any depth.
func pathPattern(glob string) string {
	start := "(^|/)"
	if strings.HasPrefix(glob, "/") {
		start = "^"
	}
	glob = strings.ToValidUTF8(strings.TrimRight(strings.TrimPrefix(glob, "~/"), "/"), "\uFFFD")
	var re strings.Builder
	depth := 0
	for i := 0; i < len(glob); i++ {
		switch rest := glob[i:]; {
		case strings.HasPrefix(rest, "**/"):
			re.WriteString("(.*/)?")
			i += 2
		case strings.HasPrefix(rest, "**"):
			re.WriteString(".*")
			i++
		case rest[0] == '*':
			re.WriteString("[^/]*")
		case rest[0] == '?':
			re.WriteString("[^/]")
		case rest[0] == '{':
			re.WriteString("(")
			depth++
		case rest[0] == ',' && depth > 0:
			re.WriteString("|")
		case rest[0] == '}' && depth > 0:
			re.WriteString(")")
			depth--
		case rest[0] == '[' && strings.IndexByte(rest, ']') > 1:
			class := rest[1:strings.IndexByte(rest, ']')]
			i += len(class) + 1
			if class[0] == '!' {
				class = "^" + class[1:]
			}
			re.WriteString("[" + strings.NewReplacer(`\`, `\\`, "[", `\[`).Replace(class) + "]")
		default:
			re.WriteString(regexp.QuoteMeta(rest[:1]))
		}
	}
	// Real paths hold brackets and braces, so the glob also matches as it stands.
	pattern := regexp.QuoteMeta(glob)
	if _, err := regexp.Compile(re.String()); err == nil && re.String() != pattern {
		pattern += "|" + re.String()
	}
	return "(?s)" + start + "(" + pattern + ")(/|$)"
}

func inFolder(globs []string) fragment {
	return anyOf(globs, func(glob string) fragment { return sql("match(cwd, ?)", pathPattern(glob)) })
}

// spellings returns the ways in which JSON encoders write text, in lower case.
func spellings(text string) []string {
	quoted, _ := jsontext.AppendQuote(nil, strings.ToValidUTF8(text, "\uFFFD"))
	plain := string(quoted[1 : len(quoted)-1])
	escaping := func(escaped func(rune) bool) string {
		var b strings.Builder
		for _, r := range plain {
			if !escaped(r) {
				b.WriteRune(r)
				continue
			}
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&b, `\u%04x`, unit)
			}
		}
		return b.String()
	}
	all := each([]string{
		plain,
		escaping(func(r rune) bool { return r > 0x7e }),
		escaping(func(r rune) bool { return strings.ContainsRune("<>&\u2028\u2029", r) }),
	}, lowerASCII)
	slices.Sort(all)
	return slices.Compact(all)
}

func lowerASCII(s string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r | 0x20
		}
		return r
	}, s)
}

// The expressions that the schema indexes. In paths, a 0 after each dot tells an
// extension from a folder of the same name.
const (
	indexedWords = "lower(concat(input, ' ', other_inputs))"
	indexedPaths = "replaceAll(arrayStringConcat(arrayConcat(files_read, files_written, files_deleted, files_staged, other_read, other_written, [reach]), ' '), '.', '.0')"
)

// words splits text as the indexes do. A word is whole if what stands on each side
// of it must be a separator in the stored text too; otherwise it may be part of a longer one.
func words(text string, separates func(byte) bool) (whole, parts []string) {
	for start := 0; start < len(text); start++ {
		end := start
		for end < len(text) && isWord(text[end]) {
			end++
		}
		if end > start && start > 0 && end < len(text) && separates(text[start-1]) && separates(text[end]) {
			whole = append(whole, text[start:end])
		} else if end > start {
			parts = append(parts, text[start:end])
		}
		start = end
	}
	return whole, parts
}

// spelledIn matches a column that holds one of the texts.
func spelledIn(column string, texts []string) fragment {
	return anyOf(texts, func(text string) fragment {
		return anyOf(spellings(text), func(s string) fragment { return sql("positionCaseInsensitive("+column+", ?) > 0", s) })
	})
}

// mentions matches a call with an input that holds one of the texts.
func mentions(texts []string) fragment {
	return anyOf(texts, func(text string) fragment {
		// An escape such as \n or \u0026 joins the word that follows it.
		whole, parts := words(lowerASCII(text), func(c byte) bool { return ' ' <= c && c < 0x7f && !strings.ContainsRune("<>&", rune(c)) })
		var hints []fragment
		if len(whole) > 0 {
			hints = append(hints, sql("hasAllTokens("+indexedWords+", ?)", whole[:min(len(whole), 32)]))
		}
		const shortest, most = 3, 2 // a shorter part is in too many words to tell anything
		slices.SortStableFunc(parts, func(a, b string) int { return len(b) - len(a) })
		for _, part := range parts[:min(len(parts), most)] {
			if len(part) >= shortest {
				hints = append(hints, sql(indexedWords+" LIKE ?", "%"+part+"%"))
			}
		}
		return and(and(hints...), or(spelledIn("input", []string{text}), spelledIn("other_inputs", []string{text})))
	})
}
