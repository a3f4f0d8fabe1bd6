package claude

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/jsonscan"
	"github.com/tooltrail/tooltrail/internal/record"
)

var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Changes adds what a result says that its call did to a file or a repository.
// Hooks and transcripts give results alike. The patch is not yet redacted.
func Changes(e *record.Event, result []byte, withPatch bool) {
	switch {
	case record.EditsFile(e.Tool):
		fileChange(e, result, withPatch)
	case e.Tool != "Bash" && e.Tool != "PowerShell":
	case bytes.Contains(e.Input, []byte("git")), bytes.Contains(result, []byte(`"gitOperation"`)):
		gitChange(e, result)
	}
}

// membersOf returns the named members of an object, undecoded.
func membersOf(object []byte, names ...string) [][]byte {
	values := make([][]byte, len(names))
	s := jsonscan.Scanner{Src: object}
	s.Members(func(name []byte) {
		value := s.Value()
		if i := slices.Index(names, strings.Trim(string(name[:min(len(name), record.MaxName)]), `"`)); i >= 0 {
			values[i] = value
		}
	})
	return values
}

func isText(value []byte) bool { return len(value) >= 2 && value[0] == '"' }

// textOf decodes up to limit bytes of a JSON string.
func textOf(value []byte, limit int) string {
	if !isText(value) {
		return ""
	}
	text, _ := jsonscan.Unquote(value[:min(len(value), limit)])
	return string(text)
}

func fileChange(e *record.Event, result []byte, withPatch bool) {
	m := membersOf(result, "type", "filePath", "structuredPatch", "originalFile", "content", "notebook_path", "edit_mode", "old_source", "new_source")
	kind, path, hunks, original, content, notebook, mode, oldSource, newSource := string(m[0]), m[1], m[2], m[3], m[4], m[5], string(m[6]), m[7], m[8]
	b := patchBuilder{Patch: record.Patch{Path: textOf(path, record.MaxPath)}}
	change := &e.AddedFacts.FileChange
	switch {
	case kind == `"create"`:
		*change = record.FileChange{Change: record.Created, Counted: isText(content), LinesAdded: countLines(content)}
		return
	case notebook != nil:
		b.Path = textOf(notebook, record.MaxPath)
		if mode == `"insert"` {
			oldSource = []byte(`""`)
		}
		if mode == `"delete"` {
			newSource = nil
		}
		b.cell(oldSource, newSource)
	case hunks == nil:
		return
	default:
		b.read(hunks)
		b.counted = b.counted || isText(original) && bytes.Equal(original, content)
	}
	*change = record.FileChange{Change: record.Modified, Counted: b.counted, LinesAdded: b.added, LinesRemoved: b.removed}
	if withPatch && (len(b.Hunks) > 0 || b.Cut) {
		e.AddedContent.Patch, _ = json.Marshal(b.Patch, lenient) // texts and numbers
	}
}

// countLines counts those of a JSON string, without decoding it.
func countLines(value []byte) (lines uint32) {
	open := false
	for i := 1; i < len(value)-1; i++ {
		open = true
		if value[i] == '\\' {
			if i++; value[i] == 'n' {
				lines, open = lines+1, false
			}
		}
	}
	if open {
		lines++
	}
	return lines
}

// A patchBuilder counts every line, and keeps whole lines while there is room.
type patchBuilder struct {
	record.Patch
	size           int
	counted        bool
	added, removed uint32
}

const hunkBytes = 80 // besides its lines

func (b *patchBuilder) fits(size int) bool {
	b.size += size
	b.Cut = b.Cut || b.size > record.MaxPatch
	return !b.Cut
}

func (b *patchBuilder) read(hunks []byte) {
	s := jsonscan.Scanner{Src: hunks}
	s.Elements(func() {
		m := membersOf(s.Value(), "oldStart", "newStart", "lines")
		var before, after strings.Builder
		b.fits(hunkBytes)
		lines := jsonscan.Scanner{Src: m[2]}
		lines.Elements(func() { b.line(lines.Value(), &before, &after) })
		if before.String() != after.String() {
			start := func(value []byte) int { return int(leadingNumber(string(value[:min(len(value), 16)]))) }
			b.Hunks = append(b.Hunks, record.Hunk{OldStart: start(m[0]), NewStart: start(m[1]), Old: before.String(), New: after.String()})
		}
	})
}

