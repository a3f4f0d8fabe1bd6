// Package describe says what a call touches: programs, files, hosts and MCP
// server. It reads the redacted input and nothing else, so it knows what a call
// names, not what a launched program then does.
package describe

import (
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/analysis/catalogue"
	"github.com/tooltrail/tooltrail/internal/analysis/shell"
	"github.com/tooltrail/tooltrail/internal/record"
)

// Bounds on each list of a Description.
const (
	maxItems = 64
	maxPath  = 1024
)

// Facts describe one call. They are read-only once Call returns.
type Facts struct {
	record.Description
	Activity record.Activity

	Command string        // a shell tool's command line
	Script  *shell.Script // nil for other tools
	Steps   []*Step       // one for each of the script's commands, and of those of the files that it runs

	// Read and Written are the files wherever their command runs, unbounded and
	// with repeats, so that noise cannot hide one from the rules.
	Read, Written []string
	Exposed       []string // those of Read whose text is shown or copied, and not just counted or backed up
	Hosts         []string // the same, of hosts
	Uploaded      []string // files that the tool itself sends; a command's are in its step
	SQL           []string // text given to a database client or an MCP tool
	LastingSQL    []string // the same, without what goes to a scratch database

	Drafts []Draft  // what the call does to files' texts
	Wanted []string // files that it runs and did not write itself, whose texts the session may know

	Unsandboxed bool // the call asks to run outside the client's sandbox

	partial bool // something other than the script's syntax was not read
	earlier Earlier
	drafted map[string]string // the texts of the files that the call has written so far
	// What has been spent of the bounds.
	sqlBytes, fedBytes, resolved, followed, parsed int
}

// Understood reports whether all of the call that rules need was read. If not,
// that no rule matches says nothing about it.
func (f *Facts) Understood() bool { return !f.partial }

// Call describes an event's call, by itself.
func Call(e *record.Event) Facts { return CallAfter(e, nil) }

// CallAfter describes a call, and what it runs of the files that its session wrote earlier.
func CallAfter(e *record.Event, earlier Earlier) Facts {
	f := Facts{partial: isHidden(e.Tool), earlier: earlier}
	r := reading{Facts: &f, cwd: e.Cwd}
	if t := toolOf()[e.Tool]; t != nil {
		r.call(t, e)
	} else if name, ok := strings.CutPrefix(e.Tool, "mcp__"); ok {
		f.MCPServer, name, _ = strings.Cut(name, "__")
		r.input(e.Input, false, func(member []byte) (role, bool) { return mcpRole(name, member) })
	}
	f.Activity.Partial = f.Activity.Partial || f.partial
	if len(f.Uploaded) > 0 {
		f.Activity.Sends = true
	} else if f.Script == nil && slices.ContainsFunc(f.Hosts, func(host string) bool { return !IsLoopback(host) }) {
		f.Activity.Fetches = true
	}
	return f
}

// maxSQL bounds the SQL of one call, in which many clients can be fed one heredoc.
const maxSQL = 16 << 20

func (f *Facts) statement(text string, lasting bool) {
	f.sqlBytes += len(text)
	if f.sqlBytes > maxSQL {
		f.partial = true
		return
	}
	f.SQL = append(f.SQL, text)
	if lasting {
		f.LastingSQL = append(f.LastingSQL, text)
	}
}

// note adds what a step does to the call's activity.
func (f *Facts) note(s *Step) {
	switch s.network() {
	case catalogue.Send:
		f.Activity.Sends = true
	case catalogue.Fetch:
		f.Activity.Fetches = true
	}
	if verb := s.Verb(); s.Program != "" && verb != "" && len(verb) <= maxVerb {
		f.list(&f.Activity.Runs, s.Program+" "+verb)
	}
	if s.Place != shell.Local {
		return
	}
	for _, path := range slices.Concat(s.Deletes, s.moved) {
		f.list(&f.Activity.Deleted, path)
		f.Activity.Folders = f.Activity.Folders || s.folders || len(s.Clears) > 0 || strings.HasSuffix(path, "/**")
	}
	for _, path := range s.reverted {
		f.list(&f.FilesWritten, path)
	}
	f.Activity.Partial = f.Activity.Partial || s.unnamed
	if own := s.Writes[:s.ownWrites]; len(own) > 0 && (catalogue.Of(s.Program).Creates || s.Program == "git" && s.Verb() == "mv") {
		for _, path := range own[min(len(s.moved), len(own)):] {
			f.list(&f.Activity.Created, path)
		}
	}
	for _, path := range s.staged {
		f.list(&f.Activity.Staged, path)
	}
}

// list adds to one of the activity's lists, and notes if there is no room.
func (f *Facts) list(items *[]string, item string) {
	f.Activity.Partial = f.Activity.Partial || len(*items) == maxItems && !slices.Contains(*items, item)
	*items = add(*items, item)
}

func (f *Facts) read(path string) {
	f.FilesRead = add(f.FilesRead, path)
	if path != "" {
		f.Read, f.Exposed = append(f.Read, path), append(f.Exposed, path)
	}
}

func (f *Facts) write(path string) {
	f.list(&f.FilesWritten, path)
	if path != "" {
		f.Written = append(f.Written, path)
	}
}

func (f *Facts) contact(host string) {
	f.Remotes = add(f.Remotes, host)
	if host != "" {
		f.Hosts = append(f.Hosts, host)
	}
}

func add(list []string, item string) []string {
	if item == "" || len(list) == maxItems {
		return list
	}
	// A shell escape such as $'\xff' can make bytes that are not text.
	if item = strings.ToValidUTF8(record.Head(item, maxPath), "\uFFFD"); slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
