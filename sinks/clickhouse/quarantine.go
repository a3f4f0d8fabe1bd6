package clickhouse

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/record"

	"github.com/tooltrail/tooltrail/internal/durable"
	"github.com/tooltrail/tooltrail/internal/store"
)

// QuarantineDir returns the folder of records that the store refused. Each is a file
// named LOG.SEQ that holds the record's body.
func (s *Sink) QuarantineDir() string { return filepath.Join(s.Dir, "refused") }

// Quarantined returns the number of records that are set aside.
func (s *Sink) Quarantined() int {
	entries, _ := os.ReadDir(s.QuarantineDir())
	return len(entries)
}

// quarantinedOf returns the records of a log that are set aside.
func (s *Sink) quarantinedOf(log string) (seqs []record.Range) {
	entries, _ := os.ReadDir(s.QuarantineDir())
	for _, entry := range entries {
		if seq, err := strconv.ParseUint(strings.TrimPrefix(entry.Name(), log+"."), 10, 64); err == nil {
			seqs = record.Extend(seqs, seq)
		}
	}
	return seqs
}

func (s *Sink) quarantine(log string, f ledger.Frame, why error) error {
	path := filepath.Join(s.QuarantineDir(), fmt.Sprintf("%s.%d", log, f.Seq))
	if err := durable.WriteFile(path, f.Body, 0o600); err != nil {
		return fmt.Errorf("setting a refused record aside: %w", err)
	}
	// The server's own words are left out, because they quote the row.
	detail := fmt.Sprintf("ClickHouse refused this record with code %d; it is in %s, and is tried again at each start", store.Code(why), path)
	var r record.Record
	if r.Decode(f.Body) == nil && r.Route == record.RouteCollector && r.Kind == record.Gap {
		s.Log.Warn(detail) // another gap record would be refused too, without end
		return nil
	}
	s.Gap(record.GapNote{Cause: record.GapRefused, From: f.Seq, To: f.Seq + 1, Count: 1, Detail: detail})
	return nil
}

// retryQuarantined stores the records that were set aside, if the store now takes them.
func (s *Sink) retryQuarantined(ctx context.Context, db *store.DB) {
	entries, _ := os.ReadDir(s.QuarantineDir())
	for _, entry := range entries {
		if err := s.retry(ctx, db, entry.Name()); err != nil && !store.Refused(err) {
			s.Log.Warn("cannot retry a refused record", "file", entry.Name(), "error", err)
		}
	}
}

func (s *Sink) retry(ctx context.Context, db *store.DB, name string) error {
	path := filepath.Join(s.QuarantineDir(), name)
	body, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var r record.Record
	log, seq, _ := strings.Cut(name, ".")
	r.Log = log
	r.Seq, err = strconv.ParseUint(seq, 10, 64)
	if err := errors.Join(err, r.Decode(body)); err != nil {
		return err
	}
	held, _, err := db.Span(ctx, record.All(record.Is("log", r.Log), record.Is("seq", r.Seq)))
	if err == nil && held == 0 {
		err = db.Insert(ctx, r.Log, []ledger.Frame{{Seq: r.Seq, Leaf: r.Leaf(), Body: body}}, "refused-"+name)
	}
	if err == nil {
		err = s.Filled(ctx, db, r.Log, record.Range{From: r.Seq, To: r.Seq + 1})
	}
	if err != nil {
		return err
	}
	return os.Remove(path)
}
