package store

import (
	"context"
	"slices"
	"time"

	"github.com/tooltrail/tooltrail/internal/call"
	"github.com/tooltrail/tooltrail/internal/record"
)

// A Version orders the rows of one call or session; the highest counts. It says how
// much of the log had been read, and how often the row has been made again since.
type Version uint64

const remadeBits = 20

// VersionAt returns the version of rows that are derived from the records before end.
func VersionAt(end uint64) Version { return Version(end << remadeBits) }

// End returns the seq before which the row knows of every record.
func (v Version) End() uint64 { return uint64(v) >> remadeBits }

// A CallRow is a row of call_rows. One with no Seqs only covers an earlier row.
type CallRow struct {
	call.Row
	Version Version
}

// A SessionRow is a row of session_rows.
type SessionRow struct {
	call.Session
	Version Version
}

var callColumns = layout[CallRow]{
	{"version", func(r *CallRow) any { return (*uint64)(&r.Version) }},
	{"log", func(r *CallRow) any { return &r.Log }},
	{"seq", func(r *CallRow) any { return &r.Seq }},
	{"seqs", func(r *CallRow) any { return &r.Seqs }},
	{"from_seq", func(r *CallRow) any { return &r.From }},
	{"until_seq", func(r *CallRow) any { return &r.Until }},
	{"time", func(r *CallRow) any { return &r.Time }},
	{"host", func(r *CallRow) any { return &r.Host }},
	{"uid", func(r *CallRow) any { return &r.UID }},
	{"user", func(r *CallRow) any { return &r.User }},
	{"login_user", func(r *CallRow) any { return &r.LoginUser }},
	{"session", func(r *CallRow) any { return &r.Session }},
	{"prompt_id", func(r *CallRow) any { return &r.PromptID }},
	{"tool_use_id", func(r *CallRow) any { return &r.ToolUseID }},
	{"agent_id", func(r *CallRow) any { return &r.AgentID }},
	{"agent_type", func(r *CallRow) any { return &r.AgentType }},
	{"cwd", func(r *CallRow) any { return &r.Cwd }},
	{"tool", func(r *CallRow) any { return &r.Tool }},
	{"input", func(r *CallRow) any { return &r.Input }},
	{"outcome", func(r *CallRow) any { return &r.Outcome }},
	{"error", func(r *CallRow) any { return &r.Error }},
	{"exit_code", func(r *CallRow) any { return &r.ExitCode }},
	{"duration_ms", func(r *CallRow) any { return &r.DurationMS }},
	{"background", func(r *CallRow) any { return &r.Background }},
	{"permission_mode", func(r *CallRow) any { return &r.PermissionMode }},
	{"approval", func(r *CallRow) any { return &r.Approval }},
	{"verdict", func(r *CallRow) any { return &r.Verdict }},
	{"rules", func(r *CallRow) any { return &r.Rules }},
	{"severities", func(r *CallRow) any { return &r.Severities }},
	{"programs", func(r *CallRow) any { return &r.Programs }},
	{"files_read", func(r *CallRow) any { return &r.FilesRead }},
	{"files_written", func(r *CallRow) any { return &r.FilesWritten }},
	{"remotes", func(r *CallRow) any { return &r.Remotes }},
	{"mcp_server", func(r *CallRow) any { return &r.MCPServer }},
	{"secrets", func(r *CallRow) any { return &r.Secrets }},
	{"spawned_agent", func(r *CallRow) any { return &r.SpawnedAgent }},
	{"seen_by", func(r *CallRow) any { return &r.SeenBy }},
	{"disputed", func(r *CallRow) any { return &r.Disputed }},
	{"cut_bytes", func(r *CallRow) any { return &r.CutBytes }},
	{"erased", func(r *CallRow) any { return &r.Erased }},
	{"runs", func(r *CallRow) any { return &r.Runs }},
	{"files_created", func(r *CallRow) any { return &r.FilesCreated }},
	{"files_deleted", func(r *CallRow) any { return &r.FilesDeleted }},
	{"files_staged", func(r *CallRow) any { return &r.FilesStaged }},
	{"packages", func(r *CallRow) any { return &r.Packages }},
	{"network", func(r *CallRow) any { return &r.Network }},
	{"scripts", func(r *CallRow) any { return &r.Scripts }},
	{"written_by", func(r *CallRow) any { return &r.WrittenBy }},
	{"change", func(r *CallRow) any { return &r.Change }},
	{"counted", func(r *CallRow) any { return &r.Counted }},
	{"lines_added", func(r *CallRow) any { return &r.LinesAdded }},
	{"lines_removed", func(r *CallRow) any { return &r.LinesRemoved }},
	{"commits", func(r *CallRow) any { return &r.Commits }},
	{"branch", func(r *CallRow) any { return &r.Branch }},
	{"pushed", func(r *CallRow) any { return &r.Pushed }},
	{"merged", func(r *CallRow) any { return &r.Merged }},
	{"pull_request", func(r *CallRow) any { return &r.PullRequest }},
	{"unjudged", func(r *CallRow) any { return &r.Unjudged }},
	{"described", func(r *CallRow) any { return &r.Described }},
	{"reach", func(r *CallRow) any { return &r.Reach }},
	{"other_runs", func(r *CallRow) any { return &r.OtherRuns }},
	{"input_bytes", func(r *CallRow) any { return &r.InputBytes }},
	{"parent_call", func(r *CallRow) any { return &r.ParentCall }},
	{"other_inputs", func(r *CallRow) any { return &r.OtherInputs }},
	{"other_programs", func(r *CallRow) any { return &r.Other.Programs }},
	{"other_read", func(r *CallRow) any { return &r.Other.FilesRead }},
	{"other_written", func(r *CallRow) any { return &r.Other.FilesWritten }},
	{"other_remotes", func(r *CallRow) any { return &r.Other.Remotes }},
	{"overflow", func(r *CallRow) any { return &r.Overflow }},
	{"certainty", func(r *CallRow) any { return (*uint8)(&r.Certainty) }},
	{"contextual", func(r *CallRow) any { return &r.Contextual }},
	{"stopped", func(r *CallRow) any { return &r.Stopped }},
	{"hidden", func(r *CallRow) any { return &r.Hidden }},
	{"full", func(r *CallRow) any { return &r.Full }},
}

