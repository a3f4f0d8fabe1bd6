package main

import (
	"fmt"
	"os"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/tooltrail/tooltrail/internal/backup"
)

func init() { commands = append(commands, restoreCommand) }

func restoreCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill an empty state folder from a backup",
		Long: `Restore what 'tooltrail backup' wrote (- for standard input). The collector must
be stopped, and its state folder empty: nothing is ever overwritten. Erasures and
holds made after the backup are not in it, and must be made again.`,
		Example: "  sudo systemctl stop 'tooltrail*'\n  sudo tooltrail restore --system /backup/tooltrail.tar.zst",
		GroupID: groupProve,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			p, err := a.places()
			if err != nil {
				return err
			}
			settings, err := a.config(cmd)
			if err != nil {
				return err
			}
			input := cmd.InOrStdin()
			if args[0] != "-" {
				file, err := os.Open(args[0])
				if err != nil {
					return err
				}
				defer file.Close()
				input = file
			}
			manifest, records, err := backup.Restore(cmd.Context(), p, settings, input)
			if err != nil {
				return fmt.Errorf("cannot restore %s: %w", args[0], err)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Restored %s of %q, as of %s.\nStart the collector, run `tooltrail verify`, and repeat any erasure or hold made since then.\n",
				english.Plural(records, "record", ""), manifest.Host, manifest.Time.Local().Format(time.DateTime))
			return nil
		},
	}
}
