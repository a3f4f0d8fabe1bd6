package doctor

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/tooltrail/tooltrail/internal/event"
	"github.com/tooltrail/tooltrail/internal/places"
	"github.com/tooltrail/tooltrail/internal/settings"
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
	strongest := holders[len(holders)-1]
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
	var disabled, managedOnly settings.File
	for _, f := range e.files { // a later file overrides an earlier one
		if f.DisableAllHooks != nil && (f.Scope == settings.Managed || holder.Scope != settings.Managed) {
			disabled = f
		}
		if f.AllowManagedHooksOnly != nil && f.Scope == settings.Managed && holder.Scope != settings.Managed {
			managedOnly = f
		}
	}
	managed := e.scoped("install", settings.Managed)
	switch {
	case disabled.DisableAllHooks != nil && *disabled.DisableAllHooks:
		remedy := "remove that setting"
		if disabled.Scope != settings.Managed {
			remedy += ", or register a hook that users cannot switch off: " + managed
		}
		e.fail("hook", "hooks-disabled", disabled.Path+" sets disableAllHooks, so the hook never runs", remedy)
	case managedOnly.AllowManagedHooksOnly != nil && *managedOnly.AllowManagedHooksOnly:
		e.fail("hook", "managed-hooks-only", managedOnly.Path+" sets allowManagedHooksOnly, so the hook in "+holder.Path+" never runs", "run: "+managed)
	default:
		return true
	}
	return false
}

func (e *exam) checkEntries(f settings.File) {
	reinstall := "run: " + e.scoped("install", f.Scope)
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
	missing := slices.DeleteFunc(event.Subscribed(), func(name string) bool { return runs[name] > 0 })
	doubled := slices.DeleteFunc(event.Subscribed(), func(name string) bool { return runs[name] < 2 })
	switch {
	case len(missing) > 0:
		e.fail("hook", "events-missing", f.Path+" does not run the hook for every "+strings.Join(missing, ", "), reinstall)
	case len(doubled) > 0:
		e.fail("hook", "hook-doubled", f.Path+" runs the hook twice for "+strings.Join(doubled, ", "), reinstall)
	case slices.ContainsFunc(f.Ours, func(r settings.Registration) bool { return r.Args == nil }):
		e.warn("hook", "shell-form", f.Path+" runs the hook through a shell, which can lose a session's last events", reinstall)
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
