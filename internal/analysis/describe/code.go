package describe

import (
	"path"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/analysis/catalogue"
	"github.com/tooltrail/tooltrail/internal/analysis/shell"
)

func isCode(name string) bool {
	return shell.Listed(".py .js .mjs .cjs .ts .rb .php .pl", path.Ext(name))
}

var (
	takesSQL     = catalogue.Set("sql-functions")
	takesCommand = catalogue.Set("shell-functions")
	takesFolder  = catalogue.Set("removing-functions")
)

// readCode looks through a program in any language for calls of a few well-known
// functions with literal text. It notes their SQL, and returns the rest as shell text.
func (w *walker) readCode(s *Step, code string) string {
	var commands strings.Builder
	for at := 0; at < len(code); at++ {
		switch c := code[at]; {
		case c == '"' || c == '\'' || c == '`':
			_, at = literalAt(code, at)
			at--
		case c == '#' || strings.HasPrefix(code[at:], "//"):
			at += len(before(code[at:], "\n"))
		case c == '(' || c == '.':
			w.readCall(s, code, at, &commands)
		}
	}
	return commands.String()
}

// readCall reads the call whose parenthesis, or the method whose dot, is at code[at].
func (w *walker) readCall(s *Step, code string, at int, commands *strings.Builder) {
	if code[at] == '.' {
		for _, call := range catalogue.List("emptying-methods") {
			if strings.HasPrefix(code[at:], call) && !s.Harmless {
				s.Effect = dropData
			}
		}
		return
	}
	start := strings.LastIndexFunc(code[max(0, at-maxVerb):at], func(r rune) bool { return !isNameRune(r) }) + 1
	name := code[max(0, at-maxVerb)+start : at]
	takesFile := slices.ContainsFunc(catalogue.List("unlinking-functions"), func(call string) bool { return strings.HasSuffix(code[:at], call) })
	if !takesFile && !takesSQL(name) && !takesCommand(name) && !takesFolder(name) {
		return
	}
	words := literalsAt(code, at+1)
	switch {
	case len(words) == 0:
		w.Activity.Partial = w.Activity.Partial || takesFile || takesFolder(name)
	case takesFile:
		commands.WriteString("rm " + quotePath(words[0]) + "\n")
	case takesFolder(name):
		commands.WriteString("rm -r " + quotePath(words[0]) + "\n")
	case takesCommand(name) && len(words) > 1:
		for _, word := range words {
			commands.WriteString(quoteWord(word) + " ")
		}
		commands.WriteString("\n")
	case takesCommand(name):
		commands.WriteString(words[0] + "\n")
	}
	if len(words) > 0 && takesSQL(name) {
		w.statement(words[0], !strings.Contains(code[:min(len(code), 4<<10)], ":memory:"))
	}
}

func isNameRune(r rune) bool {
	return r == '_' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9'
}

func quoteWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

func quotePath(text string) string { return strings.Replace(quoteWord(text), "'~", "~'", 1) }

// literalsAt returns the text, or the list of texts, with which a call's arguments start.
func literalsAt(code string, at int) (words []string) {
	skip := func(prefixes ...string) (found bool) {
		for at < len(code) && strings.IndexByte(" \t\r\n", code[at]) >= 0 {
			at++
		}
		for _, prefix := range prefixes {
			if strings.HasPrefix(code[at:], prefix) {
				at += len(prefix)
				return true
			}
		}
		return false
	}
	skip("text(", "os.path.expanduser(", "Path(", "sql")
	list := skip("[")
	for more := true; more; more = list && skip(",") {
		skip("f", "r")
		if at == len(code) || strings.IndexByte("\"'`", code[at]) < 0 {
			break
		}
		var text string
		text, at = literalAt(code, at)
		words = append(words, text)
	}
	return words
}

// literalAt returns the text in the quotes that open at code[at], and where they end.
func literalAt(code string, at int) (text string, end int) {
	quote := code[at : at+1]
	if strings.HasPrefix(code[at:], quote+quote+quote) {
		quote = code[at : at+3]
	}
	from := at + len(quote)
	for end = from; end < len(code); end++ {
		switch {
		case code[end] == '\\':
			end++
		case strings.HasPrefix(code[end:], quote):
			return code[from:end], end + len(quote)
		case code[end] == '\n' && len(quote) == 1 && quote != "`":
			return "", end
		}
	}
	return "", len(code)
}
