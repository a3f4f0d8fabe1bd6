package main

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/ui/table"
)

func init() { commands = append(commands, coverageCommand) }

func coverageCommand(a *app) *cobra.Command {
	return a.reading(&cobra.Command{
		Use:   "coverage",
		Short: "Compare hooks with transcripts, and name the calls that hooks missed",
		Long: `Compare the two witnesses call by call, for each user and session. Sessions
with missed calls come first, and if there are any the exit status is 1.

  both      hooks and the transcript saw it
  hooks     hooks alone: the transcript is not imported yet, or is gone
  missed    the transcript alone: hooks were off
  backfill  the transcript alone, from before auditing began`,
		Example: "  tooltrail import && tooltrail coverage --since 7d",
	}, func(r *reading, _ []string) error {
		type row = history.Coverage
		sessions, end, err := r.Coverage(r.cmd.Context(), r.filter)
		shown := sessions
		if r.limit > 0 && len(shown) > r.limit {
			shown, end.Next = shown[:r.limit], history.More
		}
		missed := number("MISSED", func(c row) uint64 { return c.Missed })
		missed.Colour = func(c row) table.Colour { return map[bool]table.Colour{true: table.Red}[c.Missed > 0] }
		if err := list(r, "sessions", row{}, []table.Column[row]{
			text("SESSION", func(c row) string { return history.ShortID(c.Session) }),
			hostColumn(r, func(c row) string { return c.Host }),
			text("USER", func(c row) string { return c.User }),
			number("BOTH", func(c row) uint64 { return c.Both }),
			number("HOOKS", func(c row) uint64 { return c.HooksOnly }),
			number("BACKFILL", func(c row) uint64 { return c.Backfill }),
			missed,
			spare("MISSED CALLS", func(c row) string { return strings.Join(c.MissedCalls, " ") }),
		}, given(shown, end, err)); err != nil {
			return err
		}
		for _, u := range history.ByUser(sessions) {
			who := table.Safe(u.User + " on " + u.Host)
			if u.Missed > 0 {
				err = errReported
				notef("hooks missed %d of the %d calls of %s, from %s to %s", u.Missed, u.Calls, who,
					u.FirstMissed.Local().Format(time.DateTime), u.LastMissed.Local().Format(time.DateTime+" MST"))
			} else if u.Calls == u.HooksOnly {
				notef("no transcript of %s has been imported, so a miss would not show; run 'tooltrail import' as that user", who)
			}
		}
		if err != nil {
			notef("'tooltrail calls --coverage missed' shows what those calls did")
		}
		return err
	}).withFilter("user", "host", "session").withOutput(50)
}
