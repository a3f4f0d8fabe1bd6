package history

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/call"
	"github.com/tooltrail/tooltrail/internal/record"
)

// Summary returns what the mark tells, in short. It is not yet safe to print.
func (m Mark) Summary() string {
	var detail struct {
		Source    string `json:"source"`
		Reason    string `json:"reason"`
		File      string `json:"file_path"`
		Directory string `json:"directory"`
		Model     string `json:"to_model"`
		Server    string `json:"mcp_server_name"`
		Action    string `json:"action"`
	}
	_ = json.Unmarshal(m.Detail, &detail, call.Lenient) // none of it is needed
	words, about := m.Kind, m.Error
	switch m.Kind {
	case record.UserPromptSubmit:
		words, about = "prompt "+record.Head(m.PromptID, 8), fmt.Sprint(m.TextBytes, " bytes")
	case record.TranscriptContext:
		words, about = "shown to the model", cmp.Or(detail.File, fmt.Sprint(m.TextBytes, " bytes"))
	case record.SessionStart:
		words, about = "session started", detail.Source
	case record.SessionEnd:
		words, about = "session ended", detail.Reason
	case record.SubagentStart:
		words, about = "subagent started", m.AgentType
	case record.SubagentStop:
		words, about = "subagent stopped", m.AgentType
	case record.PermissionRequest:
		words, about = "permission asked for", m.Tool
	case record.TranscriptAttachment:
		words, about = "attached to the prompt", detail.File
	case record.Interrupt:
		words, about = "interrupted", detail.Reason
	case UnknownParent:
		words, about = "subagent "+m.AgentID+", parent not known", m.AgentType
	case record.DirectoryAdded:
		words, about = "folder added", detail.Directory
	case record.PostModelSwitch:
		words, about = "model changed", detail.Model
	case record.Elicitation:
		words, about = "input asked for by an MCP server", detail.Server
	case record.ElicitationResult:
		words, about = "answer to an MCP server", detail.Action
	case record.ConfigChange:
		words, about = "settings changed", cmp.Or(detail.File, detail.Source)
	}
	if about == "" {
		return words
	}
	return strings.TrimSpace(words) + " (" + about + ")"
}

// ShortID returns enough of a session's id for show and --session.
func ShortID(id string) string {
	if len(id) == 36 && id[8] == '-' {
		return id[:8]
	}
	return id
}

// Who names a user, and whoever had logged in if that was someone else.
func Who(user, login string) string {
	if login == "" || login == user {
		return user
	}
	return user + " (" + login + ")"
}
