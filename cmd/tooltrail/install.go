package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/engine"
	"github.com/tooltrail/tooltrail/internal/places"
	"github.com/tooltrail/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/internal/units"
)

func init() { commands = append(commands, installCommand) }

type installation struct {
	*app
	scope                        settings.Scope
	via, guard                   string
	sync, service, dryRun, print bool
}

func installCommand(a *app) *cobra.Command {
	in := installation{app: a, scope: settings.User}
	cmd := &cobra.Command{
		Use:     "install",
		Short:   "Register the hook with Claude Code",
		GroupID: groupSetUp,
		Long: `Register tooltrail-hook in Claude Code's settings. Nothing else in the file
changes, and running it again replaces the earlier registration.

The managed scope audits every user of the machine, and they cannot switch it
off. It needs root, starts the system service, and registers the hook once the
collector has answered.`,
		Example: `  tooltrail install --service
  sudo tooltrail install --scope managed
  tooltrail install --scope managed --print`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return in.run(cmd) },
	}
	flags := cmd.Flags()
	flags.Var(&in.scope, "scope", "whose settings: user, project, local or managed")
	flags.BoolVar(&in.dryRun, "dry-run", false, "show the change as a diff, and make none")
	flags.BoolVar(&in.print, "print", false, "print the settings as JSON, to deploy by other means")
	flags.BoolVar(&in.sync, "sync", false, "make Claude Code wait for the hook")
	flags.StringVar(&in.via, "via", "socket", "send events by this `ROUTE`: socket, or journald, which needs no collector")
	flags.StringVar(&in.guard, "guard", "off", "let rules stop calls; with --guard=strict, all stop while the collector is down")
	flags.Lookup("guard").NoOptDefVal = "on"
	flags.BoolVar(&in.service, "service", false, "also run your own collector as a systemd user unit")
	cmd.MarkFlagsMutuallyExclusive("print", "dry-run")
	cmd.MarkFlagsMutuallyExclusive("print", "service")
	return cmd
}

func (in installation) run(cmd *cobra.Command) error {
	out, managed := cmd.OutOrStdout(), in.scope == settings.Managed
	in.choice.System = in.choice.System || managed
	p, err := in.places()
	if err != nil {
		return err
	}
	if in.service && (managed || p.IsSystem()) {
		return usagef("--service is for a personal set-up; 'sudo tooltrail install --scope managed' starts the system's")
	}
	hook, err := in.hook(p)
	if err != nil {
		return err
	}
	if in.print {
		text, err := settings.Register(nil, hook)
		if err == nil {
			_, err = out.Write(text)
		}
		return err
	}
	folders, err := settings.UsualFolders()
	if err != nil {
		return err
	}
	change, err := folders.Install(in.scope, hook)
	if err != nil {
		return err
	}
	if in.dryRun {
		fmt.Fprint(out, cmp.Or(change.Diff(), "Nothing to change in "+change.Path+".\n"))
	}
	if in.service {
		err = in.startPersonal(cmd, p)
	} else if managed && !in.dryRun {
		err = in.startShared(cmd.Context(), out, p, hook)
	}
	if err != nil || in.dryRun {
		return err
	}
	if err := change.Apply(); err != nil {
		return err
	}
	in.report(out, folders, change)
	return nil
}

func (in installation) hook(p places.Places) (h settings.Hook, err error) {
	h = settings.Hook{Args: p.Args(), Sync: in.sync}
	switch in.via {
	case "journald":
		h.Args = append(h.Args, "--via", "journald")
	case "socket":
	default:
		return h, usagef("--via is socket or journald, not %q", in.via)
	}
	var known bool
	if h.Guard, known = map[string]string{"off": "", "on": "--guard", "strict": "--guard=strict"}[in.guard]; !known {
		return h, usagef("write --guard or --guard=strict, not --guard=%s", in.guard)
	}
	h.Path, err = settings.OwnHook()
	return h, err
}

