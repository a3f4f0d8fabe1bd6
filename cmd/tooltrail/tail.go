package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/tooltrail/tooltrail/internal/ui/table"

	"github.com/tooltrail/tooltrail/internal/call"
)

func init() { commands = append(commands, tailCommand) }

func tailCommand(a *app) *cobra.Command {
	var follow bool
	r := a.reading(&cobra.Command{
		Use:     "tail",
		Short:   "Show the last calls, and with -f each new one as it ends",
		Example: "  tooltrail tail -f --user deploy",
	}, func(r *reading, _ []string) error {
		if !follow {
			return r.listCalls()
		}
		out, err := table.New(os.Stdout, r.format, screen(), call.Call{}, r.callColumns())
		if err != nil {
			return err
		}
		if err := r.Follow(r.cmd.Context(), r.filter, r.limit, out.Row, out.Flush); r.cmd.Context().Err() == nil {
			return err
		}
		return out.Flush()
	})
	r.cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on until interrupted; --limit 0 then starts with no old calls")
	return r.withFilter().withOutput(10)
}
