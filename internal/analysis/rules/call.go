package rules

import (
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
)

// A call gives a condition its variables, working each out only if it is asked for.
type call struct {
	describe.Facts
	tool, cwd, mode string
	input           jsontext.Value

	decoded, commands, statements ref.Val
	executed                      map[*shell.Command]bool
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
		"programs":        texts((*call).programs),
		"files_read":      texts(func(c *call) []string { return c.Read }),
		"files_written":   texts(func(c *call) []string { return c.Written }),
		"remotes":         texts(func(c *call) []string { return c.Hosts }),
		"files_uploaded":  texts(func(c *call) []string { return c.Uploaded }),
		"not_understood":  truth(func(c *call) bool { return !c.Understood() }),
		"unsandboxed":     truth(func(c *call) bool { return c.Unsandboxed }),
		"has_secret":      truth(func(c *call) bool { return hasSecret(&c.Facts) }),
		"input":           {cel.MapType(cel.StringType, cel.DynType), (*call).decodedInput},
		"commands":        {cel.ListType(commandType), (*call).commandList},
		"sql":             {cel.ListType(cel.StringType), (*call).sql},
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

// programs come from the steps, since the stored list is bounded.
func (c *call) programs() (names []string) {
	for i := range c.Steps {
		if name := c.Steps[i].Program; name != "" {
			names = append(names, name)
		}
	}
	return names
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
			commands[i] = command{&c.Steps[i], c}
			list[i] = &commands[i]
		}
		c.commands = types.NewRefValList(types.DefaultTypeAdapter, list)
	}
	return c.commands
}

func (c *call) sql() ref.Val {
	if c.statements == nil {
		var list []string
		for _, text := range c.SQL {
			list = appendStatements(list, text)
		}
		c.statements = stringList(list)
	}
	return c.statements
}

// appendStatements splits SQL into statements in upper case, with single spaces,
// no comments or client commands, and nothing inside single quotes.
func appendStatements(list []string, sql string) []string {
	var b strings.Builder
	end := func() {
		if statement := spaced(strings.ToUpper(b.String())); statement != "" {
			list = append(list, statement)
		}
		b.Reset()
	}
	skipPast := func(closing, standIn string) {
		_, sql, _ = strings.Cut(sql[1:], closing)
		b.WriteString(standIn)
	}
	for lineStart := true; sql != ""; {
		c := sql[0]
		switch {
		case c == '\'':
			skipPast("'", "''")
		case strings.HasPrefix(sql, "--"), lineStart && (c == '\\' || c == '.' || c == '#'):
			skipPast("\n", " ")
			c = '\n'
		case strings.HasPrefix(sql, "/*"):
			skipPast("*/", " ")
		case c == ';':
			end()
			sql = sql[1:]
		default:
			b.WriteByte(c)
			sql = sql[1:]
		}
		lineStart = c == '\n'
	}
	end()
	return list
}
