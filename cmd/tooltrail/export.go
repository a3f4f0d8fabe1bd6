package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/tooltrail/tooltrail/internal/ui/export"
)

func init() { commands = append(commands, exportCommand) }

func exportCommand(a *app) *cobra.Command {
	var evidence bool
	r := a.reading(&cobra.Command{
		Use:   "export",
		Short: "Write calls as JSON lines, CSV or OCSF",
		Long:  "Write any number of calls to standard output, oldest first. The CSV is safe to open in a spreadsheet.",
		Example: `  tooltrail export --since 2026-01 --until 2026-03 --format csv > q1.csv
  tooltrail export --since yesterday --until yesterday --format ocsf
  tooltrail export --evidence --session 3f2a9c1e > evidence.jsonl`,
	}, func(r *reading, _ []string) error {
		if evidence {
			return r.exportEvidence()
		}
		end, err := export.Write(r.cmd.Context(), r.Client, os.Stdout, r.filter, r.format, r.limit)
		if err == nil {
			r.finish("calls", r.limit, end)
		}
		return err
	}).withFilter()
	r.cmd.Flags().BoolVar(&evidence, "evidence", false, "write the records of a session, user or period with proofs, for 'tooltrail verify --key KEY FILE'")
	return r.withOutput(0, export.Formats...)
}
