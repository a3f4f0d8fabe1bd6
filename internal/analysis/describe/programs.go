package describe

import (
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/analysis/catalogue"
	"github.com/tooltrail/tooltrail/internal/analysis/shell"
)

// readings holds the ways of reading operands, by the names that the catalogue gives them.
var readings = map[string]func(*Step, []shell.Word){
	"read": readAll, "read-first": readFirst, "write": writeAll, "edit": editAll, "mode": changeMode, "copy": copyFiles,
	"awk": awk, "jq": jq, "perl": perl, "shell": shellScript, "interpreter": interpreter, "sqlite": readFirst,
	"remove": remove, "find": find, "queries": func(*Step, []shell.Word) {}, "dd": dd, "patch": patch, "compress": compress, "tar": tar, "zip": zip, "git": git,
	"curl": curl, "wget": wget, "httpie": httpie, "connect": connect, "socat": socat, "contact": contactAll, "look-up": lookUp,
	"transfer": transfer, "cloud": cloud, "docker": docker, "conninfo": conninfo,
}

func (w *walker) describe(s *Step) {
	p := catalogue.Of(s.Program)
	w.judge(s, p)
	if p.URLs {
		for _, arg := range s.Args {
			text := s.expand(arg)
			if strings.HasPrefix(text, "--") {
				_, text, _ = strings.Cut(text, "=")
			}
			if !strings.ContainsAny(text, " \n") {
				s.contact(urlHost(text))
			}
		}
	}
	if len(s.Args) > 0 && (p.Operands != "" || p.Hosts != "" || p.SQL != "" || p.Scripts != "") {
		s.arguments(p)
	}
	if s.feeder() != nil && (shell.Listed("remove write copy", p.Operands) || p.InPlace != "" && s.Options().Has(p.InPlace)) {
		s.unnamed = true
	}
	w.removesFor(s)
	w.statements(s, p)
	if s.Harmless {
		s.Effect, s.Writes, s.Deletes, s.Clears, s.Uploads, s.moved, s.staged = "", nil, nil, nil, nil, nil, nil
		s.Mirrors, s.Unguarded, s.reverted, s.unnamed = "", false, nil, false
	}
}

func (s *Step) arguments(p *catalogue.Program) {
	s.options = new(shell.SyntaxOf(p).Parse(s.Args))
	for _, flag := range s.options.Flags {
		switch {
		case flag.Value.Value == "":
		case shell.Listed(p.Reads, flag.Name), shell.Listed(p.Scripts, flag.Name):
			s.read(flag.Value)
		case shell.Listed(p.Writes, flag.Name):
			s.write(flag.Value)
		case shell.Listed(p.Hosts, flag.Name):
			s.contactWord(flag.Value)
		}
	}
	operands := s.options.Operands
	if p.Skip > 0 && !s.options.Has(p.Instead) {
		operands = operands[min(p.Skip, len(operands)):]
	}
	if before := len(s.Reads); p.Operands != "" {
		if readings[p.Operands](s, operands); s.options.Has(p.InPlace) {
			s.Writes = append(s.Writes, s.Reads[before:]...)
			s.unnamed = slices.ContainsFunc(operands, func(w shell.Word) bool { return s.isComputed(w, s.file(w)) })
		}
	}
}

// statements collects the SQL that a client is given.
func (w *walker) statements(s *Step, p *catalogue.Program) {
	var texts []string
	lasting := !s.Harmless
	if s.options != nil && (p.SQL != "" || p.Scripts != "" || p.Operands == "queries") {
		texts = s.values(p.SQL)
		lasting = lasting && (p.Operands != "sqlite" || len(s.options.Operands) > 0) // with no file, its database is in memory
		for _, flag := range s.options.Flags {
			if shell.Listed(p.Scripts, flag.Name) {
				texts = w.appendFile(texts, s.Path(flag.Value))
			}
		}
		for i, operand := range s.options.Operands {
			if p.Operands == "sqlite" && i == 0 {
				lasting = lasting && operand.Value != ":memory:" && !strings.HasPrefix(s.Path(operand), "/tmp/")
			} else if p.Operands == "sqlite" || p.Operands == "queries" && strings.Contains(operand.Value, " ") {
				texts = append(texts, operand.Value)
			}
		}
	}
	if p.Database {
		texts = append(texts, w.input(s)...)
	}
	for _, text := range texts {
		w.statement(text, lasting)
		for _, included := range w.included(s, text) {
			w.statement(included, lasting)
		}
	}
}

// input returns the texts that a step is fed, as far as the call or the session tells.
func (w *walker) input(s *Step) (texts []string) {
	if text := s.Stdin(); text != nil {
		texts = append(texts, text.Value)
	}
	for c := s.Command; c != nil; c = c.Wrapper {
		for _, r := range c.Redirects {
			if r.Reads() {
				texts = w.appendFile(texts, join(w.folder(c).now, s.expand(r.Word)))
			}
		}
	}
	for _, from := range s.PipedFrom {
		if w.fedBytes > maxSQL {
			w.partial = true
			return nil
		}
		w.fedBytes += len(from.Args)
		texts = append(texts, w.output(from, s)...)
	}
	return texts
}

// output returns what echo, printf or cat prints. Its words are resolved as those of a step near it.
func (w *walker) output(c *shell.Command, near *Step) (texts []string) {
	operands := func() []shell.Word { return shell.Syntax{Stop: true}.Parse(c.Args).Operands }
	switch c.Program {
	case "echo", "printf", "yes":
		texts = append(texts, strings.ReplaceAll(shell.Join(operands()).Value, `\n`, "\n"))
	case "cat":
		if c.Stdin() != nil {
			texts = append(texts, c.Stdin().Value)
		}
		for _, file := range operands() {
			texts = w.appendFile(texts, join(w.folder(c).now, near.expand(file)))
		}
	}
	for _, text := range texts {
		w.fedBytes += len(text)
	}
	return texts
}
