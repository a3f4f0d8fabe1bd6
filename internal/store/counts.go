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

var coverageColumns = []string{"host", "uid", "session", "seen_by", "stopped", "outcome"}

// needs returns the columns that a dimension is made of, if some total has them.
func needs(name string) []string {
	switch d := dimensions[name]; {
	case name == "coverage":
		return coverageColumns
	case name == "mcp":
		return []string{"mcp_server"}
	case d.width > 0:
		return nil
	default:
		return []string{d.sql}
	}
}

// totalFor returns the first total that can serve a grouping, if any.
func totalFor(g history.Grouping, zone string) *total {
	for _, t := range totals {
		if !slices.ContainsFunc(g, func(name string) bool {
			timed := dimensions[name].width > 0
			return timed && (t != byHour || !wholeHours(zone)) ||
				slices.ContainsFunc(needs(name), func(c string) bool { return !slices.Contains(everyTotal, c) && !slices.Contains(t.columns, c) })
		}) {
			return t
		}
	}
	return nil
}

// A pass is the groupings that one query counts.
type pass struct {
	total     *total
	groupings []int
	shared    bool // their dimensions have few values, so others may join them
}

func (p *plan) counts(ctx context.Context, out *answer) error {
	var passes []pass
	for i, g := range out.Groupings {
		next := pass{groupings: []int{i}, shared: !slices.ContainsFunc(g, func(name string) bool { return dimensions[name].many || dimensions[name].large })}
		if t := totalFor(g, out.Zone); t != nil {
			if settled, err := p.findSettled(ctx); err != nil {
				return err
			} else if settled != nil {
				next.total = t
			}
		}
		if at := slices.IndexFunc(passes, func(other pass) bool { return other.shared && next.shared && other.total == next.total }); at >= 0 {
			passes[at].groupings = append(passes[at].groupings, i)
		} else {
			passes = append(passes, next)
		}
	}
	var row history.CountRow
	var grouping uint8
	var total uint64
	for _, pass := range passes {
		into := append([]any{&grouping, &total, &row.Keys}, fieldsOf(&row.Tally)...)
		columns := []string{"outcome"}
		for _, i := range pass.groupings {
			columns = append(columns, slices.Concat(each(out.Groupings[i], needs)...)...)
		}
		query := func(s source) fragment { return p.countQuery(out, pass.groupings, s) }
		err := p.summed(ctx, pass.total, columns, p.until, query, into, func() error {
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
func (p *plan) countQuery(out *answer, pass []int, s source) fragment {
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
	byOutcome := each(history.Outcomes, func(outcome string) fragment { return sql("sumIf(calls_in, outcome = ?)", outcome) })
	return sql(`SELECT g.1, count() OVER (PARTITION BY g.1), g.2, sum(calls_in) AS calls, ?, min(earliest), max(latest)
		FROM (SELECT ?, sum(?) AS calls_in, min(?) AS earliest, max(?) AS latest FROM ? ? GROUP BY ?) ARRAY JOIN [?] AS g
		GROUP BY g ORDER BY g.1, if(?, g.2[1], '') DESC, calls DESC, g.2 ?`,
		join(", ", byOutcome...), join(", ", columns...), s.n, s.first, s.last, s.from, where(filled...),
		names(by), join(", ", groups...), orElse(or(timed...), sql("0")), limit)
}
