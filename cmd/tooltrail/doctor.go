package main

import (
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/tooltrail/tooltrail/internal/client/claude/settings"
	"github.com/tooltrail/tooltrail/internal/host/doctor"
	"github.com/tooltrail/tooltrail/internal/ui/table"
	"github.com/tooltrail/tooltrail/internal/version"
)

func init() { commands = append(commands, doctorCommand) }

func doctorCommand(a *app) *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Find out why nothing is being logged",
		Long: `Check every step from Claude Code's settings to the store, and send a probe
through the real hook. Each fault comes with its remedy. Run it as the user, and
in the project, whose calls are missing. It exits 1 if a check fails; a warning
does not count.`,
		GroupID: groupSetUp,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if format != table.Text && format != table.JSONL {
				return usagef("--format is table or jsonl, not %q", format)
			}
			o := doctor.Options{Version: version.String()}
			o.OwnHook, _ = settings.OwnHook() // the registered one may still work
			if o.Places, err = a.places(); err != nil {
				return err
			}
			if o.Folders, err = settings.UsualFolders(); err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			failures := doctor.Run(cmd.Context(), o, func(f doctor.Finding) {
				if format == table.JSONL {
					line, _ := json.Marshal(f, jsontext.AllowInvalidUTF8(true))
					fmt.Fprintf(out, "%s\n", line)
					return
				}
				if fmt.Fprintf(out, "%-4s  %-9s  %s\n", f.Status, f.Check, table.Safe(f.Detail)); f.Remedy != "" {
					fmt.Fprintf(out, "%15s  %s\n", "remedy:", table.Safe(f.Remedy))
				}
			})
			if failures == 0 {
				return nil
			}
			if format == table.Text {
				fmt.Fprintf(out, "\n%s failed.\n", english.Plural(failures, "check", ""))
			}
			return errReported
		},
	}
	cmd.Flags().StringVar(&format, "format", table.Text, "table or jsonl")
	return cmd
}
