package history

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/event"
	"github.com/tooltrail/tooltrail/sinks/clickhouse"
)

// A Timeline is what happened in a session.
type Timeline struct {
	Sessions []Session // more than one if several users chose the same id
	Steps    []Step    // in order of time, but with a subagent's under the call that started it
}

// A Step is a call or a mark.
type Step struct {
	Depth int   `json:"depth,omitzero"` // 0, or how deep in subagents
	Call  *Call `json:"call,omitzero"`
	Mark  *Mark `json:"mark,omitzero"`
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

type timelineRow struct {
	Session *Session `json:"session,omitzero"`
	Step
}

// Timeline returns the one session that the filter's Session names, or starts to.
// The rest of the filter picks among its calls, and limit (0 for all) keeps the
// first of them. No such session is an *api.Error with status 404; several, 409.
func (c Client) Timeline(ctx context.Context, f Filter, limit int) (t Timeline, end End, err error) {
	end, err = stream(ctx, c, Question{Topic: topicTimeline, Filter: f, Page: Page{Limit: limit, OldestFirst: true}}, func(row timelineRow) error {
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

// nest moves each subagent's steps to follow the call that started it. Those of a
// subagent that no call is known to have started stay where they are.
func nest(steps []Step) []Step {
	type agent struct {
		uid uint32
		id  string
	}
	agentOf := func(s Step) agent {
		if s.Call != nil {
			return agent{s.Call.UID, s.Call.AgentID}
		}
		return agent{s.Mark.UID, s.Mark.AgentID}
	}
	of, spawned := map[agent][]int{}, map[agent]bool{}
	for i, s := range steps {
		of[agentOf(s)] = append(of[agentOf(s)], i)
		if s.Call != nil && s.Call.SpawnedAgent != "" {
			spawned[agent{s.Call.UID, s.Call.SpawnedAgent}] = true
		}
	}
	nested, placed := make([]Step, 0, len(steps)), make([]bool, len(steps))
	var place func(i, depth int)
	place = func(i, depth int) {
		if placed[i] {
			return
		}
		s := steps[i]
		s.Depth, placed[i] = min(depth, 8), true
		if nested = append(nested, s); s.Call != nil && s.Call.SpawnedAgent != "" {
			for _, child := range of[agent{s.Call.UID, s.Call.SpawnedAgent}] {
				place(child, depth+1)
			}
		}
	}
	for i, s := range steps {
		if a := agentOf(s); !spawned[a] {
			place(i, min(len(a.id), 1))
		}
	}
	for i := range steps { // agents that claim to have started each other
		place(i, 1)
	}
	return nested
}

func (s *Store) timeline(ctx context.Context, q Question, out *answer) error {
	if len(q.Filter.Session) != 1 {
		return badRequest(fmt.Errorf("a timeline is of one session"))
	}
	p, err := s.plan(ctx, q.Filter)
	if err != nil {
		return err
	}
	found, err := s.findSessions(ctx, &plan{since: earliest, until: latest, whose: p.whose, few: true}, 100)
	if err != nil {
		return err
	}
	switch ids := slices.Compact(slices.Sorted(slices.Values(each(found, func(o owned) string { return o.session })))); {
	case len(ids) == 0:
		return api.Errorf(http.StatusNotFound, "no session that you can see starts with %q; `tooltrail sessions` lists them", q.Filter.Session[0])
	case len(ids) > 1:
		return api.Errorf(http.StatusConflict, "several sessions start with %q, among them %q; give more of the id", q.Filter.Session[0], ids[:min(len(ids), 5)])
	}
	from, to := int64(latest), int64(earliest)
	err = s.describe(ctx, found, func(row Session) error {
		from, to = min(from, row.Started.UnixMilli()), max(to, row.Last.UnixMilli()+1)
		return out.row(timelineRow{Session: &row})
	})
	if err != nil {
		return err
	}
	p.visible = and(p.visible, during(from, to)) // the index of times is the quickest
	p.whose = and(p.whose, during(from, to), "session = "+lit(found[0].session))
	marks, err := s.marks(ctx, p, q.Filter.Prompt)
	if err != nil {
		return err
	}
	upTo := func(ms int64, seq uint64) error {
		for ; len(marks) > 0 && cmp.Or(cmp.Compare(marks[0].Time.UnixMilli(), ms), cmp.Compare(marks[0].seq, seq)) < 0; marks = marks[1:] {
			if err := out.row(Step{Mark: &marks[0].Mark}); err != nil {
				return err
			}
		}
		return nil
	}
	out.Next, err = s.page(ctx, p, q.Page, func(refs []ref) error {
		return s.fetch(ctx, refs, func(r ref, c *Call) error { return cmp.Or(upTo(r.time, r.seqs[0]), out.row(Step{Call: c})) })
	})
	if err != nil || out.Next != "" {
		return err
	}
	return upTo(latest, 0)
}

type placedMark struct {
	Mark
	seq uint64
}

// marks returns a session's marks in order, with each prompt once.
func (s *Store) marks(ctx context.Context, p *plan, prompts []string) (marks []placedMark, err error) {
	var m placedMark
	var detail string
	columns, into := columnsOf(&m.Mark)
	into[slices.Index(columns, "detail")] = &detail
	columns[slices.Index(columns, "text")] = "leftUTF8(text, 65536)"
	type prompt struct {
		uid       uint32
		id, agent string
	}
	told := map[prompt]int{} // where in marks, until its other witness comes
	err = s.rows(ctx, "SELECT "+strings.Join(columns, ", ")+", seq FROM events"+
		where(p.whose, during(p.since, p.until), startsWith("prompt_id", prompts), clickhouse.OfSession, "NOT "+clickhouse.OfCall, "kind != 'LoggerEcho'")+
		"ORDER BY time, seq", append(into, &m.seq), func() error {
		m.Detail, m.User = object(detail), cmp.Or(m.User, fmt.Sprint(m.UID))
		key := prompt{m.UID, m.PromptID, m.AgentID}
		if m.Kind == event.UserPromptSubmit || m.Kind == event.TranscriptPrompt {
			if i, ok := told[key]; ok && m.PromptID != "" && marks[i].Kind != m.Kind {
				marks[i].Text = cmp.Or(marks[i].Text, m.Text)
				delete(told, key)
				return nil
			}
			told[key] = len(marks)
		}
		marks = append(marks, m)
		return nil
	})
	for i := range marks {
		if marks[i].Kind == event.TranscriptPrompt {
			marks[i].Kind = event.UserPromptSubmit
		}
	}
	return marks, err
}
