package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tooltrail/tooltrail/internal/api"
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
			file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
			if err != nil {
				return err
			}
			defer file.Cleanup() //nolint:errcheck // after the rename it has nothing to do
			if err := client.Download(cmd.Context(), "/v1/backup", nil, file); err != nil {
				return err
			}
			if err := file.CloseAtomicallyReplace(); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s. It holds the signing key, so keep it closed.\n", path)
			return nil
		},
	}
}
