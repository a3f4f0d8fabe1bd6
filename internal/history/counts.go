package history

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/event"
	"github.com/tooltrail/tooltrail/internal/when"
)

// A Grouping names the dimensions to count by. With none, it is the total.
type Grouping []string

// A dimension is something to count calls by. Where a Filter field has its name,
// a group's key is the value that finds the group's calls.
type dimension struct {
	name   string
	sql    string
	many   bool   // sql is an array, and a call counts under each element
	layout string // of a stretch of time, whose sql takes the zone
}

var dimensions = []dimension{
	{name: "user", sql: "user"},
	{name: "login", sql: "login_user"},
	{name: "host", sql: "host"},
	{name: "session", sql: "session"},
	{name: "prompt", sql: "prompt_id"},
	{name: "agent", sql: "agent_id"},
	{name: "cwd", sql: "cwd"},
	{name: "tool", sql: "tool"},
	{name: "outcome", sql: "outcome"},
	{name: "mode", sql: "permission_mode"},
	{name: "approval", sql: "approval"},
	{name: "coverage", sql: "coverage"},
	{name: "program", sql: "programs", many: true},
	{name: "file", sql: "arrayConcat(files_read, files_written)", many: true},
	{name: "read", sql: "files_read", many: true},
	{name: "written", sql: "files_written", many: true},
	{name: "remote", sql: "remotes", many: true},
	{name: "mcp", sql: "arrayFilter(x -> x != '', [mcp_server])", many: true},
	{name: "rule", sql: "rules", many: true},
	{name: "severity", sql: "severities", many: true},
	{name: "secret", sql: "secrets", many: true},
	{name: "hour", sql: "toStartOfHour(time, %s)", layout: "2006-01-02 15:04"},
	{name: "day", sql: "toDate(time, %s)", layout: time.DateOnly},
	{name: "week", sql: "toMonday(time, %s)", layout: time.DateOnly},
	{name: "month", sql: "toStartOfMonth(time, %s)", layout: "2006-01"},
}

// Dimensions returns the names that a Grouping may hold.
func Dimensions() []string { return each(dimensions, func(d dimension) string { return d.name }) }

func dimensionOf(name string) dimension { return dimensions[slices.Index(Dimensions(), name)] }

// Check returns an error if the grouping names something unknown, or anything twice.
func (g Grouping) Check() error {
	for i, name := range g {
		if !slices.Contains(Dimensions(), name) {
			return fmt.Errorf("cannot group by %q; choose from %s", name, strings.Join(Dimensions(), ", "))
		} else if slices.Contains(g[:i], name) {
			return fmt.Errorf("cannot group by %s twice", name)
		}
	}
	return nil
}

func checkGroupings(groupings []Grouping, zone string) error {
	const most = 32
	if len(groupings) > most {
		return fmt.Errorf("more than %d groupings", most)
	}
	for _, g := range groupings {
		if err := g.Check(); err != nil {
			return err
		}
	}
	if len(zone) > 64 {
		return fmt.Errorf("the time zone's name is too long")
	}
	return nil
}

// A Count is a group of calls.
type Count struct {
	// Keys has a value for each dimension. That of a time is its start in the
	// asker's zone: "2026-03-01 14:00", "2026-03-01" (for a week, Monday) or "2026-03".
	Keys []string `json:"keys"`
	Tally
}

// A Tally counts calls by outcome.
type Tally struct {
	Calls       uint64    `json:"calls"`
	OK          uint64    `json:"ok"`
	Failed      uint64    `json:"failed"`
	Denied      uint64    `json:"denied"`
	Invalid     uint64    `json:"invalid"`
	Interrupted uint64    `json:"interrupted"`
	Unfinished  uint64    `json:"unfinished"`
	Unknown     uint64    `json:"unknown"`
	First       time.Time `json:"first"`
	Last        time.Time `json:"last"`
}

// Of returns the count of one of Outcomes.
func (t *Tally) Of(outcome string) *uint64 {
	switch outcome {
	case event.OK:
		return &t.OK
	case event.Failed:
		return &t.Failed
	case event.Denied:
		return &t.Denied
	case event.Invalid:
		return &t.Invalid
	case event.Interrupted:
		return &t.Interrupted
	case event.Unknown:
		return &t.Unknown
	}
	return &t.Unfinished
}

func (t *Tally) add(outcome string, calls uint64, first, last time.Time) {
	if t.Calls == 0 || first.Before(t.First) {
		t.First = first
	}
	if last.After(t.Last) {
		t.Last = last
	}
	t.Calls += calls
	*t.Of(outcome) += calls
}

// Groups are the counts of one grouping: in order of time if its first dimension
// is one, and otherwise the largest first.
type Groups struct {
	Counts []Count `json:"counts"`
	Total  int     `json:"total"` // how many groups there are, whatever the limit
}

