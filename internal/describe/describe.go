// Package describe says what a call touches: programs, files, hosts and MCP
// server. It reads the redacted input and nothing else, so it knows what a call
// names, not what a launched program then does.
package describe

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/event"
	"github.com/tooltrail/tooltrail/internal/shell"
)

// Bounds on each list of a Description.
const (
	maxItems = 64
	maxPath  = 1024
)

// Facts describe one call. They are read-only once Call returns.
type Facts struct {
	event.Description

	Command string        // a shell tool's command line
	Script  *shell.Script // nil for other tools
	Steps   []Step        // one for each of the script's commands

	// Read and Written are the files wherever their command runs, unbounded and
	// with repeats, so that noise cannot hide one from the rules.
	Read, Written []string
	SQL           []string // text given to a database client or an MCP tool
}

// Understood reports whether all of the call that rules need was read. If not,
// that no rule matches says nothing about it.
func (f *Facts) Understood() bool { return f.Script == nil || !f.Script.Incomplete }

// Call describes an event's call. script is its parsed command, or nil.
func Call(e *event.Event, script *shell.Script) Facts {
	var f Facts
	switch e.Tool {
	case "Bash", "Monitor":
		if f.Command = member(e.Input, "command"); script == nil {
			script = shell.Parse(f.Command)
		}
		f.walk(script, e.Cwd)
	case "Read", "NotebookRead":
		f.read(join(e.Cwd, member(e.Input, "file_path notebook_path")))
	case "Grep":
		f.read(join(e.Cwd, member(e.Input, "path")))
	case "Write", "Edit", "MultiEdit", "NotebookEdit":
		f.write(join(e.Cwd, member(e.Input, "file_path notebook_path")))
	case "WebFetch":
		f.contact(urlHost(member(e.Input, "url")))
	case "ReadMcpResourceTool", "ListMcpResourcesTool":
		f.MCPServer = event.Head(member(e.Input, "server"), event.MaxName)
	default:
		if name, ok := strings.CutPrefix(e.Tool, "mcp__"); ok {
			f.MCPServer, name, _ = strings.Cut(name, "__")
			f.mcp(name, e.Input)
		}
	}
	return f
}

// mcp reads the members that servers commonly name alike.
func (f *Facts) mcp(tool string, input jsontext.Value) {
	verb, _, _ := strings.Cut(tool, "_")
	members(input, "url uri path file_path sql query statement", func(name, value string) bool {
		switch name {
		case "url", "uri":
			f.contact(urlHost(value))
		case "path", "file_path": // a relative one is relative to something of the server's
			if absolute := strings.HasPrefix(value, "/"); absolute && verb == "read" {
				f.read(join("", value))
			} else if absolute && (verb == "write" || verb == "edit") {
				f.write(join("", value))
			}
		default:
			if name != "query" || strings.Contains(tool, "query") || strings.Contains(tool, "sql") || strings.Contains(tool, "exec") {
				f.SQL = append(f.SQL, value)
			}
		}
		return true
	})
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

func (f *Facts) contact(host string) { f.Remotes = add(f.Remotes, host) }

func add(list []string, item string) []string {
	if item == "" || len(list) == maxItems {
		return list
	}
	// A shell escape such as $'\xff' can make bytes that are not text.
	if item = strings.ToValidUTF8(event.Head(item, maxPath), "\uFFFD"); slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// member returns the text of the first member with one of the names.
func member(object jsontext.Value, names string) (text string) {
	members(object, names, func(_, value string) bool {
		text = value
		return false
	})
	return text
}

type decoder struct {
	jsontext.Decoder
	in bytes.Buffer
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

// members yields the text members with the listed names, and decodes no others.
func members(object jsontext.Value, names string, yield func(name, value string) bool) {
	d := decoders.Get().(*decoder)
	defer decoders.Put(d)
	d.in = *bytes.NewBuffer(object) // which the decoder reads in place
	d.Reset(&d.in, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if open, err := d.ReadToken(); err != nil || open.Kind() != '{' {
		return
	}
	for d.PeekKind() == '"' {
		quoted, err := d.ReadValue()
		if err != nil {
			return
		}
		name := ""
		for listed := range strings.SplitSeq(names, " ") {
			if listed == string(quoted[1:len(quoted)-1]) {
				name = listed
			}
		}
		if name == "" || d.PeekKind() != '"' {
			if d.SkipValue() != nil {
				return
			}
		} else if value, err := d.ReadToken(); err != nil || !yield(name, value.String()) {
			return
		}
	}
}
