package rules

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/tooltrail/tooltrail/internal/analysis/describe"
	"github.com/tooltrail/tooltrail/internal/analysis/shell"
)

// A command is one simple command, as a CEL value.
type command struct {
	*describe.Step
	call *call
	// Lists are made once, since a condition may ask for one for each item of another.
	made   map[string]ref.Val
	clears map[string]bool
}

func (c *command) field(name string, f property[*command]) ref.Val {
	const few = 8
	if len(c.Args)+len(c.PipedFrom) <= few {
		return f.get(c)
	}
	if c.made == nil {
		c.made = map[string]ref.Val{}
	}
	if c.made[name] == nil {
		c.made[name] = f.get(c)
	}
	return c.made[name]
}

// cleared reports whether a path is among Clears, in constant time.
func (c *command) cleared(path string) bool {
	if c.clears == nil {
		c.clears = make(map[string]bool, len(c.Clears))
		for _, p := range c.Clears {
			c.clears[p] = true
		}
	}
	return c.clears[path]
}

const commandTypeName = "Command"

var commandType = cel.ObjectType(commandTypeName)

var errOpaque = errors.New("a command cannot be converted")

func (*command) ConvertToNative(reflect.Type) (any, error) { return nil, errOpaque }
func (*command) ConvertToType(ref.Type) ref.Val            { return types.WrapErr(errOpaque) }
func (c *command) Equal(other ref.Val) ref.Val             { return types.Bool(other == ref.Val(c)) }
func (*command) Type() ref.Type                            { return commandType }
func (c *command) Value() any                              { return c }

var fields = sync.OnceValue(func() map[string]property[*command] {
	value := func(w shell.Word) string { return w.Value }
	return map[string]property[*command]{
		"program":  text(func(c *command) string { return c.Program }),
		"verb":     text(func(c *command) string { return c.Verb() }),
		"line":     text(func(c *command) string { return strings.Join(mapped(c.Line(), value), " ") }),
		"place":    text(func(c *command) string { return [...]string{"local", "remote", "container"}[c.Place] }),
		"args":     texts(func(c *command) []string { return mapped(c.Line(), value) }),
		"operands": texts(func(c *command) []string { return mapped(c.Options().Operands, value) }),
		"paths":    texts(func(c *command) []string { return mapped(c.Options().Operands, c.Path) }),
		"env": texts(func(c *command) []string {
			return mapped(c.Assigns, func(a shell.Assign) string { return a.Name + "=" + a.Value.Value })
		}),
		"wrappers": texts(func(c *command) []string { return c.Wrappers() }),
		"piped_from": texts(func(c *command) []string {
			return mapped(c.PipedFrom, func(from *shell.Command) string { return from.Program })
		}),
		"reads":     texts(func(c *command) []string { return c.Reads }),
		"writes":    texts(func(c *command) []string { return c.Writes }),
		"hosts":     texts(func(c *command) []string { return c.Hosts }),
		"uploads":   texts(func(c *command) []string { return c.Uploads }),
		"deletes":   texts(func(c *command) []string { return c.Deletes }),
		"clears":    texts(func(c *command) []string { return c.Clears }),
		"mirrors":   text(func(c *command) string { return c.Mirrors }),
		"unguarded": truth(func(c *command) bool { return c.Unguarded }),
		"executed":  truth(func(c *command) bool { return c.call.isExecuted(c.Command) }),
	}
})

func mapped[T any](list []T, convert func(T) string) []string {
	out := make([]string, len(list))
	for i, item := range list {
		out[i] = convert(item)
	}
	return out
}

// sends reports whether the command sends a file, or piped data, off this machine.
func (c *command) sends() bool {
	// With no host written out, it is in a variable and could be any.
	return len(c.Uploads) > 0 && (len(c.Hosts) == 0 || slices.ContainsFunc(c.Hosts, func(h string) bool { return !describe.IsLoopback(h) }))
}

func (c *call) isExecuted(command *shell.Command) bool {
	if c.executed == nil {
		c.executed = executed(c.Steps)
	}
	return c.executed[command]
}

// provider tells CEL's checker and planner of a command's fields.
type provider struct{ types.Provider }

func (p provider) FindStructType(name string) (*types.Type, bool) {
	if name == commandTypeName {
		return types.NewTypeTypeWithParam(commandType), true
	}
	return p.Provider.FindStructType(name)
}

func (p provider) FindStructFieldNames(name string) ([]string, bool) {
	if name == commandTypeName {
		return slices.Sorted(maps.Keys(fields())), true
	}
	return p.Provider.FindStructFieldNames(name)
}

func (p provider) FindStructFieldType(name, field string) (*types.FieldType, bool) {
	f, ok := fields()[field]
	if name != commandTypeName || !ok {
		return p.Provider.FindStructFieldType(name, field)
	}
	return &types.FieldType{
		Type:    f.kind,
		IsSet:   func(any) bool { return true },
		GetFrom: func(c any) (any, error) { return c.(*command).field(field, f), nil },
	}, true
}
