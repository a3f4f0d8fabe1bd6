package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/refusal"
)

// sessionRows selects the sessions that the filter picks, the latest first.
func (p *plan) sessionRows(limit fragment) fragment {
	var picked fragment
	switch {
	case !p.lasting.empty() || !p.rest.empty():
		picked = sql("(log, uid, session) GLOBAL IN (SELECT DISTINCT log, uid, session FROM ?)", p.from(p.since, p.until))
	case p.until < latest: // one that spans the period may have nothing in it
		picked = sql("(log, uid, session) GLOBAL IN (SELECT DISTINCT log, uid, session FROM events ?)", where(p.whose, during(p.since, p.until), ofSenders))
	default:
		picked = sql("last >= ?", instant(p.since))
	}
	return sql("session_rows FINAL ? ORDER BY last DESC, session ?", where(sql("listed"), p.whose, picked), limit)
}

// describe passes took each of some sessions, with the counts of its calls.
func (p *plan) describe(ctx context.Context, limit fragment, row *history.Session, took func() error) error {
	rows, narrow := p.sessionRows(limit), p.visible
	if !limit.empty() {
		var ids []string
		var from uint64
		if err := p.DB.row(ctx, sql("SELECT groupUniqArray(session), min(from_seq) FROM (SELECT session, from_seq FROM ?)", rows), &ids, &from); err != nil || len(ids) == 0 {
			return err
		}
		narrow = and(narrow, sql("seq >= ? AND session IN ?", from, set[string](ids)))
		known := *p // which spares the filter a second search of all history
		known.whose = and(p.whose, sql("session IN ?", set[string](ids)))
		rows = known.sessionRows(limit)
	}
	return p.DB.rows(ctx, sql("SELECT ? FROM (?) ORDER BY last DESC, session", names(jsonNames[history.Session]()), sessionsOf(sql("SELECT * FROM ?", rows), narrow)), fieldsOf(row), took)
}

func (p *plan) sessions(ctx context.Context, out *answer) error {
	var row history.Session
	return p.describe(ctx, out.limit(), &row, out.rows(func() any { return &row }))
}

func (p *plan) timeline(ctx context.Context, out *answer) error {
	if len(out.Filter.Session) != 1 {
		return refusal.Invalid.Errorf("a timeline is of one session")
	}
	var row history.Session
	var found []history.Session
	whole := plan{Reader: p.Reader, since: earliest, until: latest, visible: p.visible, whose: p.whose, listed: isCall}
	if err := whole.describe(ctx, sql("LIMIT 100"), &row, func() error { found = append(found, row); return nil }); err != nil {
		return err
	}
	switch ids := slices.Compact(slices.Sorted(slices.Values(each(found, func(s history.Session) string { return s.Session })))); {
	case len(ids) == 0:
		return refusal.NotFound.Errorf("no session that you can see starts with %q; `tooltrail sessions` lists them", out.Filter.Session[0])
	case len(ids) > 1:
		return refusal.Ambiguous.Errorf("several sessions start with %q, among them %q; give more of the id", out.Filter.Session[0], ids[:min(len(ids), 5)])
	}
	from, to := int64(latest), int64(earliest)
	for _, s := range found {
		from, to = min(from, s.Started.UnixMilli()), max(to, s.Last.UnixMilli()+1)
		if err := out.row(history.TimelineRow{Session: &s}); err != nil {
			return err
		}
	}
	p.since, p.until = max(p.since, from), min(p.until, to) // the index of times is the quickest
	marks, err := p.marks(ctx, out.Filter.Prompt)
	if err != nil {
		return err
	}
	upTo := func(ms int64, seq uint64) error {
		for ; len(marks) > 0 && cmp.Or(cmp.Compare(marks[0].Time.UnixMilli(), ms), cmp.Compare(marks[0].seq, seq)) < 0; marks = marks[1:] {
			if err := out.row(history.Step{Mark: &marks[0].Mark, Parent: marks[0].parent}); err != nil {
				return err
			}
		}
		return nil
	}
	steps := func(rows []CallRow) error {
		patches, err := p.patches(ctx, rows)
		for i := 0; i < len(rows) && err == nil; i++ {
			c := &rows[i]
			step := history.Step{Call: &c.Call, Parent: c.ParentCall, Patch: patches[place{c.Log, c.Seq}], Undescribed: c.Unjudged && !c.Described}
			err = cmp.Or(upTo(c.Time.UnixMilli(), c.Seq), out.row(step))
		}
		return err
	}
	out.Next, err = p.page(ctx, out.Page, func(refs []ref) error {
		for some := range slices.Chunk(refs, 256) { // which bounds their patches
			if err := p.fetchSome(ctx, some, steps); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil || out.Next != "" {
		return err
	}
	return upTo(latest, 0)
}

type placedMark struct {
	history.Mark
	seq    uint64
	parent string
}

// ofCall is call.KeyOf's test, for the two questions that read events.
var ofCall = sql("(kind NOT IN ('PermissionRequest', 'malformed', 'LoggerEcho') AND (tool != '' OR notEmpty(tool_use_id)))")

// marks returns a session's marks in order, with each prompt once.
func (p *plan) marks(ctx context.Context, prompts []string) (marks []placedMark, err error) {
	var m placedMark
	var detail string
	columns, into := jsonNames[history.Mark](), fieldsOf(&m.Mark)
	into[slices.Index(columns, "detail")] = &detail
	columns[slices.Index(columns, "detail")] = "if(kind = '" + record.TranscriptAttachment + "', input, detail)"
	columns[slices.Index(columns, "text")] = "leftUTF8(text, 65536)"
	type prompt struct {
		uid       uint32
		id, agent string
	}
	told := map[prompt]int{} // where in marks, until its other witness comes
	err = p.DB.read(ctx, true, sql("SELECT ?, seq, JSONExtractString(more_facts, 'parent_call') FROM events ? ORDER BY time, seq", names(columns),
		where(p.whose, during(p.since, p.until), startsWith("prompt_id", prompts), ofSenders, sql("(NOT ? OR kind = ?) AND kind NOT IN ?", ofCall, record.TranscriptAttachment, []string{record.LoggerEcho, record.Probe}))),
		append(into, &m.seq, &m.parent), func() error {
			m.Detail, m.User = object([]byte(detail)), cmp.Or(m.User, fmt.Sprint(m.UID))
			key := prompt{m.UID, m.PromptID, m.AgentID}
			if m.Kind == record.UserPromptSubmit || m.Kind == record.TranscriptPrompt {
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
		if marks[i].Kind == record.TranscriptPrompt {
			marks[i].Kind = record.UserPromptSubmit
		}
	}
	return marks, err
}
