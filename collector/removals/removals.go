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

	"github.com/tooltrail/tooltrail/internal/host/state"
)

// Removals is locked for writing by whatever changes stored records, and for reading by whatever must not see them change.
type Removals struct {
	sync.RWMutex
	Book    *erasure.Book
	Logbook *logbook.Writer
	Storage *storage.Storage
	Notary  *signing.Notary
}

// Busy reports whether a removal is under way, or waits to begin.
func (m *Removals) Busy() bool {
	if !m.TryRLock() {
		return true
	}
	m.RUnlock()
	return false
}

// Remover returns what removes records through the collector's account or another: its own, or those of a
// host that has stopped. The caller calls done when it has no more use for it.
func (m *Removals) Remover(ctx context.Context, account api.Account, stopped string) (r *erasure.Remover, done func(), err error) {
	if err := m.Ready(ctx); err != nil {
		return nil, nil, err
	}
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

// Ready makes sure that the book knows of every hold. It comes before any other use of the book.
func (m *Removals) Ready(ctx context.Context) error {
	if !m.Book.Absent() {
		return nil
	}
	if err := m.Storage.Await(ctx); err != nil {
		return err
	}
	conns, err := m.Storage.Conns(ctx)
	if err != nil {
		return err
	}
	m.Lock()
	defer m.Unlock()
	lost, err := (&erasure.Remover{Book: m.Book, Host: m.Storage.Scope()}).Recover(ctx, conns.Own)
	if lost && err == nil {
		m.Logbook.Gap(record.GapNote{Cause: record.GapState, Detail: state.BookFile + " was gone; its holds are back from the record, " +
			"but earlier erasures no longer cover what arrives late, and one that was cut short must be run again"})
	}
	return err
}

// Run finishes what a crash or an error cut short, and runs the expiry, until ctx ends.
func (m *Removals) Run(ctx context.Context, settings func() config.Retention) {
	for m.Ready(ctx) != nil && pace.Sleep(ctx, time.Second) {
	}
	var last time.Time
	var applied config.Retention
	for first, failing, wait := true, false, time.Duration(0); pace.Sleep(ctx, wait); first = false {
		retention := settings()
		due := erasure.Interval(retention) > 0 && (retention != applied || time.Since(last) >= erasure.Interval(retention))
		if wait = time.Second; !first && !due && !m.Book.Unfinished() {
			continue
		}
		remover, _, err := m.Remover(ctx, api.Account{}, "")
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
			return fmt.Sprint("an erasure or expiry has stopped, and is tried again: ", store.Explain(err, true))
		})
		if err != nil {
			wait = 30 * time.Second
		} else if due {
			last, applied = time.Now(), retention
		}
	}
}
