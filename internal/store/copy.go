package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tooltrail/tooltrail/internal/record"
)

// Copy gives one store the records of another that it lacks, exactly as they are, and says
// how many that was. It is safe to interrupt and to repeat, so long as no collector
// writes the same logs meanwhile. progress, if not nil, is told how many records are done.
// added is told of each log's records that were copied, before Copy returns, even if it fails.
func Copy(ctx context.Context, source, target Target, progress func(done, total int64), added func(Derived, record.Range) error) (copied int64, err error) {
	var pools [2]Pool
	for i, t := range []Target{source, target} {
		if err := pools[i].Attach(ctx, t.Alone()); err != nil {
			return 0, err
		}
		defer pools[i].Detach(nil)
	}
	from, to := pools[0].conns.Own, pools[1].conns.Own
	logs, err := from.Logs(ctx)
	if err != nil {
		return 0, err
	}
	var done, total int64
	for _, l := range logs {
		others := slices.DeleteFunc(l.Hosts, func(host string) bool { return host == target.Host() })
		if total += int64(l.Rows); target.Host() != "" && len(others) > 0 {
			return 0, fmt.Errorf("the account of %q cannot write this history, which has records of the hosts %q; use an account named after the host", target.Host(), others)
		}
	}
	for _, l := range logs {
		var filled record.Range
		err := from.eventWindows(ctx, eventColumns, l.Log, record.Range{To: l.Last + 1}, fragment{}, func(records []record.Stored, seqs record.Range) error {
			done += int64(len(records))
			n, err := to.addMissing(ctx, l.Log, seqs, records)
			if n > 0 && filled.To == 0 {
				filled.From = seqs.From
			}
			if n > 0 {
				filled.To = seqs.To
			}
			if copied += int64(n); progress != nil {
				progress(done, total)
			}
			return err
		})
		if err := errors.Join(err, added(Derived{to, l.Log}, filled)); err != nil {
			return copied, err
		}
	}
	return copied, nil
}

func (db *DB) addMissing(ctx context.Context, log string, seqs record.Range, records []record.Stored) (added int, err error) {
	var seq uint64
	var check uint32
	held := map[uint64]uint32{}
	err = db.rows(ctx, sql("SELECT seq, leaf_check FROM events ?", where(sql("log = ?", log), compile(record.Within(seqs)))), []any{&seq, &check}, func() error { held[seq] = check; return nil })
	if err != nil {
		return 0, err
	}
	var missing []*record.Stored
	for i := range records {
		if theirs, ok := held[records[i].Seq]; !ok {
			missing = append(missing, &records[i])
		} else if theirs != records[i].Check {
			return 0, fmt.Errorf("the server has another record %d of log %s, so the two histories differ; use another database", records[i].Seq, log)
		}
	}
	err = insert(ctx, db, "events", eventColumns, "", len(missing), func(r *record.Stored, i int) (int, error) { *r = *missing[i]; return len(r.Input), nil })
	if err != nil {
		return 0, err
	}
	return len(missing), nil
}
