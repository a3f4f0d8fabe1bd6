package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/ui/table"
)

func init() { commands = append(commands, changesCommand) }

func changesCommand(a *app) *cobra.Command {
	return a.reading(&cobra.Command{
		Use:   "changes",
		Short: "List the files that were created, modified and deleted",
		Long: `List the latest changes to files, a row for each call and file. Calls that did not run are left out.

A command's changes are what it names, so a path may be a folder or a pattern,
and one that failed may have done only part.`,
		Example: `  tooltrail changes --session b2641a12
  tooltrail changes --since 1d --deleted '*'
  tooltrail changes --file ./src/app.py`,
	}, func(r *reading, _ []string) error {
		return list(r, "changes", history.Change{}, r.changeColumns(), r.changes)
	}).withFilter().withOutput(50)
}

func (r *reading) changes(take func(history.Change) error) (history.End, error) {
	if r.limit == 0 {
		return r.EachChange(r.cmd.Context(), r.filter, history.Page{OldestFirst: true}, func(changes []history.Change) error {
			_, err := given(changes, history.End{}, nil)(take)
			return err
		})
	}
	var found []history.Change
	end, err := r.EachChange(r.cmd.Context(), r.filter, history.Page{Limit: r.limit}, func(changes []history.Change) error {
		slices.Reverse(changes)
		found = append(found, changes...)
		return nil
	})
	if len(found) > r.limit {
		found, end.Next = found[:r.limit], history.More
	}
	return reversed(found, end, err)(take)
}

func (r *reading) changeColumns() []table.Column[history.Change] {
	type change = history.Change
	colours := map[string]table.Colour{record.Created: table.Green, record.Deleted: table.Red}
	return []table.Column[change]{
		moment("TIME", func(c change) time.Time { return c.Time }),
		hostColumn(r, func(c change) string { return c.Host }),
		text("USER", func(c change) string { return history.Who(c.User, c.LoginUser) }),
		spare("SESSION", func(c change) string { return history.ShortID(c.Session) }),
		spare("TOOL", func(c change) string { return c.Tool }),
		{Name: "OUTCOME", Text: func(c change) string { return c.Outcome }, Colour: func(c change) table.Colour { return colourOf(c.Outcome) }},
		{Name: "CHANGE", Text: func(c change) string { return c.Change }, Colour: func(c change) table.Colour { return colours[c.Change] }},
		spare("LINES", func(c change) string {
			if c.LinesAdded == nil || c.LinesRemoved == nil {
				return ""
			}
			return fmt.Sprintf("+%d -%d", *c.LinesAdded, *c.LinesRemoved)
		}),
		text("PATH", func(c change) string { return c.Path }),
	}
}
