package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/client/claude/settings"
	"github.com/tooltrail/tooltrail/internal/host/places"
	"github.com/tooltrail/tooltrail/internal/record"
)

func init() { commands = append(commands, installCommand) }

type installation struct {
	*app
	scope                                 settings.Scope
	via, guard                            string
	version                               settings.Version
	sync, service, dryRun, print, refresh bool
}

func installCommand(a *app) *cobra.Command {
	in := installation{app: a, scope: settings.User}
	cmd := &cobra.Command{
		Use:     "install",
		Short:   "Register the hook with Claude Code",
		GroupID: groupSetUp,
		Long: `Register tooltrail-hook in Claude Code's settings. Nothing else in the file
changes, and running it again replaces the earlier registration.

Only events that the client knows are registered. For your own settings, that
is the claude on the PATH, or an older one that your transcripts show in use.
Managed and project settings are read by other people's clients too, so they
are written for the oldest that is supported, unless --client-version says that
all are newer. Without that flag, --refresh adds no event of a newer client.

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
	flags.Var(&in.version, "client-version", "register what Claude Code `VERSION` knows: the oldest that will read these settings")
	flags.BoolVar(&in.refresh, "refresh", false, "bring the existing registration up to date, and keep its options")
	for _, option := range []string{"print", "sync", "via", "guard", "service"} {
		cmd.MarkFlagsMutuallyExclusive("refresh", option)
	}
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
	folders, err := settings.UsualFolders()
	if err != nil {
		return err
	}
	hook, err := in.hook(p, folders)
	if err != nil {
		return err
	}
	choice, err := folders.ChooseVersion(cmd.Context(), in.scope, in.version, hook.For, in.refresh)
	if err != nil {
		return in.refusal(folders, err)
	}
	hook.For = choice.Version
	if in.print {
		text, err := folders.Register(nil, in.scope, hook)
		if err == nil {
			_, err = out.Write(text)
		}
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
	} else if managed && !in.dryRun && !in.refresh {
		err = in.startShared(cmd.Context(), out, p, hook)
	}
	if err != nil || in.dryRun {
		return err
	}
	if err := apply(change, in.scope); err != nil {
		return err
	}
	forgetPendingStop()
	in.report(out, folders, change, hook, choice)
	if !in.refresh && in.via != "journald" && !collectorAnswers(cmd.Context(), p) {
		fmt.Fprintln(out, "No collector is running yet. Events wait in the spool for 'tooltrail serve' or 'tooltrail install --service'.")
	}
	return nil
}

// refusal says why nothing was written, and what that leaves in the settings.
func (in installation) refusal(folders settings.Folders, why error) error {
	if _, found, _ := folders.Registered(in.scope); !found {
		return fmt.Errorf("the hook is not registered: %w", why)
	}
	path, _ := folders.Path(in.scope) // it has just been read
	return fmt.Errorf("nothing was changed: %w\nThe hook's earlier entries remain in %s. To remove them: %s", why, path, in.spell("uninstall"))
}

// spell returns the command line of install or uninstall for the scope.
func (in installation) spell(verb string) string {
	switch in.scope {
	case settings.User:
		return "tooltrail " + verb
	case settings.Managed:
		return "sudo tooltrail " + verb + " --scope managed"
	}
	return "tooltrail " + verb + " --scope " + string(in.scope)
}

func apply(change settings.Change, scope settings.Scope) error {
	err := change.Apply()
	if errors.Is(err, fs.ErrPermission) && scope == settings.Managed {
		return errNeedsRoot
	}
	return err
}

var errNeedsRoot = errors.New("the managed scope needs root: run it with sudo")

func (in installation) hook(p places.Places, folders settings.Folders) (h settings.Hook, err error) {
	if in.refresh {
		h, found, err := folders.Registered(in.scope)
		if err == nil && !found {
			err = fmt.Errorf("the hook is not registered in the %s scope, so there is nothing to refresh", in.scope)
		}
		return h, err
	}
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

func (in installation) report(out io.Writer, folders settings.Folders, change settings.Change, hook settings.Hook, choice settings.Choice) {
	files := folders.Read(settings.User, settings.Project, settings.Local, settings.Managed)
	silencer, silenced := settings.Silenced(files, in.scope, false)
	switch {
	case change.Empty():
		fmt.Fprintf(out, "The hook is already registered in %s.\n", change.Path)
	case silenced:
		fmt.Fprintf(out, "Registered the hook in %s.\n", change.Path)
	default:
		fmt.Fprintf(out, "Registered the hook in %s. New Claude Code sessions are recorded.\n", change.Path)
	}
	fmt.Fprintf(out, "It suits Claude Code %v and later (%s).\n", settings.Needed(hook.For.Events()), choice.Why)
	if lacks := hook.For.Lacks(settings.Complete.Events()); len(lacks) > 0 {
		fmt.Fprintf(out, "Left out, since older clients do not know them: %s.\n", strings.Join(lacks, ", "))
		if in.scope == settings.Managed && hook.StopsSkillCommands() {
			reportSkillSwitch(out, files)
		} else if slices.Contains(lacks, record.PreSkillShellCommand) {
			fmt.Fprintln(out, "So the shell commands in a skill's text are neither recorded nor guarded.")
		}
		fmt.Fprintf(out, "Once every client is %v or later: %s --refresh --client-version %[1]v\n", settings.Complete, in.spell("install"))
	}
	fmt.Fprintf(out, "To check: tooltrail doctor\nTo undo:  %s\n", in.spell("uninstall"))
	for _, file := range files {
		if file.Path != change.Path && len(file.Ours) > 0 {
			fmt.Fprintf(out, "Warning: %s registers it too, so events may be recorded twice.\n", file.Path)
		}
	}
	if silenced {
		fmt.Fprintf(out, "Warning: nothing is recorded while %s sets %s.\n", silencer.File.Path, silencer.Setting)
	}
}

// reportSkillSwitch says what becomes of the commands that a strict guard cannot check.
func reportSkillSwitch(out io.Writer, files []settings.File) {
	const unchecked = "the strict guard cannot check the shell commands in a skill's text"
	off, decides, overridden := settings.SkillSwitch(files)
	if !off {
		fmt.Fprintf(out, "Warning: %s, and they still run, since %s sets disableSkillShellExecution to false.\n", unchecked, decides.Path)
		return
	}
	fmt.Fprintf(out, "So %s, and they are switched off.\n", unchecked)
	if overridden.Path != "" {
		fmt.Fprintf(out, "Warning: that overrides disableSkillShellExecution in %s. To let them run unchecked, set it to false in %s.\n", overridden.Path, decides.Path)
	}
}

func collectorAnswers(ctx context.Context, p places.Places) bool {
	conn, err := api.Dial(ctx, p, p.QuerySocket())
	return err == nil && conn.Close() == nil
}
