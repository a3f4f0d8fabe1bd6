// Package describe says what a call touches: programs, files, hosts and MCP
// server. It reads the redacted input and nothing else, so it knows what a call
// names, not what a launched program then does.
package describe

import (
	"slices"
	"strings"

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

	Command string        // a shell tool's command line
	Script  *shell.Script // nil for other tools
	Steps   []Step        // one for each of the script's commands

	// Read and Written are the files wherever their command runs, unbounded and
	// with repeats, so that noise cannot hide one from the rules.
	Read, Written []string
	Hosts         []string // the same, of hosts
	Uploaded      []string // files that the tool itself sends; a command's are in its step
	SQL           []string // text given to a database client or an MCP tool

	Unsandboxed bool // the call asks to run outside the client's sandbox

	partial  bool // something other than the script's syntax was not read
	sqlBytes int
}

// Understood reports whether all of the call that rules need was read. If not,
// that no rule matches says nothing about it.
func (f *Facts) Understood() bool { return !f.partial && (f.Script == nil || !f.Script.Incomplete) }

// Call describes an event's call.
func Call(e *record.Event) Facts {
	f := Facts{partial: isHidden(e.Tool)}
	r := reading{Facts: &f, cwd: e.Cwd}
	if t := toolOf()[e.Tool]; t != nil {
		r.call(t, e)
	} else if name, ok := strings.CutPrefix(e.Tool, "mcp__"); ok {
		f.MCPServer, name, _ = strings.Cut(name, "__")
		r.input(e.Input, false, func(member []byte) (role, bool) { return mcpRole(name, member) })
	}
	return f
}

// maxSQL bounds the SQL of one call, in which many clients can be fed one heredoc.
const maxSQL = 16 << 20

func (f *Facts) statement(text string) {
	f.sqlBytes += len(text)
	if f.sqlBytes > maxSQL {
		f.partial = true
		return
	}
	f.SQL = append(f.SQL, text)
}

func (f *Facts) read(path string) {
	f.FilesRead = add(f.FilesRead, path)
	if path != "" {
		f.Read = append(f.Read, path)
	}
}

func (f *Facts) write(path string) {
	f.FilesWritten = add(f.FilesWritten, path)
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
