package storage

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tooltrail/tooltrail/internal/pace"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/store"
	"github.com/tooltrail/tooltrail/internal/store/engine"

	"github.com/tooltrail/tooltrail/internal/derive"
)

// MetDamage implements store.Watcher.
func (s *Storage) MetDamage() { signal(s.damaged) }

// Slow implements store.Watcher.
func (s *Storage) Slow() { signal(s.slow) }

// unstick ends a run of the engine that may be stuck on a damaged block. Looking takes a hundredth of the time at most.
func (s *Storage) unstick(ctx context.Context, e engine.Endpoint) {
	for {
		select {
		case <-s.slow:
		case <-ctx.Done():
			return
		}
		began := time.Now()
		if files := engine.MarkDamage(ctx, engine.Dir(s.Dir)); files != nil {
			s.Logbook.Alert("store", files[0]+" is damaged; the engine is restarted, and the store is then mended")
			e.Kill()
			s.MetDamage()
		}
		pace.Sleep(ctx, 100*time.Since(began))
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Redefined implements store.Watcher.
func (s *Storage) Redefined() {
	if err := engine.SaveDefinitions(engine.Dir(s.Dir)); err != nil {
		s.Log.Warn("cannot keep a copy of the tables' definitions", "error", err)
	}
}

func (s *Storage) derivedLost() {
	s.Logbook.Alert("store", "the tables of calls and sessions were damaged, and are made again from the records")
}

// Inspect checks the embedded engine's files until ctx ends: slowly at its start and daily, and
// at once when a statement has met damage. It holds removals while it moves records.
func (s *Storage) Inspect(ctx context.Context, removals sync.Locker) {
	for failing := false; s.Embedded(); {
		urgent := false
		select {
		case <-s.damaged:
			urgent = true
		case <-s.started:
		case <-time.After(24 * time.Hour):
		case <-ctx.Done():
			return
		}
		began := time.Now()
		err := s.inspect(ctx, removals, func(took time.Duration) {
			for rest := 20 * (took - 50*time.Millisecond); rest > 0 && !urgent && len(s.damaged) == 0; rest -= time.Second {
				pace.Sleep(ctx, min(rest, time.Second))
			}
		})
		s.Logbook.AlertOnce(&failing, store.Code(err) != 0 && !store.OutOfMemory(err) && ctx.Err() == nil, "store", func() string {
			return fmt.Sprintf("the files under %s cannot be checked or mended; restart the collector: %v", engine.Dir(s.Dir), err)
		})
		if err != nil {
			signal(s.started)
			pace.Sleep(ctx, 5*time.Second)
		}
		if urgent {
			pace.Sleep(ctx, time.Since(began))
		}
	}
}

func (s *Storage) inspect(ctx context.Context, removals sync.Locker, pause func(time.Duration)) error {
	conns, err := s.pool.Conns(ctx)
	if err != nil {
		return err
	}
	db := conns.Own
	if err := db.DropSalvage(ctx); err != nil {
		return err
	}
	parts, derived, err := db.BrokenParts(ctx, pause)
	if err != nil {
		return err
	}
	if len(parts) == 0 && !derived { // a part that is gone altogether leaves no trace
		if err := errors.Join(s.Sink.Await(ctx), s.Follower.Await(ctx)); err != nil {
			return err
		}
		if lacking, err := derive.Lacking(ctx, db); !lacking {
			return err
		}
	}
	removals.Lock()
	defer removals.Unlock()
	return s.Sink.Exclusively(func() error {
		return s.Follower.Exclusively(true, func() error { return s.mend(ctx, db, parts, derived) })
	})
}

// mend runs while nothing else writes to the store.
func (s *Storage) mend(ctx context.Context, db *store.DB, parts []string, derived bool) (err error) {
	for _, part := range parts {
		if err := db.Salvage(ctx, part); err != nil {
			return err
		}
		s.Logbook.Gap(record.GapNote{Cause: record.GapState, Detail: fmt.Sprintf(
			"the store's part %s was damaged; its readable rows are kept, and the part is in a folder \"detached\" under %s", part, engine.Dir(s.Dir))})
	}
	if !derived {
		derived, err = derive.Lacking(ctx, db)
	}
	if !derived {
		return err
	}
	s.derivedLost()
	return db.Recreate(ctx)
}
