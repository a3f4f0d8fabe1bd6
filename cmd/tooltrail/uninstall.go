package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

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
your other settings still register the hook. If there was no hook to take out,
only --service stops it.`,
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
	if r.scope != settings.Managed || r.service {
		if err := r.endPersonal(ctx, out, folders, change); err != nil {
			return err
		}
	}
	if units.SystemImports(ctx) {
		fmt.Fprintln(out, "The system service still records every user's calls from their transcripts. To stop it: "+units.StopSystem)
	}
	return nil
}

// endPersonal ends the recording from transcripts if nothing is known to need it, and says what remains.
func (r removal) endPersonal(ctx context.Context, out io.Writer, folders settings.Folders, change settings.Change) error {
	if holder := otherHolder(folders, change.Path); holder != "" && !r.service {
		fmt.Fprintf(out, "Recording goes on, since %s registers the hook or its plugin too.\n", holder)
		return nil
	}
	p, err := r.places()
	if err == nil && p.IsSystem() {
		p, err = places.Personal()
	}
	if err != nil {
		return nil //nolint:nilerr // without a home there is no personal set-up
	}
	running := !p.Explicit && collectorAnswers(ctx, p) // one under --dir reads no transcripts
	switch {
	case change.Empty() && !r.service && !exists(pendingStop()):
		if running {
			fmt.Fprintln(out, "Your collector still runs, since another project may register the hook, and it records from transcripts. To stop it: tooltrail uninstall --service")
		}
	case r.dryRun:
		unit, _ := units.UserPath()
		if running || exists(unit) {
			fmt.Fprintln(out, "Would stop your collector, which also records from transcripts.")
		}
		if r.service && exists(unit) {
			fmt.Fprintf(out, "Would remove its unit, %s.\n", unit)
		}
	default:
		if err := r.stopPersonal(ctx, out, p); err != nil {
			return err
		}
		if running {
			fmt.Fprintln(out, "If another project registers the hook, start it again: without a collector, a strict guard denies every call.")
		}
	}
	if exists(p.State) && !r.dryRun {
		fmt.Fprintf(out, "The records and their keys remain in %s. To remove them for good, delete that folder.\n", p.Dir)
	}
	return nil
}

// otherHolder returns a file that enables the plugin, or that registers the hook and is not the one emptied.
func otherHolder(folders settings.Folders, emptied string) string {
	own, _ := os.Stat(emptied) // nil is the same as no file
	for _, f := range folders.Read(settings.User, settings.Project, settings.Local) {
		info, _ := os.Stat(f.Path)
		if len(f.Ours) > 0 && !os.SameFile(own, info) || f.Plugin != nil && *f.Plugin {
			return f.Path
		}
	}
	return ""
}

func (r removal) stopPersonal(ctx context.Context, out io.Writer, p places.Places) error {
	unit, err := units.StopUser(ctx, r.service)
	if err != nil {
		err = errors.Join(err, os.WriteFile(pendingStop(), nil, 0o600))
		return fmt.Errorf("your collector's service may still record from transcripts: %w\nIn a login session, run this again", err)
	}
	forgetPendingStop()
	if unit != "" && r.service {
		fmt.Fprintln(out, "Stopped and removed your collector's user unit.")
	} else if unit != "" {
		fmt.Fprintf(out, "Stopped your collector's service. To start it again: tooltrail install --service\nIts unit remains in %s. To remove it: tooltrail uninstall --service\n", unit)
	}
	if p.Explicit {
		return nil
	}
	stopped, err := api.StopOwnCollector(ctx, p)
	if err != nil {
		return fmt.Errorf("your collector still records from transcripts: %w\nTo try again: tooltrail uninstall --service", err)
	}
	if stopped {
		fmt.Fprintln(out, "Stopped your collector, which would have gone on recording from transcripts.")
	}
	return nil
}

// pendingStop names the file by which an uninstall that took the hook out, but could
// not stop the service, tells the next to. It is hidden, so systemd passes over it.
func pendingStop() string {
	unit, err := units.UserPath()
	if err != nil {
		return ""
	}
	return filepath.Join(filepath.Dir(unit), ".tooltrail-stop")
}

func forgetPendingStop() { _ = os.Remove(pendingStop()) } // there is seldom one

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
