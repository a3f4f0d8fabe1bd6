package rules

import (
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/analysis/catalogue"
)

func statements(texts []string) (list []string) {
	for _, text := range texts {
		list = appendStatements(list, text)
	}
	return list
}

// lasting leaves out the statements that are rolled back, and those on temporary tables alone.
func lasting(statements []string) (kept []string) {
	temporary, begun := map[string]bool{}, -1
	for _, s := range statements {
		verb, tables := tablesOf(s)
		switch {
		case verb == "BEGIN" || verb == "START":
			begun = len(kept)
		case verb == "COMMIT" || verb == "END":
			begun = -1
		case s == "ROLLBACK" && begun >= 0:
			kept, begun = kept[:begun], -1
		case strings.HasPrefix(s, "CREATE TEMP") && len(tables) > 0:
			temporary[tables[0]] = true
		case len(tables) == 0 || slices.ContainsFunc(tables, func(name string) bool { return !temporary[name] && !isScratch(name) }):
			kept = append(kept, s)
		}
	}
	return kept
}

var beforeTables = strings.Fields("TABLE DATABASE SCHEMA TEMP TEMPORARY FROM ONLY IF NOT EXISTS")

// tablesOf returns a statement's first word, and the tables that it creates, changes or drops.
func tablesOf(statement string) (verb string, tables []string) {
	verb, rest, _ := strings.Cut(statement, " ")
	if !slices.Contains([]string{"CREATE", "DROP", "TRUNCATE", "DELETE", "UPDATE", "ALTER"}, verb) {
		return verb, nil
	}
	expected := true
	for word := range strings.FieldsSeq(strings.ReplaceAll(rest, ",", " , ")) {
		name, _, _ := strings.Cut(word, "(")
		switch {
		case tables == nil && slices.Contains(beforeTables, word):
		case expected:
			tables, expected = append(tables, strings.Trim(name, "\"`[]")), false
		case word == ",":
			expected = true
		default:
			return verb, tables
		}
	}
	return verb, tables
}

var isScratchWord = catalogue.Set("scratch")

// isScratch reports whether a name starts or ends with a word such as tmp.
func isScratch(name string) bool {
	parts := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r == '_' || r == '.' })
	return strings.HasPrefix(name, "#") || strings.HasPrefix(name, "PG_TEMP.") ||
		len(parts) > 0 && (isScratchWord(parts[0]) || isScratchWord(parts[len(parts)-1]))
}

// appendStatements splits SQL into statements in upper case, with single spaces,
// no comments or client commands, and nothing inside single quotes.
func appendStatements(list []string, sql string) []string {
	var b strings.Builder
	end := func() {
		if statement := spaced(strings.ToUpper(b.String())); statement != "" {
			list = append(list, statement)
		}
		b.Reset()
	}
	skipPast := func(closing, standIn string) {
		_, sql, _ = strings.Cut(sql[1:], closing)
		b.WriteString(standIn)
	}
	for lineStart := true; sql != ""; {
		c := sql[0]
		switch {
		case c == '\'':
			skipPast("'", "''")
		case strings.HasPrefix(sql, "--"), lineStart && (c == '\\' || c == '.' || c == '#'):
			skipPast("\n", " ")
			c = '\n'
		case strings.HasPrefix(sql, "/*"):
			skipPast("*/", " ")
		case c == ';':
			end()
			sql = sql[1:]
		default:
			b.WriteByte(c)
			sql = sql[1:]
		}
		lineStart = c == '\n'
	}
	end()
	return list
}
