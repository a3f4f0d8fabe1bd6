package store

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/call"
)

// The views keep the names and columns that users know, and show each row's latest version alone.
var views = []struct {
	name  string
	query fragment
}{
	{"calls", sql("SELECT ?, log, seqs, input_bytes FROM call_rows FINAL WHERE NOT hidden", names(jsonNames[call.Call]()))},
	{"sessions", sessionsOf(sql("SELECT * FROM session_rows FINAL WHERE listed"), fragment{})},
}

// sessionsOf gives rows of session_rows the columns of sessions. narrow must hold for all their calls.
func sessionsOf(rows, narrow fragment) fragment {
	return sql(`SELECT
    s.session AS session, s.host AS host, s.uid AS uid, if(s.user = '', toString(s.uid), s.user) AS user, s.login_user AS login_user,
    s.started AS started, s.last AS last, s.ended AS ended, s.cwd AS cwd, s.modes AS modes,
    greatest(s.hook_prompts, s.transcript_prompts) AS prompts, length(s.agents) AS subagents, s.hooked AS hooked,
    c.calls AS calls, c.failed AS failed, c.denied AS denied, c.unfinished AS unfinished, c.flagged AS flagged, s.log AS log
FROM (?) AS s
LEFT JOIN
(
    SELECT log, uid, session, count() AS calls, countIf(outcome = 'failed') AS failed, countIf(outcome = 'denied') AS denied,
        countIf(outcome = 'unfinished') AS unfinished, countIf(notEmpty(rules)) AS flagged
    FROM call_rows FINAL ? GROUP BY log, uid, session
) AS c ON s.log = c.log AND s.uid = c.uid AND s.session = c.session`, rows, where(sql("NOT hidden"), narrow))
}

// plainText returns a fragment that binds no value.
func plainText(f fragment) string {
	var s statement
	_ = s.add(f) // only a value can fail
	return s.text.String()
}

// jsonNames returns the JSON names of a struct's fields.
func jsonNames[T any]() (names []string) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		if !field.Anonymous {
			names = append(names, field.Tag.Get("json"))
		}
	}
	return names
}

// fieldsOf returns pointers to a struct's fields.
func fieldsOf(row any) (into []any) {
	for _, value := range reflect.ValueOf(row).Elem().Fields() {
		into = append(into, value.Addr().Interface())
	}
	return into
}

// CheckSchema finds columns that no leaf covers, and tables or views that could hide
// or invent calls. It also reports whether the records can be read at all.
func (db *DB) CheckSchema(ctx context.Context) (flaws []string, readable bool, err error) {
	if have, err := db.installed(ctx); err != nil {
		return nil, false, err
	} else if have.schema > 0 && !have.current() {
		return nil, false, have.mismatch()
	}
	for i, t := range []struct {
		name  string
		types map[string]string
	}{{"events", eventColumns.types()}, {"call_rows", callColumns.types()}, {"session_rows", sessionColumns.types()}} {
		found, sound, err := db.checkColumns(ctx, t.name, t.types)
		if flaws, readable = append(flaws, found...), readable || sound && i == 0; err != nil {
			return nil, false, err
		}
	}
	for _, view := range views {
		// The server rewrites a view's text, and puts the database before each table.
		var found, same uint64
		err := db.row(ctx, sql(`WITH formatQuerySingleLine('SELECT 1 FROM ' || '"' || currentDatabase() || '".t') AS sample,
				substring(sample, length('SELECT 1 FROM ') + 1, -1) AS prefix
			SELECT count(), countIf(engine = 'View' AND replaceAll(formatQuerySingleLineOrNull(as_select), 'FROM ' || prefix, 'FROM ') = formatQuerySingleLine(?))
			FROM system.tables WHERE database = currentDatabase() AND name = ?`, plainText(view.query), view.name), &found, &same)
		switch {
		case err != nil:
			return nil, false, err
		case found == 0:
			flaws = append(flaws, fmt.Sprintf("there is no view %s, or this account may not read it", view.name))
		case same == 0:
			flaws = append(flaws, fmt.Sprintf("the view %s is not tooltrail's, so it may hide or invent calls", view.name))
		}
	}
	return flaws, readable, nil
}

func (db *DB) checkColumns(ctx context.Context, table string, want map[string]string) (flaws []string, readable bool, err error) {
	var name, kind string
	all, readable := len(want), true
	err = db.rows(ctx, sql("SELECT name, type FROM system.columns WHERE database = currentDatabase() AND table = ?", table), []any{&name, &kind}, func() error {
		if wanted, ok := want[name]; !ok {
			flaws = append(flaws, fmt.Sprintf("%s has a column %q, which no signature covers", table, name))
		} else if strings.Replace(kind, "LowCardinality(String)", "String", 1) != wanted {
			flaws, readable = append(flaws, fmt.Sprintf("the column %s of %s is a %q, and should be a %s", name, table, kind, wanted)), false
		}
		delete(want, name)
		return nil
	})
	if len(want) == all {
		return []string{fmt.Sprintf("there is no table %s, or this account may not read it", table)}, false, err
	}
	for _, name := range slices.Sorted(maps.Keys(want)) {
		flaws, readable = append(flaws, fmt.Sprintf("%s has no column %s", table, name)), false
	}
	return flaws, readable, err
}
