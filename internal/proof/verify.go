package proof

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/tooltrail/tooltrail/internal/ledger"
)

// A Request says whom to trust. The zero value trusts the collector's key, or
// without a collector the key that each log names.
type Request struct {
	Keys        []string `json:"keys,omitzero"`        // public keys; if there are any, no other is trusted
	Checkpoints []string `json:"checkpoints,omitzero"` // kept elsewhere
}

// Options say what to verify.
type Options struct {
	Request
	Host     string                   // only the logs that have rows of this host; all if empty
	Writer   *Writer                  // nil away from the collector
	Progress func(done, total uint64) // may be nil
}

// A Writer is what a collector knows of its own log, apart from the store.
type Writer struct {
	Key    string
	Log    string
	Tree   *ledger.Tree
	Stored uint64 // how many records the store has acknowledged
}

// Verify recomputes the logs' trees from what conn reads. An error means that it
// could not be done; what is wrong with the records is in the report.
func Verify(ctx context.Context, conn driver.Conn, o Options) (*Report, error) {
	started := time.Now()
	report := &Report{Time: started.UTC()}
	problems, readable, err := checkSchema(ctx, conn)
	var s *survey
	// An erasure or expiry that begins during a walk looks like tampering to that walk.
	for tries := 0; readable && err == nil && tries < 4; tries++ {
		before := s
		if s, err = takeSurvey(ctx, conn, o.Host); err != nil || before != nil && before.removals == s.removals {
			break
		}
		report = &Report{Time: started.UTC()}
		if err = walkAll(ctx, conn, s, o, report); len(report.Problems) == 0 {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	report.Problems = append(problems, report.Problems...)
	report.OK, report.Seconds = len(report.Problems) == 0, time.Since(started).Seconds()
	return report, nil
}

func walkAll(ctx context.Context, conn driver.Conn, s *survey, o Options, report *Report) error {
	trusted, source := o.Keys, KeyGiven
	var ids []string
	if o.Writer != nil {
		if ids = append(ids, o.Writer.Log); trusted == nil {
			trusted, source = []string{o.Writer.Key}, KeyCollector
		}
	}
	var stored []string
	for id, l := range s.logs {
		if stored = append(stored, l.key); l.rows > 0 && (o.Host == "" || l.ofHost) {
			ids = append(ids, id)
		}
	}
	if len(trusted) == 0 {
		trusted, source = slices.Compact(slices.Sorted(slices.Values(stored))), KeyStore
	}
	anchors := map[string][]Checkpoint{}
	for i, text := range o.Checkpoints {
		if c, err := OpenCheckpoint(text, trusted...); err != nil {
			report.add(Problem{Kind: Untrusted, Detail: fmt.Sprintf("checkpoint %d of those given: %v, so it or the store's key was replaced", i+1, err)})
		} else {
			anchors[c.Log], ids = append(anchors[c.Log], c), append(ids, c.Log)
		}
	}
	logs := s.with(ids)
	if len(logs) == 0 && len(report.Problems) == 0 {
		return errors.New("the store shows this account no records to verify")
	}
	var total uint64
	for _, l := range logs {
		total += l.rows
	}
	slots := make([]slot, windowRows)
	for _, l := range logs {
		w := newWalk(l, s.finished, anchors[l.id])
		if w.KeySource = source; slices.Contains(trusted, l.key) {
			w.Key = l.key
		}
		if w.keys = trusted; source == KeyStore {
			w.keys = []string{l.key}
		}
		if o.Writer != nil && o.Writer.Log == l.id {
			w.writer = o.Writer
		}
		err := w.run(ctx, conn, slots, func() {
			if o.Progress != nil {
				o.Progress(min(report.Records+w.Records, total), total)
			}
		})
		if err != nil {
			return err
		}
		report.Records, report.Logs = report.Records+w.Records, append(report.Logs, w.LogReport)
		report.Problems, report.Omitted = append(report.Problems, w.problems...), report.Omitted+w.omitted
	}
	return nil
}

func (r *Report) add(p Problem) {
	if len(r.Problems) < maxProblems {
		r.Problems = append(r.Problems, p)
	} else {
		r.Omitted++
	}
}
