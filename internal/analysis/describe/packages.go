package describe

import (
	"cmp"
	"path"
	"strings"

	"github.com/tooltrail/tooltrail/internal/analysis/catalogue"
	"github.com/tooltrail/tooltrail/internal/analysis/shell"
)

// install notes the packages that a command names, as ecosystem:name.
func (w *walker) install(s *Step, v *invocation) {
	if w.installByOptions(s, v.program) {
		return
	}
	for i := range v.program.Packages {
		install := &v.program.Packages[i]
		taken, fits := v.fit(&install.Pattern)
		if !fits || install.Options != "" {
			continue
		}
		for _, o := range v.operands[taken:] {
			w.notePackage(install, v.args[o.at])
			if install.First {
				break
			}
		}
		return
	}
}

// installByOptions notes the packages that a runner's own options name. It reports
// whether one stands for the operand, which is then only a command of that package.
func (w *walker) installByOptions(s *Step, p *catalogue.Program) (instead bool) {
	for i := range p.Packages {
		install := &p.Packages[i]
		if install.Options == "" {
			continue
		}
		for _, flag := range (shell.Syntax{Valued: install.Options}).Parse(s.Args).Flags {
			if shell.Listed(install.Options, flag.Name) {
				w.notePackage(install, flag.Value)
				instead = instead || shell.Listed(p.Instead, flag.Name)
			}
		}
	}
	return instead
}

func (w *walker) notePackage(install *catalogue.Install, word shell.Word) {
	name := packageName(word.Value)
	if word.Dynamic {
		w.Activity.Partial = true
		return
	}
	if name == "" {
		return
	}
	if install.Prefix != "" {
		scope, bare := path.Split(name)
		name = scope + install.Prefix + bare
		if scope == "" && bare[0] == '@' {
			name = bare + "/" + strings.TrimSuffix(install.Prefix, "-")
		}
	}
	w.list(&w.Activity.Packages, install.Ecosystem+":"+name)
}

// packageName takes the version, or an alias, from a package's name. It returns "" for a local folder or file.
func packageName(name string) string {
	_, aliased, _ := strings.Cut("@"+name, "@npm:")
	name = cmp.Or(aliased, name)
	switch {
	case name == "" || strings.ContainsAny(name[:1], "./~-"):
		return ""
	case strings.Contains(name, "://") || strings.HasPrefix(name, "github:"):
		return name
	}
	if end := strings.IndexAny(name[1:], "@=<>!~[:; "); end >= 0 {
		name = name[:end+1]
	}
	return name
}
