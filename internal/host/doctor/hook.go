package doctor

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/tooltrail/tooltrail/internal/client/claude/settings"
	"github.com/tooltrail/tooltrail/internal/host/places"
	"github.com/tooltrail/tooltrail/internal/record"
)

// pluginSuffix follows the path of a settings file that enables the plugin.
const pluginSuffix = " (the plugin)"

// registered is a hook that the client would run, and that can be run.
type registered struct {
	file            settings.File
	argv            []string
	journald, guard bool
}

func (e *exam) checkSettings() {
	e.files = e.Folders.Read(settings.User, settings.Project, settings.Local, settings.Managed)
	var holders []settings.File
	var plugin settings.File
	unreadable := false
	for _, f := range e.files {
		if f.Err != nil {
			unreadable = true
			remedy := "correct the file; Claude Code cannot use it"
			if f.Scope == settings.Managed {
				remedy = "correct or remove the file; Claude Code does not start with a broken managed file"
			}
			e.fail("settings", "bad-settings", fmt.Sprintf("%s: %v", f.Path, f.Err), remedy)
		}
		if len(f.Ours) > 0 {
			holders = append(holders, f)
			e.checkHostPolicy(f)
		}
		if f.Plugin != nil {
			plugin = f
		}
		if slices.ContainsFunc(f.Others, isRecipe) {
			e.warn("settings", "old-recipe", f.Path+" still has a jq | logger hook, which writes secrets to the journal in clear",
				"remove it; 'tooltrail import --journal' brings in what it wrote")
		}
	}
	if plugin.Plugin != nil && *plugin.Plugin {
		text, _ := settings.Register(nil, settings.Plugin)
		plugin.Contents, _ = settings.Parse(text)
		plugin.Path += pluginSuffix
		holders = slices.Insert(holders, 0, plugin)
	}
	if len(holders) == 0 {
		scope := settings.User
		if e.Places.IsSystem() {
			scope = settings.Managed
		}
		if !unreadable {
			e.fail("hook", "hook-missing", "the hook is not registered in any of Claude Code's settings", "run: "+e.scoped("install", scope))
		}
		return
	}
	e.holders = holders
	strongest := holders[len(holders)-1]
	if running := slices.DeleteFunc(slices.Clone(holders), func(f settings.File) bool {
		_, silenced := settings.Silenced(e.files, f.Scope, isPlugin(f))
		return silenced
	}); len(running) > 0 {
		holders, strongest = running, running[len(running)-1]
	}
	if e.checkEnabled(strongest) {
		for _, f := range holders[:len(holders)-1] {
			e.fail("hook", "hook-doubled", fmt.Sprintf("the hook is registered in both %s and %s, so events can be recorded twice", f.Path, strongest.Path),
				"run: "+e.scoped("uninstall", f.Scope)+" (for the plugin: claude plugin uninstall tooltrail)")
		}
		e.checkEntries(strongest)
	}
}

func isRecipe(r settings.Registration) bool {
	return strings.Contains(r.Command, "logger") && strings.Contains(r.Command, "claude-code")
}

// checkEnabled looks for a switch that silences the hooks of holder.
func (e *exam) checkEnabled(holder settings.File) bool {
	s, silenced := settings.Silenced(e.files, holder.Scope, isPlugin(holder))
	if !silenced {
		return true
	}
	cause, remedy := "managed-hooks-only", "run: "+e.scoped("install", settings.Managed)
	switch {
	case s.Setting == "strictPluginOnlyCustomization":
		cause, remedy = "plugin-hooks-only", remedy+", or use tooltrail's plugin"
	case s.Setting == "disableAllHooks" && s.File.Scope == settings.Managed:
		cause, remedy = "hooks-disabled", "remove that setting"
	case s.Setting == "disableAllHooks":
		cause, remedy = "hooks-disabled", "remove that setting, or register a hook that users cannot switch off: "+e.scoped("install", settings.Managed)
	}
	e.fail("hook", cause, s.File.Path+" sets "+s.Setting+", so the hook in "+holder.Path+" never runs", remedy)
	return false
}

func isPlugin(f settings.File) bool { return strings.HasSuffix(f.Path, pluginSuffix) }

