package storage

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/tooltrail/tooltrail/internal/pace"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/store"
	"github.com/tooltrail/tooltrail/internal/store/engine"
)

// MetDamage implements store.Watcher.
func (s *Storage) MetDamage() {
	select {
	case s.suspect <- struct{}{}:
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

// Inspect checks the embedded engine's files, until ctx ends: at its start, daily, and when a statement
// has met damage. It holds removals while it moves records.
func (s *Storage) Inspect(ctx context.Context, removals sync.Locker) {
	for failing := false; s.Embedded(); {
		select {
		case <-s.suspect:
		case <-time.After(24 * time.Hour):
		case <-ctx.Done():
			return
		}
		began := time.Now()
		err := s.inspect(ctx, removals)
		s.Logbook.AlertOnce(&failing, store.Code(err) != 0 && ctx.Err() == nil, "store", func() string {
			return fmt.Sprintf("the files under %s cannot be checked or mended; restart the collector: %v", engine.Dir(s.Dir), err)
		})
		if err != nil {
			s.MetDamage()
			began = began.Add(-time.Second)
		}
		pace.Sleep(ctx, 5*time.Since(began)) // whatever suggests it, checking takes a small share of the time
	}
}

func (s *Storage) inspect(ctx context.Context, removals sync.Locker) error {
	conns, err := s.pool.Conns(ctx)
	if err != nil {
		return err
	}
	if err := conns.Own.DropSalvage(ctx); err != nil {
		return err
	}
	parts, derived, err := conns.Own.BrokenParts(ctx)
	if err != nil || len(parts) == 0 && !derived {
		return err
	}
	removals.Lock()
	defer removals.Unlock()
	return s.Sink.Exclusively(func() error {
		return s.Follower.Exclusively(true, func() error {
			for _, part := range parts {
				if err := conns.Own.Salvage(ctx, part); err != nil {
					return err
				}
				s.Logbook.Gap(record.GapNote{Cause: record.GapState, Detail: fmt.Sprintf(
					"the store's part %s was damaged; its readable rows are kept, and the part is in a folder \"detached\" under %s", part, engine.Dir(s.Dir))})
			}
			if !derived {
				return nil
			}
			s.derivedLost()
			return conns.Own.Recreate(ctx)
		})
	})
}
