package history

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tooltrail/tooltrail/internal/call"
	"github.com/tooltrail/tooltrail/internal/record"
)

// A Change is what one call did to one file. A command's are what it names, so
// the path may be a folder or a pattern.
type Change struct {
	Time         time.Time `json:"time"`
	Change       string    `json:"change"` // one of Changes
	Path         string    `json:"path"`
	Confirmed    bool      `json:"confirmed"` // by the client, and not only read from the input
	LinesAdded   *uint32   `json:"lines_added"`
	LinesRemoved *uint32   `json:"lines_removed"`
	Outcome      string    `json:"outcome"`
	Host         string    `json:"host"`
	User         string    `json:"user"`
	LoginUser    string    `json:"login_user"`
	Session      string    `json:"session"`
	ToolUseID    string    `json:"tool_use_id"`
	Tool         string    `json:"tool"`
}

// Changes lists the kinds of change.
var Changes = []string{record.Created, record.Modified, record.Deleted}

// ChangesOf returns a call's changes. Its lists of files may have been narrowed.
func ChangesOf(c *call.Call) (changes []Change) {
	if !c.Applied() {
		return nil
	}
	add := func(kind, path string) {
		change := Change{
			Time: c.Time, Change: kind, Path: path, Confirmed: c.Change != "", Outcome: c.Outcome,
			Host: c.Host, User: c.User, LoginUser: c.LoginUser, Session: c.Session, ToolUseID: c.ToolUseID, Tool: c.Tool,
		}
		if c.Counted {
			change.LinesAdded, change.LinesRemoved = new(c.LinesAdded), new(c.LinesRemoved)
		}
		changes = append(changes, change)
	}
	for _, path := range c.FilesDeleted {
		add(record.Deleted, path)
	}
	for _, path := range c.FilesWritten {
		switch {
		case slices.Contains(c.FilesCreated, path):
			add(record.Created, path)
		case !slices.Contains(c.FilesDeleted, path):
			add(cmp.Or(c.Change, record.Modified), path)
		}
	}
	return changes
}

// EachChange passes take the changes of a page of calls, a call's at a time. The
// filter's File, Written and Deleted pick among them too.
func (c Client) EachChange(ctx context.Context, f Filter, page Page, take func([]Change) error) (End, error) {
	return stream(ctx, c, Question{Topic: OfChanges, Filter: f, Page: page}, take)
}

// A Summary tells what some calls did, with each thing once.
type Summary struct {
	Created, Modified, Deleted []string // a file that was created is not also listed as modified
	Commits, Pushed, Packages  []string
	Unjudged                   int // commands that may have done more
}

// Summary sums up the timeline's calls.
func (t Timeline) Summary() (s Summary) {
	lists := map[string]*[]string{record.Created: &s.Created, record.Modified: &s.Modified, record.Deleted: &s.Deleted}
	for _, step := range t.Steps {
		c := step.Call
		if c == nil || !c.Applied() {
			continue
		}
		if c.Unjudged {
			s.Unjudged++
		}
		if step.Undescribed {
			continue
		}
		for _, change := range ChangesOf(c) {
			*lists[change.Change] = append(*lists[change.Change], change.Path)
		}
		s.Commits, s.Packages = append(s.Commits, c.Commits...), append(s.Packages, c.Packages...)
		if c.Pushed != "" {
			s.Pushed = append(s.Pushed, c.Pushed)
		}
	}
	for _, list := range []*[]string{&s.Created, &s.Modified, &s.Deleted, &s.Pushed, &s.Packages} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	s.Modified = slices.DeleteFunc(s.Modified, func(path string) bool {
		_, created := slices.BinarySearch(s.Created, path)
		return created
	})
	return s
}

// A Section is one list of a summary.
type Section struct {
	Name  string
	Items []string
}

// Sections returns the lists that have something in them.
func (s Summary) Sections() []Section {
	return slices.DeleteFunc([]Section{
		{record.Created, s.Created}, {record.Modified, s.Modified}, {record.Deleted, s.Deleted},
		{"committed", s.Commits}, {"pushed", s.Pushed}, {"packages", s.Packages},
	}, func(section Section) bool { return len(section.Items) == 0 })
}
