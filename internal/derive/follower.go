package derive

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/pace"
	"github.com/tooltrail/tooltrail/internal/store"
)

// A Follower derives a collector's calls and sessions as its records reach the store.
type Follower struct {
	// Lost is set for the embedded engine. It is told that the tables have lost rows, and are made anew.
	Lost func()

	store *store.Pool
	host  string // whose logs; empty for all
	log   *slog.Logger

	writing sync.Mutex // held by whatever writes the tables' rows

	mu       sync.Mutex
	state    State
	asked    uint64 // how many times there has been news
	served   uint64
	rechecks uint64
	latest   ledger.Position // the store has the records before it
	changed  chan struct{}
}

// State is how far a follower has come.
type State struct {
	// Rebuilding holds until the tables have all that the store had at the start, which after an upgrade is everything.
	Rebuilding  bool
	Done, Total uint64    // records of that
	Behind      time.Time // since when some record has been waiting; zero if none is
	Err         error
}

// NewFollower returns a follower that does nothing until Run.
func NewFollower(pool *store.Pool, host string, log *slog.Logger) *Follower {
	return &Follower{store: pool, host: host, log: log, state: State{Rebuilding: true, Behind: time.Now()}, asked: 1, changed: make(chan struct{})}
}

func (f *Follower) update(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if change(); f.asked == f.served {
		f.state.Behind = time.Time{}
	} else if f.state.Behind.IsZero() {
		f.state.Behind = time.Now()
	}
	close(f.changed)
	f.changed = make(chan struct{})
}

// State returns how far the follower has come.
func (f *Follower) State() State {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.state
}

// Stored says that the store has the records before a position, and that some of the latest may be senders'.
func (f *Follower) Stored(p ledger.Position) {
	f.update(func() {
		f.state.Rebuilding = f.state.Rebuilding || f.latest.Log != "" && f.latest.Log != p.Log // the old log may have a tail
		f.latest, f.asked = p, f.asked+1
	})
}

// until waits for a condition on the follower, or for ctx to end.
func (f *Follower) until(ctx context.Context, holds func() bool) error {
	for {
		f.mu.Lock()
		done, changed := holds(), f.changed
		f.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Await returns once the tables know of all that the store has now, or ctx ends.
func (f *Follower) Await(ctx context.Context) error {
	f.mu.Lock()
	want := f.asked
	f.mu.Unlock()
	return f.until(ctx, func() bool { return f.served >= want })
}

// Run derives until ctx ends. It retries whatever fails.
func (f *Follower) Run(ctx context.Context) {
	for pause := pace.Doubling(100*time.Millisecond, 5*time.Second); f.until(ctx, func() bool { return f.served < f.asked }) == nil; {
		conns, err := f.store.Conns(ctx)
		if err != nil {
			return
		}
		if err = f.round(ctx, conns.Deriver); err == nil || ctx.Err() != nil {
			pause.Reset()
			continue
		}
		if f.State().Err == nil {
			f.log.Warn("cannot derive calls and sessions; their records are safe, and it is tried again", "error", err)
		}
		f.update(func() { f.state.Err = err })
		pause.Wait(ctx)
	}
}

func (f *Follower) round(ctx context.Context, db *store.DB) (err error) {
	f.writing.Lock()
	defer f.writing.Unlock()
	f.mu.Lock()
	asked, latest, rebuilding, rechecks, began := f.asked, f.latest, f.state.Rebuilding, f.rechecks, time.Now()
	f.mu.Unlock()
	if rebuilding {
		err = f.rebuild(ctx, db)
	} else {
		err = CatchUp(ctx, store.Derived{DB: db, Log: latest.Log}, latest.Seq, nil)
	}
	if err == nil {
		f.update(func() {
			f.state = State{Rebuilding: f.rechecks != rechecks || latest.Log != "" && f.latest.Log != latest.Log, Behind: began}
			f.served = asked
		})
	}
	return err
}

func (f *Follower) rebuild(ctx context.Context, db *store.DB) error {
	if err := db.CheckCurrent(ctx); err != nil {
		return err
	}
	if f.Lost != nil {
		dropped, err := db.DroppedDerived(ctx)
		if dropped {
			f.Lost()
			err = db.Recreate(ctx)
		}
		if err != nil {
			return err
		}
	}
	said := time.Now()
	return All(ctx, db, f.host, func(done, total uint64) {
		f.update(func() { f.state.Done, f.state.Total, f.state.Err = done, total, nil })
		if time.Since(said) > 10*time.Second {
			said = time.Now()
			f.log.Info("making the tables of calls and sessions; recording goes on", "done", done, "records", total)
		}
	})
}

// Exclusively runs work, which may write the tables' rows, between the follower's own steps.
// If work empties them, the follower fills them again.
func (f *Follower) Exclusively(empties bool, work func() error) error {
	f.writing.Lock()
	defer f.writing.Unlock()
	if empties {
		f.Recheck()
	}
	return work()
}

// Recheck has the follower make sure of the tables again, as at the start.
func (f *Follower) Recheck() {
	f.update(func() { f.state, f.asked, f.rechecks = State{Rebuilding: true}, f.asked+1, f.rechecks+1 })
}
