package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
)

// Conns are the pools of a store whose schema is up to date.
type Conns struct {
	// Own runs the statements that tooltrail writes itself.
	Own *DB
	// Reader runs auditors' SQL. On the embedded engine it is an account with
	// SELECT alone. On an outside server it is the host's one account.
	Reader *DB
	// Users answers those who are no auditors, with limits of time and memory.
	Users *DB

	Sink, Deriver *DB    // Own's account, apart so that slow readers cannot hold up inserts
	Verifier      Target // Reader's account, for a connection of a verification's own
}

// For returns the pool that answers a caller.
func (c Conns) For(auditor bool) *DB {
	if auditor {
		return c.Own
	}
	return c.Users
}

// A Pool hands out connections to a server that comes and goes, and whose
// address may change. Its zero value is a store that is away.
type Pool struct {
	Watcher Watcher // may be nil

	mu      sync.Mutex
	conns   *Conns
	why     error // conns is nil
	changed chan struct{}
}

// Accounts are those that a store is reached with, as in Conns.
type Accounts struct{ Own, Reader, Users Target }

// Alone returns the target as the one account for everything.
func (t Target) Alone() Accounts { return Accounts{t, t, t} }

// Attach migrates the server's schema and then hands out connections to it.
func (s *Pool) Attach(ctx context.Context, a Accounts) (err error) {
	a.Own.watcher, a.Reader.watcher, a.Users.watcher = s.Watcher, s.Watcher, s.Watcher
	conns := Conns{Verifier: a.Reader.Pinned()}
	err = a.Own.Migrate(ctx)
	for db, target := range map[**DB]Target{&conns.Own: a.Own, &conns.Sink: a.Own.Pinned(), &conns.Deriver: a.Own.Pinned(), &conns.Reader: a.Reader, &conns.Users: a.Users} {
		if err == nil {
			*db, err = target.Open()
		}
	}
	if err != nil {
		s.Detach(err)
		return err
	}
	if conns.Users.window = usersWindow; a.Users.options.Auth == a.Own.options.Auth {
		conns.Users.limits = userLimits
	}
	s.set(&conns, nil)
	return nil
}

// Detach closes the pools, so that nothing is sent to whoever takes the port next.
func (s *Pool) Detach(why error) { s.set(nil, why) }

func (s *Pool) set(conns *Conns, why error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conns != nil {
		s.conns.Own.Close()
		s.conns.Reader.Close()
		s.conns.Users.Close()
		s.conns.Sink.Close()
		s.conns.Deriver.Close()
	}
	if s.changed != nil {
		close(s.changed)
	}
	s.conns, s.why, s.changed = conns, why, nil
}

// ErrAway means that the store cannot be reached now.
var ErrAway = errors.New("ClickHouse is not available")

// Conns returns the pools, waiting for the store until ctx ends.
func (s *Pool) Conns(ctx context.Context) (Conns, error) {
	for {
		s.mu.Lock()
		if s.changed == nil {
			s.changed = make(chan struct{})
		}
		conns, why, changed := s.conns, s.why, s.changed
		s.mu.Unlock()
		if conns != nil {
			return *conns, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			if why == nil {
				why = errors.New("it is still starting")
			}
			return Conns{}, fmt.Errorf("%w: %w", ErrAway, why)
		}
	}
}
