package describe

import (
	"path"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/analysis/catalogue"
	"github.com/tooltrail/tooltrail/internal/analysis/shell"
	"github.com/tooltrail/tooltrail/internal/record"
)

// Earlier returns a file's text as a session's earlier calls left it, and the last of them to write it.
type Earlier func(path string) (text, writtenBy string, known bool)

// A Draft is what a call does to the text of a file that may be run later.
type Draft struct {
	Path     string
	Kind     DraftKind
	Old, New string // Old is what an edit replaces, or the file that is copied
}

// A DraftKind says how a draft changes its file.
type DraftKind uint8

// The kinds.
const (
	Whole DraftKind = iota // with nothing, for text that is not known
	Append
	Edit
	EditAll
	Copy
)

// MaxDraft is the longest text that is followed. A run of a longer one is not understood.
const MaxDraft = 1 << 20

// TooLong stands for such a text.
const TooLong = "[CUT:0]"

// Apply returns a file's text after the draft. An edit of text that is not known leaves what it brings.
func (d Draft) Apply(text string, textOf func(path string) string) string {
	count := strings.Count(text, d.Old)
	switch {
	case d.Kind == Whole:
		text = d.New
	case d.Kind == Copy:
		text = textOf(d.Old)
	case isCut(text):
	case d.Kind == Append:
		text += d.New
	case d.Old == "" || count == 0:
		text += "\n" + d.New
	case d.Kind == Edit:
		text = strings.Replace(text, d.Old, d.New, 1)
	case count*len(d.New) > MaxDraft:
		return TooLong
	default:
		text = strings.ReplaceAll(text, d.Old, d.New)
	}
	if len(text) > MaxDraft {
		return TooLong
	}
	return text
}

// IsScript reports whether a file's name is that of SQL or a shell's script, or says nothing.
func IsScript(name string) bool {
	ext := path.Ext(name)
	return ext == "" || shell.Listed(".sql .psql .cql .ddl .sh .bash .zsh .ps1 .txt", ext)
}

func isFollowed(name string) bool { return name != "" && (IsScript(name) || isCode(name)) }

// draft notes a change to a file's text, for the rest of the call and for its session.
func (f *Facts) draft(d Draft) {
	if !isFollowed(d.Path) {
		return
	}
	f.followed += len(d.New) + len(f.drafted[d.Path])
	if len(f.Drafts) == maxDrafts || f.followed > maxFollowed {
		f.partial = f.partial || f.Command != "" && d.New != ""
		return
	}
	f.Drafts = append(f.Drafts, d)
	if f.Command == "" {
		return
	}
	if f.drafted == nil {
		f.drafted = map[string]string{}
	}
	links := f.Activity.Scripts
	textOf := func(path string) string { return strings.Join(f.appendFile(nil, path), "") }
	before := ""
	if d.Kind == Append {
		before = textOf(d.Path)
	}
	f.drafted[d.Path] = d.Apply(before, textOf)
	f.Activity.Scripts = links // nothing has been run
}

// Bounds on what one call follows.
const (
	maxDrafts   = 1024
	maxFollowed = 16 << 20 // bytes written to files and read back
	maxRun      = 2 << 20  // bytes of scripts parsed
	maxSteps    = 40_000
	maxDepth    = 4
)

// Followed returns how many bytes of files' texts the facts may hold.
func (f *Facts) Followed() int { return f.followed }

// appendFile appends a file's text, if this call or an earlier one wrote it.
func (f *Facts) appendFile(texts []string, path string) []string {
	text, own := f.drafted[path]
	if !own && isFollowed(path) {
		f.Wanted = add(f.Wanted, path)
		f.partial = f.partial || len(f.Wanted) == maxItems && f.Command != "" && f.earlier != nil
		text = f.earlierText(path)
	}
	if text == "" {
		return texts
	}
	f.followed += len(text)
	if f.partial = f.partial || isCut(text) || f.followed > maxFollowed; f.followed > maxFollowed {
		return texts
	}
	return append(texts, text)
}

func (f *Facts) earlierText(path string) string {
	if f.earlier == nil {
		return ""
	}
	text, by, known := f.earlier(path)
	link := record.Script{Path: record.Head(path, maxPath), WrittenBy: by}
	if scripts := &f.Activity.Scripts; known && text != "" && len(*scripts) < maxItems && !slices.Contains(*scripts, link) {
		*scripts = append(*scripts, link)
	}
	return text
}

