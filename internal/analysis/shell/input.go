package shell

import (
	"slices"
	"strings"
)

// scriptFile follows the file that a shell is told to run. What an ordinary file
// holds is not the command's own text, and is left alone.
func (s scope) scriptFile(c *Command, file Word) {
	switch name := file.Value; {
	case Listed("- /dev/stdin /dev/fd/0 /proc/self/fd/0", name):
		s.input(c)
	case isStream(file) && !setUp.MatchString(name):
		s.script.Incomplete = true
	}
}

// isStream reports whether a file's name stands for a command's output or an open descriptor.
func isStream(file Word) bool {
	return file.Dynamic && strings.HasPrefix(file.Value, "<(") ||
		strings.HasPrefix(file.Value, "/dev/fd/") || strings.HasPrefix(file.Value, "/proc/self/fd/")
}

// input reads the text that is fed to a shell.
func (s scope) input(c *Command) {
	text := s.fedText()
	if text == nil {
		return
	}
	s.piped, s.stdin, s.fed = nil, nil, false
	s.code(c, *text)
}

// fedText returns the code on standard input, or nil if there is none or it is
// a file's. Code that only running a program would tell makes the script incomplete.
func (s scope) fedText() *Word {
	if s.stdin != nil || len(s.piped) == 0 && !s.fed {
		return s.stdin
	}
	var text *Word
	known := false
	switch from := s.feeder(); {
	case from == nil:
	case from.Program == "echo":
		text = new(Join(Syntax{Stop: true}.Parse(from.Args).Operands))
		known = !strings.Contains(text.Value, `\`) // shells differ on what echo makes of one
	case from.Program == "printf":
		text, known = s.printed(from.Args)
	case from.Program == "cat":
		text = from.stdin
		known = len(from.PipedFrom) == 0 && !from.fed && !slices.ContainsFunc(from.Args, isStream)
	}
	if !known {
		s.script.Incomplete = true
	}
	return text
}

// feeder returns the one command whose output is standard input, or nil.
func (s scope) feeder() *Command {
	if s.fed || s.script.nested > maxNested || len(s.piped) > maxWrappers {
		return nil
	}
	for i, c := range s.piped[1:] {
		if outer := s.piped[i]; outer.Wrapped != c || outer.Program == "xargs" {
			return nil
		}
	}
	return s.piped[len(s.piped)-1]
}

// printed returns what printf writes, if it is given plain text and no directive but %s.
func (s scope) printed(args []Word) (text *Word, known bool) {
	if len(args) == 0 || strings.HasPrefix(args[0].Value, "-") || slices.ContainsFunc(args, func(w Word) bool { return w.Dynamic }) {
		return nil, false
	}
	var b strings.Builder
	format, values := args[0].Value, args[1:]
	for again := true; again; again = len(values) > 0 && len(values) < len(args)-1 {
		if !s.script.derive(len(format)) {
			return nil, false
		}
		for i := 0; i < len(format); i++ {
			if format[i] != '%' && format[i] != '\\' {
				b.WriteByte(format[i])
				continue
			}
			pair := format[i:min(i+2, len(format))]
			i++
			meant, plain := printfEscapes[pair]
			if !plain {
				return nil, false
			}
			if pair == "%s" && len(values) > 0 {
				meant, values = values[0].Value, values[1:]
			}
			b.WriteString(meant)
		}
	}
	return &Word{Value: b.String(), unplaced: true}, true
}

var printfEscapes = map[string]string{`\n`: "\n", `\t`: "\t", `\\`: `\`, "%%": "%", "%s": ""}
