package storage

import (
	"cmp"
	"context"
	"fmt"
	"syscall"
	"time"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/refusal"
	"github.com/tooltrail/tooltrail/internal/store"
)

// Conns waits a little for the store, which may be starting.
func (s *Storage) Conns(ctx context.Context) (store.Conns, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	return s.pool.Conns(ctx)
}

// Readable waits briefly for the store to hold what has been acknowledged, and with calls for what is
// derived from that, so that callers read their own writes. It returns how far the store still lags.
func (s *Storage) Readable(ctx context.Context, calls bool) (conns store.Conns, lag time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, ReadWait)
	defer cancel()
	if s.Sink.Await(ctx) != nil || calls && s.Follower.Await(ctx) != nil {
		lag = max(s.Lag(), time.Second)
	}
	conns, err = s.pool.Conns(ctx)
	return conns, lag, err
}

// Lag returns how long ago the store, and what is derived from it, last had everything.
func (s *Storage) Lag() time.Duration {
	lag := time.Since(s.Sink.State().CaughtUp)
	if behind := s.Follower.State().Behind; !behind.IsZero() {
		lag = max(lag, time.Since(behind))
	}
	return lag
}

// Waiting returns how many acknowledged records the store lacks.
func (s *Storage) Waiting() uint64 {
	held, head := s.Sink.State().Held, s.Logbook.Ledger.Head()
	if held.Log != head.Log {
		return head.Seq
	}
	return head.Seq - min(held.Seq, head.Seq)
}

// Err returns why the store takes no records, or nil.
func (s *Storage) Err() error {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	if _, err := s.pool.Conns(ended); err != nil {
		return err
	}
	return s.Sink.State().Err
}

// CallsErr returns why the tables of calls and sessions may lack any amount of history, or nil.
func (s *Storage) CallsErr() error {
	switch state := s.Follower.State(); {
	case state.Err != nil:
		return refusal.Unavailable.Errorf("the tables of calls and sessions cannot be brought up to date: %w; recording goes on", state.Err)
	case state.Rebuilding:
		return refusal.Unavailable.Errorf("the tables of calls and sessions are being made from the records (%d%% done); recording goes on, so try again soon", 100*state.Done/max(state.Total, 1))
	}
	return nil
}

// Await waits for the store to hold all that is sealed, for as long as it makes headway.
func (s *Storage) Await(ctx context.Context) error {
	const patience = 10 * time.Second
	for want := s.Logbook.Ledger.Head(); ; {
		before := s.Sink.State().Held
		wait, cancel := context.WithTimeout(ctx, patience)
		err := s.Sink.Await(wait)
		cancel()
		switch held := s.Sink.State().Held; {
		case err == nil || held.Log == want.Log && held.Seq >= want.Seq:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case held == before && s.Err() != nil:
			return fmt.Errorf("ClickHouse does not have the latest records: %w", s.Err())
		}
	}
}

// AwaitCalls waits in the same way for what is derived from the store. progress may be nil.
func (s *Storage) AwaitCalls(ctx context.Context, progress func(done, total uint64)) error {
	derived := make(chan error, 1)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() { derived <- s.Follower.Await(ctx) }()
	for failing := 0; ; {
		select {
		case err := <-derived:
			return err
		case <-time.After(time.Second / 4):
		}
		state := s.Follower.State()
		if failing++; state.Err == nil && s.Err() == nil {
			failing = 0
		} else if failing > 40 {
			return cmp.Or(s.Err(), s.CallsErr())
		}
		if progress != nil && state.Total > 0 {
			progress(state.Done, state.Total)
		}
	}
}

// CaughtUp returns the store once it, and what is derived from it, has all that is sealed.
func (s *Storage) CaughtUp(ctx context.Context) (*store.DB, error) {
	if err := s.Await(ctx); err != nil {
		return nil, err
	}
	if err := s.AwaitCalls(ctx, nil); err != nil {
		return nil, err
	}
	conns, err := s.Conns(ctx)
	return conns.Own, err
}

// Outside returns the server as the collector's own account or as another, or nil for the embedded engine.
func (s *Storage) Outside(other api.Account) (*store.Target, error) {
	switch {
	case s.Embedded() && other.DSN != "":
		return nil, refusal.Invalid.Errorf("this collector uses the embedded engine, so --dsn has no use")
	case s.Embedded():
		return nil, nil
	}
	target, err := store.Outside(s.Server)
	if err == nil && other.DSN != "" {
		target, err = target.As(other.DSN, other.Password)
	}
	return &target, err
}

// DiskFree returns the free space under the state folder.
func (s *Storage) DiskFree() uint64 {
	var stat syscall.Statfs_t
	_ = syscall.Statfs(s.Dir, &stat)
	return stat.Bavail * uint64(stat.Bsize)
}