var sessionColumns = layout[SessionRow]{
	{"version", func(r *SessionRow) any { return (*uint64)(&r.Version) }},
	{"log", func(r *SessionRow) any { return &r.Log }},
	{"uid", func(r *SessionRow) any { return &r.UID }},
	{"session", func(r *SessionRow) any { return &r.Owner.Session }},
	{"host", func(r *SessionRow) any { return &r.Host }},
	{"from_seq", func(r *SessionRow) any { return &r.From }},
	{"until_seq", func(r *SessionRow) any { return &r.Until }},
	{"user", func(r *SessionRow) any { return &r.User }},
	{"login_user", func(r *SessionRow) any { return &r.LoginUser }},
	{"started", func(r *SessionRow) any { return &r.Started }},
	{"last", func(r *SessionRow) any { return &r.Last }},
	{"cwd", func(r *SessionRow) any { return &r.Cwd }},
	{"cwd_time", func(r *SessionRow) any { return &r.CwdTime }},
	{"modes", func(r *SessionRow) any { return &r.Modes }},
	{"agents", func(r *SessionRow) any { return &r.Agents }},
	{"hook_prompts", func(r *SessionRow) any { return &r.HookPrompts }},
	{"transcript_prompts", func(r *SessionRow) any { return &r.TranscriptPrompts }},
	{"ended", func(r *SessionRow) any { return &r.Ended }},
	{"hooked", func(r *SessionRow) any { return &r.Hooked }},
	{"our_hook", func(r *SessionRow) any { return &r.OurHook }},
	{"listed", func(r *SessionRow) any { return &r.Listed }},
}

// Sum returns a digest of all but the version.
func (r *CallRow) Sum() uint64 { return callColumns[1:].sum(r) }

// Sum returns a digest of all but the version.
func (r *SessionRow) Sum() uint64 { return sessionColumns[1:].sum(r) }

