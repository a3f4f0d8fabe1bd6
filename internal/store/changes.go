package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/call"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/record"
)

const indexedRuns = "arrayConcat(runs, other_runs)"

// ran matches "git push" as the rules' c.runs does, and a program alone as --program does.
func ran(values []string) fragment {
	return anyOf(values, func(v string) fragment {
		if words := strings.Fields(v); len(words) > 1 {
			return holds(indexedRuns, []string{strings.Join(words, " ")})
		}
		return holds("arrayConcat(programs, other_programs)", []string{strings.TrimSpace(v)})
	})
}

// committed matches an id of any length, since git prints only its start.
func committed(ids []string) fragment {
	return anyOf(ids, func(id string) fragment {
		id = strings.ToLower(id)
		return and(inReach(call.CommitWord(id)), sql("arrayExists(x -> startsWith(x, ?) OR startsWith(?, x), commits)", id, id))
	})
}

func hasPackage(names []string) fragment {
	return anyOf(names, func(name string) fragment {
		var hint fragment
		if !strings.Contains(name, "*") {
			hint = inReach(call.PackageWord(name))
		}
		return and(hint, sql("arrayExists(x -> ?, packages)", or(named("x", []string{name}), named("substring(x, position(x, ':') + 1)", []string{name}))))
	})
}

// activity returns the filter's conditions on what 0.1.0 did not work out, other than of paths.
func activity(f history.Filter) fragment {
	return and(committed(f.Commit), hasPackage(f.Package), holds("network", f.Network), or(named("branch", f.Branch), named("pushed", f.Branch)))
}

// applied is call.Applied.
var applied = sql("outcome NOT IN ('denied', 'invalid') AND (outcome NOT IN ('failed', 'interrupted') OR tool NOT IN ?)", record.FileTools)

