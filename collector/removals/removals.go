// Package removals runs a collector's erasures, expiries and holds, one at a time.
package removals

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/tooltrail/tooltrail/collector/logbook"
	"github.com/tooltrail/tooltrail/collector/signing"
	"github.com/tooltrail/tooltrail/collector/storage"
	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/erasure"
	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/pace"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/refusal"
	"github.com/tooltrail/tooltrail/internal/store"
)

// Removals is locked for writing by whatever changes stored records, and for reading by whatever must not see them change.
type Removals struct {
	sync.RWMutex
	Book    *erasure.Book
	Logbook *logbook.Writer
	Storage *storage.Storage
	Notary  *signing.Notary
}

// Remover returns what removes records through the collector's account or another: its own, or those of a
// host that has stopped. The caller calls done when it has no more use for it.
func (m *Removals) Remover(account api.Account, stopped string) (r *erasure.Remover, done func(), err error) {
	r = &erasure.Remover{
		Book: m.Book, Ledger: m.Logbook.Ledger, QuarantineDir: m.Storage.Sink.QuarantineDir(), Key: m.Notary.Signer.Key, Host: m.Storage.Scope(),
		Store:       m.Storage.CaughtUp,
		Exclusively: func(work func() error) error { return m.Storage.Follower.Exclusively(false, work) },
		Seal: func(kind string, id record.ID, note any) error {
			own := m.Logbook.Own(kind, note)
			own.ID = id
			_, err := m.Logbook.Append(ledger.Seal(own, nil))
			return err
		},
		Sign: func(ctx context.Context) error {
			_, err := m.Notary.SignStored(ctx)
			return err
		},
	}
	if r.Outside, err = m.Storage.Outside(account); err != nil || stopped == "" || stopped == m.Logbook.Host {
		return r, func() {}, err
	}
	if r.Outside == nil {
		return nil, nil, refusal.Invalid.Errorf("this collector uses the embedded engine, which has no other host's records")
	}
	db, err := r.Outside.Open()
	if err != nil {
		return nil, nil, err
	}
	r.Stopped, r.Store = stopped, func(ctx context.Context) (*store.DB, error) { return db, m.Storage.Await(ctx) }
	return r, func() { db.Close() }, nil
}

// Run finishes what a crash or an error cut short, and runs the expiry, until ctx ends.
func (m *Removals) Run(ctx context.Context, settings func() config.Retention) {
	var last time.Time
	var applied config.Retention
	for first, failing, wait := true, false, time.Duration(0); pace.Sleep(ctx, wait); first = false {
		retention := settings()
		due := erasure.Interval(retention) > 0 && (retention != applied || time.Since(last) >= erasure.Interval(retention))
		if wait = time.Second; !first && !due && !m.Book.Unfinished() {
			continue
		}
		remover, _, err := m.Remover(api.Account{}, "")
		if err == nil {
			m.Lock()
			if err = remover.RecordHolds(); err == nil {
				_, err = remover.Finish(ctx)
			}
			if err == nil && due {
				err = remover.Expire(ctx, retention, time.Now())
			}
			m.Unlock()
		}
		m.Logbook.AlertOnce(&failing, err != nil && ctx.Err() == nil, "removal", func() string {
			return fmt.Sprint("an erasure or expiry has stopped, and is tried again: ", err)
		})
		if err != nil {
			wait = 30 * time.Second
		} else if due {
			last, applied = time.Now(), retention
		}
	}
}