// remember notes what a step leaves in the files that it writes.
func (w *walker) remember(s *Step) {
	if s.Place != shell.Local || len(s.Writes) == 0 || !slices.ContainsFunc(s.Writes, isFollowed) {
		return
	}
	printed := func() string {
		if shell.Listed("echo printf", s.Program) || s.Program == "cat" && len(s.Args) == 0 {
			return strings.Join(w.output(s.Command, s), "") + "\n"
		}
		return ""
	}
	for _, r := range s.Redirects {
		if r.Writes() && r.FD != "2" {
			w.draft(Draft{Path: s.file(r.Word), Kind: appendIf(strings.HasSuffix(r.Op, ">>")), New: printed()})
		}
	}
	switch {
	case s.Program == "tee" && s.options != nil:
		text := strings.Join(w.input(s), "\n") + "\n"
		for _, file := range s.files(nil, s.options.Operands) {
			w.draft(Draft{Path: file, Kind: appendIf(s.options.Has("-a --append")), New: text})
		}
	case s.Program == "cp" && len(s.Reads) == 1:
		w.draft(Draft{Path: s.Writes[0], Kind: Copy, Old: s.Reads[0]})
	case s.Program == "mv" && len(s.moved) == 1 && len(s.Writes) > 1:
		w.draft(Draft{Path: s.Writes[1], Kind: Copy, Old: s.moved[0]})
	}
}

func appendIf(appends bool) DraftKind {
	if appends {
		return Append
	}
	return Whole
}

// included returns the texts of the files that SQL pulls in, by \i, source or .read.
func (w *walker) included(s *Step, sql string) (texts []string) {
	for line := range strings.Lines(sql) {
		word, file, found := strings.Cut(strings.TrimSpace(line), " ")
		if found && len(word) <= len(`\include`) && shell.Listed(`\i \ir \include \. source SOURCE .read`, word) {
			texts = w.appendFile(texts, join(s.Dir, strings.Trim(file, `'"; `)))
		}
	}
	return texts
}

// follow describes the code that a step runs from a file that was written, or gives to an interpreter.
func (w *walker) follow(s *Step) {
	p := catalogue.Of(s.Program)
	language := ""
	var texts []string
	switch {
	case s.Harmless || s.Code != nil || s.Wrapped != nil:
	case shell.Listed("ssh su", s.Program):
		language, texts = "sh", w.input(s)
	case shell.IsShell(s.Program) || shell.Listed("source . pwsh", s.Program):
		language = s.Program
		if options := s.Options(); len(options.Operands) > 0 && !options.Has("-n") {
			texts = w.appendFile(nil, s.Path(options.Operands[0]))
		} else if len(options.Operands) == 0 {
			texts = w.input(s)
		}
	case p.Interpreter || shell.Listed("mongosh mongo bun deno", s.Program):
		language, texts = "code", w.code(s)
	case strings.Contains(s.Name.Value, "/") && !strings.Contains(s.Name.Value, "bin/"+s.Program) || strings.HasPrefix(s.Name.Value, "bin/"):
		file := s.Path(s.Name)
		texts = w.appendFile(nil, file)
		language = languageOf(file, texts)
	}
	for _, text := range texts {
		w.run(s, language, text)
	}
}

// code returns what an interpreter is given to run.
func (w *walker) code(s *Step) []string {
	options := s.Options()
	if code, given := options.Value("-c -e -r -p --eval"); given {
		return []string{code.Value}
	}
	if file, given := options.Value("--file"); given {
		return w.appendFile(nil, s.Path(file))
	}
	for _, operand := range options.Operands[:min(len(options.Operands), 2)] {
		if isCode(operand.Value) {
			return w.appendFile(nil, s.Path(operand))
		}
	}
	return w.input(s)
}

func languageOf(file string, texts []string) string {
	switch {
	case path.Ext(file) == ".ps1":
		return "pwsh"
	case isCode(file), len(texts) > 0 && strings.HasPrefix(texts[0], "#!") && !wild("*sh*", before(texts[0], "\n")):
		return "code"
	}
	return "sh"
}

// run walks the commands of a text as part of the call.
func (w *walker) run(s *Step, language, text string) {
	if language == "code" {
		text = w.readCode(s, text)
	}
	if text == "" {
		return
	}
	w.parsed += len(text)
	if w.depth == maxDepth || w.parsed > maxRun || len(w.Steps) > maxSteps {
		w.partial = true
		return
	}
	parse := shell.Parse
	if language == "pwsh" {
		parse = shell.ParsePowerShell
	}
	script := parse(text)
	// Most scripts compute some command, and one that is not followed raises nothing at all.
	w.partial = w.partial || script.Overrun
	for _, c := range script.Commands {
		if c.Place == shell.Local {
			c.Place, c.Target = s.Place, s.Target
		}
	}
	(&walker{Facts: w.Facts, cwd: s.Dir, source: text, depth: w.depth + 1, assigned: w.assigned}).walk(script)
}
