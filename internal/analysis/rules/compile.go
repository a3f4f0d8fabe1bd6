package rules

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/interpreter"

	"github.com/tooltrail/tooltrail/internal/analysis/catalogue"
	"github.com/tooltrail/tooltrail/internal/analysis/describe"
	"github.com/tooltrail/tooltrail/internal/analysis/shell"
)

var environment = sync.OnceValues(func() (*cel.Env, error) {
	registry, err := types.NewRegistry()
	if err != nil {
		return nil, err
	}
	method := func(id string, binding func(*command, ...ref.Val) bool, args ...*cel.Type) cel.FunctionOpt {
		return cel.MemberOverload(id, append([]*cel.Type{commandType}, args...), cel.BoolType, cel.FunctionBinding(func(v ...ref.Val) ref.Val {
			return types.Bool(binding(v[0].(*command), v[1:]...))
		}))
	}
	runs := func(c *command, lists ...ref.Val) bool {
		return listed(lists[0], c.Program) && (len(lists) == 1 || listed(lists[1], c.Verb()))
	}
	flag := func(c *command, list ...ref.Val) bool {
		return slices.ContainsFunc(c.Options().Flags, func(f shell.Flag) bool { return listed(list[0], f.Name) })
	}
	onPaths := func(id string, kind *cel.Type, result func(string, bool) ref.Val) cel.FunctionOpt {
		return cel.MemberOverload(id, []*cel.Type{cel.StringType, cel.StringType}, kind, cel.BinaryBinding(func(path, dir ref.Val) ref.Val {
			return result(under(string(path.(types.String)), string(dir.(types.String))))
		}))
	}
	unprepared := cel.BinaryBinding(func(_, _ ref.Val) ref.Val { return types.NewErr("glob needs literal patterns") })
	options := []cel.EnvOption{
		cel.CustomTypeAdapter(registry), cel.CustomTypeProvider(provider{registry}), ext.Strings(),
		cel.Function("runs", method("runs_program", runs, cel.StringType), method("runs_verb", runs, cel.StringType, cel.StringType)),
		cel.Function("flag", method("flag_any", flag, cel.StringType)),
		cel.Function("sends", method("sends_file", func(c *command, _ ...ref.Val) bool { return c.sends() })),
		cel.Function("does", method("does_effect", func(c *command, list ...ref.Val) bool { return listed(list[0], c.Effect) }, cel.StringType)),
		cel.Function("removes", method("removes_file", func(c *command, _ ...ref.Val) bool { return removes(c.Step) })),
		cel.Function("clearsFolder", method("clears_folder", func(c *command, p ...ref.Val) bool { return c.cleared(string(p[0].(types.String))) }, cel.StringType)),
		cel.Function("within", onPaths("within_folder", cel.BoolType, func(_ string, ok bool) ref.Val { return types.Bool(ok) })),
		cel.Function("under", onPaths("under_folder", cel.StringType, func(rest string, _ bool) ref.Val { return types.String(rest) })),
		cel.Function("glob",
			cel.MemberOverload("glob_text", []*cel.Type{cel.StringType, cel.StringType}, cel.BoolType, unprepared),
			cel.MemberOverload("glob_any", []*cel.Type{cel.ListType(cel.StringType), cel.StringType}, cel.BoolType, unprepared)),
		cel.ASTValidators(cel.ValidateRegexLiterals(), literalValidator{}),
	}
	for name, v := range variables() {
		options = append(options, cel.Variable(name, v.kind))
	}
	return cel.NewEnv(options...)
})

// listed reports whether name is a word of a list separated by white space.
func listed(list ref.Val, name string) bool {
	for word := range strings.FieldsSeq(string(list.(types.String))) {
		if word == name {
			return true
		}
	}
	return false
}

// prepareGlob replaces a call of glob with one whose patterns are parsed.
func prepareGlob(call interpreter.InterpretableCall, patterns string) (interpreter.InterpretableCall, error) {
	g, err := parseGlobs(patterns)
	return interpreter.NewCall(call.ID(), call.Function(), call.OverloadID(), call.Args(), func(args ...ref.Val) ref.Val {
		matches := func(v ref.Val) bool {
			path, ok := v.(types.String)
			return ok && g.match(string(path))
		}
		list, ok := args[0].(traits.Lister)
		if !ok {
			return types.Bool(matches(args[0]))
		}
		for i := range list.Size().(types.Int) {
			if matches(list.Get(i)) {
				return types.True
			}
		}
		return types.False
	}), err
}

type literalValidator struct{}

func (literalValidator) Name() string { return "tooltrail.glob" }

func (v literalValidator) Validate(_ *cel.Env, _ cel.ValidatorConfig, a *ast.AST, issues *cel.Issues) {
	v.effects(a, issues)
	for _, call := range ast.MatchDescendants(ast.NavigateAST(a), ast.FunctionMatcher("glob")) {
		patterns := call.AsCall().Args()[0]
		if strings.TrimSpace(literal(patterns)) == "" {
			issues.ReportErrorAtID(patterns.ID(), "glob needs its patterns written out in quotes")
		} else if _, err := parseGlobs(literal(patterns)); err != nil {
			issues.ReportErrorAtID(patterns.ID(), "%v", err)
		}
	}
}

func (literalValidator) effects(a *ast.AST, issues *cel.Issues) {
	known := catalogue.List("effects")
	for _, call := range ast.MatchDescendants(ast.NavigateAST(a), ast.FunctionMatcher("does")) {
		list := call.AsCall().Args()[0]
		for effect := range strings.FieldsSeq(literal(list)) {
			if !slices.Contains(known, effect) {
				issues.ReportErrorAtID(list.ID(), "%q is no effect; there are %s", effect, strings.Join(known, ", "))
			}
		}
	}
}

func removes(s *describe.Step) bool { return len(s.Deletes) > 0 || s.Mirrors != "" || s.Unguarded }

// compile prepares r.When. With an error it returns the condition's line that has it, from 1.
func (r *Rule) compile() (line int, err error) {
	env, err := environment()
	if err != nil {
		return 1, err
	}
	checked, issues := env.Compile(r.When)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return max(1, first.Location.Line()), errors.New(strings.TrimSuffix(first.Message, " (in container '')"))
	}
	if t := checked.OutputType(); !t.IsExactType(cel.BoolType) && !t.IsExactType(cel.DynType) {
		return 1, fmt.Errorf("it gives a %s, and must give true or false", t)
	}
	r.needs = needsOf(checked.NativeRep().Expr())
	r.program, err = env.Program(checked, cel.EvalOptions(cel.OptOptimize), cel.InterruptCheckFrequency(64),
		cel.OptimizeRegex(interpreter.MatchesRegexOptimization, &interpreter.RegexOptimization{Function: "glob", RegexIndex: 1, Factory: prepareGlob}))
	return 1, err
}