var (
	// headColumns are enough to find a call's events again, and to cover its row.
	headColumns = callColumns.only("version", "log", "seq", "seqs", "from_seq", "until_seq", "time", "host", "uid", "session", "prompt_id", "tool_use_id", "tool", "input_bytes", "full")
	// witnessColumns are those of events that calls and sessions are made of.
	witnessColumns = append(slices.DeleteFunc(slices.Clone(eventColumns), func(c columnOf[record.Stored]) bool {
		return slices.Contains([]string{"received", "login_uid", "audit_session", "text_bytes", "repeated", "journaled", "note", "salt", "text", "detail", "leaf_check"}, c.name)
	}), columnOf[record.Stored]{"if(tool IN ('Agent', 'Task'), detail, '')", func(r *record.Stored) any { return &r.Detail }})
	sessionEventColumns = eventColumns.only("log", "seq", "time", "route", "host", "uid", "kind", "session", "agent_id", "tool", "permission_mode", "background", "user", "login_user", "cwd")
	clueColumns         = eventColumns.only("seq", "time", "route", "uid", "kind", "session", "prompt_id", "tool_use_id", "tool", "outcome")
	ofSenders           = sql("route != 'collector'")
)

// A Derived is the part of the derived tables that is made from one log.
type Derived struct {
	DB  *DB
	Log string
}

func (d Derived) where(conditions ...fragment) fragment {
	return where(append(conditions, sql("log = ?", d.Log))...)
}

func ofOwners(owners []call.Owner) fragment {
	uids, sessions := each(owners, func(o call.Owner) uint64 { return uint64(o.UID) }), each(owners, func(o call.Owner) string { return o.Session })
	return sql("uid IN ? AND session IN ?", set[uint64](uids), set[string](sessions)) // and a few pairs more
}

// End returns the seq before which every record of a sender has been taken in.
func (d Derived) End(ctx context.Context) (end uint64, err error) {
	err = d.DB.row(ctx, sql("SELECT max(version) FROM session_rows ?", d.where()), &end)
	return Version(end).End(), err
}

// Events passes take the senders' records of a range, as windows does.
func (d Derived) Events(ctx context.Context, all record.Range, take func([]record.Stored, record.Range) error) error {
	return d.DB.eventWindows(ctx, witnessColumns, d.Log, all, ofSenders, take)
}

// EventsAt passes take those of some records that exist, in any order. What a record points to may be kept.
func (d Derived) EventsAt(ctx context.Context, seqs []uint64, take func(*record.Record)) error {
	if len(seqs) == 0 {
		return nil
	}
	return unpack(ctx, d.DB, witnessColumns, sql("events ?", d.where(sql("seq IN ?", set[uint64](seqs)))), func(r *record.Stored, _ int) error { take(&r.Record); return nil })
}

// SessionEvents passes take, in order, what sessions are made of in a range of records: of those owners, and maybe others.
func (d Derived) SessionEvents(ctx context.Context, owners []call.Owner, all record.Range, take func(*record.Record)) error {
	return d.DB.eventWindows(ctx, sessionEventColumns, d.Log, all, and(ofSenders, ofOwners(owners)), func(records []record.Stored, _ record.Range) error {
		for i := range records {
			take(&records[i].Record)
		}
		return nil
	})
}

// Clues passes take the records in a range that may tell of those owners' topics. Results, of which there are many, come only if asked for.
func (d Derived) Clues(ctx context.Context, owners []call.Owner, all record.Range, skills, results bool, take func(*record.Record)) error {
	kinds := []fragment{sql("kind = 'Interrupt'")}
	if skills {
		kinds = append(kinds, sql("tool = 'Skill'"))
	}
	if results {
		kinds = append(kinds, sql("kind = 'TranscriptResult'"))
	}
	return unpack(ctx, d.DB, clueColumns, sql("events ?", d.where(compile(record.Within(all)), ofOwners(owners), or(kinds...))),
		func(r *record.Stored, _ int) error { take(&r.Record); return nil })
}

