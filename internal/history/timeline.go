package history

import (
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/call"
)

// A Timeline is what happened in a session.
type Timeline struct {
	Sessions []Session // more than one if several users chose the same id
	Steps    []Step    // in order of time, but with a subagent's under the call that started it
}

// A Step is a call or a mark.
type Step struct {
	Depth  int        `json:"depth,omitzero"` // 0, or how deep in subagents
	Call   *call.Call `json:"call,omitzero"`
	Mark   *Mark      `json:"mark,omitzero"`
	Parent string     `json:"parent,omitzero"` // the call that started its subagent, where a witness says so

	Patch       jsontext.Value `json:"patch,omitzero"`       // for the call's Diff
	Undescribed bool           `json:"undescribed,omitzero"` // it is a command of which 0.1.0 kept too little to tell its changes
}

// A Mark is an event of a session that is no call: its start, a prompt, an interrupt.
type Mark struct {
	Time           time.Time      `json:"time"`
	Kind           string         `json:"kind"` // the hook event's name; any prompt is a UserPromptSubmit
	Host           string         `json:"host"`
	UID            uint32         `json:"uid"`
	User           string         `json:"user"`
	Session        string         `json:"session"`
	PromptID       string         `json:"prompt_id"`
	AgentID        string         `json:"agent_id"`
	AgentType      string         `json:"agent_type"`
	Tool           string         `json:"tool"` // that a PermissionRequest asks about
	PermissionMode string         `json:"permission_mode"`
	Error          string         `json:"error"`
	Text           string         `json:"text"` // empty unless prompts are captured
	TextBytes      uint32         `json:"text_bytes"`
	Detail         jsontext.Value `json:"detail"`
}

// UnknownParent is the kind of the mark that heads the steps of a subagent that no call is known to have started.
const UnknownParent = "UnknownParent"

// A TimelineRow is a row of the answer: a session, or a step.
type TimelineRow struct {
	Session *Session `json:"session,omitzero"`
	Step
}

// Timeline returns the one session that the filter's Session names, or starts to.
// The rest of the filter picks among its calls, and limit (0 for all) keeps the
// first of them. No such session is the refusal NotFound, and several are Ambiguous.
func (c Client) Timeline(ctx context.Context, f Filter, limit int) (t Timeline, end End, err error) {
	end, err = stream(ctx, c, Question{Topic: OfTimeline, Filter: f, Page: Page{Limit: limit, OldestFirst: true}}, func(row TimelineRow) error {
		if row.Session != nil {
			t.Sessions = append(t.Sessions, *row.Session)
		} else {
			t.Steps = append(t.Steps, row.Step)
		}
		return nil
	})
	t.Steps = nest(t.Steps)
	return t, end, err
}

type agent struct {
	uid uint32
	id  string
}

// mark returns a mark at the step's time, of its agent.
func (s Step) mark() Mark {
	if c := s.Call; c != nil {
		return Mark{Time: c.Time, Host: c.Host, UID: c.UID, User: c.User, Session: c.Session, AgentID: c.AgentID, AgentType: c.AgentType}
	}
	m := s.Mark
	return Mark{Time: m.Time, Host: m.Host, UID: m.UID, User: m.User, Session: m.Session, AgentID: m.AgentID, AgentType: m.AgentType}
}

// nest moves each subagent's steps to follow the call that started it, or else
// a mark that says that this is not known. No step stands under another agent.
func nest(steps []Step) []Step {
	of, byID, parent := map[agent][]int{}, map[agent]int{}, map[agent]int{}
	for i, s := range steps {
		m := s.mark()
		of[agent{m.UID, m.AgentID}] = append(of[agent{m.UID, m.AgentID}], i)
		if s.Call == nil {
			continue
		}
		byID[agent{m.UID, s.Call.ToolUseID}] = i
		if _, known := parent[agent{m.UID, s.Call.SpawnedAgent}]; !known && s.Call.SpawnedAgent != "" {
			parent[agent{m.UID, s.Call.SpawnedAgent}] = i
		}
	}
	started := map[int][]agent{}
	for _, s := range steps {
		m := s.mark()
		a := agent{m.UID, m.AgentID}
		if _, known := parent[a]; !known && s.Parent != "" && a.id != "" {
			if i, ok := byID[agent{m.UID, s.Parent}]; ok {
				parent[a] = i
			}
		}
		if i, known := parent[a]; known && !slices.Contains(started[i], a) {
			started[i] = append(started[i], a)
		}
	}
	nested, placed := make([]Step, 0, len(steps)), make([]bool, len(steps))
	var place func(indexes []int, depth int)
	place = func(indexes []int, depth int) {
		for _, i := range indexes {
			if s := steps[i]; !placed[i] {
				s.Depth, placed[i] = min(depth, 8), true
				nested = append(nested, s)
				for _, a := range started[i] {
					place(of[a], depth+1)
				}
			}
		}
	}
	for _, lastResort := range []bool{false, true} { // for agents that claim to have started each other
		for i, s := range steps {
			m := s.mark()
			_, known := parent[agent{m.UID, m.AgentID}]
			switch {
			case placed[i], known && !lastResort:
			case m.AgentID == "":
				place([]int{i}, 0)
			default:
				m.Kind, m.Detail = UnknownParent, []byte("{}")
				nested = append(nested, Step{Mark: &m})
				place(of[agent{m.UID, m.AgentID}], 1)
			}
		}
	}
	return nested
}
