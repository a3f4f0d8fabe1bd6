package rules

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v3"

	"github.com/tooltrail/tooltrail/internal/config"
)

//go:embed builtin/*.yaml
var builtin embed.FS

const (
	builtIn = "built in"
	format  = "1"
	maxFile = 1 << 20
)

// Load returns the built-in rules as changed by the files of the rules folder,
// in order of name, and then by any extra files. An error has the file and line
// of each flaw, and comes with no set.
func Load(c config.Rules, configFile string, extra ...string) (*Set, error) {
	l := loader{rules: map[string]*Rule{}}
	names, _ := fs.Glob(builtin, "builtin/*")
	for _, name := range names {
		data, _ := builtin.ReadFile(name)
		l.parse(name, data)
	}
	for _, r := range l.rules {
		r.Source = builtIn
	}

	dir := c.Folder(configFile)
	entries, err := os.ReadDir(dir)
	if err != nil && (c.Dir != "" || !errors.Is(err, fs.ErrNotExist)) {
		return nil, fmt.Errorf("cannot read the rules folder: %w", err)
	}
	for _, entry := range entries {
		if ext := strings.ToLower(filepath.Ext(entry.Name())); (ext == ".yaml" || ext == ".yml") && entry.Name()[0] != '.' {
			l.read(filepath.Join(dir, entry.Name()))
		}
	}
	for _, name := range extra {
		l.read(name)
	}
	for _, id := range strings.Fields(strings.ReplaceAll(strings.Join(c.Disable, " "), ",", " ")) {
		if r := l.rules[id]; r != nil {
			r.Disabled = true
		} else if l.errs == nil {
			return nil, fmt.Errorf("%s: rules.disable names %q, which is no rule's id", configFile, id)
		}
	}
	if l.errs != nil {
		return nil, errors.Join(l.errs...)
	}

	s := &Set{rules: slices.SortedFunc(maps.Values(l.rules), func(a, b *Rule) int {
		return cmp.Or(Rank(b.Severity)-Rank(a.Severity), cmp.Compare(a.ID, b.ID))
	})}
	for i, r := range s.rules {
		if !r.Disabled {
			s.index.add(i, r.needs)
		}
	}
	return s, nil
}

type loader struct {
	rules map[string]*Rule
	errs  []error
	file  string
}

func (l *loader) fail(line int, format string, args ...any) {
	l.errs = append(l.errs, fmt.Errorf("%s:%d: %s", l.file, line, fmt.Sprintf(format, args...)))
}

func (l *loader) read(name string) {
	if info, err := os.Stat(name); err == nil && info.Size() > maxFile {
		l.errs = append(l.errs, fmt.Errorf("%s: a rule file may hold 1 MiB at most; split it", name))
	} else if data, err := os.ReadFile(name); err != nil {
		l.errs = append(l.errs, err)
	} else {
		l.parse(name, data)
	}
}

func (l *loader) parse(file string, data []byte) {
	l.file = file
	seen := map[string]int{}
	for dec := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var doc yaml.Node
		if err := dec.Decode(&doc); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			line, text := 1, strings.TrimPrefix(err.Error(), "yaml: ")
			if n, _ := fmt.Sscanf(text, "line %d:", &line); n == 1 {
				_, text, _ = strings.Cut(text, ": ")
			}
			l.fail(line, "not valid YAML: %s", text)
			return
		}
		list := doc.Content[0]
		if list.Kind == yaml.MappingNode {
			top := l.mapping(list, "a rule file", "version rules")
			if v := top["version"]; v != nil && v.Value != format {
				l.fail(v.Line, "this tooltrail reads rule files of version %s only", format)
				return
			}
			list = top["rules"]
		}
		for _, node := range l.list(list, "rules") {
			l.rule(node, seen)
		}
	}
}

func resolve(n *yaml.Node) *yaml.Node { return cmp.Or(n.Alias, n) }

// mapping returns the members of a node that have a value. It refuses others than the listed.
func (l *loader) mapping(n *yaml.Node, what, keys string) map[string]*yaml.Node {
	members, known := map[string]*yaml.Node{}, strings.Fields(keys)
	if n = resolve(n); n.Kind != yaml.MappingNode {
		l.fail(n.Line, "%s must have the keys %s", what, strings.Join(known, ", "))
		return members
	}
	for pair := range slices.Chunk(n.Content, 2) {
		switch key, value := pair[0], resolve(pair[1]); {
		case !slices.Contains(known, key.Value):
			l.fail(key.Line, "unknown key %q; %s has %s", key.Value, what, strings.Join(known, ", "))
		case members[key.Value] != nil:
			l.fail(key.Line, "%s is given twice", key.Value)
		case value.Tag != "!!null":
			members[key.Value] = value
		}
	}
	return members
}