// changes lists what calls did to files. 0.1.0 did not tell what a command removed from what it wrote.
func (p *plan) changes(ctx context.Context, out *answer) (err error) {
	f := out.Filter
	written, deleted := narrowed("files_written", f.File, f.Written), narrowed("files_deleted", f.File, f.Written, f.Deleted)
	if len(f.Deleted) > 0 {
		written = sql("emptyArrayString()")
	}
	p.rest = and(p.rest, applied, or(sql("described"), sql("NOT unjudged")), or(sql("notEmpty(?)", written), sql("notEmpty(?)", deleted)))
	var row CallRow
	columns := callColumns.only("log", "seq", "time", "host", "user", "login_user", "session", "tool_use_id", "tool", "outcome", "change", "counted", "lines_added", "lines_removed", "files_created")
	var selected []string
	var into []any
	for _, c := range columns {
		selected, into = append(selected, c.name), append(into, c.field(&row))
	}
	into = append(into, &row.FilesWritten, &row.FilesDeleted)
	out.Next, err = p.page(ctx, out.Page, func(all []ref) error {
		for refs := range slices.Chunk(all, 1024) {
			found := map[place][]history.Change{}
			query := sql("SELECT ?, ?, ? FROM call_rows FINAL ? ?", names(selected), written, deleted, clause("PREWHERE", atRefs(refs)), where(p.listed, p.visible))
			err := p.DB.rows(ctx, query, into, func() error { found[place{row.Log, row.Seq}] = history.ChangesOf(&row.Call); return nil })
			for i := 0; i < len(refs) && err == nil; i++ {
				err = out.row(found[refs[i].place])
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return err
}

func atRefs(refs []ref) fragment {
	seqs := map[string][]uint64{}
	for _, r := range refs {
		seqs[r.log] = append(seqs[r.log], r.seq)
	}
	return atSeqs(seqs)
}

func atSeqs(seqs map[string][]uint64) fragment {
	var wanted []fragment
	for log, list := range seqs {
		wanted = append(wanted, sql("log = ? AND seq IN ?", log, set[uint64](list)))
	}
	return or(wanted...)
}

// patches returns the patch of each of some calls that has one. They stay in events, since only a timeline shows them.
func (p *plan) patches(ctx context.Context, rows []CallRow) (map[place]jsontext.Value, error) {
	seqs, callOf, found := map[string][]uint64{}, map[place]place{}, map[place]jsontext.Value{}
	for i := range rows {
		if c := &rows[i]; c.Change == record.Modified {
			seqs[c.Log] = append(seqs[c.Log], c.Seqs...)
			for _, seq := range c.Seqs {
				callOf[place{c.Log, seq}] = place{c.Log, c.Seq}
			}
		}
	}
	if len(seqs) == 0 {
		return nil, nil
	}
	var at place
	var content string
	query := sql("SELECT log, seq, more_content FROM events ? ORDER BY route = 'transcript', seq", where(atSeqs(seqs), p.visible, sql("position(more_content, ?) > 0", `"patch":`)))
	err := p.DB.rows(ctx, query, []any{&at.log, &at.seq, &content}, func() error {
		if r := (record.Record{MoreContent: []byte(content)}); found[callOf[at]] == nil {
			found[callOf[at]] = r.AddedText().Patch
		}
		return nil
	})
	return found, err
}

// noteUnjudged says if the answer rests on facts that some calls lack.
func (r *Reader) noteUnjudged(ctx context.Context, out *answer) error {
	f := out.Filter
	cases := doubts(out.Question)
	if cases == nil || out.Next != "" || out.Notice != "" {
		return nil
	}
	f.Runs, f.Deleted, f.Commit, f.Branch, f.Package, f.Network, f.File = nil, nil, nil, nil, nil, nil, nil
	p, err := r.plan(ctx, f)
	if err != nil {
		return err
	}
	const most = 1000
	// Comparing versions is the dear part, so it is done only where some version is in doubt.
	var count, from, to uint64
	var doubtful []fragment
	for _, doubt := range cases {
		if err := r.DB.row(ctx, sql("SELECT count(), min(seq), max(seq) FROM call_rows ?", where(doubt, p.whose, during(p.since, p.until))), &count, &from, &to); err != nil {
			return err
		}
		if count > 0 {
			doubtful = append(doubtful, and(doubt, sql("seq BETWEEN ? AND ?", from, to)))
		}
	}
	if doubtful == nil {
		return nil
	}
	err = r.DB.row(ctx, sql("SELECT count() FROM (SELECT 1 FROM ? LIMIT ?)", p.from(p.since, p.until, or(doubtful...), applied), most), &count)
	if count > 0 {
		out.Notice = fmt.Sprintf("%s could not be judged: stored by 0.1.0, not understood, erased, or a commit whose id git did not print; --grep searches their text",
			english.Plural(int(count), "call", ""))
	}
	if count == most {
		out.Notice = "at least " + out.Notice
	}
	return err
}

// doubts returns conditions for the calls that a question cannot be sure about.
func doubts(q history.Question) (cases []fragment) {
	f := q.Filter
	groups := func(names ...string) bool {
		return slices.ContainsFunc(q.Groupings, func(g history.Grouping) bool {
			return slices.ContainsFunc(g, func(name string) bool { return slices.Contains(names, name) })
		})
	}
	if !q.Topic.AboutCalls() || q.Topic == history.OfTail {
		return nil
	}
	if q.Topic == history.OfChanges || len(f.Runs)+len(f.Deleted)+len(f.Commit)+len(f.Branch)+len(f.Package)+len(f.Network) > 0 ||
		groups("runs", "deleted", "commit", "branch", "package", "network") {
		cases = append(cases, sql("unjudged"))
	}
	if len(f.Network) > 0 || groups("network") {
		cases = append(cases, sql("NOT described AND notEmpty(remotes)"))
	}
	if len(f.Commit) > 0 || groups("commit") {
		cases = append(cases, inReach(call.UnknownCommitWord))
	}
	if len(f.File) > 0 {
		cases = append(cases, sql("NOT described AND hasAny(programs, ['rm', 'mv', 'find', 'git', 'rsync'])"))
	}
	return cases
}

// isAttachment is true of the rows for files that a prompt attached. They are no calls, and only a question about files lists them.
var isAttachment = sql("tool = ? AND seen_by = ?", record.Attachment, call.ByShell)
