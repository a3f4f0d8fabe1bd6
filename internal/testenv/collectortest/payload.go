package collectortest

import (
	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/record"
)

// A Call makes the payloads that Claude Code sends for one tool call.
type Call struct {
	Session, ID, Tool string
	Input             any
	Prompt, Agent     string
	Mode, Cwd         string // "default" and "/srv/app" if empty
}

// Bash returns a call of a shell command.
func Bash(session, id, command string) Call {
	return Call{Session: session, ID: id, Tool: "Bash", Input: map[string]string{"command": command}}
}

type toolFields struct {
	Tool     string `json:"tool_name,omitzero"`
	Input    any    `json:"tool_input,omitzero"`
	Response any    `json:"tool_response,omitzero"`
	ID       string `json:"tool_use_id,omitzero"`
}

type payload struct {
	Session string       `json:"session_id"`
	Cwd     string       `json:"cwd"`
	Prompt  string       `json:"prompt_id,omitzero"`
	Mode    string       `json:"permission_mode"`
	Agent   string       `json:"agent_id,omitzero"`
	Kind    string       `json:"hook_event_name"`
	Calls   []toolFields `json:"tool_calls,omitzero"`
	toolFields
	Error  string `json:"error,omitzero"`
	Reason string `json:"reason,omitzero"`
}

func (c Call) encode(p payload) string {
	p.Session, p.Cwd, p.Prompt, p.Mode, p.Agent = c.Session, c.Cwd, c.Prompt, c.Mode, c.Agent
	if p.Cwd == "" {
		p.Cwd = "/srv/app"
	}
	if p.Mode == "" {
		p.Mode = "default"
	}
	b, err := json.Marshal(p, json.Deterministic(true))
	if err != nil {
		panic(err)
	}
	return string(b)
}

func (c Call) fields(response any) toolFields { return toolFields{c.Tool, c.Input, response, c.ID} }

// Pre returns the PreToolUse payload.
func (c Call) Pre() string {
	return c.encode(payload{Kind: record.PreToolUse, toolFields: c.fields(nil)})
}

// Post returns the PostToolUse payload.
func (c Call) Post(output string) string {
	return c.encode(payload{Kind: record.PostToolUse, toolFields: c.fields(map[string]string{"stdout": output})})
}

// Failure returns the PostToolUseFailure payload.
func (c Call) Failure(text string) string {
	return c.encode(payload{Kind: record.PostToolUseFailure, toolFields: c.fields(nil), Error: text})
}

// Batch returns the PostToolBatch payload.
func (c Call) Batch(text string) string {
	return c.encode(payload{Kind: record.PostToolBatch, Calls: []toolFields{c.fields(text)}})
}

// Interrupt returns the payload that ends the open calls of the call's prompt.
func (c Call) Interrupt(reason string) string {
	return c.encode(payload{Kind: record.Interrupt, Reason: reason})
}

// OK returns the three payloads of a call that succeeds.
func (c Call) OK() []string { return []string{c.Pre(), c.Post("done"), c.Batch("done")} }
