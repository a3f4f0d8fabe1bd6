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

	Sink, Deriver *DB    // Own's account, apart so that slow readers cannot hold up inserts
	Verifier      Target // Reader's account, for a connection of a verification's own
}

// A Pool hands out connections to a server that comes and goes, and whose
// address may change. Its zero value is a store that is away.
type Pool struct {
	mu      sync.Mutex
	conns   *Conns
	why     error // conns is nil
	changed chan struct{}
}

// Attach migrates the server's schema and then hands out connections to it.
func (s *Pool) Attach(ctx context.Context, own, reader Target) (err error) {
	conns := Conns{Verifier: reader.Pinned()}
	if err = own.Migrate(ctx); err == nil {
		conns.Own, err = own.Open()
	}
	if err == nil {
		conns.Sink, err = own.Pinned().Open()
	}
	if err == nil {
		conns.Deriver, err = own.Pinned().Open()
	}
	if err == nil {
		conns.Reader, err = reader.Open()
	}
	if err != nil {
		s.Detach(err)
		return err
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
