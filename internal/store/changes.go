package store

import (
	"context"
	"slices"
	"strings"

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

// isAttachment is true of the rows for files that a prompt attached. They are no calls, and only a question about files lists them.
var isAttachment = sql("tool = ? AND seen_by = ?", record.Attachment, call.ByShell)
