package proof

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/tooltrail/tooltrail/internal/record"
)

// A Source is a store of records. Nothing that it says is believed.
type Source interface {
	// CheckSchema finds whatever could show a reader something else than the records.
	CheckSchema(context.Context) (flaws []string, readable bool, err error)
	Logs(context.Context) ([]record.LogSummary, error)
	LogNames(context.Context, record.Cond) ([]string, error)
	// Notes gives the log, seq, kind and note of collectors' own records.
	Notes(ctx context.Context, kinds []string, take func(*record.Record) error) error
	// Leaves gives records with a commitment in place of their content, and says which are really erased.
	Leaves(ctx context.Context, of record.Cond, sorted bool, take func(r *record.Stored, erased bool) error) error
	// Records and Seqs go in order of seq.
	Records(ctx context.Context, log string, of record.Cond, take func(*record.Stored) error) error
	Seqs(ctx context.Context, of record.Cond, take func(uint64) error) error
	Span(context.Context, record.Cond) (count uint64, seqs record.Range, err error)
}

// A Tree is the hashes that a collector has of its own log.
type Tree interface {
	tlog.HashReader
	Size() uint64
	Leaves(record.Range) ([]tlog.Hash, error)
}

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
	Tree   Tree
	Stored uint64 // how many records the store has acknowledged
}

// Verify recomputes the logs' trees from a store. An error means that it
// could not be done; what is wrong with the records is in the report.
func Verify(ctx context.Context, source Source, o Options) (*Report, error) {
	started := time.Now()
	report := &Report{Time: started.UTC()}
	flaws, readable, err := source.CheckSchema(ctx)
	var problems []Problem
	for _, flaw := range flaws {
		problems = append(problems, Problem{Kind: Schema, Detail: flaw})
	}
	var s *survey
	// An erasure or expiry that begins during a walk looks like tampering to that walk.
	for tries := 0; readable && err == nil && tries < 4; tries++ {
		before := s
		if s, err = takeSurvey(ctx, source, o.Host); err != nil || before != nil && before.removals == s.removals {
			break
		}
		report = &Report{Time: started.UTC()}
		if err = walkAll(ctx, source, s, o, report); len(report.Problems) == 0 {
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

func walkAll(ctx context.Context, source Source, s *survey, o Options, report *Report) error {
	trusted, origin := o.Keys, KeyGiven
	var ids []string
	if o.Writer != nil {
		if ids = append(ids, o.Writer.Log); trusted == nil {
			trusted, origin = []string{o.Writer.Key}, KeyCollector
		}
	}
	var stored []string
	for id, l := range s.logs {
		if stored = append(stored, l.key); l.rows > 0 && (o.Host == "" || l.ofHost) {
			ids = append(ids, id)
		}
	}
	if len(trusted) == 0 {
		trusted, origin = slices.Compact(slices.Sorted(slices.Values(stored))), KeyStore
	}
	anchors := map[string][]Checkpoint{}
	for i, text := range o.Checkpoints {
		if c, err := OpenCheckpoint(text, trusted...); err != nil {
			report.Add(Problem{Kind: Untrusted, Detail: fmt.Sprintf("checkpoint %d of those given: %v, so it or the store's key was replaced", i+1, err)})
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
		if w.KeySource = origin; slices.Contains(trusted, l.key) {
			w.Key = l.key
		}
		if w.keys = trusted; origin == KeyStore {
			w.keys = []string{l.key}
		}
		if o.Writer != nil && o.Writer.Log == l.id {
			w.writer = o.Writer
		}
		err := w.run(ctx, source, slots, func() {
			if o.Progress != nil {
				o.Progress(min(report.Records+w.Records, total), total)
			}
		})
		if err != nil {
			return err
		}
		for _, removal := range l.removals {
			w.Removing = w.Removing || !s.finished[removal]
		}
		for _, host := range l.removers {
			w.Notices = append(w.Notices, fmt.Sprintf("after this host had stopped, the collector of %s removed some of its records or their content", plain(host)))
		}
		report.Records, report.Logs = report.Records+w.Records, append(report.Logs, w.LogReport)
		report.Problems, report.Omitted = append(report.Problems, w.Problems...), report.Omitted+w.Omitted
	}
	return nil
}
