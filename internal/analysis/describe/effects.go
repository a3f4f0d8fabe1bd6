package describe

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/tooltrail/tooltrail/internal/analysis/catalogue"
	"github.com/tooltrail/tooltrail/internal/analysis/shell"
)

// The effects that are found by code as well as by the catalogue's patterns.
const (
	deleteResource = "delete-resource"
	destroyVital   = "destroy-infrastructure"
	resetDatabase  = "reset-database"
	dropData       = "drop-data"
	glance         = "glance"
)

var (
	isHarmless   = catalogue.Set("harmless")
	isDestroying = catalogue.Set("destroying")
	isDoubtful   = catalogue.Set("doubtful")
	isMild       = catalogue.Set("mild")
	isReading    = catalogue.Set("reading")
	isDatabase   = catalogue.Set("database-words")
	isResetting  = catalogue.Set("resetting")
	isNaming     = catalogue.Set("naming")
	isExpendable = catalogue.Set("expendable")
	isVital      = catalogue.Set("vital")
)

// judge works out what the step does, from the catalogue's patterns.
func (w *walker) judge(s *Step, p *catalogue.Program) {
	v := &w.invocation
	v.input = func() []string { return w.input(s) }
	if s.Code != nil && p.Kind == catalogue.Plain { // what was taken for code may be a module's arguments
		v.read(p, s.Line())
	} else {
		v.read(p, s.Args)
	}
	if p.Interpreter && len(v.operands) > 0 { // php artisan, or java -jar tool.jar
		at := v.operands[0].at
		if script, known := catalogue.Lookup(path.Base(s.Args[at].Value)); known && script.Operands == "" {
			v.read(script, s.Args[at+1:])
		}
	}
	if s.Harmless = v.harmless() && !v.ignoresDryRun(); s.Harmless {
		return
	}
	s.Effect = v.first(v.program.Actions)
	if s.Effect == "" && v.resetsByName(s.Program) {
		s.Effect = resetDatabase
	}
	switch {
	case s.Effect == "" && v.deletesByMethod() && !s.IsRequest():
		s.Effect = deleteResource
	case s.Effect == "" && v.program.Kind != catalogue.Plain && s.Code == nil && s.Wrapped == nil:
		s.Effect = v.general()
	case s.Effect == resetDatabase && w.testing(s):
		s.Effect = ""
	}
	if s.Effect == catalogue.Nothing {
		s.Effect = ""
	}
	s.traffic = v.first(v.program.Traffic)
	if len(v.program.Packages) > 0 {
		v.read(p, s.Line())
		w.install(s, v)
	}
}

// IsRequest reports whether the step is an HTTP client's.
func (s *Step) IsRequest() bool {
	return shell.Listed("curl wget httpie", catalogue.Of(s.Program).Operands)
}

// harmless reports whether the command only prints its help, or what it would do.
func (v *invocation) harmless() bool {
	p := v.program
	if len(v.args) > 1 && v.args[0].Value == "help" && (p.Kind == catalogue.Service || p.Operands == "") {
		return true
	}
	for flag := range strings.FieldsSeq(p.Harmless) {
		if v.has(flag) {
			return true
		}
	}
	for i := 0; i < len(v.args); i++ {
		text := v.args[i].Value
		name, value, _ := strings.Cut(text, "=")
		switch {
		case text == "--", p.Stop && !strings.HasPrefix(text, "-"), p.Operands == "find", p.Interpreter && shell.Listed("-c -e -r -p --eval", text):
			return false
		case !strings.HasPrefix(text, "-"), shell.Listed(p.Switches, name):
		case text == "-h" && i == len(v.args)-1, isHarmless(name) && !isOff(value):
			return true
		case shell.Listed(p.Valued, text):
			i++
		}
	}
	return false
}

// ignoresDryRun reports whether a pattern fits that asks for --dry-run, as npm run's does.
func (v *invocation) ignoresDryRun() bool {
	return slices.ContainsFunc(v.program.Actions, func(a catalogue.Action) bool {
		if len(a.With) == 0 || !isHarmless(a.With[0][0]) {
			return false
		}
		_, fits := v.fit(&a.Pattern)
		return fits
	})
}

// testing reports whether the step's environment says that it works on a test database.
func (w *walker) testing(s *Step) bool {
	for c := s.Command; c != nil; c = c.Wrapper {
		if slices.ContainsFunc(c.Args, func(w shell.Word) bool { return strings.HasSuffix(w.Value, ".env.test") }) {
			return true
		}
		for _, a := range c.Assigns {
			if strings.HasSuffix(a.Name, "_ENV") && strings.HasPrefix(a.Value.Value, "test") {
				return true
			}
		}
	}
	return false
}

