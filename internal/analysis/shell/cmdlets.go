package shell

import (
	"slices"
	"strings"
	"sync"
)

// A cmdlet says which Unix command does what a PowerShell command does. Lists
// are separated by spaces, and parameters are in lower case, without the dash.
type cmdlet struct {
	name    string
	aliases string
	native  string // aliases that are also programs, which win unless a parameter is the cmdlet's
	program string // the Unix command, with any fixed arguments

	operands string // parameters whose values are its operands
	last     string // parameters whose values come after those
	switches string // parameter:option, or just a parameter, with no value
	options  string // the same, with a value
	unnamed  int    // how many values without a parameter are operands; 0 for all
	verbatim bool   // its operands are not paths
}

const (
	psPaths = "path literalpath lp pspath"
	// The parameters that many cmdlets have.
	psSwitches = "whatif force confirm verbose debug passthru"
	psOptions  = "erroraction ea warningaction wa informationaction progressaction errorvariable outvariable " +
		"encoding filter include exclude credential"
	psWebOptions = "outfile:-o infile:-T method:-X proxy:-x body form headers contenttype useragent timeoutsec token authentication " +
		"websession sessionvariable maximumredirection maximumretrycount retryintervalsec"
)

var cmdlets = [...]cmdlet{
	{name: "Remove-Item", aliases: "ri del erase rd", native: "rm rmdir", program: "rm", operands: psPaths, switches: "recurse:-r"},
	{name: "Get-Content", aliases: "gc type", native: "cat", program: "cat", operands: psPaths, switches: "raw wait", options: "totalcount head first tail last readcount delimiter"},
	{name: "Import-Csv", aliases: "ipcsv", program: "cat", operands: psPaths, options: "delimiter header", unnamed: 1},
	{name: "Select-String", aliases: "sls", program: "grep", operands: "pattern", last: psPaths, options: "context"},
	{name: "Set-Content", program: "tee", operands: psPaths, options: "value", unnamed: 1},
	{name: "Add-Content", aliases: "ac", program: "tee -a", operands: psPaths, options: "value", unnamed: 1},
	{name: "Clear-Content", aliases: "clc", program: "truncate -s 0", operands: psPaths},
	{name: "Out-File", program: "tee", operands: "filepath " + psPaths, switches: "append:-a", options: "inputobject width", unnamed: 1},
	{name: "Tee-Object", native: "tee", program: "tee", operands: "filepath " + psPaths, switches: "append:-a", options: "variable inputobject"},
	{name: "Export-Csv", aliases: "epcsv", program: "tee", operands: psPaths, options: "delimiter inputobject", unnamed: 1},
	{name: "New-Item", aliases: "ni", program: "touch", operands: psPaths, last: "name", options: "itemtype type value target"},
	{name: "Copy-Item", aliases: "cpi copy", native: "cp", program: "cp", operands: psPaths, last: "destination", switches: "recurse:-r"},
	{name: "Move-Item", aliases: "mi move", native: "mv", program: "mv", operands: psPaths, last: "destination"},
	{name: "Rename-Item", aliases: "rni ren", program: "mv", operands: psPaths, last: "newname"},
	{name: "Set-Location", aliases: "sl cd chdir", program: "cd", operands: psPaths},
	{name: "Push-Location", aliases: "pushd", program: "pushd", operands: psPaths, options: "stackname"},
	{name: "Pop-Location", aliases: "popd", program: "popd", options: "stackname"},
	{name: "Write-Output", aliases: "write echo", program: "echo", operands: "inputobject", verbatim: true},
	{name: "Invoke-WebRequest", aliases: "iwr", native: "curl wget", program: "curl", operands: "uri", switches: "usebasicparsing", options: psWebOptions, unnamed: 1},
	{name: "Invoke-RestMethod", aliases: "irm", program: "curl", operands: "uri", switches: "usebasicparsing", options: psWebOptions, unnamed: 1},
	{name: "Invoke-Expression", aliases: "iex", program: "pwsh", operands: "command", verbatim: true},
	{name: "Start-Process", aliases: "saps start", operands: "filepath", last: "argumentlist args", verbatim: true,
		options: "workingdirectory verb windowstyle redirectstandardinput redirectstandardoutput redirectstandarderror"},
	{name: "Stop-Process", aliases: "spps", program: "pkill", operands: "name processname id"},
	{name: "Stop-Computer", program: "poweroff"},
	{name: "Restart-Computer", program: "reboot"},
}

var cmdletOf = sync.OnceValue(func() map[string]*cmdlet {
	byName := map[string]*cmdlet{}
	for i := range cmdlets {
		c := &cmdlets[i]
		for name := range strings.FieldsSeq(strings.ToLower(c.name) + " " + c.aliases + " " + c.native) {
			byName[name] = c
		}
	}
	return byName
})

type parameterKind uint8

const (
	unknownParameter parameterKind = iota
	operandParameter
	lastParameter
	switchParameter
	optionParameter
)

// parameter finds the first parameter that starts with prefix.
func (c *cmdlet) parameter(prefix string) (kind parameterKind, name, option string) {
	for _, list := range [...]struct {
		kind  parameterKind
		names string
	}{
		{operandParameter, c.operands}, {lastParameter, c.last}, {switchParameter, c.switches},
		{optionParameter, c.options}, {switchParameter, psSwitches}, {optionParameter, psOptions},
	} {
		for entry := range strings.FieldsSeq(list.names) {
			name, option, _ = strings.Cut(entry, ":")
			if strings.HasPrefix(name, prefix) {
				return list.kind, name, option
			}
		}
	}
	return unknownParameter, "", ""
}