func (l *loader) list(n *yaml.Node, what string) []*yaml.Node {
	if n == nil || n.Tag == "!!null" {
		return nil
	}
	if n.Kind != yaml.SequenceNode {
		l.fail(n.Line, "%s must be a list, with - before each item", what)
		return nil
	}
	return n.Content
}

// choice sets a field to a member's value, if there is one.
func (l *loader) choice(field *string, n *yaml.Node, key string, allowed ...string) {
	if n == nil {
		return
	}
	if *field = strings.ToLower(strings.TrimSpace(n.Value)); !slices.Contains(allowed, *field) {
		l.fail(n.Line, "%s must be one of %s", key, strings.Join(allowed, ", "))
	}
}

func validID(id string) bool {
	return id != "" && len(id) <= 64 && strings.Trim(strings.ToLower(id), "abcdefghijklmnopqrstuvwxyz0123456789-_.") == ""
}

// rule adds a rule, or changes the given fields of the one with its id.
func (l *loader) rule(node *yaml.Node, seen map[string]int) {
	flaws := len(l.errs)
	m := l.mapping(node, "a rule", "id severity reason when guard disabled examples")
	if m["id"] == nil || !validID(m["id"].Value) {
		if len(l.errs) == flaws {
			l.fail(node.Line, "a rule needs an id of up to 64 letters, digits, dots, dashes and underscores")
		}
		return
	}
	id := m["id"].Value
	if line := seen[id]; line != 0 {
		l.fail(node.Line, "the id %s is already used on line %d", id, line)
	}
	seen[id] = node.Line
	r := cmp.Or(l.rules[id], &Rule{ID: id})
	l.rules[id], r.Source = r, fmt.Sprintf("%s:%d", l.file, node.Line)

	l.choice(&r.Severity, m["severity"], "severity", Low, Medium, High)
	l.choice(&r.Guard, m["guard"], "guard", Deny, Ask, Pass)
	if r.guardSet = r.guardSet || m["guard"] != nil; !r.guardSet {
		r.Guard = [...]string{Pass, Pass, Ask, Deny}[Rank(r.Severity)]
	}
	if n := m["reason"]; n != nil {
		r.Reason = spaced(n.Value)
	}
	if n := m["disabled"]; n != nil && n.Decode(&r.Disabled) != nil {
		l.fail(n.Line, "disabled must be true or false")
	}
	if n := m["when"]; n != nil {
		r.When, r.examples = strings.TrimRight(n.Value, "\n"), nil
		if line, err := r.compile(); err != nil {
			switch n.Style {
			case yaml.LiteralStyle:
			case yaml.FoldedStyle:
				line = 1
			default:
				line = 0
			}
			l.fail(n.Line+line, "the condition of %s: %v", id, err)
		}
	}
	if n := m["examples"]; n != nil {
		lists := l.mapping(n, "examples", "match no_match")
		for _, key := range []string{"match", "no_match"} {
			for _, example := range l.list(lists[key], key) {
				r.examples = append(r.examples, l.example(resolve(example), key == "match"))
			}
		}
	}
	if len(l.errs) == flaws && (r.Severity == "" || r.Reason == "" || r.When == "") {
		l.fail(node.Line, "no earlier rule has the id %s, so this one needs severity, reason and when", id)
	}
}

// example reads a Bash command, or a whole call.
func (l *loader) example(n *yaml.Node, match bool) Example {
	x := Example{Source: fmt.Sprintf("%s:%d", l.file, n.Line), Match: match, Tool: "Bash", Cwd: "/home/user/project", Mode: "default"}
	input := map[string]any{}
	if n.Kind == yaml.ScalarNode {
		input["command"] = n.Value
	} else {
		m := l.mapping(n, "an example that is not a command in quotes", "tool input cwd permission_mode")
		for key, field := range map[string]*string{"tool": &x.Tool, "cwd": &x.Cwd, "permission_mode": &x.Mode} {
			if m[key] != nil {
				*field = m[key].Value
			}
		}
		if m["input"] != nil && m["input"].Decode(&input) != nil {
			l.fail(m["input"].Line, "input must be a mapping such as {file_path: /etc/hosts}")
		}
	}
	var err error
	if x.Input, err = json.Marshal(input, json.Deterministic(true)); err != nil {
		l.fail(n.Line, "the example's input cannot be written as JSON")
	}
	return x
}
