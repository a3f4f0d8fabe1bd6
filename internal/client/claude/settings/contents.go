package settings

import (
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/record"
)

// Contents are what a settings file says about hooks.
type Contents struct {
	Ours, Others []Registration
	Env          map[string]string
	// Each switch is nil where the file does not set it.
	DisableAllHooks, AllowManagedHooksOnly *bool
	PluginHooksOnly                        *bool  // strictPluginOnlyCustomization covers hooks
	Plugin                                 *bool  // tooltrail's plugin is enabled
	NoSkillCommands                        *bool  // disableSkillShellExecution
	HostPolicy                             string // parentSettingsBehavior
	Empty                                  bool   // the file sets nothing
}

// Parse reads a settings file's text.
func Parse(text []byte) (c Contents, err error) {
	d, err := parseDocument(text)
	if err != nil {
		return c, err
	}
	if hooks, ok := d.root.member("hooks"); ok {
		if err := d.expect(hooks, '{', `"hooks"`); err != nil {
			return c, err
		}
	}
	for _, r := range d.registrations() {
		if r.ours() {
			c.Ours = append(c.Ours, r)
		} else {
			c.Others = append(c.Others, r)
		}
	}
	c.Empty = !slices.ContainsFunc(d.root.children, func(n node) bool { return n.name != "$schema" })
	for _, n := range d.root.children {
		switch n.name {
		case hostPolicyKey:
			d.decode(n, &c.HostPolicy)
		case "strictPluginOnlyCustomization":
			var surfaces []string
			d.decode(n, &surfaces)
			// Lists add up across files, so one without hooks says nothing.
			if locked := n.kind == 't' || slices.Contains(surfaces, "hooks"); locked || n.kind != '[' {
				c.PluginHooksOnly = new(locked)
			}
		case skillShellKey:
			c.NoSkillCommands = new(n.kind == 't')
		case "disableAllHooks":
			c.DisableAllHooks = new(n.kind == 't')
		case "allowManagedHooksOnly":
			c.AllowManagedHooksOnly = new(n.kind == 't')
		case "env":
			c.Env = map[string]string{}
			for _, variable := range n.children {
				value := string(d.text[variable.start:variable.end]) // a number stands for its digits
				d.decode(variable, &value)
				c.Env[variable.name] = value
			}
		case "enabledPlugins":
			for _, plugin := range n.children {
				if strings.HasPrefix(plugin.name, "tooltrail@") {
					c.Plugin = new(plugin.kind == 't')
				}
			}
		}
	}
	return c, nil
}

// Events returns the events for which the file runs tooltrail's hook.
func (c Contents) Events() (names []string) {
	for _, r := range c.Ours {
		if !slices.Contains(names, r.Event) {
			names = append(names, r.Event)
		}
	}
	return names
}

// Hook returns the hook that the file registers, with its options. Its version
// is zero unless the events are those of some client, which 0.1.0's are not.
func (c Contents) Hook() (h Hook, found bool) {
	for _, r := range c.Ours {
		argv := r.Argv()
		guard := slices.IndexFunc(argv, func(arg string) bool { return strings.HasPrefix(arg, "--guard") })
		if guard > 0 {
			h.Guard = argv[guard]
			argv = slices.Delete(argv, guard, guard+1)
		}
		if !found || !record.Guarded(r.Event) {
			h.Path, h.Args, h.Sync, found = argv[0], argv[1:], !r.Async && guard < 0, true
		}
	}
	events := c.Events()
	if needed := Needed(events); slices.Equal(slices.Sorted(slices.Values(needed.Events())), slices.Sorted(slices.Values(events))) {
		h.For = needed
	}
	return h, found
}
