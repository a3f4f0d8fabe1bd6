package store

import (
	"context"
	"time"

	"github.com/tooltrail/tooltrail/internal/history"
)

// A plan is a filter in SQL, for one reader.
type plan struct {
	*Reader
	since, until int64
	visible      fragment // the rows, of any table, that the caller may see
	whose        fragment // visible, and of the filter's users, hosts and sessions
	// What the rest asks of a call. lasting holds for every later version of a row that it
	// holds for, so it is asked before the versions are compared, which is far cheaper.
	lasting, rest fragment
	listed        fragment // the rows that are calls, or that the question takes for calls
	few           bool     // it names sessions or ids, so all of history is quickly searched

	settled  *settled
	searched bool // for it
}

var isCall = sql("NOT hidden")

func (r *Reader) plan(ctx context.Context, f history.Filter) (p *plan, err error) {
	p = &plan{Reader: r, since: millis(f.Since, earliest), until: millis(f.Until, latest), few: len(f.Session)+len(f.ID) > 0}
	if p.listed = isCall; len(f.File)+len(f.Read) > 0 {
		p.listed = or(isCall, isAttachment)
	}
	if r.Host != "" {
		p.visible = sql("host = ?", r.Host)
	}
	if r.UID != nil {
		p.visible = and(p.visible, sql("uid = ?", *r.UID))
	}
	p.whose = and(p.visible, isUser(f.User), oneOf("host", f.Host))
	sessions, err := p.isSession(ctx, f.Session)
	if err != nil {
		return nil, err
	}
	p.whose = and(p.whose, sessions)
	texts, err := p.mentions(ctx, f.Grep)
	var flagged fragment
	if len(f.Rule)+len(f.Severity) > 0 {
		flagged = sql("notEmpty(rules)")
	}
	p.lasting = and(oneOf("tool_use_id", f.ID), flagged, holds("rules", f.Rule), holds("severities", f.Severity), holdsSecret("secrets", f.Secret),
		holds("arrayConcat(programs, other_programs)", f.Program), holds("arrayConcat(remotes, other_remotes)", f.Remote), texts, ran(f.Runs))
	p.rest = and(startsWith("prompt_id", f.Prompt), oneOf("agent_id", f.Agent), oneOf("approval", f.Approval), inFolder(f.Cwd), oneOf("login_user", f.Login),
		named("permission_mode", f.Mode), named("tool", f.Tool), named("mcp_server", f.MCP), oneOf("outcome", f.Outcome),
		// A later witness may know better which folder the paths start from.
		touches(f.File, "files_read", "files_written", "files_deleted", "files_staged", "other_read", "other_written"), touches(f.Read, "files_read", "other_read"),
		touches(f.Written, "files_written", "files_deleted", "other_written"), touches(f.Deleted, "files_deleted"), activity(f))
	if len(f.Coverage) > 0 {
		p.rest = and(p.rest, sql("? IN ?", coverageName(p.coverageCode()), f.Coverage))
	}
	if f.Disputed {
		p.rest = and(p.rest, sql("disputed"))
	}
	return p, err
}

// events is the condition on that table. Users do not see the collector's records, even of their own reads.
func (p *plan) events() fragment {
	if p.UID != nil {
		return and(p.whose, ofSenders)
	}
	return p.whose
}

// from returns the wanted calls from one time up to another that meet more conditions, as what follows FROM.
func (p *plan) from(a, b int64, more ...fragment) fragment {
	return sql("call_rows FINAL ? ?", clause("PREWHERE", p.lasting), where(p.listed, p.whose, during(a, b), p.rest, and(more...)))
}

// isSession takes each id for a whole one if a session has it, and else for the start of one.
func (p *plan) isSession(ctx context.Context, ids []string) (fragment, error) {
	const uuidLength, most = 36, 100
	var whole, starts []string
	for _, id := range ids {
		found := []string{id}
		if len(id) < uuidLength {
			err := p.DB.row(ctx, sql("SELECT groupArray(session) FROM (SELECT DISTINCT session FROM session_rows ? ORDER BY session LIMIT ?)",
				where(p.whose, sql("startsWith(session, ?)", id)), most), &found)
			if err != nil {
				return fragment{}, err
			}
		}
		switch {
		case len(found) > 0 && found[0] == id:
			whole = append(whole, id)
		case len(found) > 0 && len(found) < most:
			whole = append(whole, found...)
		default:
			starts = append(starts, id)
		}
	}
	return or(oneOf("session", whole), startsWith("session", starts)), nil
}

// mentions also searches the events of the few calls whose inputs are too long for their rows.
func (p *plan) mentions(ctx context.Context, texts []string) (fragment, error) {
	if len(texts) == 0 {
		return fragment{}, nil
	}
	var log string
	var seqs []uint64
	long := map[string][]uint64{}
	err := p.DB.rows(ctx, sql("SELECT log, seqs FROM call_rows ?", where(sql("overflow"), p.whose)), []any{&log, &seqs}, func() error {
		long[log] = append(long[log], seqs...)
		return nil
	})
	either := []fragment{mentions(texts)}
	for log, all := range long {
		var found []uint64
		if err == nil {
			err = p.DB.read(ctx, true, sql("SELECT groupArray(seq) FROM events ?", where(sql("log = ? AND seq IN ?", log, set[uint64](all)), spelledIn("input", texts))), []any{&found}, func() error { return nil })
		}
		if len(found) > 0 {
			either = append(either, sql("overflow AND log = ? AND arrayExists(s -> s IN ?, seqs)", log, set[uint64](found)))
		}
	}
	return or(either...), err
}

// A walk cuts a plan's time into stretches that grow, from its end or from its start, so that
// a short list costs by its length and not by the size of the store.
type walk struct {
	forward  bool
	from, to int64 // what is left
	span     int64
}

func (p *plan) walk(forward bool) *walk {
	if p.few {
		return &walk{forward, p.since, p.until, latest - earliest}
	}
	return &walk{forward, p.since, p.until, (24 * time.Hour).Milliseconds()}
}

// look returns the stretch to search next.
func (w *walk) look() (a, b int64) {
	const year = 365 * 24 * 3600 * 1000
	now := time.Now().UnixMilli()
	switch {
	case w.span > year, w.forward && w.from+w.span > now:
		return w.from, w.to
	case w.forward:
		return w.from, min(w.to, w.from+w.span)
	}
	return max(w.from, min(w.to, now)-w.span), w.to
}

// pass leaves the stretch behind, and makes the next so many times as long.
func (w *walk) pass(a, b, growth int64) {
	if w.span = min(w.span*growth, latest-earliest); w.forward {
		w.from = b
	} else {
		w.to = a
	}
}
