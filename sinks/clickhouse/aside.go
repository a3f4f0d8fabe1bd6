package clickhouse

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/renameio/v2"

	"github.com/tooltrail/tooltrail/internal/event"
	"github.com/tooltrail/tooltrail/internal/ledger"
)

// AsideDir returns the folder of records that the store refused. Each is a file
// named LOG.SEQ that holds the record's body.
func (s *Sink) AsideDir() string { return filepath.Join(s.Dir, "refused") }

// Aside returns the number of records that are set aside.
func (s *Sink) Aside() int {
	entries, _ := os.ReadDir(s.AsideDir())
	return len(entries)
}

func (s *Sink) setAside(log string, f ledger.Frame, why error) error {
	path := filepath.Join(s.AsideDir(), fmt.Sprintf("%s.%d", log, f.Seq))
	err := errors.Join(os.MkdirAll(s.AsideDir(), 0o700), renameio.WriteFile(path, f.Body, 0o600, renameio.WithTempDir(s.Dir)))
	if err != nil {
		return fmt.Errorf("setting a refused record aside: %w", err)
	}
	// The server's own words are left out, because they quote the row.
	detail := fmt.Sprintf("ClickHouse refused this record with code %d; it is in %s, and is tried again at each start", code(why), path)
	var r event.Record
	if r.Decode(f.Body) == nil && r.Route == event.RouteCollector && r.Kind == event.Gap {
		s.Log.Warn(detail) // another gap record would be refused too, without end
		return nil
	}
	s.Gap(event.GapNote{Cause: event.GapRefused, From: f.Seq, To: f.Seq + 1, Count: 1, Detail: detail})
	return nil
}

// retryAside stores the records that were set aside, if the store now takes them.
func (s *Sink) retryAside(ctx context.Context, conn driver.Conn) {
	entries, _ := os.ReadDir(s.AsideDir())
	for _, entry := range entries {
		if err := s.retry(ctx, conn, entry.Name()); err != nil && !refused(err) {
			s.Log.Warn("cannot retry a refused record", "file", entry.Name(), "error", err)
		}
	}
}

func (s *Sink) retry(ctx context.Context, conn driver.Conn, name string) error {
	path := filepath.Join(s.AsideDir(), name)
	body, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var r event.Record
	log, seq, _ := strings.Cut(name, ".")
	r.Log = log
	r.Seq, err = strconv.ParseUint(seq, 10, 64)
	if err := errors.Join(err, r.Decode(body)); err != nil {
		return err
	}
	var held uint64
	err = conn.QueryRow(ctx, "SELECT count() FROM events WHERE log = ? AND seq = ?", r.Log, r.Seq).Scan(&held)
	if err == nil && held == 0 {
		err = Insert(ctx, conn, r.Log, []ledger.Frame{{Seq: r.Seq, Leaf: r.Leaf(), Body: body}}, "refused-"+name)
	}
	if err != nil {
		return err
	}
	return os.Remove(path)
}