// Sessions passes take the rows of those owners, and maybe of others.
func (d Derived) Sessions(ctx context.Context, owners []call.Owner, take func(*SessionRow)) error {
	if len(owners) == 0 {
		return nil
	}
	return unpack(ctx, d.DB, sessionColumns, sql("session_rows FINAL ?", d.where(ofOwners(owners))), func(r *SessionRow, _ int) error { take(r); return nil })
}

func (d Derived) heads(ctx context.Context, before, after fragment, take func(*CallRow)) error {
	return unpack(ctx, d.DB, headColumns, sql("call_rows FINAL ? ?", clause("PREWHERE", sql("log = ?", d.Log), before), where(after, sql("notEmpty(seqs)"))),
		func(r *CallRow, _ int) error { take(r); return nil })
}

// CallsByID passes take the heads of those owners' calls, from a seq on, that have one of the ids.
func (d Derived) CallsByID(ctx context.Context, owners []call.Owner, from uint64, ids []string, take func(*CallRow)) error {
	return d.heads(ctx, and(sql("seq >= ? AND tool_use_id IN ?", from, set[string](ids)), ofOwners(owners)), fragment{}, take)
}

// ContextualCalls passes take the heads of those owners' calls, from a seq on, that other events can change.
func (d Derived) ContextualCalls(ctx context.Context, owners []call.Owner, from uint64, take func(*CallRow)) error {
	return d.heads(ctx, and(sql("seq >= ?", from), ofOwners(owners)), sql("contextual"), take)
}

// CallsIn passes take the whole rows of the calls that start in a range, in any order.
func (d Derived) CallsIn(ctx context.Context, seqs record.Range, take func(*CallRow) error) error {
	return unpack(ctx, d.DB, callColumns, sql("call_rows FINAL ?", d.where(compile(record.Within(seqs)))), func(r *CallRow, _ int) error { return take(r) })
}

// PutCalls stores rows of calls.
func (d Derived) PutCalls(ctx context.Context, rows []CallRow) error {
	return insert(ctx, d.DB, "call_rows", callColumns, "", len(rows), func(r *CallRow, i int) (int, error) { *r = rows[i]; return len(r.Input), nil })
}

// PutSessions stores rows of sessions, all or none. That moves End, so the calls come first.
func (d Derived) PutSessions(ctx context.Context, rows []*SessionRow) error {
	return insert(ctx, d.DB, "session_rows", sessionColumns, "", len(rows), func(r *SessionRow, i int) (int, error) { *r = *rows[i]; return 8 * len(r.Agents), nil })
}

// A Reach is the derived rows that may rest on some records: those of a range, of the uids and sessions that a condition allows.
type Reach struct {
	Seqs  record.Range
	Whose record.Cond
}

func (r Reach) condition() fragment {
	return and(sql("from_seq < ? AND until_seq > ?", r.Seqs.To, r.Seqs.From), compile(r.Whose))
}

// Remade returns the version for the rows in reach that are made again, now that the records before end are taken in.
func (d Derived) Remade(ctx context.Context, r Reach, end uint64) (Version, error) {
	highest := uint64(VersionAt(end))
	for _, table := range tables[1:] {
		err := d.DB.row(ctx, sql("SELECT greatest(max(version), ?) FROM "+table+" ?", highest, d.where(r.condition(), sql("version < ?", uint64(VersionAt(end+1))))), &highest)
		if err != nil {
			return 0, err
		}
	}
	return Version(highest + 1), nil
}

// CallsInReach passes take the heads of the rows in reach that are older than v, a bounded number at a time.
func (d Derived) CallsInReach(ctx context.Context, r Reach, v Version, take func([]CallRow) error) error {
	var all record.Range
	if err := d.DB.row(ctx, sql("SELECT min(seq), max(seq + 1) FROM call_rows ?", d.where(r.condition())), &all.From, &all.To); err != nil {
		return err
	}
	from := func(seqs fragment) fragment {
		return sql("call_rows FINAL ?", d.where(seqs, r.condition(), sql("version < ?", uint64(v))))
	}
	return windows(ctx, d.DB, headColumns, func(r *CallRow) uint64 { return r.Seq }, from, all, func(rows []CallRow, _ record.Range) error { return take(rows) })
}

