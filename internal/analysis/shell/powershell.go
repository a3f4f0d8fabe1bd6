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
	c.Code = &text
	s.wrapper, s.piped = c, nil
	s.wrappers++
	s.script.nested += len(text.Value)
	switch {
	case s.wrappers > maxWrappers || s.script.nested > maxNested:
		s.script.Incomplete = true
	case !strings.HasPrefix(text.Value, "$(") || !text.Dynamic:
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
			if stage.assigns {
				s.piped = nil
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
		if w.bare || psRooted(w.Value) {
			w.Word = psPath(w.Word)
		}
		argv = append(argv, w.Word)
	}
	c := s.run(argv)
	switch program {
	case "pwsh", "powershell":
		s.psHost(c)
	case "cmd", "add-type", "set-alias", "new-alias", "sal", "nal": // another language, or new names for commands
		s.script.Incomplete = true
	}
	return c
}

// psHost reads the command line of PowerShell itself.
func (s scope) psHost(c *Command) {
	for i, arg := range c.Args {
		name, ok := strings.CutPrefix(strings.ToLower(arg.Value), "-")
		switch {
		case !ok || name == "":
		case strings.HasPrefix("file", name):
			return
		case strings.HasPrefix("encodedcommand", name) || name == "ec":
			s.script.Incomplete = true
			return
		case strings.HasPrefix("command", name) && i+1 < len(c.Args):
			code := Join(c.Args[i+1:])
			c.Args = c.Args[:i+1]
			s.psCode(c, code)
			return
		}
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
