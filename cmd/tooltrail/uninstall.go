package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/client/claude/settings"
	"github.com/tooltrail/tooltrail/internal/host/places"
	"github.com/tooltrail/tooltrail/internal/host/units"
)

func init() { commands = append(commands, uninstallCommand) }

type removal struct {
	*app
	scope           settings.Scope
	dryRun, service bool
}

func uninstallCommand(a *app) *cobra.Command {
	r := removal{app: a, scope: settings.User}
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Take the hook out of Claude Code's settings, and stop recording",
		Long: `Take tooltrail-hook out of Claude Code's settings. Other hooks, and all records, stay.

A personal collector also records from transcripts, so it is stopped, unless
your other settings still register the hook.`,
		GroupID: groupSetUp,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return r.run(cmd.Context(), cmd.OutOrStdout()) },
	}
	cmd.Flags().Var(&r.scope, "scope", "whose settings: user, project, local or managed")
	cmd.Flags().BoolVar(&r.dryRun, "dry-run", false, "show the change as a diff, and make none")
	cmd.Flags().BoolVar(&r.service, "service", false, "also remove your collector's systemd user unit, whatever else is registered")
	return cmd
}

func (r removal) run(ctx context.Context, out io.Writer) error {
	folders, err := settings.UsualFolders()
	if err != nil {
		return err
	}
	change, err := folders.Uninstall(r.scope)
	switch {
	case err != nil:
		return err
	case change.Empty():
		fmt.Fprintf(out, "The hook is not registered in %s.\n", change.Path)
	case r.dryRun:
		fmt.Fprint(out, change.Diff())
	default:
		if err := apply(change, r.scope); err != nil {
			return err
		}
		fmt.Fprintf(out, "Removed the hook from %s. The records are kept.\n", change.Path)
	}
	if r.dryRun {
		return nil
	}
	if r.scope != settings.Managed || r.service {
		if err := r.stopPersonal(ctx, out, folders); err != nil {
			return err
		}
	}
	if units.SystemImports(ctx) {
		fmt.Fprintln(out, "The system service still records every user's calls from their transcripts. To stop it: "+units.StopSystem)
	}
	return nil
}

// stopPersonal ends the recording from transcripts, and says what remains.
func (r removal) stopPersonal(ctx context.Context, out io.Writer, folders settings.Folders) error {
	files := folders.Read(settings.User, settings.Project, settings.Local)
	holder := slices.IndexFunc(files, func(f settings.File) bool { return len(f.Ours) > 0 || f.Plugin != nil && *f.Plugin })
	if holder >= 0 && !r.service {
		fmt.Fprintf(out, "Recording goes on, since %s registers the hook or its plugin too.\n", files[holder].Path)
		return nil
	}
	unit, err := units.StopUser(ctx, r.service)
	if err != nil {
		return fmt.Errorf("your collector's service may still record from transcripts: %w\nIn a login session, run this again", err)
	}
	if unit != "" && r.service {
		fmt.Fprintln(out, "Stopped and removed your collector's user unit.")
	} else if unit != "" {
		fmt.Fprintf(out, "Stopped your collector's service. To start it again: tooltrail install --service\nIts unit remains in %s. To remove it: tooltrail uninstall --service\n", unit)
	}
	p, err := r.places()
	if err == nil && p.IsSystem() {
		p, err = places.Personal()
	}
	if err != nil {
		return nil //nolint:nilerr // without a home there is no personal set-up
	}
	if !p.Explicit { // one under --dir reads no transcripts
		if stopped, err := api.StopOwnCollector(ctx, p); err != nil {
			return fmt.Errorf("your collector still records from transcripts: %w", err)
		} else if stopped {
			fmt.Fprintln(out, "Stopped your collector, which would have gone on recording from transcripts.")
		}
	}
	if _, err := os.Stat(p.State); err == nil {
		fmt.Fprintf(out, "The records and their keys remain in %s. To remove them for good, delete that folder.\n", p.Dir)
	}
	return nil
}
