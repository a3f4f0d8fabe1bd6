package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/ui/table"
)

func init() { commands = append(commands, sessionsCommand) }

func sessionsCommand(a *app) *cobra.Command {
	return a.reading(&cobra.Command{
		Use:   "sessions",
		Short: "List sessions",
		Long:  "List the latest sessions that have a call which the filters pick. Each row counts its whole session.",
		Example: `  tooltrail sessions --since yesterday
  tooltrail sessions --mode bypassPermissions`,
	}, func(r *reading, _ []string) error {
		type session = history.Session
		last, flagged := moment("LAST", func(s session) time.Time { return s.Last }), number("FLAGGED", func(s session) uint64 { return s.Flagged })
		flagged.Spare = true
		return list(r, "sessions", session{}, []table.Column[session]{
			last,
			text("SESSION", func(s session) string { return history.ShortID(s.Session) }),
			hostColumn(r, func(s session) string { return s.Host }),
			text("USER", func(s session) string { return history.Who(s.User, s.LoginUser) }),
			spare("LENGTH", func(s session) string { return s.Last.Sub(s.Started).Round(time.Second).String() }),
			number("CALLS", func(s session) uint64 { return s.Calls }),
			number("FAILED", func(s session) uint64 { return s.Failed }),
			number("DENIED", func(s session) uint64 { return s.Denied }),
			flagged,
			text("FOLDER", func(s session) string { return s.Cwd }),
		}, reversed(r.Sessions(r.cmd.Context(), r.filter, r.limit)))
	}).withFilter().withOutput(50)
}