// Counts groups the calls in several ways in one pass, and returns up to limit
// groups of each (0 for all; of times, the latest). Days are those of the local zone.
func (c Client) Counts(ctx context.Context, f Filter, limit int, groupings ...Grouping) ([]Groups, End, error) {
	return collect[Groups](ctx, c, Question{Topic: topicCounts, Filter: f, Page: Page{Limit: limit}, Groupings: groupings, Zone: when.Zone()})
}

func (s *Store) counts(ctx context.Context, q Question, out *answer) error {
	p, err := s.plan(ctx, q.Filter)
	if err != nil {
		return err
	}
	all, err := s.count(ctx, p, q.Groupings, cmp.Or(q.Zone, "UTC"))
	if err != nil {
		return err
	}
	for i, counts := range all {
		timed := len(q.Groupings[i]) > 0 && dimensionOf(q.Groupings[i][0]).layout != ""
		slices.SortFunc(counts, func(a, b Count) int {
			if timed && a.Keys[0] != b.Keys[0] {
				return cmp.Compare(a.Keys[0], b.Keys[0])
			}
			return cmp.Or(cmp.Compare(b.Calls, a.Calls), slices.Compare(a.Keys, b.Keys))
		})
		groups := Groups{counts, len(counts)}
		if limit := q.Page.Limit; limit > 0 && len(counts) > limit {
			if out.Next, groups.Counts = More, counts[:limit]; timed {
				groups.Counts = counts[len(counts)-limit:]
			}
		}
		if err := out.row(groups); err != nil {
			return err
		}
	}
	return nil
}

// mostGroups bounds the memory of one question's counts.
const mostGroups = 1_000_000

func (s *Store) count(ctx context.Context, p *plan, groupings []Grouping, zone string) ([][]Count, error) {
	if len(groupings) == 0 {
		return nil, nil
	}
	found, total := each(groupings, func(Grouping) map[string]*Count { return map[string]*Count{} }), 0
	p.coverage = p.coverage || slices.Contains(slices.Concat(groupings...), "coverage")
	var (
		grouping    uint8
		keys        []string
		outcome     string
		calls       uint64
		first, last time.Time
	)
	err := s.scan(ctx, p, countQuery(groupings, zone), []any{&grouping, &keys, &outcome, &calls, &first, &last}, func() error {
		name := strings.Join(keys, "\xff")
		c := found[grouping][name]
		if c == nil {
			if total++; total > mostGroups {
				return badRequest(fmt.Errorf("there are over %d groups; ask about less", mostGroups))
			}
			c = &Count{Keys: keys}
			found[grouping][name] = c
		}
		c.add(outcome, calls, first, last)
		return nil
	})
	return each(found, func(counts map[string]*Count) []Count {
		return each(slices.Collect(maps.Values(counts)), func(c *Count) Count { return *c })
	}), err
}

// countQuery first counts by all the dimensions at once, and then spreads those
// fewer rows over the groupings.
func countQuery(groupings []Grouping, zone string) query {
	names := slices.Compact(slices.Sorted(slices.Values(slices.Concat(groupings...))))
	inner, by := "", "outcome"
	for _, name := range names {
		d := dimensionOf(name)
		if d.layout != "" {
			d.sql = fmt.Sprintf(d.sql, lit(zone))
		}
		inner, by = inner+d.sql+" AS by_"+name+", ", by+", by_"+name
	}
	var groups []string
	for i, g := range groupings {
		keys := "[emptyArrayString()]"
		for _, name := range g {
			switch d := dimensionOf(name); {
			case d.many:
				keys = fmt.Sprintf("arrayMap(pair -> arrayPushBack(pair.1, pair.2), arrayFlatten(arrayMap(%[1]s_keys -> arrayMap(v -> (%[1]s_keys, toString(v)), arrayDistinct(by_%[1]s)), %[2]s)))", name, keys)
			case d.layout != "":
				keys = fmt.Sprintf("arrayMap(k -> arrayPushBack(k, left(toString(by_%s), %d)), %s)", name, len(d.layout), keys)
			default:
				keys = fmt.Sprintf("arrayMap(k -> arrayPushBack(k, toString(by_%s)), %s)", name, keys)
			}
		}
		groups = append(groups, fmt.Sprintf("arrayMap(k -> (toUInt8(%d), k), %s)", i, keys))
	}
	return query{"SELECT g.1, g.2, outcome, sum(n), min(first), max(last) FROM (SELECT " + inner + "outcome, count() AS n, min(time) AS first, max(time) AS last",
		"GROUP BY " + by + ") ARRAY JOIN arrayConcat(" + strings.Join(groups, ", ") + ") AS g GROUP BY g, outcome"}
}
