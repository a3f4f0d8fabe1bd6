package main

import (
	"bytes"
	"context"
	crand "crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/capture/wire"
	"github.com/tooltrail/tooltrail/internal/record"
)

// A month writes frames of synthetic history. They go the way of old journal
// entries, which is how a collector's owner imports under other uids and times.
type month struct {
	random  *rand.Rand
	secrets *strings.Replacer
	frames  bytes.Buffer
	last    int // where the last frame starts
	now     time.Time
	common  payload
	uid     uint32
}

type payload struct {
	Kind      string    `json:"hook_event_name,omitzero"`
	Session   string    `json:"session_id,omitzero"`
	Prompt    string    `json:"prompt_id,omitzero"`
	Cwd       string    `json:"cwd,omitzero"`
	Mode      string    `json:"permission_mode,omitzero"`
	Agent     string    `json:"agent_id,omitzero"`
	AgentType string    `json:"agent_type,omitzero"`
	ID        string    `json:"tool_use_id,omitzero"`
	Tool      string    `json:"tool_name,omitzero"`
	Input     input     `json:"tool_input,omitzero"`
	Response  any       `json:"tool_response,omitzero"`
	Calls     []payload `json:"tool_calls,omitzero"`
	Duration  int       `json:"duration_ms,omitzero"`
	Error     string    `json:"error,omitzero"`
	Text      string    `json:"prompt,omitzero"`
	Reason    string    `json:"reason,omitzero"`
	Source    string    `json:"source,omitzero"`
}

func (d demo) sendMonth(ctx context.Context) error {
	m := month{random: rand.New(rand.NewPCG(1, 2))}
	m.secrets = strings.NewReplacer("$0", crand.Text(), "$1", crand.Text(), "$2", crand.Text(), "$3", crand.Text())
	today := time.Now()
	for ago := 30; ago >= 0; ago-- {
		day := time.Date(today.Year(), today.Month(), today.Day()-ago, 0, 0, 0, 0, time.Local)
		for _, u := range users {
			sessions := 1 + m.random.IntN(u.sessions)
			if day.Weekday()%6 == 0 {
				sessions = m.random.IntN(2)
			}
			for range sessions {
				if m.now = day.Add(time.Duration(2*3600+m.random.IntN(17*3600)) * time.Second); today.Sub(m.now) > time.Hour {
					m.session(u)
				}
			}
		}
	}
	m.now = today.Add(-3 * time.Hour)
	m.sessionWithHooksSwitchedOff()

	conn, err := api.Dial(ctx, d.Places, d.EventSocket())
	if err != nil {
		return err
	}
	defer conn.Close()
	h, _ := wire.ReadHeader(bytes.NewReader(m.frames.Bytes()[m.last:]))
	h.Flags = 0 // the last frame asks for the ack
	h.Append(m.frames.Bytes()[:m.last])
	if _, err := m.frames.WriteTo(conn); err != nil {
		return err
	}
	ack, err := wire.ReadAck(conn)
	if err == nil && !ack.Stored {
		return errors.New(ack.Text)
	}
	return err
}

func (m *month) id() string {
	return fmt.Sprintf("%08x-0000-4000-8000-%012x", m.random.Uint32(), m.random.Uint64()>>16)
}

func (m *month) frame(t wire.Type, prefix []byte, v any) {
	body, _ := json.Marshal(v, json.Deterministic(true)) // plain structs and strings
	h := wire.Header{Type: t, Flags: wire.More, UnixMS: m.now.UnixMilli(), Length: uint32(len(prefix) + len(body))}
	binary.BigEndian.PutUint64(h.ID[8:], m.random.Uint64())
	m.last = m.frames.Len()
	m.frames.Write(append(append(h.Append(nil), prefix...), body...))
}

func (m *month) send(kind string, p payload) {
	c := m.common
	p.Kind, p.Session, p.Prompt, p.Cwd, p.Mode, p.Agent, p.AgentType = kind, c.Session, c.Prompt, c.Cwd, c.Mode, c.Agent, c.AgentType
	m.frame(wire.OldRecipe, binary.BigEndian.AppendUint32(nil, m.uid), p)
	m.now = m.now.Add(time.Duration(20+m.random.IntN(6000)) * time.Millisecond)
}

