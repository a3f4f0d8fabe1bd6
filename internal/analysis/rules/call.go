package rules

import (
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/analysis/describe"
	"github.com/tooltrail/tooltrail/internal/analysis/shell"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/redact"
)

// A call gives a condition its variables, working each out only if it is asked for.
type call struct {
	describe.Facts
	tool, cwd, mode string
	input           jsontext.Value
	private         func(kind string) bool // or nil

	decoded, commands, actions ref.Val
	statements, lasting, names ref.Val
	executed                   map[*shell.Command]bool
}

func newCall(e *record.Event, f describe.Facts) *call {
	return &call{Facts: f, tool: e.Tool, cwd: e.Cwd, mode: e.PermissionMode, input: e.Input}
}

// A property is a variable of a call, or a field of a command.
type property[T any] struct {
	kind *cel.Type
	get  func(T) ref.Val
}

func text[T any](get func(T) string) property[T] {
	return property[T]{cel.StringType, func(v T) ref.Val { return types.String(get(v)) }}
}

func texts[T any](get func(T) []string) property[T] {
	return property[T]{cel.ListType(cel.StringType), func(v T) ref.Val { return stringList(get(v)) }}
}

func truth[T any](get func(T) bool) property[T] {
	return property[T]{cel.BoolType, func(v T) ref.Val { return types.Bool(get(v)) }}
}

func stringList(list []string) ref.Val { return types.NewStringList(types.DefaultTypeAdapter, list) }

var variables = sync.OnceValue(func() map[string]property[*call] {
	return map[string]property[*call]{
		"tool":            text(func(c *call) string { return c.tool }),
		"cwd":             text(func(c *call) string { return c.cwd }),
		"permission_mode": text(func(c *call) string { return c.mode }),
		"command":         text(func(c *call) string { return c.Command }),
		"mcp_server":      text(func(c *call) string { return c.MCPServer }),
		"programs":        {cel.ListType(cel.StringType), (*call).programs},
		"files_read":      texts(func(c *call) []string { return c.Read }),
		"files_written":   texts(func(c *call) []string { return c.Written }),
		"remotes":         texts(func(c *call) []string { return c.Hosts }),
		"files_uploaded":  texts(func(c *call) []string { return c.Uploaded }),
		"not_understood":  truth(func(c *call) bool { return !c.Understood() }),
		"unsandboxed":     truth(func(c *call) bool { return c.Unsandboxed }),
		"secret_acts":     truth(func(c *call) bool { return redact.Conceals(string(c.input)) }),
		"has_secret":      truth((*call).holdsSecret),
		"input":           {cel.MapType(cel.StringType, cel.DynType), (*call).decodedInput},
		"commands":        {cel.ListType(commandType), (*call).commandList},
		"actions":         {cel.ListType(commandType), (*call).actionList},
		"project":         text((*call).project),
		"files_exposed":   texts(func(c *call) []string { return c.Exposed }),
		"sql":             {cel.ListType(cel.StringType), (*call).sql},
		"lasting_sql":     {cel.ListType(cel.StringType), (*call).lastingSQL},
	}
})

func (c *call) ResolveName(name string) (any, bool) {
	if v, ok := variables()[name]; ok {
		return v.get(c), true
	}
	return nil, false
}

func (*call) Parent() interpreter.Activation { return nil }

func hasSecret(f *describe.Facts) bool { return strings.Contains(f.Command, "[REDACTED:") }

// holdsSecret does not count private data, which is removed too.
func (c *call) holdsSecret() bool {
	return slices.ContainsFunc(redact.Markers(c.Command), func(m redact.Marker) bool { return c.private == nil || !c.private(m.Kind) })
}

// programs come from the steps, since the stored list is bounded.
func (c *call) programs() ref.Val {
	if c.names == nil {
		names := mapped(c.Steps, func(s *describe.Step) string { return s.Program })
		c.names = stringList(slices.DeleteFunc(names, func(name string) bool { return name == "" }))
	}
	return c.names
}

func (c *call) decodedInput() ref.Val {
	if c.decoded == nil {
		input := map[string]any{}
		_ = json.Unmarshal(c.input, &input) // a call may have no input
		c.decoded = types.DefaultTypeAdapter.NativeToValue(input)
	}
	return c.decoded
}

func (c *call) commandList() ref.Val {
	if c.commands == nil {
		commands, list := make([]command, len(c.Steps)), make([]ref.Val, len(c.Steps))
		for i := range commands {
			commands[i] = command{Step: c.Steps[i], call: c}
			list[i] = &commands[i]
		}
		c.commands = types.NewRefValList(types.DefaultTypeAdapter, list)
		c.actions = c.commands
		if harmless := func(v ref.Val) bool { return v.(*command).Harmless }; slices.ContainsFunc(list, harmless) {
			c.actions = types.NewRefValList(types.DefaultTypeAdapter, slices.DeleteFunc(slices.Clone(list), harmless))
		}
	}
	return c.commands
}

func (c *call) actionList() ref.Val {
	c.commandList()
	return c.actions
}

func (c *call) sql() ref.Val {
	if c.statements == nil {
		c.statements = stringList(statements(c.SQL))
	}
	return c.statements
}

func (c *call) lastingSQL() ref.Val {
	if c.lasting == nil {
		c.lasting = stringList(lasting(statements(c.LastingSQL)))
	}
	return c.lasting
}

// project is cwd, unless that is a whole home or system folder.
func (c *call) project() string {
	if dir := tilde(c.cwd); dir == "~" || strings.Count(dir, "/") <= 1 && shell.Listed("/ /home /Users /etc /usr /var /srv /opt /mnt", dir) {
		return ""
	}
	return c.cwd
}

// tilde writes anybody's home as ~.
func tilde(path string) string {
	for _, homes := range [...]string{"/home/", "/Users/"} {
		if rest, ok := strings.CutPrefix(path, homes); ok && rest != "" {
			name, _, _ := strings.Cut(rest, "/")
			return "~" + rest[len(name):]
		}
	}
	if path == "/root" || strings.HasPrefix(path, "/root/") {
		return "~" + path[len("/root"):]
	}
	return path
}

// under returns the rest of a path that is dir or lies in it, from its slash on.
// A ~ in one of them stands for the home that the other is in.
func under(path, dir string) (rest string, ok bool) {
	if strings.HasPrefix(path, "~") != strings.HasPrefix(dir, "~") {
		path, dir = tilde(path), tilde(dir)
	}
	rest, ok = strings.CutPrefix(path, strings.TrimSuffix(dir, "/"))
	if dir == "" || !ok || rest != "" && rest[0] != '/' {
		return "", false
	}
	return rest, true
}
