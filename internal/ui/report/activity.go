package report

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tooltrail/tooltrail/internal/analysis/rules"
	"github.com/tooltrail/tooltrail/internal/history"
)

// Activity counts the calls of a stretch of time.
type Activity struct {
	Total   history.Tally `json:"total"`
	Unit    string        `json:"unit"` // of the periods: hour, day or month
	Periods []Period      `json:"periods"`

	Users    Ranking `json:"users"`
	Tools    Ranking `json:"tools"`
	Hosts    Ranking `json:"hosts"`
	Remotes  Ranking `json:"remotes"`
	Coverage Ranking `json:"coverage"`
	Flags
}

// A Period is one bar of the chart. The first and the last may be partial.
type Period struct {
	Name  string    `json:"name"`
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	history.Tally
}

// A Ranking has the largest groups of one dimension.
type Ranking struct {
	By     string  `json:"by"` // the name of the dimension, and of its filter
	Groups int     `json:"groups"`
	Top    []Group `json:"top"`
}

// A Group is the calls that share a value.
type Group struct {
	Name string `json:"name"`
	history.Tally
}

// Of returns the number of calls in a group.
func (r Ranking) Of(name string) uint64 {
	if i := slices.IndexFunc(r.Top, func(g Group) bool { return g.Name == name }); i >= 0 {
		return r.Top[i].Calls
	}
	return 0
}

func rank(by string, groups history.Groups, most int) Ranking {
	r := Ranking{By: by, Groups: groups.Total}
	for _, c := range groups.Counts[:min(len(groups.Counts), most)] {
		r.Top = append(r.Top, Group{c.Keys[0], c.Tally})
	}
	return r
}

// Flags count flagged calls. A call counts under each of its rules and severities.
type Flags struct {
	Severities Ranking    `json:"severities"`
	Rules      []RuleFlag `json:"rules"` // the most severe first
}

// A RuleFlag counts the calls that a rule flagged.
type RuleFlag struct {
	Group
	Severity string `json:"severity"` // as the rule is defined now, like its reason
	Reason   string `json:"reason"`
}

func (s Source) flags(severities, byRule history.Groups) Flags {
	f := Flags{Severities: rank("severity", severities, mostGroups)}
	for _, g := range rank("rule", byRule, mostGroups).Top {
		rule := s.Rule(g.Name)
		f.Rules = append(f.Rules, RuleFlag{g, rule.Severity, rule.Reason})
	}
	slices.SortStableFunc(f.Rules, func(a, b RuleFlag) int { return cmp.Compare(rules.Rank(b.Severity), rules.Rank(a.Severity)) })
	return f
}

// Flags counts the flagged calls among those that a filter picks, and reads no others.
func (s Source) Flags(ctx context.Context, f history.Filter) (Flags, error) {
	f.Severity = history.Severities
	all, _, err := s.Counts(ctx, f, mostGroups, history.Grouping{"severity"}, history.Grouping{"rule"})
	if err != nil {
		return Flags{}, err
	}
	return s.flags(all[0], all[1]), nil
}

// mostGroups bounds each grouping, and is more than any unit has periods.
const mostGroups = 1000

// A unit cuts time into periods, as the dimension of its name does.
type unit struct {
	name, layout string
	longest      time.Duration // span that it is used for
	next         func(time.Time) time.Time
}

var units = []unit{
	{"hour", "2006-01-02 15:00", 8 * 24 * time.Hour, func(t time.Time) time.Time {
		return t.Add(time.Hour - time.Duration(t.Minute()*60+t.Second())*time.Second - time.Duration(t.Nanosecond()))
	}},
	{"day", time.DateOnly, 190 * 24 * time.Hour, func(t time.Time) time.Time {
		return time.Date(t.Year(), t.Month(), t.Day()+1, 0, 0, 0, 0, t.Location())
	}},
	{"month", "2006-01", 1<<63 - 1, func(t time.Time) time.Time { return time.Date(t.Year(), t.Month()+1, 1, 0, 0, 0, 0, t.Location()) }},
}

func unitFor(span time.Duration) int {
	return slices.IndexFunc(units, func(u unit) bool { return span <= u.longest })
}

// Activity counts the calls that a filter picks, in one read. Rankings keep their top groups.
func (s Source) Activity(ctx context.Context, f history.Filter, top int) (Activity, error) {
	since, until := f.Since, cmp.Or(f.Until, time.Now())
	usable := units // until the first call tells how long all of history is
	if i := unitFor(until.Sub(since)); !since.IsZero() {
		usable = units[i : i+1]
	}
	groupings := []history.Grouping{{}, {"user"}, {"tool"}, {"host"}, {"remote"}, {"coverage"}, {"severity"}, {"rule"}}
	timed := len(groupings)
	for _, u := range usable {
		groupings = append(groupings, history.Grouping{u.name})
	}
	all, _, err := s.Counts(ctx, f, mostGroups, groupings...)
	if err != nil {
		return Activity{}, err
	}
	a := Activity{
		Users: rank("user", all[1], top), Tools: rank("tool", all[2], top), Hosts: rank("host", all[3], top), Remotes: rank("remote", all[4], top),
		Coverage: rank("coverage", all[5], mostGroups), Flags: s.flags(all[6], all[7]),
	}
	if len(all[0].Counts) == 0 {
		return a, nil
	}
	a.Total = all[0].Counts[0].Tally
	if !a.Total.Last.Before(until) { // a clock that runs ahead
		until = a.Total.Last.Add(time.Millisecond)
	}
	i := 0
	if since.IsZero() {
		since = a.Total.First
		i = unitFor(until.Sub(since))
	}
	a.Unit, a.Periods = usable[i].name, usable[i].periods(since.Local(), until.Local(), all[timed+i].Counts)
	return a, nil
}

// periods returns every period from since up to until, empty ones too, but only the latest mostGroups.
func (u unit) periods(since, until time.Time, counts []history.Count) (periods []Period) {
	tallies := map[string]history.Tally{}
	for _, c := range counts {
		tallies[c.Keys[0]] = c.Tally
	}
	for t := since; t.Before(until); {
		name, end := t.Format(u.layout), u.next(t)
		if !end.After(t) { // a midnight that the clocks skip
			end = t.Add(time.Hour)
		}
		if end.After(until) {
			end = until
		}
		if n := len(periods); n > 0 && periods[n-1].Name == name { // an hour that they repeat
			periods[n-1].Until = end
		} else {
			periods = append(periods, Period{name, t, end, tallies[name]})
		}
		t = end
	}
	return periods[max(0, len(periods)-mostGroups):]
}
