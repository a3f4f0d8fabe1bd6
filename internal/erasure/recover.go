package erasure

import (
	"context"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/store"
)

// Recover makes up for a book that has no file, before anything is removed or held. The holds come back
// from the store, where a forged one could only keep too much. It reports whether the book had had anything.
func (r *Remover) Recover(ctx context.Context, db *store.DB) (lost bool, err error) {
	if !r.Book.Absent() {
		return false, nil
	}
	own := record.All(record.Is("route", record.RouteCollector), record.Is("kind", record.Hold, record.Erasure))
	if r.Host != "" {
		own = record.All(own, record.Is("host", r.Host))
	}
	logs, err := db.LogNames(ctx, own)
	if err != nil {
		return false, err
	}
	var spans []span
	for _, log := range logs {
		spans = append(spans, span{Log: log})
	}
	var holds []Hold
	if len(logs) > 0 {
		if holds, err = holdsIn(ctx, db, spans); err != nil {
			return false, err
		}
	}
	return len(logs) > 0, r.Book.change(func(p *pages) { p.Holds = holds })
}
