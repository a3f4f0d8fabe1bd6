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
		"verb":     text(func(c *command) string { return verb(c.Step) }),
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
		"reads":    texts(func(c *command) []string { return c.Reads }),
		"writes":   texts(func(c *command) []string { return c.Writes }),
		"hosts":    texts(func(c *command) []string { return c.Hosts }),
		"uploads":  texts(func(c *command) []string { return c.Uploads }),
		"executed": truth(func(c *command) bool { return c.call.isExecuted(c.Command) }),
	}
})

func mapped[T any](list []T, convert func(T) string) []string {
	out := make([]string, len(list))
	for i, item := range list {
		out[i] = convert(item)
	}
	return out
}

func verb(s *describe.Step) string {
	if operands := s.Options().Operands; len(operands) > 0 {
		return operands[0].Value
	}
	return ""
}

// sends reports whether the command sends a file, or piped data, off this machine.
func (c *command) sends() bool {
	loopback := func(host string) bool {
		return host == "localhost" || host == "::1" || host == "0.0.0.0" || strings.HasPrefix(host, "127.") && strings.Trim(host, "0123456789.") == ""
	}
	// With no host written out, it is in a variable and could be any.
	return len(c.Uploads) > 0 && (len(c.Hosts) == 0 || slices.ContainsFunc(c.Hosts, func(h string) bool { return !loopback(h) }))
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
		GetFrom: func(c any) (any, error) { return f.get(c.(*command)), nil },
	}, true
}
