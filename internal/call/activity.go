package call

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"path"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/record"
)

// Activity is what a call did, beyond the files and hosts that it names.
type Activity struct {
	Runs         []string `json:"runs"` // a program and its verb
	FilesCreated []string `json:"files_created"`
	FilesDeleted []string `json:"files_deleted"`
	FilesStaged  []string `json:"files_staged"`
	Packages     []string `json:"packages"` // ecosystem:name
	Network      []string `json:"network"`  // Fetch, Send or both
	Scripts      []string `json:"scripts"`  // that it ran, and an earlier call wrote
	WrittenBy    []string `json:"written_by"`

	// The client's word.
	Change       string   `json:"change"`
	Counted      bool     `json:"counted"`
	LinesAdded   uint32   `json:"lines_added"`
	LinesRemoved uint32   `json:"lines_removed"`
	Commits      []string `json:"commits"`
	Branch       string   `json:"branch"`
	Pushed       string   `json:"pushed"`
	Merged       string   `json:"merged"`
	PullRequest  string   `json:"pull_request"`

	// Unjudged is set for a call whose lists may lack something: it was stored by
	// 0.1.0, was not understood, named too much or computed a name, or has been erased.
	Unjudged bool `json:"unjudged"`
}

// The ways of using the network.
const (
	Fetch = "fetch"
	Send  = "send"
)

// deeds gathers a call's activity from its witnesses.
type deeds struct {
	change best[record.FileChange]
	git    best[record.Git]
	runs   []string // by any witness

	// A call's events mostly say the same, which is decoded once.
	last    []byte
	content record.AddedContent
}

// add returns the activity that the record names, if it was worked out.
func (d *deeds) add(r *record.Record, facts record.AddedFacts) *record.Activity {
	if facts.Change != "" {
		d.change.offer(inputRank(r), r.Seq, facts.FileChange)
	}
	if !bytes.Equal(d.last, r.MoreContent) {
		d.last, d.content = r.MoreContent, r.AddedText()
		d.content.Patch = nil
	}
	content := &d.content
	if !content.Git.IsZero() {
		d.git.offer(inputRank(r), r.Seq, content.Git)
	}
	d.runs = union(d.runs, content.Runs, nil)
	if !facts.Described {
		return nil
	}
	return &content.Activity
}

// fill completes a row that has its input and rules.
func (d *deeds) fill(row *Row, named best[record.Activity]) {
	a, change, git := named.value, d.change.value, d.git.value
	row.Activity = Activity{
		Runs: a.Runs, FilesCreated: a.Created, FilesDeleted: a.Deleted, FilesStaged: a.Staged, Packages: a.Packages,
		Change: change.Change, Counted: change.Counted, LinesAdded: change.LinesAdded, LinesRemoved: change.LinesRemoved,
		Commits: git.Commits, Branch: git.Branch, Pushed: git.Pushed, Merged: git.Merged, PullRequest: git.PullRequest,
	}
	if a.Fetches {
		row.Network = append(row.Network, Fetch)
	}
	if a.Sends || git.Pushed != "" {
		row.Network = append(row.Network, Send)
	}
	for _, script := range a.Scripts {
		row.Scripts, row.WrittenBy = append(row.Scripts, script.Path), append(row.WrittenBy, script.WrittenBy)
	}
	row.OtherRuns, row.Described = union(nil, d.runs, a.Runs), named.set
	unread := slices.Contains(row.Rules, "not-described") || a.Partial
	row.Unjudged = (!named.set || row.Erased || unread) && (len(row.Programs) > 0 || slices.Contains([]string{"Bash", "PowerShell", "Monitor"}, row.Tool))
	row.Unjudged = row.Unjudged || row.Erased && record.EditsFile(row.Tool)
	row.Reach = reachOf(row, a.Folders)
}

// reachOf returns the words by which an index finds a call's commits and packages, and the
// files that it touched without naming each: through a pattern, or a folder that it removed or staged.
func reachOf(row *Row, folders bool) string {
	var words []string
	for i, paths := range [][]string{row.FilesDeleted, row.FilesStaged, row.FilesRead, row.FilesWritten} {
		for _, name := range paths {
			if wild := strings.IndexAny(name, "*?"); wild >= 0 {
				dir := name[:max(0, strings.LastIndexByte(name[:wild], '/'))]
				words = union(words, []string{FolderWord(dir), FolderWord(path.Base(dir)), PatternWord}, nil)
			} else if i < 2 {
				words = union(words, []string{FolderWord(strings.TrimSuffix(name, "/")), FolderWord(path.Base(name))}, nil)
			}
		}
	}
	for _, id := range row.Commits {
		words = append(words, CommitWord(id))
	}
	if folders {
		words = append(words, RemovedFolderWord)
	}
	ended := row.Outcome == record.OK
	commits := slices.Contains(row.Runs, "git commit") && (ended || len(row.Programs) > 1 || slices.Contains(row.Runs, "git push")) // what failed may have come after
	if len(row.Commits) == 0 && commits || ended && slices.ContainsFunc(row.Runs, commitsSilently) {
		words = append(words, UnknownCommitWord)
	}
	if row.Pushed == "" && slices.Contains(row.Runs, "git push") {
		words = append(words, UnknownPushWord)
	}
	for _, name := range row.Packages {
		_, bare, _ := strings.Cut(name, ":")
		words = append(words, PackageWord(name), PackageWord(bare))
	}
	return strings.Join(words, " ")
}

// commitsSilently reports whether a command can make commits without printing their ids.
func commitsSilently(run string) bool {
	return run == "git merge" || run == "git rebase" || run == "git pull" || run == "git am"
}

// FolderWord returns the word of a row's Reach that stands for a folder's path, or its last name.
func FolderWord(dir string) string { return fmt.Sprintf("0r%08x", crc32.ChecksumIEEE([]byte(dir))) }

// CommitWord returns the word for the start of a commit's id, in lower case.
func CommitWord(id string) string { return "0c" + record.Head(id, 4) }

// PackageWord returns the word for a package's name, in any case.
func PackageWord(name string) string { return FolderWord(strings.ToLower(name)) }

// The words of a row that has a pattern for a path, that removed what may be a folder,
// that made a commit whose id is not known, and that pushed a branch whose name is not.
const (
	PatternWord       = "0rpattern"
	RemovedFolderWord = "0rfolder"
	UnknownCommitWord = "0cunknown"
	UnknownPushWord   = "0cpushed"
)

// Applied reports whether a call may have done what it asked. A command that
// failed or was stopped may have done part of it, and an edit none.
func (c Call) Applied() bool {
	switch c.Outcome {
	case record.Denied, record.Invalid:
		return false
	case record.Failed, record.Interrupted:
		return !record.EditsFile(c.Tool)
	}
	return true
}

// Deeds returns what the call did in a repository, a line each. They are not yet safe to print.
func (c Call) Deeds() (lines []string) {
	add := func(verb, object string) {
		if object != "" {
			lines = append(lines, verb+" "+object)
		}
	}
	if commits := strings.Join(c.Commits, ", "); c.Branch != "" && commits != "" {
		add("committed", commits+" on "+c.Branch)
	} else {
		add("committed", commits)
	}
	add("merged or rebased with", c.Merged)
	add("pushed", c.Pushed)
	add("pull request", c.PullRequest)
	return lines
}
