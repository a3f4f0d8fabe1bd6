package main

import (
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/ui/table"

	"github.com/tooltrail/tooltrail/internal/call"
)

func init() { commands = append(commands, callsCommand) }

func callsCommand(a *app) *cobra.Command {
	var groupBy []string
	r := a.reading(&cobra.Command{
		Use:   "calls",
		Short: "List or count tool calls",
		Long: `List the latest tool calls, oldest first, or count them with --group-by.

Filters combine; one that is given twice matches either value. No time filter
applies unless you give one.`,
		Example: `  tooltrail calls --since 2h --user deploy
  tooltrail calls --runs 'git push' --outcome ok
  tooltrail calls --commit 4f1c2a9
  tooltrail calls --written '*.env'
  tooltrail calls --since 30d --group-by package`,
	}, func(r *reading, _ []string) error {
		if len(groupBy) > 0 {
			return r.countCalls(groupBy)
		}
		return r.listCalls()
	}).withFilter()
	r.cmd.Flags().StringSliceVar(&groupBy, "group-by", nil, "count by `NAMES`: "+strings.Join(history.Dimensions(), ", "))
	r.complete("group-by", history.Dimensions()...)
	return r.withOutput(50)
}

func (r *reading) listCalls() error {
	return list(r, "calls", call.Call{}, r.callColumns(), func(take func(call.Call) error) (history.End, error) {
		if r.limit == 0 {
			return r.EachCall(r.cmd.Context(), r.filter, history.Page{OldestFirst: true}, take)
		}
		return reversed(r.Calls(r.cmd.Context(), r.filter, history.Page{Limit: r.limit}))(take)
	})
}

func (r *reading) callColumns() []table.Column[call.Call] {
	columns := []table.Column[call.Call]{
		moment("TIME", func(c call.Call) time.Time { return c.Time }),
		hostColumn(r, func(c call.Call) string { return c.Host }),
		text("USER", func(c call.Call) string { return history.Who(c.User, c.LoginUser) }),
		spare("SESSION", func(c call.Call) string { return history.ShortID(c.Session) }),
		text("TOOL", func(c call.Call) string { return c.Tool }),
		{Name: "OUTCOME", Text: outcomeOf, Colour: func(c call.Call) table.Colour { return colourOf(c.Outcome) }},
	}
	outcomes := r.filter.Outcome
	if len(r.filter.Approval) > 0 || slices.Contains(outcomes, record.Denied) {
		columns = append(columns, spare("BY", func(c call.Call) string { return c.Approval }))
	}
	if len(outcomes) > 0 && !slices.Contains(outcomes, record.OK) && !slices.Equal(outcomes, []string{record.Unfinished}) {
		return append(columns, text("INPUT", call.Call.Summary), text("WHY", call.Call.Why))
	}
	return append(columns, text("INPUT", call.Call.Summary))
}

func outcomeOf(c call.Call) string {
	if c.Background {
		c.Outcome += " &"
	}
	if c.Disputed {
		c.Outcome += " !"
	}
	return c.Outcome
}

func (r *reading) countCalls(by history.Grouping) error {
	if err := by.Check(); err != nil {
		return usagef("--group-by: %v", err)
	}
	groups, end, err := r.Counts(r.cmd.Context(), r.filter, r.limit, by)
	if err != nil {
		return err
	}
	if r.format != table.Text {
		names := slices.Concat(by, strings.Fields("calls ok failed denied invalid interrupted unfinished first last unknown"))
		var rows []table.Row
		for _, c := range groups[0].Counts {
			row := table.Row{Names: names}
			add := func(values ...any) {
				for _, v := range values {
					b, _ := json.Marshal(v) // strings that came as JSON, numbers and times
					row.Values = append(row.Values, b)
				}
			}
			for _, key := range c.Keys {
				add(key)
			}
			add(c.Calls, c.OK, c.Failed, c.Denied, c.Invalid, c.Interrupted, c.Unfinished, c.First, c.Last, c.Unknown)
			rows = append(rows, row)
		}
		return list(r, "groups", table.Row{Names: names}, nil, given(rows, end, nil))
	}
	type count = history.Count
	var columns []table.Column[count]
	for i, name := range by {
		columns = append(columns, text(strings.ToUpper(name), func(c count) string { return c.Keys[i] }))
	}
	columns = append(columns, number("CALLS", func(c count) uint64 { return c.Calls }))
	for _, outcome := range history.Outcomes {
		if !slices.Contains(by, "outcome") && slices.ContainsFunc(groups[0].Counts, func(c count) bool { return *c.Of(outcome) > 0 }) {
			column := number(strings.ToUpper(outcome), func(c count) uint64 { return *c.Of(outcome) })
			column.Spare = true
			columns = append(columns, column)
		}
	}
	columns = append(columns, moment("LAST", func(c count) time.Time { return c.Last }))
	return list(r, "groups", count{}, columns, given(groups[0].Counts, end, nil))
}
