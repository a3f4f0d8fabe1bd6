package claude

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/record"
)

// What a member of a payload may hold, where that is known.
type holds uint8

const (
	anything holds = iota
	metadata       // or a call's input: neither output nor a prompt
	prompts
	output
)

// members has Claude Code's names, and those of clients that run its hooks with payloads of their own.
var members = func() map[string]holds {
	table := map[string]holds{}
	for class, names := range map[holds]string{
		metadata: `hook_event_name session tool tool_name tool_input input cwd time timestamp ts duration_ms
			model effort context_window source reason via trigger mcp_server permission_suggestions
			command_name command_source invoked_by background_tasks globs load_reason old_cwd new_cwd event
			directory mcp_server_name mode url requested_schema action error_details
			from_model to_model requested_model cache_ttl pricing teammate_name team_name
			workspace_roots command edits status sessionId toolName toolArgs`,
		prompts: `command_args custom_instructions session_title attachments content session_crons
			title task_subject task_description initialPrompt`,
		output: `tool_output tool_result toolResult result_json output`,
	} {
		for name := range strings.FieldsSeq(names) {
			table[name] = class
		}
	}
	return table
}()

// mayKeep reports whether a member without a column is kept as it is. Text that
// could be a tool's output or a prompt is kept only if that is captured.
func mayKeep(c record.Capture, name, value []byte) bool {
	switch members[string(name)] {
	case metadata:
		return true
	case prompts:
		return c.Prompts
	case output:
		return c.Output
	}
	return c.Output && c.Prompts || !bytes.Contains(value, []byte(`"`)) || isLabel(string(name), value)
}

// isLabel reports whether a member is named as an id, a path or the like, and looks like one.
func isLabel(name string, value []byte) bool {
	if value[0] != '"' || bytes.Contains(value, []byte(`\n`)) {
		return false
	}
	if strings.HasSuffix(name, "_path") {
		return bytes.HasPrefix(value, []byte(`"/`))
	}
	named := slices.ContainsFunc([]string{"_id", "_type", "_mode", "_version"}, func(end string) bool { return strings.HasSuffix(name, end) })
	return named && len(value) <= record.MaxName && !bytes.Contains(value, []byte(" "))
}
