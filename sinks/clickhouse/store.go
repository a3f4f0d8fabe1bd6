package clickhouse

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

// Conns are the pools of a store whose schema is up to date.
type Conns struct {
	// Own runs the statements that tooltrail writes itself.
	Own driver.Conn
	// Reader runs auditors' SQL. On the embedded engine it is an account with
	// SELECT alone. On an outside server it is the host's one account.
	Reader driver.Conn

	sink driver.Conn // Own's account, apart so that slow readers cannot hold up inserts
}

// A Store hands out connections to a server that comes and goes, and whose
// address may change. Its zero value is a store that is away.
type Store struct {
	mu      sync.Mutex
	conns   *Conns
	why     error // conns is nil
	changed chan struct{}
}

// Attach migrates the server's schema and then hands out connections to it.
func (s *Store) Attach(ctx context.Context, own, reader Target) (err error) {
	var conns Conns
	if err = own.Migrate(ctx); err == nil {
		conns.Own, err = own.Open()
	}
	if err == nil {
		conns.sink, err = own.Open()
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
func (s *Store) Detach(why error) { s.set(nil, why) }

func (s *Store) set(conns *Conns, why error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conns != nil {
		s.conns.Own.Close()
		s.conns.Reader.Close()
		s.conns.sink.Close()
	}
	if s.changed != nil {
		close(s.changed)
	}
	s.conns, s.why, s.changed = conns, why, nil
}

// ErrAway means that the store cannot be reached now.
var ErrAway = errors.New("ClickHouse is not available")

// Conns returns the pools, waiting for the store until ctx ends.
func (s *Store) Conns(ctx context.Context) (Conns, error) {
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
