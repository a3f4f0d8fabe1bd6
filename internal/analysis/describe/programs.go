package describe

import (
	"strings"

	"github.com/tooltrail/tooltrail/internal/analysis/catalogue"
	"github.com/tooltrail/tooltrail/internal/analysis/shell"
)

// readings holds the ways of reading operands, by the names that the catalogue gives them.
var readings = map[string]func(*Step, []shell.Word){
	"read": readAll, "read-first": readFirst, "write": writeAll, "edit": editAll, "mode": changeMode, "copy": copyFiles,
	"awk": awk, "jq": jq, "perl": perl, "shell": shellScript, "interpreter": interpreter, "sqlite": readFirst,
	"dd": dd, "patch": patch, "compress": compress, "tar": tar, "zip": zip, "git": git,
	"curl": curl, "wget": wget, "httpie": httpie, "connect": connect, "socat": socat, "contact": contactAll, "look-up": lookUp,
	"transfer": transfer, "cloud": cloud, "docker": docker, "conninfo": conninfo,
}

func (s *Step) describe(f *Facts) {
	p := catalogue.Of(s.Program)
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
	if len(s.Args) > 0 && (p.Operands != "" || p.Hosts != "") {
		s.arguments(p, f)
	}
	if p.Database {
		s.statements(f)
	}
}

func (s *Step) arguments(p *catalogue.Program, f *Facts) {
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
		case shell.Listed(p.SQL, flag.Name):
			f.statement(flag.Value.Value)
		}
	}
	operands := s.options.Operands
	if p.Skip > 0 && !s.options.Has(p.Instead) {
		operands = operands[min(p.Skip, len(operands)):]
	}
	if before := len(s.Reads); p.Operands != "" {
		if readings[p.Operands](s, operands); s.options.Has(p.InPlace) {
			s.Writes = append(s.Writes, s.Reads[before:]...)
		}
	}
}

// statements collects the SQL that a client gets other than through an option.
func (s *Step) statements(f *Facts) {
	if s.options != nil && len(s.options.Operands) > 1 && catalogue.Of(s.Program).Operands == "sqlite" {
		for _, w := range s.options.Operands[1:] {
			f.statement(w.Value)
		}
	}
	if text := s.Stdin(); text != nil {
		f.statement(text.Value)
	}
	for _, from := range s.PipedFrom {
		switch {
		case f.sqlBytes > maxSQL:
			return
		case from.Program == "echo" || from.Program == "printf":
			f.statement(shell.Join(shell.Syntax{Stop: true}.Parse(from.Args).Operands).Value)
		case from.Program == "cat" && from.Stdin() != nil:
			f.statement(from.Stdin().Value)
		}
	}
}
