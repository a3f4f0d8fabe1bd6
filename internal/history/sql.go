package history

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/call"
)

// SQL runs an auditor's query. It passes begin the columns' names, and then take
// up to limit rows (0 for all), each a JSON value for each column.
func (c Client) SQL(ctx context.Context, query string, limit int, begin func(columns []string) error, take func([]jsontext.Value) error) (End, error) {
	first := true
	return c.Ask(ctx, Question{Topic: OfSQL, Text: query, Page: Page{Limit: limit}}, func(line []byte) error {
		if first {
			first = false
			var columns []string
			return errors.Join(json.Unmarshal(line, &columns, call.Lenient), begin(columns))
		}
		var row []jsontext.Value
		if err := json.Unmarshal(line, &row, call.Lenient); err != nil {
			return err
		}
		return take(row)
	})
}

// shapeOf returns SQL without its comments, and with ? for each quoted text.
func shapeOf(query string) string {
	quoted := regexp.MustCompile(`(?s)'(\\.|[^'\\])*('|\\?$)|"(\\.|[^"\\])*("|\\?$)|` + "`(\\\\.|[^`\\\\])*(`|\\\\?$)" +
		`|(\$\w*\$|[‘“]|/\*).*|(--|#|//)[^\n]*|\b0[xXbB]\w+|\b(?i:char|tuple|array)\s*\([\d\s,]+\)|\b\d{6,}\b`)
	return strings.Join(strings.Fields(quoted.ReplaceAllString(query, "?")), " ")
}
