package describe

import (
	"path"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/analysis/catalogue"
	"github.com/tooltrail/tooltrail/internal/analysis/shell"
)

// The readings of operands that name files. Each may be given none.

func readAll(s *Step, words []shell.Word)   { s.read(words...) }
func writeAll(s *Step, words []shell.Word)  { s.write(words...) }
func readFirst(s *Step, words []shell.Word) { s.read(first(words)...) }

func editAll(s *Step, words []shell.Word) {
	s.read(words...)
	s.write(words...)
}

func first(words []shell.Word) []shell.Word { return words[:min(1, len(words))] }
func rest(words []shell.Word) []shell.Word  { return words[min(1, len(words)):] }

func awk(s *Step, words []shell.Word) {
	for _, w := range words {
		if !strings.Contains(w.Value, "=") {
			s.read(w)
		}
	}
}

// jq has options with two values, which the option parser takes for operands.
func jq(s *Step, words []shell.Word) {
	if s.Program == "yq" && len(words) > 0 && shell.Listed("e eval ea eval-all", s.options.Operands[0].Value) {
		words = words[1:]
	}
	for _, flag := range s.options.Flags {
		if shell.Listed("--arg --argjson --slurpfile --rawfile", flag.Name) {
			words = rest(rest(words))
		}
	}
	s.read(words...)
}

func perl(s *Step, words []shell.Word) {
	if !s.options.Has("-n -p -i") {
		interpreter(s, words)
		return
	}
	s.read(words...)
}

func interpreter(s *Step, words []shell.Word) {
	if !s.options.Has("-c -m -e -E -p --eval") {
		readFirst(s, words)
	}
}

func shellScript(s *Step, words []shell.Word) {
	if !s.options.Has("-c -s") {
		readFirst(s, words)
	}
}

// changeMode copes with a mode such as -x, which looks like an option.
func changeMode(s *Step, words []shell.Word) {
	if !s.options.Has("-r -w -x -X -s -t -i -a --reference") {
		words = rest(words)
	}
	s.write(words...)
}

func copyFiles(s *Step, words []shell.Word) {
	target, into := s.options.Value("-t --target-directory")
	if s.Program == "install" && s.options.Has("-d") {
		s.write(words...)
		return
	}
	if !into {
		if len(words) < 2 {
			return
		}
		words, target = words[:len(words)-1], words[len(words)-1]
	}
	switch s.Program {
	case "mv":
		s.write(words...)
		s.moved = slices.Clone(s.Writes)
		s.folders = slices.ContainsFunc(s.moved, lacksExtension)
		if target.Value == "/dev/null" {
			s.Deletes, s.Clears = s.moved, s.moved
		}
	case "cp", "install":
		s.read(words...)
	}
	s.writeInto(target, words, into)
	if s.Program == "cp" && len(s.Reads) == 1 && len(s.Writes) == 1 && isBackup(s.Reads[0], s.Writes[0]) {
		s.Effect = glance
	}
}

// isBackup reports whether a copy is named after its original, and lies beside it.
func isBackup(original, duplicate string) bool {
	suffix, found := strings.CutPrefix(duplicate, original)
	return found && suffix != "" && strings.ContainsAny(suffix[:1], ".-_~") && !strings.Contains(suffix, "/")
}

// writeInto notes the files that copying sources to target makes.
func (s *Step) writeInto(target shell.Word, sources []shell.Word, folder bool) {
	dir := s.target(target)
	if dir == "" {
		return
	}
	if !folder && len(sources) == 1 && !strings.HasSuffix(target.Value, "/") && !strings.HasSuffix(target.Value, ".") && dir != "~" {
		s.Writes = append(s.Writes, dir)
		return
	}
	for _, source := range sources {
		name := s.expand(source)
		name = path.Base(name[strings.LastIndexByte(name, ':')+1:])
		if name == "{}" || s.Program == "rsync" && strings.HasSuffix(source.Value, "/") {
			name = "."
		}
		s.Writes = append(s.Writes, join(dir, "./"+name))
	}
}

func dd(s *Step, words []shell.Word) {
	for _, w := range words {
		if strings.HasPrefix(w.Value, "if=") {
			s.read(w.From(3))
		} else if strings.HasPrefix(w.Value, "of=") {
			s.write(w.From(3))
		}
	}
}

func patch(s *Step, words []shell.Word) {
	s.write(first(words)...)
	s.read(rest(words)...)
}

func compress(s *Step, words []shell.Word) {
	if s.read(words...); !s.options.Has("-c -k -l -t --stdout --keep") && s.Program != "zstd" {
		s.write(words...)
	}
}

