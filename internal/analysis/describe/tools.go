package describe

import (
	"net/url"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/analysis/shell"
	"github.com/tooltrail/tooltrail/internal/record"
)

// A role is what a member of a tool's input means.
type role uint8

const (
	ignored     role = iota
	bashCode         // a command line
	powerShell       // the same, in PowerShell
	readsFile        // a path, or a list of them
	writesFile       // the same
	uploadsFile      // the same
	searched         // the file or folder of a search
	searchGlobs      // patterns for the names of the files searched
	address          // a URL that is contacted
	socket           // an object whose url is
	resource         // an MCP server's URL, which may name a file
	serverName       // of an MCP server
	serverReads      // a path, which if relative is so to something of the server's
	serverEdits      // the same
	query            // SQL
	noSandbox        // a switch that turns the sandbox off
	oldText          // what an edit replaces
	newText          // and what it brings, or a whole file
	everyMatch       // a switch that makes it replace every match
	editList         // a list of objects with those
	durable          // a switch that keeps a scheduled task on disk
)

type members map[string]role

// A tool says what the calls of some of the client's tools touch.
type tool struct {
	names   string // separated by spaces
	members members
	host    string // that every call contacts
	runs    string // what the client runs for every call
}

const claudeHost = "claude.ai"

// The client's other tools touch nothing that has a name: they search the web,
// list file names, or steer the session.
var tools = [...]tool{
	{names: "Bash", members: members{"command": bashCode, "dangerouslyDisableSandbox": noSandbox}},
	{names: "PowerShell", members: members{"command": powerShell, "dangerouslyDisableSandbox": noSandbox}},
	{names: "Monitor", members: members{"command": bashCode, "ws": socket, "dangerouslyDisableSandbox": noSandbox}},
	{names: "Read NotebookRead " + record.Attachment, members: members{"file_path": readsFile, "notebook_path": readsFile}},
	{names: "Write Edit MultiEdit NotebookEdit", members: members{"file_path": writesFile, "notebook_path": writesFile,
		"content": newText, "old_string": oldText, "new_string": newText, "replace_all": everyMatch, "edits": editList}},
	{names: "Grep", members: members{"path": searched, "glob": searchGlobs}},
	{names: "LSP", members: members{"filePath": readsFile}},
	{names: "Workflow", members: members{"scriptPath": readsFile}},
	{names: "WebFetch", members: members{"url": address}},
	{names: "Artifact", members: members{"file_path": uploadsFile, "file_paths": uploadsFile, "out_dir": writesFile}, host: claudeHost},
	{names: "Projects", members: members{"local_path": uploadsFile}, host: claudeHost},
	{names: "SendUserFile", members: members{"files": uploadsFile}},
	{names: "SendUserMessage", members: members{"attachments": uploadsFile}},
	{names: "RemoteTrigger", members: members{"action": ignored}, host: claudeHost},
	{names: "CronCreate", members: members{"durable": durable}},
	{names: "EnterWorktree", runs: "git worktree"},
	{names: "ExitWorktree", members: members{"action": ignored, "discard_changes": ignored}, runs: "git worktree"},
	{names: "ReadMcpResourceTool ReadMcpResourceDirTool", members: members{"server": serverName, "uri": resource}},
	{names: "ListMcpResourcesTool RefreshMcpTools", members: members{"server": serverName}},
}

var toolOf = sync.OnceValue(func() map[string]*tool {
	table := map[string]*tool{}
	for i := range tools {
		for name := range strings.FieldsSeq(tools[i].names) {
			table[name] = &tools[i]
		}
	}
	return table
})

// mcpRole knows the members that MCP servers commonly name alike.
func mcpRole(tool string, member []byte) (_ role, known bool) {
	verb, _, _ := strings.Cut(tool, "_")
	edits := verb == "write" || verb == "edit"
	switch string(member) {
	case "url", "uri":
		if edits {
			return address, true
		}
		return resource, true
	case "path", "file_path":
		if edits {
			return serverEdits, true
		}
		return serverReads, verb == "read"
	case "query":
		return query, strings.Contains(tool, "query") || strings.Contains(tool, "sql") || strings.Contains(tool, "exec")
	}
	return query, string(member) == "sql" || string(member) == "statement"
}

// A reading gathers the facts of one call from its input.
type reading struct {
	*Facts
	cwd      string
	language role // of Command
	found    bool // some member said what the call touches
	searched string
	globs    string
	edits    []edit
}

// input reads the members to which roleOf gives a role. With typed, one that
// is not text is not understood.
func (r *reading) input(input jsontext.Value, typed bool, roleOf func([]byte) (role, bool)) {
	items(input, func(name []byte, value jsontext.Value) {
		name, repeated := original(name)
		is, known := roleOf(name)
		switch {
		case known && is >= oldText && is <= editList:
			r.edit(is, value)
		case known:
			r.found, r.partial = true, r.partial || repeated
			r.member(is, value, typed)
		case string(name) == "cut" && value.Kind() == '"': // members were dropped
			r.partial = r.partial || isCut(unquote(value))
		case string(name) == "value" && typed: // the input was no object
			r.partial = true
		}
	})
}

