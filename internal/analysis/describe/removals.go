package describe

import (
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/analysis/catalogue"
	"github.com/tooltrail/tooltrail/internal/analysis/shell"
)

// The readings of operands that are removed.

func remove(s *Step, words []shell.Word) {
	first := len(s.Writes)
	s.write(words...)
	if s.Program == "rmdir" { // nothing is lost with an empty folder
		s.moved = s.Writes[first:]
		return
	}
	s.Deletes = append(s.Deletes, s.Writes[first:]...)
	if s.Options().Has("-r -R --recursive") || !shell.Listed("rm unlink shred", s.Program) {
		s.Clears = append(s.Clears, s.Writes[first:]...)
		s.Unguarded = slices.ContainsFunc(words, s.startsUnset)
		if slices.ContainsFunc(words, isRepository) && s.Dir != "" {
			s.clear(s.Dir)
		}
	}
}

func isRepository(w shell.Word) bool {
	return w.Dynamic && w.Value == "$(git rev-parse --show-toplevel)"
}

func (s *Step) clear(dir string) { s.Deletes, s.Clears = append(s.Deletes, dir), append(s.Clears, dir) }

// startsUnset reports whether a word is like "$dir/*", and so all of / if the variable is empty.
func (s *Step) startsUnset(w shell.Word) bool {
	variable, rest, found := strings.Cut(s.expand(w), "/")
	name := strings.Trim(variable, "${}")
	return found && w.Dynamic && strings.HasPrefix(variable, "$") && (rest == "" || rest == "*") &&
		!strings.ContainsAny(name, ":(") && !s.assigned[name] && name != "PWD" && !anyOf([]string{"*TMP*", "*TEMP"}, name)
}

// removeFound notes what "find … | xargs rm" and "ls | xargs rm" remove.
func (s *Step) removeFound() {
	xargs := s.feeder()
	if xargs == nil || len(xargs.PipedFrom) == 0 {
		return
	}
	switch from := xargs.PipedFrom[0]; from.Program {
	case "find":
		s.found(from.Args)
	case "ls":
		listed := shell.Syntax{}.Parse(from.Args).Operands
		if len(listed) == 0 {
			s.clear(join(s.Dir, "*"))
			s.unnamed = false
		}
		if len(listed) > 0 && !slices.ContainsFunc(listed, func(w shell.Word) bool { return !strings.Contains(w.Value, "*") }) {
			s.unnamed = false
			remove(s, listed)
		}
	}
}

func find(s *Step, _ []shell.Word) {
	if slices.ContainsFunc(s.Args, func(w shell.Word) bool { return w.Value == "-delete" }) {
		s.found(s.Args)
	}
}

// findsAll lists the words of find that leave out no file, or only choose by depth and kind.
const findsAll = "-delete -depth -xdev -mount -print -print0 -type -mindepth -maxdepth -exec -execdir -H -L -P"

// found notes the removal of what find finds: each folder whole, or dir/**/name if tests choose among its files.
func (s *Step) found(args []shell.Word) {
	for len(args) > 0 && shell.Listed("-H -L -P", args[0].Value) {
		args = args[1:]
	}
	tests := slices.IndexFunc(args, func(w shell.Word) bool { return strings.HasPrefix(w.Value, "-") || shell.Listed("( !", w.Value) })
	if tests < 0 {
		tests = len(args)
	}
	roots := s.files(nil, args[:tests])
	if tests == 0 {
		roots = s.files(nil, []shell.Word{shell.Literal(".", 0)})
	}
	s.unnamed = len(roots) == 0 || slices.ContainsFunc(args[:tests], func(w shell.Word) bool { return s.isComputed(w, s.file(w)) })
	s.folders = s.folders || s.Program != "find" && s.Options().Has("-r -R --recursive")
	names, chooses, spares := findTests(args[tests:])
	for _, root := range roots {
		switch {
		case !chooses && spares: // all but a few
			s.Clears = append(s.Clears, root)
		case !chooses:
			s.clear(root)
			continue
		}
		for _, name := range names {
			s.Deletes = append(s.Deletes, strings.TrimSuffix(root, "/")+"/**"+name)
		}
	}
}

// findTests returns "/pattern" for each name that is looked for, or only "" if any name will do.
// It also tells whether tests choose files, and whether they only name some to keep.
func findTests(tests []shell.Word) (names []string, chooses, sparing bool) {
	const most = 8
	negated, execs := false, 0
	for i, w := range tests {
		negated = negated || shell.Listed("! -not -prune", w.Value)
		if strings.HasPrefix(w.Value, "-exec") {
			execs++
		}
		spares := w.Value == "-not" || i > 0 && shell.Listed("! -not", tests[i-1].Value) && shell.Listed("-name -path", w.Value) && !chooses
		chooses = chooses || strings.HasPrefix(w.Value, "-") && !shell.Listed(findsAll, w.Value) && !spares
		sparing = sparing || spares
		if w.Value == "-type" && i+1 < len(tests) { // -delete leaves a folder that holds a file
			kind := tests[i+1].Value
			chooses = chooses || kind != "f" && (kind != "d" || tests[len(tests)-1].Value == "-delete")
		}
		if shell.Listed("-name -iname", w.Value) && i+1 < len(tests) {
			names = append(names, "/"+tests[i+1].Value)
		}
	}
	if names == nil || negated || len(names) > most {
		names = []string{""}
	}
	return names, chooses || execs > 1, sparing
}

// removesFor notes what an rm that find runs removes. Only the first of them is read.
func (w *walker) removesFor(s *Step) {
	if s.Wrapper == nil || catalogue.Of(s.Program).Operands != "remove" || s.Program == "rmdir" || w.finders[s.Wrapper] {
		return
	}
	if w.finders == nil {
		w.finders = map[*shell.Command]bool{}
	}
	w.finders[s.Wrapper] = true
	if s.Wrapper.Program == "find" {
		s.found(s.Wrapper.Args)
		return
	}
	s.removeFound()
}
