package derive

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/call"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/store"
)

// Remake derives again every row that may rest on records which were blanked or deleted, and then has
// m delete the rows' earlier versions. No call is missing meanwhile. The tables must be up to date, and have no other writer.
func Remake(ctx context.Context, d store.Derived, m *store.Mutator, reach store.Reach) error {
	end, err := d.End(ctx)
	if err != nil {
		return err
	}
	version, err := d.Remade(ctx, reach, end)
	if err != nil {
		return err
	}
	err = d.CallsInReach(ctx, reach, version, func(heads []store.CallRow) error {
		jobs := make([]*job, len(heads))
		for i := range heads {
			jobs[i] = &job{stored: &heads[i]}
		}
		return maker{Derived: d, end: end}.make(ctx, jobs, func(jobs []*job) error {
			var rows []store.CallRow
			for _, j := range jobs {
				if j.row != nil {
					j.row.Full = j.stored.Full
					rows = append(rows, store.CallRow{Row: *j.row, Version: version})
				} else if len(j.stored.Seqs) == 0 {
					rows = append(rows, cover(j.stored, version))
				}
			}
			return d.PutCalls(ctx, rows)
		})
	})
	if err != nil {
		return err
	}
	err = d.SessionsInReach(ctx, reach, version, func(rows []store.SessionRow) error {
		owners, seqs := make([]call.Owner, len(rows)), record.Range{From: end}
		for i, row := range rows {
			owners[i], seqs.From, seqs.To = row.Owner, min(seqs.From, row.From), max(seqs.To, row.Until)
		}
		return remakeSessions(ctx, d, owners, seqs, version)
	})
	if err != nil {
		return err
	}
	return m.DeleteOlder(ctx, d.Log, reach, version)
}

func remakeSessions(ctx context.Context, d store.Derived, owners []call.Owner, seqs record.Range, version store.Version) error {
	if len(owners) == 0 {
		return nil
	}
	rows := map[call.Owner]*store.SessionRow{}
	for _, owner := range owners {
		rows[owner] = &store.SessionRow{Version: version}
	}
	err := d.SessionEvents(ctx, owners, seqs, func(r *record.Record) {
		if row := rows[ownerOf(r)]; row != nil {
			row.Add(r)
		}
	})
	if err != nil {
		return err
	}
	return d.PutSessions(ctx, slices.DeleteFunc(slices.Collect(maps.Values(rows)), func(row *store.SessionRow) bool { return row.Until == 0 }))
}

// Mend takes in the records of a range that reached the store after later ones. Nothing else may write the log's rows meanwhile.
func Mend(ctx context.Context, d store.Derived, seqs record.Range) error {
	end, err := d.End(ctx)
	if seqs.To = min(seqs.To, end); err != nil || seqs.From >= seqs.To {
		return err
	}
	version, err := d.Remade(ctx, store.Reach{Seqs: record.Range{To: end}}, end)
	if err != nil {
		return err
	}
	touched := map[call.Owner]bool{}
	err = d.Events(ctx, seqs, func(events []record.Stored, _ record.Range) error {
		anywhere := map[call.Owner]*store.SessionRow{}
		for _, owner := range ownersOf(events) {
			anywhere[owner], touched[call.Owner{UID: owner.UID, Session: strings.Clone(owner.Session)}] = &store.SessionRow{}, true
		}
		return updateCalls(ctx, d, events, anywhere, version)
	})
	for owners := range slices.Chunk(slices.Collect(maps.Keys(touched)), 4*mostJobs) {
		if err == nil {
			err = remakeSessions(ctx, d, owners, record.Range{To: end}, version)
		}
	}
	return err
}
