package proof

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/tooltrail/tooltrail/internal/event"
	"github.com/tooltrail/tooltrail/sinks/clickhouse"
)

// checkSchema finds columns that no leaf covers and views that could hide or
// invent calls. It also reports whether the rows can be read at all.
func checkSchema(ctx context.Context, conn driver.Conn) (problems []Problem, readable bool, err error) {
	fail := func(format string, args ...any) {
		problems = append(problems, Problem{Kind: Schema, Detail: fmt.Sprintf(format, args...)})
	}
	var columns []struct {
		Name string `ch:"name"`
		Type string `ch:"type"`
	}
	if err := conn.Select(ctx, &columns, "SELECT name, type FROM system.columns WHERE database = currentDatabase() AND table = 'events'"); err != nil {
		return nil, false, err
	}
	if len(columns) == 0 {
		fail("there is no table events, or this account may not read it")
		return problems, false, nil
	}
	want := map[string]string{"leaf_check": "UInt32"}
	for _, c := range event.Columns() {
		want[c.Name] = clickhouse.TypeOf(c)
	}
	readable = true
	for _, c := range columns {
		if kind, ok := want[c.Name]; !ok {
			fail("events has a column %s, which no signature covers", plain(c.Name))
		} else if strings.Replace(c.Type, "LowCardinality(String)", "String", 1) != kind {
			readable = false
			fail("the column %s of events is a %s, and should be a %s", c.Name, plain(c.Type), kind)
		}
		delete(want, c.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(want)) {
		readable = false
		fail("events has no column %s", name)
	}
	for _, view := range clickhouse.Views() {
		// The server rewrites a view's text, and puts the database before each table.
		var found, same uint64
		err := conn.QueryRow(ctx, `WITH formatQuerySingleLine('SELECT 1 FROM ' || '"' || currentDatabase() || '".events') AS sample,
				substring(sample, length('SELECT 1 FROM ') + 1) AS qualified
			SELECT count(), countIf(engine = 'View' AND replaceAll(formatQuerySingleLineOrNull(as_select), qualified, 'events') = formatQuerySingleLine(?))
			FROM system.tables WHERE database = currentDatabase() AND name = ?`, view.Select, view.Name).Scan(&found, &same)
		switch {
		case err != nil:
			return nil, false, err
		case found == 0:
			fail("there is no view %s, or this account may not read it", view.Name)
		case same == 0:
			fail("the view %s is not tooltrail's, so it may hide or invent calls", view.Name)
		}
	}
	return problems, readable, nil
}