func zip(s *Step, words []shell.Word) {
	s.write(first(words)...)
	s.read(rest(words)...)
}

func tar(s *Step, words []shell.Word) {
	o := *s.options
	if style := s.Args[0].Value; !strings.HasPrefix(style, "-") { // tar czf
		o = shell.SyntaxOf(catalogue.Of(s.Program)).Parse(slices.Concat([]shell.Word{shell.Literal("-"+strings.ReplaceAll(style, "f", ""), 0)}, s.Args[1:]))
		if words = o.Operands; strings.Contains(style, "f") && len(words) > 0 {
			o.Flags, words = append(o.Flags, shell.Flag{Name: "-f", Value: words[0]}), words[1:]
		}
	}
	archive, _ := o.Value("-f --file")
	dir, moved := o.Value("-C --directory")
	if !o.Has("-c -r -u --create --append --update") {
		if s.read(archive); moved && o.Has("-x --extract") {
			s.write(dir)
		}
		return
	}
	s.write(archive)
	s.within(dir, func() {
		s.read(words...)
		if o.Has("--remove-files") {
			for _, path := range s.files(nil, words) {
				s.clear(path)
			}
		}
	})
}

// within resolves paths against dir, if one is given, while do runs.
func (s *Step) within(dir shell.Word, do func()) {
	outer := s.Dir
	if dir.Value != "" {
		s.Dir = s.Path(dir)
	}
	do()
	s.Dir = outer
}

func orHere(paths []shell.Word) []shell.Word {
	if len(paths) == 0 {
		return []shell.Word{shell.Literal(".", 0)}
	}
	return paths
}

func git(s *Step, words []shell.Word) {
	if len(words) == 0 {
		return
	}
	dir, _ := s.options.Value("-C")
	s.within(dir, func() {
		switch verb, words := words[0].Value, words[1:]; verb {
		case "clone", "fetch", "pull", "push", "ls-remote", "submodule":
			for _, w := range words {
				// A refspec has a colon too, but no user or dotted host before it.
				text := s.expand(w)
				if host, _ := remotePath(text); strings.Contains(text, "://") || verb == "clone" || strings.Contains(before(text, ":"), "@") {
					s.contact(host)
					if host != "" {
						return
					}
				}
			}
		case "rm", "mv", "restore":
			if s.options.Has("--cached --staged") && !s.options.Has("--worktree") {
				break
			}
			s.write(words...)
			if verb == "rm" {
				s.folders = s.options.Has("-r")
				s.moved = s.Writes // it is still in the repository
			} else if verb == "restore" {
				s.revertFolders()
			} else if verb == "mv" && len(s.Writes) > 0 {
				s.moved = s.Writes[:len(s.Writes)-1]
				s.folders = slices.ContainsFunc(s.moved, lacksExtension)
			}
		case "clean":
			if s.Effect != "" {
				for _, dir := range s.files(nil, orHere(words)) {
					s.moved = append(s.moved, below(dir))
				}
			}
		case "add":
			if s.options.Has("-A --all -u --update") {
				words = orHere(words)
			}
			s.staged = s.files(nil, words)
		case "checkout", "reset", "switch":
			if n := slices.IndexFunc(s.Args, func(w shell.Word) bool { return w.Value == "--" }); n >= 0 && verb == "checkout" {
				s.write(s.Args[n+1:]...)
				s.revertFolders()
			} else if s.Effect != "" {
				s.reverted = []string{below(join(s.Dir, "."))}
			}
		case "worktree":
			if len(words) > 1 && words[0].Value == "remove" {
				s.moved, s.folders = s.files(nil, words[1:]), true
			}
		case "apply", "am":
			s.read(words...)
		case "show":
			for _, w := range words {
				if n := strings.IndexByte(w.Value, ':'); n >= 0 {
					s.read(w.From(n + 1))
				}
			}
		}
	})
}

// below stands for some of the files under a folder.
func below(dir string) string { return strings.TrimSuffix(dir, "/") + "/**" }

// lacksExtension tells a folder from a file, as far as a name can.
func lacksExtension(name string) bool {
	return !strings.Contains(strings.TrimLeft(path.Base(name), "."), ".")
}

// revertFolders notes that git puts back the files under those of its paths that may be folders.
func (s *Step) revertFolders() {
	for _, name := range s.Writes {
		if name == s.Dir || lacksExtension(name) && !strings.HasPrefix(path.Base(name), ".") {
			s.reverted = append(s.reverted, below(name))
		}
	}
}
