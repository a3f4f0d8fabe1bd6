package transcript

import (
	"os"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/record"
)

// meta is the file that lies beside a subagent's transcript.
type meta struct {
	Type string `json:"agentType"`
	Call string `json:"toolUseId"` // that started it
}

func readMeta(path string) (m meta) {
	path = strings.TrimSuffix(path, ".jsonl") + ".meta.json"
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() < 1<<20 {
		data, _ := os.ReadFile(path)
		_ = decode(data, &m) // without it, the rows may still tell
	}
	return m
}

// An agent is a subagent of a client that gave it no id. It is named after its first row.
type agent struct {
	ID   string `json:"id,omitzero"`
	Call string `json:"call,omitzero"`
}

// followChain finds the inline subagent that a row belongs to, by the row before it.
func (s *session) followChain(r *row) {
	if !r.Sidechain || r.AgentID != "" {
		return
	}
	isResult := slices.ContainsFunc(r.Message.Content, func(b block) bool { return b.Type == "tool_result" })
	if known, ok := s.chains[r.Parent]; ok {
		s.turn.Inline = known
	} else if r.Type == "user" && !isResult && r.Parent == "" || s.turn.Inline.ID == "" {
		s.turn.Inline = agent{"inline-" + record.Head(r.UUID, 8), s.starter(r.Message.Content.text())}
	}
	if s.chains == nil || len(s.chains) > 64*maxOpen {
		s.chains = map[string]agent{}
	}
	if r.UUID != "" {
		s.chains[r.UUID] = s.turn.Inline
	}
}

// starter returns the open call that gave a subagent its prompt, if just one did.
func (s *session) starter(prompt string) (toolUseID string) {
	for _, c := range s.open {
		var input struct {
			Prompt string `json:"prompt"`
		}
		if (c.Event.Tool == "Task" || c.Event.Tool == "Agent") && decode(c.Event.Input, &input) == nil && input.Prompt == prompt {
			if toolUseID != "" {
				return ""
			}
			toolUseID = c.Event.ToolUseID
		}
	}
	return toolUseID
}
