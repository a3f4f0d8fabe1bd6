package derive

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tooltrail/tooltrail/internal/proof"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/store"
)

// Verify checks a store: its records against their signatures, and then what is derived from them.
// db must have one connection, so that it reads one replica.
func Verify(ctx context.Context, db *store.DB, o proof.Options) (*proof.Report, error) {
	started, progress := time.Now(), o.Progress
	if progress == nil {
		progress = func(_, _ uint64) {}
	}
	o.Progress = func(done, total uint64) { progress(done, 3*total) } // the second part takes twice as long
	report, err := proof.Verify(ctx, db, o)
	if err == nil && report.OK {
		err = verifyDerived(ctx, db, o.Host, report, progress)
	}
	if err != nil {
		return nil, err
	}
	if report.OK = len(report.Problems) == 0; !report.OK {
		if err := db.Lagging(ctx); err != nil { // what it lacks is no evidence
			return nil, fmt.Errorf("%w; try again, or name another", err)
		}
	}
	report.Seconds = time.Since(started).Seconds()
	return report, nil
}

func verifyDerived(ctx context.Context, db *store.DB, host string, report *proof.Report, progress func(done, total uint64)) error {
	derived, err := db.DerivedLogs(ctx, host)
	if err != nil {
		return err
	}
	done := report.Records
	for _, l := range report.Logs {
		derived = slices.DeleteFunc(derived, func(log string) bool { return log == l.Log })
		if l.Removing {
			report.Notices = append(report.Notices, fmt.Sprintf("a removal from log %s is under way, so its calls and sessions were not checked", l.Log))
			continue
		}
		end := func() (uint64, error) {
			last, _, _, err := db.Last(ctx, l.Log, math.MaxUint64)
			return last + 1, err
		}
		found, err := Check(ctx, store.Derived{DB: db, Log: l.Log}, end, l.Expired > 0, func(next uint64) { progress(done+2*min(next, l.Records), 3*report.Records) })
		if err != nil {
			return err
		}
		done += 2 * l.Records
		report.Problems, report.Omitted = append(report.Problems, found.Problems...), report.Omitted+found.Omitted
	}
	for _, log := range derived {
		if count, _, err := db.Span(ctx, record.Is("log", log)); err != nil {
			return err
		} else if count == 0 { // or it has only just begun
			report.Add(proof.Problem{Kind: proof.Added, Log: log, Detail: "the derived tables have rows of it, and events has none; `tooltrail verify --rebuild` removes them"})
		}
	}
	backlogs, err := db.Backlogs(ctx, host)
	for _, b := range backlogs {
		if b.Since.Before(report.Time.Add(-5 * time.Second)) {
			report.Add(proof.Problem{Kind: proof.Missing, Log: b.Log, From: b.Seqs.From, To: b.Seqs.To,
				Detail: "they are sound, but not in the tables of calls and sessions; upgrade or start their collector, or run `tooltrail verify --rebuild`"})
		}
	}
	return err
}

// Clear empties the derived tables of one host's logs, or of all. outside is nil for the embedded engine.
func Clear(ctx context.Context, db *store.DB, outside *store.Target, host string) error {
	if outside == nil {
		return db.Recreate(ctx)
	}
	m, err := store.NewMutator(ctx, db, outside, "")
	if err != nil {
		return err
	}
	defer m.Close()
	logs, err := db.DerivedLogs(ctx, host)
	if err != nil || len(logs) == 0 {
		return err
	}
	return m.DeleteDerived(ctx, logs)
}

// Lacking reports whether the derived tables have lost rows. It is far quicker than Check, and finds nothing else.
func Lacking(ctx context.Context, db *store.DB) (lacking bool, err error) {
	logs, err := db.DerivedLogs(ctx, "")
	for i := 0; i < len(logs) && err == nil && !lacking; i++ {
		lacking, err = store.Derived{DB: db, Log: logs[i]}.Lacking(ctx)
	}
	return lacking, err
}