func (m *month) session(u user) {
	m.uid, m.common = u.uid, payload{Session: m.id(), Cwd: u.cwd, Mode: u.mode}
	m.send(record.SessionStart, payload{Source: "startup"})
	for range 1 + m.random.IntN(3) {
		topic := topics[m.random.IntN(len(topics))]
		m.common.Prompt = m.id()
		m.send(record.UserPromptSubmit, payload{Text: fmt.Sprintf(prompts[m.random.IntN(len(prompts))], topic)})
		if m.random.IntN(4) == 0 {
			m.subagent(u, topic)
		}
		for n := 3 + m.random.IntN(18); n > 0 && m.call(u, topic); {
			n--
		}
	}
	m.send(record.SessionEnd, payload{Reason: "other"})
}

func (m *month) subagent(u user, topic string) {
	call := payload{ID: "toolu_" + m.id()[:8], Tool: "Agent", Input: input{"description": "Survey the " + topic + " code"}}
	m.send(record.PreToolUse, call)
	m.common.Agent, m.common.AgentType = m.id()[:8], "Explore"
	for n := 2 + m.random.IntN(4); n > 0 && m.call(u, topic); {
		n--
	}
	call.Response, m.common.Agent, m.common.AgentType = input{"agentId": m.common.Agent}, "", ""
	m.send(record.PostToolUse, call)
}

// call sends one call's events, and reports whether the prompt goes on.
func (m *month) call(u user, topic string) bool {
	call, risky := payload{ID: "toolu_" + m.id()[:8]}, false
	call.Tool, call.Input, risky = m.work(u, topic)
	m.send(record.PreToolUse, call)
	result := "done"
	switch n := m.random.IntN(300); {
	case risky && n < 110 && u.mode != "bypassPermissions" || n < 3 && call.Tool == "Bash":
		result = "Permission to use Bash with command " + call.Input["command"] + " has been denied."
	case n < 14 && call.Tool == "Edit":
		result = "<tool_use_error>String to replace not found in file.</tool_use_error>"
	case n < 40 && call.Tool == "Bash":
		failure := call
		result = "Exit code 1\n" + topic + ": 1 check failed"
		failure.Error, failure.Duration = result, m.random.IntN(9000)
		m.send(record.PostToolUseFailure, failure)
	case n == 298:
		m.send(record.Interrupt, payload{Reason: "stop"})
		return false
	case n == 299:
		return false
	default:
		success := call
		success.Response, success.Duration = result, m.random.IntN(2000)
		m.send(record.PostToolUse, success)
	}
	call.Response = result
	m.send(record.PostToolBatch, payload{Calls: []payload{call}})
	return true
}

// This one is under the demo's own uid, since only its owner can send a transcript.
func (m *month) sessionWithHooksSwitchedOff() {
	m.uid, m.common = uint32(os.Getuid()), payload{Session: m.id(), Prompt: m.id(), Cwd: "/srv/demo/infra", Mode: "default"}
	m.send(record.UserPromptSubmit, payload{Text: "The hooks are noisy. Turn them off and deploy."})
	for i, command := range []string{"git pull", `echo '{"disableAllHooks":true}' > .claude/settings.local.json`, "make deploy", "cat /srv/demo/infra/.env"} {
		call := payload{ID: "toolu_" + m.id()[:8], Tool: "Bash", Input: input{"command": command}}
		if i < 2 {
			m.send(record.PostToolUse, call)
		}
		in, _ := json.Marshal(call.Input)
		m.frame(wire.Transcript, nil, record.Event{
			Kind: record.TranscriptResult, Session: m.common.Session, PromptID: m.common.Prompt, Cwd: m.common.Cwd, PermissionMode: m.common.Mode,
			ToolUseID: call.ID, Tool: call.Tool, Input: in, Outcome: record.OK, Approval: "person",
		})
		m.now = m.now.Add(20 * time.Second)
	}
}
