// Package settings registers the hook in Claude Code's settings files, and reads
// what is registered there. An edit changes no byte that is not tooltrail's own.
package settings

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/shell"

	"github.com/tooltrail/tooltrail/internal/record"
)

// HookName is the file name by which tooltrail knows its own entries.
const HookName = "tooltrail-hook"

// A Hook says how Claude Code is to run tooltrail-hook.
type Hook struct {
	Path  string
	Args  []string
	Sync  bool   // the client waits for it
	Guard string // the flag that the guarded events add, if any; their entries are then synchronous
	// For is the oldest client that will read the settings. Only events that it knows are registered.
	For Version
}

// Plugin is the hook of the Claude Code plugin, which knows no machine's paths or clients.
var Plugin = Hook{Path: HookName, For: Oldest}

// An Entry is one command hook, as settings spell it. With Args it runs without a shell.
type Entry struct {
	Type    string   `json:"type"`
	Command string   `json:"command"`
	Args    []string `json:"args,omitzero"`
	Async   bool     `json:"async,omitzero"`
	If      string   `json:"if,omitzero"`
}

type group struct {
	Matcher string  `json:"matcher"`
	Hooks   []Entry `json:"hooks"`
}

func (h Hook) entry(name string) Entry {
	e := Entry{Type: "command", Command: h.Path, Args: append([]string{}, h.Args...), Async: !h.Sync}
	if record.Guarded(name) && h.Guard != "" {
		e.Args, e.Async = append(e.Args, h.Guard), false
	}
	return e
}

// Argv returns the program and arguments that the entry runs, or nil for a shell
// command that does more than run one program.
func (e Entry) Argv() []string {
	if e.Args != nil {
		return append([]string{e.Command}, e.Args...)
	}
	words, _ := shell.Fields(e.Command, nil) // refuses operators and command substitution
	return words
}

func (e Entry) ours() bool {
	if !strings.Contains(e.Command, HookName) {
		return false
	}
	argv := e.Argv()
	return e.Type == "command" && len(argv) > 0 && filepath.Base(argv[0]) == HookName
}

// A Registration is an entry and what makes the client run it.
type Registration struct {
	Event, Matcher string
	Entry

	path [5]node // the hooks object, the event's list, the group, its list, the entry
}

// Always reports whether the client runs the entry for every event of its kind.
func (r Registration) Always() bool {
	return r.If == "" && slices.Contains([]string{"", "*", ".*"}, r.Matcher)
}

// registrations returns every command hook, and passes over whatever has another shape.
func (d *document) registrations() (all []Registration) {
	hooks, _ := d.root.member("hooks")
	for _, list := range hooks.children {
		if seen, _ := hooks.member(list.name); seen.from != list.from || list.kind != '[' {
			continue
		}
		for _, group := range list.children {
			entries, _ := group.member("hooks")
			for _, entry := range entries.children {
				r := Registration{Event: list.name, path: [...]node{hooks, list, group, entries, entry}}
				if matcher, ok := group.member("matcher"); ok {
					d.decode(matcher, &r.Matcher)
				}
				if d.decode(entry, &r.Entry) {
					all = append(all, r)
				}
			}
		}
	}
	return all
}

// drop removes those of tooltrail's entries that unwanted picks, and what they alone
// filled. With keepLists, an event's list stays in its place even if it is left empty.
func (d *document) drop(keepLists bool, unwanted func(Registration) bool) error {
	for {
		all := d.registrations()
		i := slices.IndexFunc(all, func(r Registration) bool { return r.ours() && unwanted(r) })
		if i < 0 {
			return nil
		}
		hooks, list, group, entries, entry := all[i].path[0], all[i].path[1], all[i].path[2], all[i].path[3], all[i].path[4]
		var err error
		switch {
		case len(entries.children) > 1:
			err = d.remove(entries, entry)
		case len(list.children) > 1 || keepLists || hooks.count(list.name) > 1:
			err = d.remove(list, group)
		case len(hooks.children) > 1 || d.root.count("hooks") > 1:
			err = d.remove(hooks, list)
		default:
			err = d.remove(d.root, hooks)
		}
		if err != nil {
			return err
		}
	}
}

// count says how many members have a name. Removing the last of several would wake another.
func (n node) count(name string) (count int) {
	for _, child := range n.children {
		if child.name == name {
			count++
		}
	}
	return count
}

// Register returns the settings with exactly one entry of h for each of its events.
func Register(text []byte, h Hook) ([]byte, error) {
	d, err := parseDocument(text)
	if err != nil {
		return nil, err
	}
	for _, name := range h.For.Events() {
		if err := d.register(name, h.entry(name)); err != nil {
			return nil, err
		}
	}
	err = d.drop(false, func(r Registration) bool { return !slices.Contains(h.For.Events(), r.Event) })
	return d.text, err
}

func (d *document) register(name string, want Entry) error {
	have := slices.DeleteFunc(d.registrations(), func(r Registration) bool { return r.Event != name || !r.ours() })
	if len(have) == 1 && have[0].Always() && have[0].Async == want.Async && have[0].Args != nil && slices.Equal(have[0].Argv(), want.Argv()) {
		return nil
	}
	if err := d.drop(true, func(r Registration) bool { return r.Event == name }); err != nil {
		return err
	}
	added := group{Hooks: []Entry{want}}
	hooks, ok := d.root.member("hooks")
	if !ok {
		return d.add(d.root, "hooks", map[string][]group{name: {added}})
	}
	if err := d.expect(hooks, '{', `"hooks"`); err != nil {
		return err
	}
	list, ok := hooks.member(name)
	if !ok {
		return d.add(hooks, name, []group{added})
	}
	if err := d.expect(list, '[', `"`+name+`"`); err != nil {
		return err
	}
	return d.add(list, "", added)
}

// Unregister returns the settings without tooltrail's entries.
func Unregister(text []byte) ([]byte, error) {
	d, err := parseDocument(text)
	if err != nil || len(d.root.children) == 0 {
		return text, err
	}
	err = d.drop(false, func(Registration) bool { return true })
	return d.text, err
}