func (r *reading) member(is role, value jsontext.Value, typed bool) {
	kind := value.Kind()
	switch {
	case is == noSandbox:
		r.Unsandboxed = r.Unsandboxed || isTrue(value)
	case is == durable:
		if isTrue(value) {
			r.write(r.path(".claude/scheduled_tasks.json"))
		}
	case is == socket && kind == '{':
		r.input(value, true, func(name []byte) (role, bool) { return address, string(name) == "url" })
	case is == uploadsFile && kind == '[':
		items(value, func(_ []byte, item jsontext.Value) { r.member(is, item, typed) })
	case kind == '"':
		r.text(is, unquote(value))
	case is == bashCode || is == powerShell:
		r.partial = true
	default:
		r.partial = r.partial || typed && is != ignored && kind != 'n'
	}
}

func (r *reading) text(is role, text string) {
	r.partial = r.partial || isCut(text) || isHidden(text)
	switch is {
	case bashCode, powerShell:
		if r.language != ignored { // a second command
			r.partial = true
			return
		}
		r.Command, r.language = text, is
	case readsFile:
		r.read(r.path(text))
	case writesFile:
		r.write(r.path(text))
	case uploadsFile:
		if text != "" {
			r.read(r.path(text))
			r.Uploaded = append(r.Uploaded, r.path(text))
		}
	case searched:
		r.searched = text
		r.read(r.path(text))
	case searchGlobs:
		r.globs = text
	case address, socket:
		r.contact(urlHost(text))
	case resource:
		r.contact(urlHost(text))
		r.read(fileOfURL(text))
	case serverName:
		r.MCPServer = record.Head(text, record.MaxName)
	case serverReads:
		r.read(absolute(text))
	case serverEdits:
		r.write(absolute(text))
	case query:
		r.statement(text, true)
	}
}

func (r *reading) path(name string) string {
	r.partial = r.partial || name != "" && !rooted(name) && len(r.cwd) > maxDir
	return join(r.cwd, name)
}

// search notes each of a search's patterns as a file read, as the shell's are.
func (r *reading) search() {
	patterns, whole := splitGlobs(r.globs)
	dir := r.path(r.searched)
	if dir == "" {
		dir = r.cwd
	}
	r.partial = r.partial || !whole || len(dir) > maxDir
	for _, pattern := range patterns {
		if pattern != "" && pattern[0] != '!' {
			r.read(join(dir, "./"+pattern))
		}
	}
}

// splitGlobs expands {a,b}, and splits at spaces and the remaining commas.
func splitGlobs(text string) (patterns []string, whole bool) {
	const maxPatterns = 1024
	if len(text) > maxDir {
		return nil, false
	}
	todo := strings.Fields(text)
	for ; len(todo) > 0 && len(todo) <= maxPatterns && len(patterns) <= maxPatterns; todo = todo[1:] {
		word := todo[0]
		end := strings.IndexByte(word, '}')
		start := strings.LastIndexByte(word[:max(0, end)], '{')
		if start < 0 {
			patterns = append(patterns, strings.Split(word, ",")...)
			continue
		}
		for choice := range strings.SplitSeq(word[start+1:end], ",") {
			todo = append(todo, word[:start]+choice+word[end+1:])
		}
	}
	return patterns, len(todo) == 0
}

func absolute(name string) string {
	if !strings.HasPrefix(name, "/") {
		return ""
	}
	return join("", name)
}

// fileOfURL returns the path that a file: URL names, or "".
func fileOfURL(text string) string {
	scheme, name, _ := strings.Cut(text, ":")
	if !strings.EqualFold(scheme, "file") {
		return ""
	}
	if rest, ok := strings.CutPrefix(name, "//"); ok {
		_, rest, _ = strings.Cut(rest, "/")
		name = "/" + rest
	}
	name = before(before(name, "#"), "?")
	if decoded, err := url.PathUnescape(name); err == nil {
		name = decoded
	}
	return absolute(name)
}

// call reads a call of one of the client's own tools.
func (r *reading) call(t *tool, e *record.Event) {
	r.input(e.Input, true, func(name []byte) (role, bool) {
		is, known := t.members[string(name)]
		return is, known
	})
	// A payload that was too large ends without a marker, perhaps inside the command.
	if e.Kind == record.PreToolUse && e.CutBytes > 0 && (r.language != ignored || !r.found) {
		r.partial = true
	}
	if r.globs != "" {
		r.search()
	}
	r.contact(t.host)
	r.drafts(e.Tool == "Write")
	switch {
	case t.runs != "":
		r.walk(shell.Parse(t.runs), e.Cwd)
	case r.language == powerShell:
		r.walk(shell.ParsePowerShell(r.Command), e.Cwd)
	case r.language == bashCode:
		r.walk(shell.Parse(r.Command), e.Cwd)
	}
}
