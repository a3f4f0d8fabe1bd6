package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/internal/call"
	"github.com/tooltrail/tooltrail/internal/history"
)

// A doubt is a kind of call that a question cannot be sure about.
type doubt struct {
	cases []fragment // any of which makes a call one
	says  string     // what follows the count
}

// noteUnjudged says if the answer rests on facts that some calls lack.
func (r *Reader) noteUnjudged(ctx context.Context, out *answer) error {
	if !out.Topic.AboutCalls() || out.Topic == history.OfTail || out.Next != "" || out.Notice != "" {
		return nil
	}
	doubts := slices.DeleteFunc([]doubt{
		{unjudged(out), "could not be judged: stored by 0.1.0, not understood, erased, or with a path, commit or branch that it did not spell out; --grep searches their text"},
		{mayHaveHeld(out), "removed a folder that may have held such a file; give its whole path, or list them with --deleted '*'"},
	}, func(d doubt) bool { return d.cases == nil })
	if len(doubts) == 0 {
		return nil
	}
	f := out.Filter
	f.Runs, f.Deleted, f.Commit, f.Branch, f.Package, f.Network, f.File, f.Written = nil, nil, nil, nil, nil, nil, nil, nil
	p, err := r.plan(ctx, f)
	if err != nil {
		return err
	}
	var notes []string
	for _, d := range doubts {
		count, err := p.countDoubtful(ctx, d.cases)
		if err != nil {
			return err
		}
		note := fmt.Sprintf("%s %s", english.Plural(int(count), "call", ""), d.says)
		if count == mostDoubts {
			note = "at least " + note
		}
		if count > 0 {
			notes = append(notes, note)
		}
	}
	out.Notice = strings.Join(notes, ". Also, ")
	return nil
}

const mostDoubts = 1000

func (p *plan) countDoubtful(ctx context.Context, cases []fragment) (count uint64, err error) {
	// Comparing versions is the dear part, so it is done only where some version is in doubt.
	var from, to uint64
	var doubtful []fragment
	for _, c := range cases {
		if err := p.DB.row(ctx, sql("SELECT count(), min(seq), max(seq) FROM call_rows ?", where(c, p.whose, during(p.since, p.until))), &count, &from, &to); err != nil {
			return 0, err
		}
		if count > 0 {
			doubtful = append(doubtful, and(c, sql("seq BETWEEN ? AND ?", from, to)))
		}
	}
	if doubtful == nil {
		return 0, nil
	}
	err = p.DB.row(ctx, sql("SELECT count() FROM (SELECT 1 FROM ? LIMIT ?)", p.from(p.since, p.until, or(doubtful...), applied), mostDoubts), &count)
	return count, err
}

// unjudged returns conditions for the calls that lack a fact which the question is about.
func unjudged(out *answer) (cases []fragment) {
	f := out.Filter
	groups := func(names ...string) bool {
		return slices.ContainsFunc(out.Groupings, func(g history.Grouping) bool {
			return slices.ContainsFunc(g, func(name string) bool { return slices.Contains(names, name) })
		})
	}
	if len(f.Commit) == 1 && out.found { // a commit is made once
		return nil
	}
	if out.Topic == history.OfChanges || len(f.Runs)+len(f.Deleted)+len(f.Commit)+len(f.Branch)+len(f.Package)+len(f.Network) > 0 ||
		groups("runs", "deleted", "commit", "branch", "package", "network") {
		cases = append(cases, sql("unjudged"))
	} else if len(f.File)+len(f.Written) > 0 {
		cases = append(cases, sql("described AND unjudged"))
	}
	if len(f.Network) > 0 || groups("network") {
		cases = append(cases, sql("NOT described AND notEmpty(remotes)"))
	}
	if len(f.Commit) > 0 || groups("commit") {
		cases = append(cases, inReach(call.UnknownCommitWord))
	}
	if len(f.Branch) > 0 || groups("branch") {
		cases = append(cases, inReach(call.UnknownCommitWord, call.UnknownPushWord))
	}
	if len(f.File) > 0 {
		cases = append(cases, sql("NOT described AND hasAny(programs, ['rm', 'mv', 'find', 'git', 'rsync'])"))
	}
	return cases
}

// mayHaveHeld returns conditions for the calls that removed a folder, where only
// a part of the wanted path is given, and so the folder may be above it.
func mayHaveHeld(out *answer) (cases []fragment) {
	globs := out.Filter.Deleted
	if !out.found { // most who ask about a name want the calls that named it
		globs = slices.Concat(globs, out.Filter.File, out.Filter.Written)
	}
	for _, glob := range globs {
		var within fragment
		if wild := strings.IndexAny(glob, "*?[{"); strings.HasPrefix(glob, "/") {
			if wild < 0 {
				continue
			}
			dir := glob[:strings.LastIndexByte(glob[:wild], '/')+1]
			within = sql("arrayExists(x -> startsWith(x, ?) OR startsWith(x, '~'), files_deleted)", dir)
		}
		cases = append(cases, and(inReach(call.RemovedFolderWord), within, sql("NOT (?)", touches(globs, "files_deleted"))))
	}
	return cases
}
