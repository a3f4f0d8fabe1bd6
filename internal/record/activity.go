package record

// Activity is what the collector works out of a call's redacted input, beyond its Description.
type Activity struct {
	Runs     []string `json:"runs,omitzero"`     // a program and its verb, as in "git push"
	Deleted  []string `json:"deleted,omitzero"`  // paths or patterns; dir/** stands for some of the files under dir
	Staged   []string `json:"staged,omitzero"`   // the same, given to git add
	Packages []string `json:"packages,omitzero"` // ecosystem:name
	Scripts  []Script `json:"scripts,omitzero"`
	Sends    bool     `json:"sends,omitzero"` // data to another machine
	Fetches  bool     `json:"fetches,omitzero"`
	Overflow bool     `json:"overflow,omitzero"` // one of these lists, or that of the files written, had no room for more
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

// Git is the client's word on what a command did in a repository.
type Git struct {
	Commit      string `json:"commit,omitzero"` // as git printed it, which is usually its start
	Branch      string `json:"branch,omitzero"` // committed to, merged or rebased onto
	Pushed      string `json:"pushed,omitzero"` // a branch
	PullRequest string `json:"pull_request,omitzero"`
}
