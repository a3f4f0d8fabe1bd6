package rules

import (
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/analysis/describe"
	"github.com/tooltrail/tooltrail/internal/analysis/shell"
)

// executed returns the commands whose output is run as code: through a pipe, a
// substitution, or a file that a later command runs.
func executed(steps []*describe.Step) map[*shell.Command]bool {
	found := map[*shell.Command]bool{}
	var mark func(...*shell.Command)
	mark = func(commands ...*shell.Command) {
		for _, c := range commands {
			if c != nil && !found[c] {
				found[c] = true
				mark(c.PipedFrom...)
			}
		}
	}
	substitutes, writers := map[*shell.Command]bool{}, map[string]*shell.Command{}
	for i := range steps {
		s := steps[i]
		code, piped := codeOf(s)
		if piped {
			mark(s.PipedFrom...)
		}
		if substitutes[s.Command] = substitution(code); code.Value != "" {
			mark(writers[s.Path(code)])
		}
		if s.Program != "chmod" {
			for _, path := range s.Writes {
				writers[path] = s.Command
			}
		}
	}
	for i := range steps {
		if substitutes[steps[i].Parent] {
			mark(steps[i].Command)
		}
	}
	return found
}

func substitution(w shell.Word) bool {
	return w.Dynamic && (strings.HasPrefix(w.Value, "$(") || strings.HasPrefix(w.Value, "<(") || strings.HasPrefix(w.Value, "`"))
}

// codeOf returns the word that holds or names the code a command runs, and
// whether that code is piped to it.
func codeOf(s *describe.Step) (code shell.Word, piped bool) {
	isShell := shell.IsShell(s.Program) || shell.Listed("source . fish", s.Program)
	switch {
	case s.Code != nil:
		return *s.Code, false
	case isShell || shell.Listed("python perl ruby node php pwsh", strings.TrimRight(s.Program, "0123456789.")):
	case s.Program == "" || strings.Contains(s.Name.Value, "/"):
		return s.Name, false
	default:
		return code, false
	}
	o := s.Options()
	if code, ok := o.Value("-c -e -m -p -r --eval"); ok && !isShell {
		return code, false
	}
	if len(o.Operands) > 0 && !shell.Listed("- /dev/stdin", o.Operands[0].Value) && !o.Has("-s") {
		return o.Operands[0], false
	}
	if i := slices.IndexFunc(s.Redirects, func(r shell.Redirect) bool { return r.Reads() || r.Inline() }); i >= 0 {
		code = s.Redirects[i].Word
	}
	return code, true
}