// SessionsInReach is the same for sessions, which come in order of their first records.
func (d Derived) SessionsInReach(ctx context.Context, r Reach, v Version, take func([]SessionRow) error) error {
	var all record.Range
	if err := d.DB.row(ctx, sql("SELECT min(from_seq), max(from_seq + 1) FROM session_rows ?", d.where(r.condition())), &all.From, &all.To); err != nil {
		return err
	}
	from := func(seqs fragment) fragment {
		return sql("(SELECT *, from_seq AS seq FROM session_rows FINAL ?) WHERE ?", d.where(r.condition(), sql("version < ?", uint64(v))), seqs)
	}
	return windows(ctx, d.DB, sessionColumns, func(r *SessionRow) uint64 { return r.From }, from, all, func(rows []SessionRow, _ record.Range) error { return take(rows) })
}

// SessionStarts passes take where each session's row says that it starts, and its version.
func (d Derived) SessionStarts(ctx context.Context, take func(from uint64, v Version)) error {
	var from, version uint64
	return d.DB.rows(ctx, sql("SELECT from_seq, version FROM session_rows FINAL ?", d.where()), []any{&from, &version}, func() error { take(from, Version(version)); return nil })
}

// Split returns the seq of a row whose call has another row with room for more events, if there is one.
// The calls are compared a share at a time, to bound the server's memory.
func (d Derived) Split(ctx context.Context, calls uint64) (seq uint64, found bool, err error) {
	shares := calls/(2<<20) + 1
	for share := uint64(0); share < shares && err == nil && !found; share++ {
		err = d.DB.rows(ctx, sql(`SELECT max(seq) FROM call_rows FINAL ? GROUP BY sipHash128(uid, session, tool_use_id) HAVING count() > 1 LIMIT 1`,
			d.where(sql("tool_use_id != '' AND NOT full AND notEmpty(seqs) AND cityHash64(tool_use_id) % ? = ?", shares, share))), []any{&seq}, func() error { found = true; return nil })
	}
	return seq, found, err
}

// DerivedLogs returns the logs that the derived tables have rows of: those of one host, or all.
func (db *DB) DerivedLogs(ctx context.Context, host string) (logs []string, err error) {
	var scope fragment
	if host != "" {
		scope = where(sql("host = ?", host))
	}
	err = db.row(ctx, sql("SELECT arraySort(groupUniqArray(log)) FROM (SELECT DISTINCT log FROM call_rows ? UNION ALL SELECT DISTINCT log FROM session_rows ?)", scope, scope), &logs)
	return logs, err
}

// A Backlog is the records of senders in one log that the derived tables do not know of.
type Backlog struct {
	Log, Host string
	Seqs      record.Range
	Records   uint64
	Since     time.Time // when the first was received
}

// Backlogs returns those of one host, or of all.
func (db *DB) Backlogs(ctx context.Context, host string) (backlogs []Backlog, err error) {
	var scope fragment
	if host != "" {
		scope = sql("host = ?", host)
	}
	var b Backlog
	var version uint64
	var known []string
	var beyond []fragment
	err = db.rows(ctx, sql("SELECT log, max(version) FROM session_rows ? GROUP BY log", where(scope)), []any{&b.Log, &version}, func() error {
		known, beyond = append(known, b.Log), append(beyond, sql("log = ? AND seq >= ?", b.Log, Version(version).End()))
		return nil
	})
	const perQuery = 200
	for unknown := sql("log NOT IN ?", set[string](known)); err == nil && (len(beyond) > 0 || !unknown.empty()); unknown = (fragment{}) {
		part := beyond[:min(len(beyond), perQuery)]
		beyond = beyond[len(part):]
		err = db.rows(ctx, sql("SELECT log, any(host), min(seq), max(seq + 1), count(), min(received) FROM events ? GROUP BY log ORDER BY log", where(scope, ofSenders, or(append(slices.Clip(part), unknown)...))),
			[]any{&b.Log, &b.Host, &b.Seqs.From, &b.Seqs.To, &b.Records, &b.Since}, func() error { backlogs = append(backlogs, b); return nil })
	}
	return backlogs, err
}
