package history

import (
	"fmt"
	"strings"
	"testing"
)

func TestAReadKeepsNoFreeText(t *testing.T) {
	const text = "hunter2"
	questions := []Question{{Topic: OfFingerprint, Text: text}, {Topic: OfCalls, Filter: Filter{
		Grep: []string{text}, File: []string{text}, Program: []string{text}, Secret: []string{text}, User: []string{"deploy"},
	}}}
	for _, quoted := range []string{"'%s'", `'a\'%s'`, "'a''%s'", `"%s"`, "`%s`", "$x$%s$x$", "'%s", "/* %s */", "-- %s", "‘%s’"} {
		questions = append(questions, Question{Topic: OfSQL, Text: "SELECT " + fmt.Sprintf(quoted, text)})
	}
	for _, q := range questions {
		note, detail := q.Account(true, func(string) string { return "f" }, func(name string) string { return name })
		if all := fmt.Sprint(note, detail); strings.Contains(all, text) || !strings.Contains(all, "#f") || strings.Contains(fmt.Sprint(note), "deploy") {
			t.Errorf("%+v is recorded as %s", q, all)
		}
	}
}
