package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tooltrail/tooltrail/internal/history"
)

// A dimension is something to count calls by.
type dimension struct {
	sql   string
	many  bool // sql is an array, and a call counts under each element
	large bool // it may have very many values
	width int  // of the key of a stretch of time, whose sql takes the zone
}

var dimensions = map[string]dimension{
	"user": {sql: "user"}, "login": {sql: "login_user"}, "host": {sql: "host"}, "tool": {sql: "tool"}, "outcome": {sql: "outcome"},
	"mode": {sql: "permission_mode"}, "approval": {sql: "approval"}, "coverage": {},
	"session": {sql: "session", large: true}, "prompt": {sql: "prompt_id", large: true}, "agent": {sql: "agent_id", large: true}, "cwd": {sql: "cwd", large: true},
	"program": {sql: "programs", many: true}, "file": {sql: "arrayConcat(files_read, files_written)", many: true},
	"read": {sql: "files_read", many: true}, "written": {sql: "files_written", many: true}, "remote": {sql: "remotes", many: true},
	"mcp": {sql: "arrayFilter(x -> x != '', [mcp_server])", many: true}, "rule": {sql: "rules", many: true},
	"runs": {sql: "runs", many: true}, "deleted": {sql: "files_deleted", many: true}, "package": {sql: "packages", many: true},
	"commit": {sql: "commits", many: true}, "branch": {sql: "arrayFilter(x -> x != '', [branch, pushed])", many: true}, "network": {sql: "network", many: true},
	"severity": {sql: "severities", many: true}, "secret": {sql: "secrets", many: true},
	"hour": {sql: "toStartOfHour(time, ?)", width: len("2006-01-02 15:04")}, "day": {sql: "toDate(time, ?)", width: len(time.DateOnly)},
	"week": {sql: "toMonday(time, ?)", width: len(time.DateOnly)}, "month": {sql: "toStartOfMonth(time, ?)", width: len("2006-01")},
}

// counts takes the groupings whose dimensions have few values in one pass, and each other in its own.
func (p *plan) counts(ctx context.Context, out *answer) error {
	var small []int
	var passes [][]int
	for i, g := range out.Groupings {
		if slices.ContainsFunc(g, func(name string) bool { return dimensions[name].many || dimensions[name].large }) {
			passes = append(passes, []int{i})
		} else {
			small = append(small, i)
		}
	}
	if small != nil {
		passes = append(passes, small)
	}
	var row history.CountRow
	var grouping uint8
	var total uint64
	for _, pass := range passes {
		into := append([]any{&grouping, &total, &row.Keys}, fieldsOf(&row.Tally)...)
		err := p.DB.rows(ctx, p.countQuery(out, pass), into, func() error {
			if row.Grouping, row.Total = int(grouping), int(total); out.Page.Limit > 0 && row.Total > out.Page.Limit {
				out.Next = history.More
			}
			return out.row(&row)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// countQuery first counts by all the dimensions at once, and then spreads those fewer rows over the groupings.
func (p *plan) countQuery(out *answer, pass []int) fragment {
	var all []string
	var groups, timed []fragment
	for _, i := range pass {
		g := out.Groupings[i]
		keys := each(g, func(name string) fragment {
			if name == "coverage" {
				return coverageName(sql("by_coverage"))
			} else if width := dimensions[name].width; width > 0 {
				return sql("left(toString(by_"+name+"), ?)", width)
			}
			return sql("toString(by_" + name + ")")
		})
		all, groups = append(all, g...), append(groups, sql("(toUInt8(?), CAST([?], 'Array(String)'))", i, join(", ", keys...)))
		if g.Timed() {
			timed = append(timed, sql("g.1 = ?", i))
		}
	}
	columns, by, filled := []fragment{sql("outcome")}, []string{"outcome"}, []fragment(nil)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(all))) {
		d := dimensions[name]
		value := sql(d.sql)
		switch {
		case name == "coverage":
			value = p.coverageCode()
		case d.width > 0:
			value = sql(d.sql, cmp.Or(out.Zone, "UTC"))
		case d.many:
			value, filled = sql("arrayJoin(arrayDistinct(?))", value), append(filled, sql("notEmpty(?)", value))
		}
		columns, by = append(columns, sql("? AS by_"+name, value)), append(by, "by_"+name)
	}
	var limit fragment
	if out.Page.Limit > 0 {
		limit = sql("LIMIT ? BY g.1", out.Page.Limit)
	}
	byOutcome := each(history.Outcomes, func(outcome string) fragment { return sql("sumIf(n, outcome = ?)", outcome) })
	return sql(`SELECT g.1, count() OVER (PARTITION BY g.1), g.2, sum(n) AS calls, ?, min(first), max(last)
		FROM (SELECT ?, count() AS n, min(time) AS first, max(time) AS last FROM ? GROUP BY ?) ARRAY JOIN [?] AS g
		GROUP BY g ORDER BY g.1, if(?, g.2[1], '') DESC, calls DESC, g.2 ?`,
		join(", ", byOutcome...), join(", ", columns...), p.from(p.since, p.until, filled...), names(by), join(", ", groups...), orElse(or(timed...), sql("0")), limit)
}
