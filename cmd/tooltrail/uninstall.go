package main

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/tooltrail/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/internal/units"
)

func init() { commands = append(commands, uninstallCommand) }

func uninstallCommand(*app) *cobra.Command {
	scope := settings.User
	var dryRun, service bool
	cmd := &cobra.Command{
		Use:     "uninstall",
		Short:   "Take the hook out of Claude Code's settings",
		Long:    "Take tooltrail-hook out of Claude Code's settings. Other hooks, and all records, stay.",
		GroupID: groupSetUp,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			out := cmd.OutOrStdout()
			folders, err := settings.UsualFolders()
			if err != nil {
				return err
			}
			change, err := folders.Uninstall(scope)
			switch {
			case err != nil:
				return err
			case change.Empty():
				fmt.Fprintf(out, "The hook is not registered in %s.\n", change.Path)
			case dryRun:
				fmt.Fprint(out, change.Diff())
			default:
				if err := change.Apply(); errors.Is(err, fs.ErrPermission) && scope == settings.Managed {
					return errors.New("the managed scope needs root: run it with sudo")
				} else if err != nil {
					return err
				}
				fmt.Fprintf(out, "Removed the hook from %s. The records are kept.\n", change.Path)
			}
			if !service || dryRun {
				return nil
			}
			removed, err := units.RemoveUser(cmd.Context())
			if removed {
				fmt.Fprintln(out, "Stopped and removed your collector's user unit.")
			}
			return err
		},
	}
	cmd.Flags().Var(&scope, "scope", "whose settings: user, project, local or managed")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show the change as a diff, and make none")
	cmd.Flags().BoolVar(&service, "service", false, "also stop and remove your collector's systemd user unit")
	return cmd
}
