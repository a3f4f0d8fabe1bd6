// Package storage keeps the collector's store attached, filled from the ledger and
// derived, and lets the other parts wait for it.
package storage

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/tooltrail/tooltrail/sinks/clickhouse"

	"github.com/tooltrail/tooltrail/collector/logbook"
	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/derive"
	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/pace"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/store"
	"github.com/tooltrail/tooltrail/internal/store/engine"
)

// ReadWait is how long a read waits for the store to take what has been acknowledged.
const ReadWait = 3 * time.Second

// Options are what a Storage needs.
type Options struct {
	Server  config.ClickHouse // as at the start, since a reload does not change the store
	Dir     string            // the state folder
	Logbook *logbook.Writer
	Log     *slog.Logger
}

// A Storage is safe for concurrent use.
type Storage struct {
	Options
	Sink     *clickhouse.Sink
	Follower *derive.Follower
	pool     store.Pool
	// The embedded engine's files are due for a check.
	started, damaged, slow chan struct{}
}

// Check fails for what no retry can mend.
func Check(server config.ClickHouse) (err error) {
	if server.DSN != "" {
		_, err = store.Outside(server)
	} else {
		_, err = engine.Find()
	}
	return err
}

// New returns a storage that does nothing until Attach runs, and its sink and follower do.
func New(o Options) *Storage {
	s := &Storage{Options: o, started: make(chan struct{}, 1), damaged: make(chan struct{}, 1), slow: make(chan struct{}, 1)}
	s.Follower = derive.NewFollower(&s.pool, s.Scope(), o.Log)
	sink := clickhouse.Options{
		Ledger: o.Logbook.Ledger, Store: &s.pool, Dir: o.Dir, Host: o.Logbook.Host, Scope: s.Scope(), Log: o.Log,
		Gap: o.Logbook.Gap, Link: o.Logbook.Link, Stored: s.Follower.Stored,
		Filled: func(ctx context.Context, db *store.DB, log string, seqs record.Range) error {
			return s.Follower.Exclusively(false, func() error { return derive.Mend(ctx, store.Derived{DB: db, Log: log}, seqs) })
		},
	}
	if s.Embedded() {
		s.pool.Watcher, s.Follower.Lost = s, s.derivedLost
	} else {
		sink.Patience = 30 * time.Second
	}
	o.Logbook.Ledger.MendFrom(s.storedLeaves)
	s.Sink = clickhouse.NewSink(sink)
	return s
}

// Embedded reports whether the store is the embedded engine.
func (s *Storage) Embedded() bool { return s.Server.DSN == "" }

// Scope returns the host whose logs are this collector's, or "" if all in the store are, under whatever names it has had.
func (s *Storage) Scope() string {
	if s.Embedded() {
		return ""
	}
	return s.Logbook.Host
}

// Attach keeps the store attached until ctx ends.
func (s *Storage) Attach(ctx context.Context) error {
	if !s.Embedded() {
		return s.runOutside(ctx)
	}
	options, err := engine.OptionsFor(s.Dir, int64(s.Server.Memory))
	if options.Log = s.Log; err != nil {
		return err
	}
	return s.runEmbedded(ctx, options)
}

func (s *Storage) runOutside(ctx context.Context) error {
	err := s.attach(ctx, func() (store.Accounts, error) {
		own, err := store.Outside(s.Server) // anew, in case the password file has changed
		return own.Alone(), err
	})
	if err == nil {
		<-ctx.Done()
	}
	s.pool.Detach(ledger.ErrClosed)
	return err
}

func (s *Storage) runEmbedded(ctx context.Context, options engine.Options) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var attaching sync.WaitGroup
	var giveUp context.CancelFunc
	err := engine.Supervise(ctx, options, func(e engine.Endpoint) {
		ctx, cancel := context.WithCancel(ctx)
		giveUp = cancel
		attaching.Go(func() { s.unstick(ctx, e) })
		attaching.Go(func() {
			// At its start the engine drops, in silence, the parts that it finds broken.
			s.Sink.Recheck()
			s.Follower.Recheck()
			accounts := store.Accounts{
				Own:    store.Embedded(e.Addr, e.AdminUser, e.AdminPassword),
				Reader: store.Embedded(e.Addr, e.ReaderUser, e.ReaderPassword),
				Users:  store.Embedded(e.Addr, engine.UsersAccount, e.ReaderPassword),
			}
			if err := s.attach(ctx, func() (store.Accounts, error) { return accounts, nil }); err != nil {
				fail(err)
			}
			signal(s.started)
		})
	}, func() {
		giveUp()
		attaching.Wait()
		s.pool.Detach(errors.New("the embedded engine is restarting"))
	})
	if cause := context.Cause(ctx); err == nil && !errors.Is(cause, context.Canceled) {
		return cause
	}
	return err
}

// attach tries until the store is attached or ctx ends.
func (s *Storage) attach(ctx context.Context, accounts func() (store.Accounts, error)) error {
	for pause, said := pace.Doubling(100*time.Millisecond, 5*time.Second), false; ; {
		a, err := accounts()
		if err == nil {
			attempt, cancel := context.WithTimeout(ctx, time.Minute)
			err = s.pool.Attach(attempt, a)
			cancel()
		}
		switch {
		case errors.Is(err, store.ErrTooOld) || errors.Is(err, store.ErrNewerSchema):
			return err
		case err == nil || !pause.Wait(ctx):
			return nil
		case !said:
			said = true
			s.Logbook.Ledger.WaiveIndex()
			s.Log.Warn("cannot use ClickHouse yet; records wait in the ledger", "error", err)
		}
	}
}