// startShared makes sure that all users' events have somewhere to go.
func (in installation) startShared(ctx context.Context, out io.Writer, p places.Places, hook settings.Hook) error {
	if os.Geteuid() != 0 {
		return errors.New("the managed scope needs root: run it with sudo")
	}
	if err := settings.FitForAll(hook.Path); err != nil {
		return fmt.Errorf("%w; install tooltrail's package, or unpack its tarball into /usr/local", err)
	}
	var err error
	if p.IsSystem() {
		err = units.StartSystem(ctx)
	}
	if err == nil {
		var status api.Status
		if status, err = awaitStore(ctx, p); err == nil && !status.Shared {
			err = errors.New("the collector serves its owner alone; run it as root or as the service account")
		}
	}
	switch {
	case err == nil:
		fmt.Fprintln(out, "The collector is running, and serves every user.")
	case in.via == "journald" && hook.Guard == "":
		fmt.Fprintf(out, "Calls will go to the journal alone, because %v.\n", err)
	default:
		return fmt.Errorf("the hook is not registered, because %w", err)
	}
	return nil
}

func (in installation) startPersonal(cmd *cobra.Command, p places.Places) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	argv, env := []string{self, "serve", "--config", p.Config}, []string{}
	if p.Explicit {
		argv = append(argv, "--dir", p.Dir)
	}
	for _, name := range []string{"HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "CLAUDE_CONFIG_DIR", "TOOLTRAIL_ENGINE"} {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	unit, err := units.NewUser(argv, env)
	if err != nil {
		return err
	}
	if in.dryRun {
		fmt.Fprintf(cmd.OutOrStdout(), "\nWould write and start %s:\n\n%s", unit.Path, unit.Text)
		return nil
	}
	c, err := in.config(cmd)
	if err == nil && c.ClickHouse.DSN == "" {
		_, err = engine.Find()
	}
	if err == nil {
		err = unit.Start(cmd.Context())
	}
	if err == nil {
		_, err = awaitStore(cmd.Context(), p)
	}
	if err == nil {
		fmt.Fprintf(cmd.OutOrStdout(), "Started %s.\nTo keep it running while you are logged out: loginctl enable-linger\n", unit.Path)
	}
	return err
}

// awaitStore waits for a collector that has just started to reach its store.
func awaitStore(ctx context.Context, p places.Places) (status api.Status, err error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	for client, problem := api.NewClient(p), ""; ; time.Sleep(100 * time.Millisecond) {
		status = api.Status{}
		if err := client.Get(ctx, "/v1/status", nil, &status); err != nil {
			return status, fmt.Errorf("the collector does not work: %s; 'tooltrail doctor' says more", cmp.Or(problem, err.Error()))
		}
		if problem = cmp.Or(status.WriteError, status.StoreError); problem == "" {
			return status, nil
		}
	}
}

func (in installation) report(out io.Writer, folders settings.Folders, change settings.Change) {
	undo := "tooltrail uninstall"
	if in.scope != settings.User {
		undo += " --scope " + string(in.scope)
	}
	if in.scope == settings.Managed {
		undo = "sudo " + undo
	}
	if in.service {
		undo += " --service"
	}
	if change.Empty() {
		fmt.Fprintf(out, "The hook is already registered in %s.\n", change.Path)
	} else {
		fmt.Fprintf(out, "Registered the hook in %s. New Claude Code sessions are recorded.\n", change.Path)
	}
	fmt.Fprintf(out, "To check: tooltrail doctor\nTo undo:  %s\n", undo)
	for _, file := range folders.Read(in.scope, settings.User, settings.Project, settings.Local) {
		if file.Path != change.Path && len(file.Ours) > 0 {
			fmt.Fprintf(out, "Warning: %s registers it too, so events may be recorded twice.\n", file.Path)
		}
		if file.DisableAllHooks != nil && *file.DisableAllHooks && (in.scope != settings.Managed || file.Scope == settings.Managed) {
			fmt.Fprintf(out, "Warning: nothing is recorded while %s sets disableAllHooks.\n", file.Path)
		}
	}
}
