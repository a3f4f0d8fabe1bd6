package call

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/record"
)

// A Diff is what a tool did, or asked to do, to a file.
type Diff struct {
	Lines          []DiffLine
	Added, Removed int
	Counted        bool   // those are all the lines that changed
	Applied        bool   // it is known to have been made
	Note           string // what the lines alone would not tell
}

// A DiffLine is a line of a change to a file.
type DiffLine struct {
	Op   string // "+", "-", " ", "@" between two places, or "=" for text that replaced what is not known
	Text string
}

type editInput struct {
	record.Hunk
	All     bool          `json:"replace_all"`
	Edits   []record.Hunk `json:"edits"`
	Content string        `json:"content"`
	Source  string        `json:"new_source"`
	Mode    string        `json:"edit_mode"`
}

// Diff returns the change of an Edit, MultiEdit, Write or NotebookEdit, or else nil.
// It is the client's patch if one is given, and otherwise what the input asked for.
func (c Call) Diff(stored jsontext.Value) *Diff {
	if !record.EditsFile(c.Tool) || c.Erased && len(c.Input) <= len("{}") {
		return nil
	}
	d := &Diff{Applied: c.Outcome == record.OK}
	var notes []string
	switch {
	case !c.Applied():
		notes = append(notes, "not applied")
	case !d.Applied:
		notes = append(notes, "not known to have been applied")
	}
	var patch record.Patch
	if d.Applied && len(stored) > 0 && json.Unmarshal(stored, &patch, Lenient) == nil && len(patch.Hunks) > 0 {
		d.compare(patch.Hunks...)
		d.Counted = !patch.Cut
		if patch.Cut {
			notes = append(notes, "the rest of the patch was not kept")
		}
	} else if note := d.asked(c); note != "" {
		notes = append(notes, note)
	}
	if d.Applied && c.Counted {
		d.Added, d.Removed, d.Counted = int(c.LinesAdded), int(c.LinesRemoved), true
	}
	d.Counted, d.Note = d.Counted && d.Applied, strings.Join(notes, "; ")
	return d
}

// asked fills the diff from the call's input, and returns what that leaves open.
func (d *Diff) asked(c Call) (note string) {
	var input editInput
	_ = json.Unmarshal(c.Input, &input, Lenient) // an invalid call may have anything
	text := input.Content + input.Source
	switch {
	case c.Tool == "MultiEdit":
		d.compare(input.Edits...)
	case c.Tool == "Edit" && input.All:
		d.compare(input.Hunk)
		return "for every match in the file"
	case c.Tool == "Edit":
		d.compare(input.Hunk)
		d.Counted = true
	case c.Change == record.Created, input.Mode == "insert":
		d.compare(record.Hunk{New: text})
		d.Counted = true
		return map[string]string{"Write": record.Created, "NotebookEdit": "a new cell"}[c.Tool]
	case c.Counted && c.LinesAdded+c.LinesRemoved == 0:
		return "no line changed"
	case input.Mode == "delete":
		return "the cell's text is not known"
	default:
		for line := range strings.Lines(text) {
			d.Lines = append(d.Lines, DiffLine{"=", strings.TrimSuffix(line, "\n")})
		}
		if d.Applied {
			return "replaced; the old text, if any, is not known"
		}
	}
	return ""
}

func (d *Diff) compare(hunks ...record.Hunk) {
	for _, h := range hunks {
		before, after := record.WholeLines(h.Old), record.WholeLines(h.New)
		diff, _ := udiff.ToUnifiedDiff("", "", before, udiff.Lines(before, after), udiff.DefaultContextLines) // the edits are its own
		for _, hunk := range diff.Hunks {
			if len(d.Lines) > 0 {
				d.Lines = append(d.Lines, DiffLine{Op: "@"})
			}
			for _, line := range hunk.Lines {
				d.add(line)
			}
		}
	}
}

func (d *Diff) add(line udiff.Line) {
	op := " "
	switch line.Kind {
	case udiff.Insert:
		op, d.Added = "+", d.Added+1
	case udiff.Delete:
		op, d.Removed = "-", d.Removed+1
	}
	d.Lines = append(d.Lines, DiffLine{op, strings.TrimSuffix(line.Content, "\n")})
}
