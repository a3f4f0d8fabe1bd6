package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/ui/table"
)

func init() { commands = append(commands, findingsCommand) }

func findingsCommand(a *app) *cobra.Command {
	return a.reading(&cobra.Command{
		Use:     "findings",
		Short:   "List the calls that rules flagged",
		Long:    "List the latest findings, a row for each call and rule. 'tooltrail rules list' gives each rule's reason.",
		Example: "  tooltrail findings --severity high --since 7d",
	}, func(r *reading, _ []string) error {
		type finding = history.Finding
		return list(r, "findings", finding{}, []table.Column[finding]{
			moment("TIME", func(f finding) time.Time { return f.Time }),
			{Name: "SEVERITY", Text: func(f finding) string { return f.Severity }, Colour: func(f finding) table.Colour { return colourOf(f.Severity) }},
			text("RULE", func(f finding) string { return f.Rule }),
			hostColumn(r, func(f finding) string { return f.Host }),
			text("USER", func(f finding) string { return history.Who(f.User, f.LoginUser) }),
			spare("OUTCOME", func(f finding) string { return outcomeOf(f.Call) }),
			spare("SESSION", func(f finding) string { return history.ShortID(f.Session) }),
			text("INPUT", finding.Summary),
		}, func(take func(finding) error) (history.End, error) {
			if r.limit == 0 {
				return r.EachFinding(r.cmd.Context(), r.filter, history.Page{OldestFirst: true}, take)
			}
			found, end, err := r.Findings(r.cmd.Context(), r.filter, history.Page{Limit: r.limit})
			if len(found) > r.limit {
				found, end.Next = found[:r.limit], history.More
			}
			return reversed(found, end, err)(take)
		})
	}).withFilter().withOutput(50)
}
