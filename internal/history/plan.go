package history

import (
	"cmp"
	"context"
	"slices"

	"github.com/tooltrail/tooltrail/internal/event"
)

// A plan is a filter in SQL.
type plan struct {
	since, until int64
	visible      string // the events that the caller may see
	whose        string // visible, and of the filter's users, hosts and sessions
	lead         string // some event of each wanted call meets this, so it finds the candidates
	rest         string // what is left to ask of a candidate's row
	few          bool   // it names sessions, so all of history is quickly searched
	coverage     bool   // the calls' rows need that column
}

func (s *Store) plan(ctx context.Context, f Filter) (*plan, error) {
	p := &plan{since: millis(f.Since, earliest), until: millis(f.Until, latest), visible: s.visible(), few: len(f.Session)+len(f.ID) > 0}
	p.whose = and(p.visible, isUser(f.User), oneOf("host", f.Host))
	sessions, err := s.isSession(ctx, p.whose, f.Session)
	if err != nil {
		return nil, err
	}
	p.whose = and(p.whose, sessions)
	p.lead = and(
		holds("programs", f.Program), holds("remotes", f.Remote), named("mcp_server", f.MCP),
		holds("rules", f.Rule), holds("severities", f.Severity),
		touches(f.File, "files_read", "files_written"), touches(f.Read, "files_read"), touches(f.Written, "files_written"),
		mentions(f.Grep),
	)
	// These read the same of a call's row and of the event that gave it the value.
	// The rarest come first.
	for _, condition := range []string{
		oneOf("tool_use_id", f.ID), holdsSecret("secrets", f.Secret), startsWith("prompt_id", f.Prompt), oneOf("agent_id", f.Agent),
		oneOf("approval", f.Approval), inFolder(f.Cwd), oneOf("login_user", f.Login), named("permission_mode", f.Mode), named("tool", f.Tool),
	} {
		p.lead, p.rest = cmp.Or(p.lead, condition), and(p.rest, condition)
	}
	p.rest = and(p.rest, oneOf("outcome", f.Outcome), oneOf("coverage", f.Coverage))
	if only(f.Outcome, event.Failed, event.Invalid) {
		p.lead = cmp.Or(p.lead, oneOf("outcome", f.Outcome))
	}
	if only(f.Coverage, Missed, Backfill, Shell, Waiting) {
		p.lead = cmp.Or(p.lead, "route = 'transcript' AND NOT repeated")
	}
	p.coverage = len(f.Coverage) > 0
	if f.Disputed {
		p.rest = and(p.rest, "disputed")
	}
	return p, nil
}

func only(values []string, allowed ...string) bool {
	return len(values) > 0 && !slices.ContainsFunc(values, func(v string) bool { return !slices.Contains(allowed, v) })
}

// isSession takes each id for a whole one if a session has it, and else for the start of one.
func (s *Store) isSession(ctx context.Context, whose string, ids []string) (string, error) {
	const uuidLength = 36
	whole := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return len(id) < uuidLength })
	if len(whole) < len(ids) {
		var found []string
		if err := s.row(ctx, "SELECT groupUniqArray(session) FROM events"+where(whose, oneOf("session", ids)), &found); err != nil {
			return "", err
		}
		whole = append(whole, found...)
	}
	starts := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return slices.Contains(whole, id) })
	return or(oneOf("session", whole), startsWith("session", starts)), nil
}
