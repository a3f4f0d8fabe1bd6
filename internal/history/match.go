package history

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"
)

// lit returns s as an SQL string. Every byte but the plainest is written in
// hexadecimal, so neither the server nor the driver can read anything into it.
// All text from outside enters a query through here.
func lit(s string) string {
	b := append(make([]byte, 0, len(s)+2), '\'')
	for _, c := range []byte(s) {
		if isWord(c) || c == '-' || c == '_' || c == ' ' || c == '.' || c == '/' {
			b = append(b, c)
		} else {
			b = fmt.Appendf(b, `\x%02X`, c)
		}
	}
	return string(append(b, '\''))
}

func isWord(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' }

func list(values []string) string { return "[" + strings.Join(each(values, lit), ", ") + "]" }

func each[T, U any](values []T, f func(T) U) []U {
	out := make([]U, len(values))
	for i, v := range values {
		out[i] = f(v)
	}
	return out
}

// and joins conditions. Throughout, an empty condition is no condition.
func and(conditions ...string) string { return join(" AND ", conditions) }
func or(conditions ...string) string  { return join(" OR ", conditions) }

func join(operator string, conditions []string) string {
	conditions = slices.DeleteFunc(slices.Clone(conditions), func(c string) bool { return c == "" })
	if len(conditions) < 2 {
		return strings.Join(conditions, "")
	}
	return "(" + strings.Join(conditions, operator) + ")"
}

func where(conditions ...string) string { return " WHERE " + and(append(conditions, "1")...) + " " }

// The range of DateTime64, in Unix milliseconds, stands for no bound.
const (
	earliest = -2208988800000
	latest   = 9000000000000
)

func millis(t time.Time, unset int64) int64 {
	if t.IsZero() {
		return unset
	}
	return min(max(t.Add(time.Millisecond-1).UnixMilli(), earliest), latest)
}

func instant(ms int64) string { return fmt.Sprintf("fromUnixTimestamp64Milli(%d, 'UTC')", ms) }

// during holds for times from a up to b.
func during(a, b int64) string {
	var from, to string
	if a > earliest {
		from = "time >= " + instant(a)
	}
	if b < latest {
		to = "time < " + instant(b)
	}
	return and(from, to)
}

func oneOf(column string, values []string) string {
	if len(values) == 0 {
		return ""
	}
	return column + " IN " + list(values)
}

func startsWith(column string, values []string) string {
	return or(each(values, func(v string) string { return "startsWith(" + column + ", " + lit(v) + ")" })...)
}

func isUser(values []string) string {
	return or(each(values, func(v string) string {
		if uid, err := strconv.ParseUint(v, 10, 32); err == nil {
			return fmt.Sprintf("uid = %d", uid)
		}
		return "user = " + lit(v)
	})...)
}

// named matches a name without regard to case, with * for anything.
func named(column string, values []string) string {
	return or(each(values, func(v string) string {
		pattern := strings.NewReplacer(`\`, `\\`, "%", `\%`, "_", `\_`, "*", "%").Replace(v)
		return column + " ILIKE " + lit(pattern)
	})...)
}

// holds matches an array that has one of the names.
func holds(column string, values []string) string {
	return or(each(values, func(v string) string {
		if strings.Contains(v, "*") {
			return "arrayExists(x -> " + named("x", []string{v}) + ", " + column + ")"
		}
		return "has(" + column + ", " + lit(v) + ")"
	})...)
}

func holdsSecret(column string, values []string) string {
	return or(each(values, func(v string) string {
		fingerprint := strings.TrimSuffix(v[strings.LastIndexByte(v, ':')+1:], "]") // a whole marker will do
		if fingerprint == "" {
			return "has(" + column + ", " + lit(v) + ")" // a kind's markers that have no fingerprint
		}
		return "arrayExists(x -> position(x, " + lit(":"+fingerprint) + ") > 0, " + column + ")"
	})...)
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

func inFolder(globs []string) string {
	return or(each(globs, func(glob string) string { return "match(cwd, " + lit(pathPattern(glob)) + ")" })...)
}

func touches(globs []string, columns ...string) string {
	matches := func(glob, pattern string) string {
		// A later witness that repeats the input resolves its paths against the cwd after a cd.
		hint := "NOT (repeated AND kind != 'PreToolUse')"
		whole, _ := words("/"+strings.ReplaceAll(glob, ".", ".0")+"/", func(c byte) bool { return c < 0x80 && c != '*' && c != '?' })
		if len(whole) > 0 && !strings.ContainsAny(glob, "[{") {
			hint = and("hasAllTokens("+indexedPaths+", "+list(whole[:min(len(whole), 32)])+")", hint)
		}
		return and(hint, or(each(columns, func(column string) string {
			return "arrayExists(x -> match(x, " + lit(pattern) + "), " + column + ")"
		})...))
	}
	return or(each(globs, func(glob string) string {
		// A command's ~ and $HOME are stored as ~, which is the home of whoever ran it.
		home := regexp.MustCompile(`(?s)^/(?:home/([^/]+)|(root))(/.*)?$`).FindStringSubmatch(glob)
		if home == nil {
			return matches(glob, pathPattern(glob))
		}
		below := "/" + strings.TrimPrefix(home[3], "/")
		return or(matches(glob, pathPattern(glob)),
			and("match(user, "+lit(pathPattern(home[1]+home[2]))+")", matches(below, strings.Replace(pathPattern(below), "^", "^~", 1))))
	})...)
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
	indexedInput = "if(repeated, '', lower(input))"
	indexedPaths = "if(repeated AND kind != 'PreToolUse', '', replaceAll(arrayStringConcat(arrayConcat(files_read, files_written), ' '), '.', '.0'))"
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

// mentions matches an input that holds one of the texts.
func mentions(texts []string) string {
	return or(each(texts, func(text string) string {
		// An escape such as \n or \u0026 joins the word that follows it.
		whole, parts := words(lowerASCII(text), func(c byte) bool { return ' ' <= c && c < 0x7f && !strings.ContainsRune("<>&", rune(c)) })
		var hints []string
		if len(whole) > 0 {
			hints = append(hints, "hasAllTokens("+indexedInput+", "+list(whole[:min(len(whole), 32)])+")")
		}
		const shortest, most = 3, 2 // a shorter part is in too many words to tell anything
		slices.SortStableFunc(parts, func(a, b string) int { return len(b) - len(a) })
		for _, part := range parts[:min(len(parts), most)] {
			if len(part) >= shortest {
				hints = append(hints, indexedInput+" LIKE '%"+part+"%'")
			}
		}
		return and(and(hints...), "NOT repeated", or(each(spellings(text), func(s string) string { return "position(lower(input), " + lit(s) + ") > 0" })...))
	})...)
}
