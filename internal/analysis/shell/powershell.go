package shell

import (
	"slices"
	"strings"
)

// ParsePowerShell lists the commands of a PowerShell script. A cmdlet that it
// knows wraps the Unix command that does the same: Remove-Item -Recurse wraps
// rm -r. Paths have forward slashes and no drive. The words have no spans.
func ParsePowerShell(src string) *Script {
	script := &Script{}
	if len(src) > maxSource {
		src, script.Incomplete = src[:maxSource], true
	}
	scope{script: script}.powerShell(src)
	return script
}

func (s scope) powerShell(text string) {
	r := psReader{script: s.script, rest: psTypography.Replace(text)}
	s.psStatements(r.statements("", false))
}

// psCode reads text that c was given to run as PowerShell.
func (s scope) psCode(c *Command, text Word) {
	if s.stdin == nil {
		c.Code = &text
	}
	s.wrapper, s.piped, s.stdin, s.fed, s.appends = c, nil, nil, false, false
	s.wrappers++
	s.script.nested += len(text.Value)
	if s.wrappers > maxWrappers || s.script.nested > maxNested {
		s.script.Incomplete = true
		return
	}
	if text.Dynamic {
		s.script.Incomplete = true
	}
	if !strings.HasPrefix(text.Value, "$(") || !text.Dynamic {
		defer s.script.unplace(len(s.script.Commands))
		s.powerShell(text.Value)
	}
}

func (s scope) psStatements(list []psPipeline) {
	s.nesting++
	for _, pipeline := range list {
		s := s
		for i, stage := range pipeline {
			if s.full() {
				return
			}
			start := len(s.script.Commands)
			s.psStage(stage, pipeline[i+1:])
			s.piped = slices.Clip(s.script.Commands[start:])
			s.fed = len(s.piped) == 0
			if stage.assigns {
				s.piped, s.fed = nil, false
			}
		}
	}
}

func (s scope) psStage(stage psStage, following []psStage) {
	first, owner := len(s.script.Commands), s.parent
	switch {
	case len(stage.words) == 0:
	case stage.command && !stage.words[0].block:
		owner = s.psCommand(stage.words)
	case stage.assigns:
		s.psAssign(stage.words, following[0])
	case len(following) > 0 && len(stage.words) == 1 && stage.words[0].inner == nil:
		s.run([]Word{Literal("echo", 0), stage.words[0].Word}) // a value sent down the pipeline
	}
	if len(stage.redirects) > 0 && len(s.script.Commands) == first {
		s.add()
	}
	words := slices.Clip(stage.words)
	for _, r := range stage.redirects {
		c := s.script.Commands[first]
		c.Redirects = append(c.Redirects, Redirect{Op: r.op, Word: psPath(r.Word)})
		words = append(words, r.psWord)
	}
	for _, w := range words {
		inner := s
		if !w.block {
			inner.parent, inner.piped = owner, nil
		}
		inner.psStatements(w.inner)
	}
}

// psAssign notes the value of a variable, so that paths can be followed.
func (s scope) psAssign(left []psWord, value psStage) {
	name, ok := strings.CutPrefix(left[0].Value, "${")
	if !ok || !left[0].Dynamic {
		return
	}
	name, after, _ := strings.Cut(name, "}")
	assign := Assign{name, Literal("$(…)", 0)}
	if len(left) == 1 && after == "" && !value.command && len(value.words) == 1 {
		assign.Value = psPath(value.words[0].Word)
	}
	s.add().Assigns = []Assign{assign}
}

// psCommand adds a command and what it wraps, and returns the innermost.
func (s scope) psCommand(words []psWord) *Command {
	name := psPath(words[0].Word)
	base := strings.ToLower(name.Value[strings.LastIndexByte(name.Value, '/')+1:])
	if c := cmdletOf()[base]; c != nil && c.claims(base, words[1:]) {
		return s.cmdlet(c, words[1:])
	}
	program := strings.TrimSuffix(base, ".exe")
	argv := []Word{name}
	if !name.Dynamic {
		argv[0] = Literal(name.Value[:strings.LastIndexByte(name.Value, '/')+1]+program, 0)
	}
	for _, w := range words[1:] {
		if w.Value == "--%" { // the rest of the line is not PowerShell
			s.script.Incomplete = true
		}
		if w.block && Listed("pwsh powershell", program) { // it is read where it stands
			w.Word = Word{}
		}
		if w.bare || psRooted(w.Value) {
			w.Word = psPath(w.Word)
		}
		argv = append(argv, w.Word)
	}
	c := s.run(argv)
	if Listed("cmd add-type set-alias new-alias sal nal", program) { // another language, or new names for commands
		s.script.Incomplete = true
	}
	return c
}

// The options of PowerShell itself that take a value. Any of them can be shortened.
const psHostOptions = "executionpolicy ep windowstyle workingdirectory wd inputformat if outputformat of version " +
	"configurationname configurationfile custompipename settingsfile psconsolefile encodedarguments ea"

// psHost reads the command line of PowerShell itself. Its code stays among the
// arguments, since the words that are read from it have no spans.
func (s scope) psHost(c *Command) {
	args := c.Args
	for len(args) > 0 {
		name := strings.ToLower(strings.TrimLeft(psTypography.Replace(args[0].Value), "-/"))
		if name == "" || len(name) == len(args[0].Value) || strings.ContainsAny(name, "/.") {
			break
		}
		shortens := func(option string) bool { return strings.HasPrefix(option, name) }
		args = args[1:]
		switch {
		case shortens("encodedcommand"), name == "ec", strings.ContainsAny(name, ":$`"):
			s.script.Incomplete = true
			return
		case shortens("file") && len(args) > 0:
			if args[0].Value == "-" || args[0].Value == "/dev/stdin" || isStream(args[0]) {
				s.script.Incomplete = true
			}
			return
		case shortens("commandwithargs"), name == "cwa":
			s.psOperands(c, args)
			return
		case name != "i" && name != "in" && len(args) > 0 && slices.ContainsFunc(strings.Fields(psHostOptions), shortens):
			args = args[1:]
		}
	}
	// Windows PowerShell takes an operand for code. For pwsh it is a file, which reads as a command too.
	if len(args) == 0 || !strings.HasSuffix(strings.ToLower(args[0].Value), ".ps1") || strings.ContainsAny(args[0].Value, " ;|") || c.Program != "pwsh" {
		s.psOperands(c, args)
	}
}

// psOperands reads the code in args, or with none that on standard input.
func (s scope) psOperands(c *Command, args []Word) {
	if s.appends {
		s.script.Incomplete = true
	}
	if len(args) > 0 && args[0].Value != "-" {
		s.psCode(c, Join(args))
	} else if text := s.fedText(); text != nil {
		s.psCode(c, *text)
	}
}

// psRooted reports whether text starts as only a path does.
func psRooted(text string) bool {
	root, _, ok := strings.Cut(text, `\`)
	return ok && (Listed(". .. ~ ${HOME} ${PWD}", root) || psDrive(root))
}

func psDrive(text string) bool {
	return len(text) == 2 && text[1] == ':' && text[0]|0x20 >= 'a' && text[0]|0x20 <= 'z'
}

// psPath gives a path forward slashes, and drops its drive.
func psPath(w Word) Word {
	w.Value = strings.ReplaceAll(w.Value, `\`, "/")
	if len(w.Value) > 2 && w.Value[2] == '/' && psDrive(w.Value[:2]) {
		return w.From(2)
	}
	return w
}