// parameterName returns the name in -Name or -Name:value, in lower case, or "".
func (w psWord) parameterName() string {
	name, ok := strings.CutPrefix(w.Value, "-")
	if !ok || !w.bare {
		return ""
	}
	name, _, _ = strings.Cut(name, ":")
	return strings.ToLower(name)
}

// claims reports whether a command by this name is the cmdlet, and not a program.
func (c *cmdlet) claims(name string, args []psWord) bool {
	return !Listed(c.native, name) || slices.ContainsFunc(args, func(w psWord) bool {
		kind, _, _ := c.parameter(w.parameterName())
		return len(w.parameterName()) >= 3 && kind != unknownParameter
	})
}

// A binding is a cmdlet's arguments, sorted as its Unix command takes them.
type binding struct {
	options, operands []Word
	dryRun, splatted  bool
}

func (c *cmdlet) bind(args []psWord) (b binding) {
	var named, unnamed, last []Word
	positions := 0
	for len(args) > 0 {
		kind, name, option := unknownParameter, "", ""
		b.splatted = b.splatted || strings.HasPrefix(args[0].Value, "@") && !c.verbatim
		if prefix := args[0].parameterName(); prefix != "" {
			kind, name, option = c.parameter(prefix)
			_, value, _ := strings.Cut(args[0].Value, ":")
			if kind == switchParameter && option != "" && value != "${false}" {
				b.options = append(b.options, Literal(option, 0))
			}
			b.dryRun = b.dryRun || prefix == "whatif" && value == ""
			takesValue := kind != switchParameter && kind != unknownParameter
			if takesValue && value != "" {
				args[0].Word = args[0].From(len(args[0].Value) - len(value))
			} else {
				args = args[1:]
			}
			if !takesValue || len(args) == 0 {
				continue
			}
		}
		n := 1
		for n < len(args) && args[n].listed {
			n++
		}
		values := c.values(args[:n])
		switch {
		case kind == operandParameter:
			named = append(named, values...)
		case kind == lastParameter:
			last = append(last, values...)
		case kind == optionParameter && option != "":
			b.options = append(b.options, Literal(option, 0), values[0])
		case kind == optionParameter:
			if Listed("body form", name) && readsFile(args[0].inner) {
				b.options = append(b.options, Literal("-T", 0), Literal("-", 0))
			}
		case c.unnamed == 0 || positions < c.unnamed:
			unnamed = append(unnamed, values...)
			positions++
		}
		args = args[n:]
	}
	if c.unnamed > 0 && named != nil {
		unnamed = nil
	}
	b.operands = slices.Concat(named, unnamed, last)
	return b
}

// values returns the items of a list, written as a, b or as @(a, b).
func (c *cmdlet) values(words []psWord) (out []Word) {
	for _, w := range words {
		switch {
		case w.Value == "$(…)" && len(w.inner) == 1 && len(w.inner[0]) == 1 && w.inner[0][0].isList():
			out = append(out, c.values(w.inner[0][0].words)...)
		case c.verbatim:
			out = append(out, w.Word)
		default:
			out = append(out, psPath(w.Word))
		}
	}
	return out
}

func (s psStage) isList() bool { return !s.command && len(s.words) > 1 && s.words[1].listed }

// readsFile reports whether statements take a file, or what is in it.
func readsFile(list []psPipeline) bool {
	return slices.ContainsFunc(slices.Concat(list...), func(s psStage) bool {
		return s.command && len(s.words) > 0 && Listed("get-content gc cat type get-item gi", strings.ToLower(s.words[0].Value))
	})
}

// cmdlet adds a cmdlet and the command that it stands for, and returns the latter.
func (s scope) cmdlet(c *cmdlet, args []psWord) *Command {
	outer := s.add()
	outer.Program, outer.Name = c.name, Literal(c.name, 0)
	b := c.bind(slices.Clone(args))
	s.wrappers++
	if b.splatted || s.wrappers > maxWrappers {
		s.script.Incomplete = true
		return outer
	}
	if b.dryRun {
		return outer
	}
	if Listed("cd pushd popd", c.program) { // which must stay in this shell to change its folder
		return s.run(slices.Concat([]Word{Literal(c.program, 0)}, b.operands))
	}
	s.wrapper = outer
	if c.program == "" {
		return s.startProcess(outer, b.operands)
	}
	var argv []Word
	for word := range strings.FieldsSeq(c.program) {
		argv = append(argv, Literal(word, 0))
	}
	if c.program == "curl" && slices.ContainsFunc(s.piped, func(from *Command) bool { return from.Program == "cat" }) {
		argv = append(argv, Literal("-T", 0), Literal("-", 0))
	}
	inner := s.run(slices.Concat(argv, b.options, b.operands))
	outer.Wrapped = inner
	return inner
}

// startProcess runs a program with arguments that are joined, then split again.
func (s scope) startProcess(outer *Command, operands []Word) *Command {
	if len(operands) == 0 {
		return outer
	}
	if name := psPath(operands[0]); name.From(strings.LastIndexByte(name.Value, '/') + 1).Dynamic {
		s.script.Incomplete = true
	}
	program := "& '" + strings.ReplaceAll(operands[0].Value, "'", "''") + "' "
	s.psCode(outer, Literal(program+Join(operands[1:]).Value, 0))
	return outer
}
