package record

import (
	"slices"
	"strings"
)

// Activity is what the collector works out of a call's redacted input, beyond its Description.
type Activity struct {
	Runs     []string `json:"runs,omitzero"`     // a program and its verb, as in "git push"
	Created  []string `json:"created,omitzero"`  // those of the files written that are made, if they are not there
	Deleted  []string `json:"deleted,omitzero"`  // paths or patterns; dir/** stands for some of the files under dir
	Staged   []string `json:"staged,omitzero"`   // the same, given to git add
	Packages []string `json:"packages,omitzero"` // ecosystem:name
	Scripts  []Script `json:"scripts,omitzero"`
	Folders  bool     `json:"folders,omitzero"` // what is deleted may be folders
	Sends    bool     `json:"sends,omitzero"`   // data to another machine
	Fetches  bool     `json:"fetches,omitzero"`
	Partial  bool     `json:"partial,omitzero"` // the call was not understood, changes files that it does not name, or a list had no room for more
}

// A Script is a file that a call ran, and that an earlier call of its session wrote.
type Script struct {
	Path      string `json:"path"`
	WrittenBy string `json:"written_by"` // a tool_use_id
}

// What a call did to a file.
const (
	Created  = "created"
	Modified = "modified"
	Deleted  = "deleted"
)

// FileTools are the client's tools that change one file, wholly or not at all.
var FileTools = []string{"Write", "Edit", "MultiEdit", "NotebookEdit"}

// EditsFile reports whether a tool is one of FileTools.
func EditsFile(tool string) bool { return slices.Contains(FileTools, tool) }

// Attachment stands for the tool in the record of a file that a prompt attached with @.
const Attachment = "Attachment"

// A FileChange is the client's word on what a tool did to its file.
type FileChange struct {
	Change       string `json:"change,omitzero"`  // Created or Modified
	Counted      bool   `json:"counted,omitzero"` // the client gave a patch, of these lines
	LinesAdded   uint32 `json:"lines_added,omitzero"`
	LinesRemoved uint32 `json:"lines_removed,omitzero"`
}

// A Patch is how a file changed. It has the shape of an edit's input, so that each
// side is redacted as that file's text.
type Patch struct {
	Path  string `json:"file_path"`
	Hunks []Hunk `json:"edits"`
	Cut   bool   `json:"cut,omitzero"` // more has changed than it holds
}

// A Hunk is a run of lines, before and after.
type Hunk struct {
	OldStart int    `json:"old_start,omitzero"`
	NewStart int    `json:"new_start,omitzero"`
	Old      string `json:"old_string"`
	New      string `json:"new_string"`
}

// WholeLines ends a text with a newline, unless it is empty.
func WholeLines(lines string) string {
	if lines == "" {
		return ""
	}
	return strings.TrimSuffix(lines, "\n") + "\n"
}

// Git is the client's word on what a command did in a repository.
type Git struct {
	Commits     []string `json:"commits,omitzero"` // as git printed them, which is usually their starts
	Branch      string   `json:"branch,omitzero"`  // committed to
	Pushed      string   `json:"pushed,omitzero"`  // a branch
	Merged      string   `json:"merged,omitzero"`  // or rebased onto
	PullRequest string   `json:"pull_request,omitzero"`
}

// IsZero reports whether nothing is said.
func (g Git) IsZero() bool {
	return len(g.Commits) == 0 && g.Branch+g.Pushed+g.Merged+g.PullRequest == ""
}
