package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tooltrail/tooltrail/internal/api"

	"github.com/tooltrail/tooltrail/internal/durable"
)

func init() { commands = append(commands, backupCommand) }

func backupCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the embedded store and the keys, while the collector runs",
		Long: `Write all the records up to a fresh checkpoint, the holds and erasures, and the
keys to FILE (- for standard output). Whoever has the file can read every record
and sign as this host, so keep it closed. The config file is not included.`,
		Example: "  sudo tooltrail backup /backup/tooltrail.tar.zst\n  sudo tooltrail backup - | age -r \"$RECIPIENT\" > tooltrail.age",
		GroupID: groupProve,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			p, err := a.places()
			if err != nil {
				return err
			}
			client, path := api.NewClient(p), args[0]
			if path == "-" {
				if term.IsTerminal(int(os.Stdout.Fd())) {
					return usagef("a backup is not text; name a file, or redirect the output")
				}
				return client.Download(cmd.Context(), "/v1/backup", nil, cmd.OutOrStdout())
			}
			if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
				return usagef("%s is not a plain file; name one, such as %s, or - for standard output", path, "tooltrail.tar.zst")
			}
			if err := durable.Stream(path, func(file io.Writer) error { return client.Download(cmd.Context(), "/v1/backup", nil, file) }); err != nil {
				return fmt.Errorf("no backup was written to %s: %w", path, err)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s. It holds the signing key, so keep it closed.\n", path)
			return nil
		},
	}
}