// checkHostPolicy finds a drop-in that changes what becomes of an SDK or IDE host's policy.
func (e *exam) checkHostPolicy(f settings.File) {
	own, _ := e.Folders.Path(settings.Managed)
	if f.Path != own {
		return
	}
	refresh := "run: " + e.scoped("install --refresh", settings.Managed)
	switch want := e.Folders.HostPolicy(); {
	case want != "" && f.HostPolicy == "":
		e.fail("settings", "host-policy-displaced", f.Path+" displaces the policy that an SDK or IDE host passes to Claude Code, its deny rules included", refresh)
	case want == "" && f.HostPolicy == "merge" && !slices.ContainsFunc(e.files, func(other settings.File) bool {
		return other.Scope == settings.Managed && other.Path != own && (other.HostPolicy == "merge" || other.HostPolicy != "" && other.Path > own && filepath.Dir(other.Path) == filepath.Dir(own))
	}):
		e.fail("settings", "host-policy-merged", f.Path+" sets parentSettingsBehavior to merge, which your other managed settings do not ask for", refresh)
	}
}

func (e *exam) checkEntries(f settings.File) {
	reinstall, refresh := "run: "+e.scoped("install", f.Scope), "run: "+e.scoped("install --refresh", f.Scope)
	runs := map[string]int{}
	var hook registered
	for _, r := range f.Ours {
		if r.Always() {
			runs[r.Event]++
		}
		guard := hook.guard
		var ok bool
		if hook, ok = e.checkCommand(f, r.Argv(), reinstall); !ok {
			return
		}
		hook.guard = hook.guard || guard
	}
	e.hook = &hook
	missing := slices.DeleteFunc(settings.Oldest.Events(), func(name string) bool {
		return runs[name] > 0 || name == record.Elicitation || name == record.ElicitationResult // no call depends on these
	})
	doubled := slices.DeleteFunc(settings.Complete.Events(), func(name string) bool { return runs[name] < 2 })
	switch {
	case len(missing) > 0:
		e.fail("hook", "events-missing", f.Path+" does not run the hook for every "+strings.Join(missing, ", "), refresh)
	case len(doubled) > 0:
		e.fail("hook", "hook-doubled", f.Path+" runs the hook twice for "+strings.Join(doubled, ", "), refresh)
	case slices.ContainsFunc(f.Ours, func(r settings.Registration) bool { return r.Args == nil }):
		e.warn("hook", "shell-form", f.Path+" runs the hook through a shell, which can lose a session's last events", refresh)
	case hook.guard:
		e.ok("hook", "registered in %s, with the guard", f.Path)
	default:
		e.ok("hook", "registered in %s", f.Path)
	}
	if _, err := exec.LookPath(filepath.Join(filepath.Dir(hook.argv[0]), "tooltrail")); err != nil {
		e.fail("hook", "sibling-missing", "there is no tooltrail beside "+hook.argv[0]+", so events are lost whenever the collector is away",
			"keep both programs in one folder, then "+reinstall)
	}
	if cached, err := os.Stat(filepath.Join(e.Folders.User, "remote-settings.json")); err == nil && cached.Size() > 3 && f.Scope == settings.Managed {
		e.warn("hook", "server-managed", "your account has server-managed settings, which can displace the files in "+e.Folders.Managed,
			"add the output of '"+e.command("install --scope managed --print")+"' to those settings")
	}
}

// checkCommand checks that argv is a program, and that it sends to the set-up under examination.
func (e *exam) checkCommand(f settings.File, argv []string, reinstall string) (h registered, ok bool) {
	program, err := exec.LookPath(argv[0])
	if err == nil {
		program, err = filepath.EvalSymlinks(program)
	}
	if err != nil {
		e.fail("hook", "wrong-path", fmt.Sprintf("%s names a hook that cannot be run: %v", f.Path, err), reinstall)
		return h, false
	}
	var choice places.Choice
	flags := pflag.NewFlagSet(settings.HookName, pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true // as the hook does
	flags.StringVar(&choice.Dir, "dir", "", "")
	flags.StringVar(&choice.Config, "config", "", "")
	flags.BoolVar(&choice.System, "system", false, "")
	via := flags.String("via", "", "")
	flags.String("guard", "", "")
	flags.Lookup("guard").NoOptDefVal = "on"
	_ = flags.Parse(argv[1:])
	if theirs, err := choice.Resolve(); err == nil && !samePlace(theirs.Run, e.Places.Run) {
		e.fail("hook", "wrong-collector", fmt.Sprintf("the hook in %s sends to %s, not to %s", f.Path, theirs.EventSocket(), e.Places.EventSocket()),
			reinstall+", or examine that set-up: tooltrail doctor "+strings.Join(theirs.Args(), " "))
		return h, false
	}
	return registered{f, append([]string{program}, argv[1:]...), *via == "journald", flags.Changed("guard")}, true
}

func samePlace(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return a == b || errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