func (b *patchBuilder) line(value []byte, before, after *strings.Builder) {
	if !isText(value) || value[1] != '+' && value[1] != '-' && value[1] != ' ' { // or it says that a newline is missing
		return
	}
	op := value[1]
	switch b.counted = true; op {
	case '+':
		b.added++
	case '-':
		b.removed++
	}
	size := len(value)
	if op == ' ' {
		size *= 2
	}
	if !b.fits(size) {
		return
	}
	text := textOf(value, size)[1:] + "\n"
	if op != '+' {
		before.WriteString(text)
	}
	if op != '-' {
		after.WriteString(text)
	}
}

// cell takes a notebook's cell, of which the client gives both texts whole.
func (b *patchBuilder) cell(before, after []byte) {
	if !isText(before) {
		return
	}
	b.counted, b.removed, b.added = true, countLines(before), countLines(after)
	if b.fits(hunkBytes + len(before) + len(after)) {
		b.Hunks = []record.Hunk{{Old: textOf(before, len(before)), New: textOf(after, len(after))}}
		b.added, b.removed = changedLines(b.Hunks[0])
	}
}

// changedLines leaves out those that a hunk has both before and after.
func changedLines(h record.Hunk) (added, removed uint32) {
	before, after := record.WholeLines(h.Old), record.WholeLines(h.New)
	for _, edit := range udiff.Lines(before, after) {
		added += uint32(strings.Count(edit.New, "\n"))
		removed += uint32(strings.Count(before[edit.Start:edit.End], "\n"))
	}
	return added, removed
}

const maxCommits = 16

var (
	commitLine = regexp.MustCompile(`(?m)^\[(detached HEAD|\S+)(?: \(root-commit\))? ([0-9a-f]{7,64})\] `)
	commitID   = regexp.MustCompile(`^[0-9a-f]{4,64}$`)
)

// gitChange reads the client's word, which names one commit at most, and then git's own.
func gitChange(e *record.Event, result []byte) {
	m := membersOf(result, "gitOperation", "stdout")
	var op struct {
		Commit struct {
			SHA    string `json:"sha"`
			Branch string `json:"branch"`
		} `json:"commit"`
		Push struct {
			Branch string `json:"branch"`
		} `json:"push"`
		Branch struct {
			Ref string `json:"ref"`
		} `json:"branch"`
		PullRequest struct {
			URL string `json:"url"`
		} `json:"pr"`
	}
	if len(m[0]) > 0 && len(m[0]) <= record.MaxField {
		_ = json.Unmarshal(m[0], &op, lenient) // what came before a member of another form stays
	}
	git := record.Git{Branch: op.Commit.Branch, Pushed: op.Push.Branch, Merged: op.Branch.Ref, PullRequest: op.PullRequest.URL}
	if commitID.MatchString(op.Commit.SHA) {
		git.Commits = []string{op.Commit.SHA}
	}
	if bytes.Contains(e.Input, []byte("commit")) || bytes.Contains(e.Input, []byte("cherry-pick")) || bytes.Contains(e.Input, []byte("revert")) {
		for _, line := range commitLine.FindAllStringSubmatch(textOf(m[1], 2*record.Margin)+"\n"+e.Error, maxCommits-1) {
			if !strings.HasPrefix(op.Commit.SHA, line[2]) && !slices.Contains(git.Commits, line[2]) {
				git.Commits = append(git.Commits, line[2])
			}
			if git.Branch == "" && line[1] != "detached HEAD" {
				git.Branch = line[1]
			}
		}
	}
	e.AddedContent.Git = git
}

// admitChanges holds what came as JSON to the same bounds.
func (p Parser) admitChanges(e *record.Event) {
	added := &e.AddedContent
	var patch record.Patch
	if !p.Capture.Diffs || len(added.Patch) == 0 || len(added.Patch) > record.MaxStoredPatch || json.Unmarshal(added.Patch, &patch, lenient) != nil {
		added.Patch = nil
	} else {
		added.Patch, _ = json.Marshal(patch, lenient)
	}
	if change := &e.AddedFacts.FileChange; change.Change != record.Created && change.Change != record.Modified {
		*change = record.FileChange{}
	}
	commits := slices.DeleteFunc(added.Git.Commits, func(id string) bool { return !commitID.MatchString(id) })
	if added.Git.Commits = commits[:min(len(commits), maxCommits)]; len(commits) == 0 {
		added.Git.Commits = nil
	}
}
