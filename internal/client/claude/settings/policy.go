package settings

import (
	"slices"

	"github.com/tooltrail/tooltrail/internal/record"
)

// Any managed file displaces the policy that an SDK or IDE host passes to the
// client, unless this setting says to merge them.
const (
	hostPolicyKey = "parentSettingsBehavior"
	mergePolicy   = "merge"
)

// HostPolicy returns the parentSettingsBehavior that the drop-in must have, so that it
// changes nothing for a host's policy. With managed files of the admin's own that is
// none: they decide, whether by the setting or by its default.
func (f Folders) HostPolicy() string {
	own, _ := f.Path(Managed)
	if slices.ContainsFunc(f.Read(Managed), func(file File) bool { return file.Path != own && !file.Empty }) {
		return ""
	}
	return mergePolicy
}

// skillShellKey keeps the client from running the shell commands in a skill's text.
const skillShellKey = "disableSkillShellExecution"

// StopsSkillCommands reports whether a managed h switches those commands off. A strict
// guard lets nothing run unchecked, and some clients have no event by which to check them.
func (h Hook) StopsSkillCommands() bool {
	return h.Guard == "--guard=strict" && !slices.Contains(h.For.Events(), record.PreSkillShellCommand)
}

// stopsSkillCommands reports whether the file's registration is one that switches them off.
func (c Contents) stopsSkillCommands() bool {
	h, _ := c.Hook()
	h.For = Needed(c.Events())
	return h.StopsSkillCommands()
}

// SkillSwitch looks among files, in the order of Read, for the managed one that decides whether
// skills' commands run, and for an earlier one that it overrides. A file that is not there has no Path.
func SkillSwitch(files []File) (off bool, decides, overridden File) {
	for _, f := range files {
		if f.Scope != Managed || f.NoSkillCommands == nil {
			continue
		}
		if *f.NoSkillCommands != off {
			overridden = decides
		}
		off, decides = *f.NoSkillCommands, f
	}
	return off, decides, overridden
}

// setPolicy returns the drop-in with the settings that h needs beside its entries.
func (f Folders) setPolicy(text []byte, h Hook, before Contents) ([]byte, error) {
	d, err := parseDocument(text)
	if err == nil {
		err = toggle(d, hostPolicyKey, mergePolicy, f.HostPolicy() != "")
	}
	// Where the earlier registration had no need of this setting, it is the admin's.
	if err == nil && (h.StopsSkillCommands() || before.stopsSkillCommands()) {
		err = toggle(d, skillShellKey, true, h.StopsSkillCommands())
	}
	return d.text, err
}

// toggle adds a setting with the value, or removes it. Any other value is the admin's, and stays.
func toggle[T comparable](d *document, name string, value T, wanted bool) error {
	var have T
	switch n, set := d.root.member(name); {
	case !set && wanted:
		return d.add(d.root, name, value)
	case set && !wanted && d.decode(n, &have) && have == value:
		return d.remove(d.root, n)
	}
	return nil
}

// A Silencer is a setting that keeps a scope's hooks from running.
type Silencer struct {
	Setting string
	File    File
}

// Silenced looks among files, in the order of Read, for what silences the hooks of
// a scope. A plugin's hooks are in the scope that enables it.
func Silenced(files []File, scope Scope, plugin bool) (Silencer, bool) {
	for _, s := range []struct {
		name    string
		value   func(File) *bool
		applies func(File) bool
	}{
		{"disableAllHooks", func(f File) *bool { return f.DisableAllHooks }, func(f File) bool { return f.Scope == Managed || scope != Managed }},
		{"allowManagedHooksOnly", func(f File) *bool { return f.AllowManagedHooksOnly }, func(f File) bool { return f.Scope == Managed && scope != Managed }},
		{"strictPluginOnlyCustomization", func(f File) *bool { return f.PluginHooksOnly }, func(f File) bool { return f.Scope == Managed && scope != Managed && !plugin }},
	} {
		for _, f := range slices.Backward(files) { // a later file overrides an earlier one
			if s.value(f) == nil || !s.applies(f) {
				continue
			}
			if *s.value(f) {
				return Silencer{s.name, f}, true
			}
			break
		}
	}
	return Silencer{}, false
}