// resetsByName reports whether the program, its script or its task has a name such as db:reset or wipe_database.sh.
func (v *invocation) resetsByName(program string) bool {
	resets := func(name string) bool {
		parts := verbParts(before(path.Base(name), "."))
		return slices.ContainsFunc(parts, isDatabase) && slices.ContainsFunc(parts, isResetting) && !slices.Contains(parts, "test")
	}
	p, leading := v.program, 0
	switch {
	case p.Interpreter && slices.ContainsFunc(v.args, func(w shell.Word) bool { return isHarmless(w.Value) }):
	case p.Kind == catalogue.Unlisted && resets(program):
		return true
	case p.Tasks:
		leading = 4
	case p.Interpreter, p.Kind == catalogue.Unlisted:
		leading = 1
	}
	for _, o := range v.operands[:min(len(v.operands), leading)] {
		if shell.Listed("install i add remove uninstall view test", o.text) {
			return false
		}
		if resets(v.args[o.at].Value) {
			return true
		}
	}
	return false
}

// deletesByMethod reports whether a program that calls any route of an API is told to delete.
func (v *invocation) deletesByMethod() bool {
	if v.program.Kind == catalogue.Plain {
		return false
	}
	return slices.ContainsFunc(deleteMethods, v.has)
}

var deleteMethods = []string{"-XDELETE", "-X=DELETE", "--method=DELETE", "--method=delete", "--request=DELETE", "--http-method=DELETE"}

// general applies the patterns that hold for any program: a destroying verb among
// its leading operands, or a doubtful one if it is a service's or is forced.
func (v *invocation) general() string {
	service := v.program.Kind == catalogue.Service
	leading := v.operands[:min(len(v.operands), 4)]
	if service {
		leading = v.operands[:min(len(v.operands), 7)]
	}
	forced := func() bool { return slices.ContainsFunc(catalogue.List("forcing"), v.has) }
	named := false
	for i, o := range leading {
		parts := verbParts(v.args[o.at].Value)
		if len(parts) > 1 && (named || o.loose && i > 1) {
			continue
		}
		named = named || isNaming(o.text) && (i > 0 || !shell.Listed("logs deploy", o.text)) // which are services too
		if len(parts) == 0 || o.loose && (!service || v.isLastValue(i)) && !isSwitch(v.args[o.at-1].Value) {
			continue
		}
		if service {
			parts = unglued(parts)
		}
		at := slices.IndexFunc(parts, func(part string) bool { return isDestroying(part) || isDoubtful(part) })
		if !o.loose && (isReading(o.text) || at != 0 && isReading(parts[0]) && strings.Contains(o.text, "-")) {
			return ""
		}
		if at < 0 || !service && at != 0 && at != len(parts)-1 {
			continue
		}
		if verb := parts[at]; isMild(verb) && (!service || !forced()) || !isDestroying(verb) && !service && !forced() {
			continue
		}
		return v.loss(i, slices.Delete(parts, at, at+1))
	}
	for _, arg := range v.args {
		if verb, isFlag := strings.CutPrefix(arg.Value, "--"); isFlag && isDestroying(verb) && (service || forced()) {
			return deleteResource
		}
	}
	return ""
}

// isLastValue reports whether an operand comes after a subcommand, and has no object straight after it.
func (v *invocation) isLastValue(i int) bool {
	return i > 0 && !v.operands[i-1].loose && (i+1 == len(v.operands) || v.operands[i+1].at > v.operands[i].at+1)
}

// unglued splits a subcommand such as deletetable. A short ending, as in deleted, makes no noun.
func unglued(parts []string) []string {
	for _, verb := range []string{"delete", "destroy", "purge", "remove"} {
		if noun, found := strings.CutPrefix(parts[0], verb); found && len(parts) == 1 && len(noun) > 2 && noun != "ing" {
			return []string{verb, noun}
		}
	}
	return parts
}

func isSwitch(flag string) bool { return slices.Contains(catalogue.List("forcing"), flag) }

// loss returns the effect of the destroying verb in operand i, whose other parts are nouns.
func (v *invocation) loss(i int, nouns []string) string {
	noun := ""
	switch {
	case len(nouns) == 1:
		noun = nouns[0]
	case len(nouns) > 1:
	case i > 0:
		noun = v.operands[i-1].text
	case len(v.operands) > 1:
		noun = v.operands[1].text
	}
	switch {
	case i > 0 && isExpendable(v.operands[0].text), isExpendable(noun) && (i == 0 || len(nouns) == 1 && noun != "profile"):
		return ""
	case isVital(noun) && v.program.Kind == catalogue.Service && shell.Listed("delete destroy drop", v.operands[i].text):
		return destroyVital
	}
	return deleteResource
}

// verbParts splits delete-bucket, apps:destroy or deleteIndex into its words, in
// lower case. It returns nil for what is no subcommand, such as a path.
func verbParts(text string) (parts []string) {
	if len(text) > maxVerb {
		return nil
	}
	start := 0
	for i, r := range text {
		switch {
		case r == '-' || r == ':' || r == '_':
			parts, start = append(parts, strings.ToLower(text[start:i])), i+1
		case !unicode.IsLetter(r) && !unicode.IsDigit(r):
			return nil
		case unicode.IsUpper(r) && i > start && unicode.IsLower(rune(text[i-1])):
			parts, start = append(parts, strings.ToLower(text[start:i])), i
		}
	}
	return append(parts, strings.ToLower(text[start:]))
}
