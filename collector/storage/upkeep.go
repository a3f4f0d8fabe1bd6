package storage

import (
	"context"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/pace"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/store"
)

// LowDisk is the free space below which the ledger keeps no spare copies, and an alert goes out.
const LowDisk = 256 << 20

// TrimLedger deletes the segments that the ledger no longer needs, until ctx ends.
func (s *Storage) TrimLedger(ctx context.Context) {
	for failing, pause := false, pace.Doubling(time.Second, 30*time.Second); pause.Wait(ctx); {
		held, tight := s.Sink.State().Held, s.DiskFree() < LowDisk
		spare, err := s.Logbook.Ledger.Spare(held, tight || s.Logbook.WriteError() != nil)
		if spare.From < spare.To {
			var conns store.Conns
			if conns, err = s.pool.Conns(ctx); err == nil {
				err = s.Sink.Release(ctx, conns.Own, held.Log, spare)
			}
		}
		if err != nil && !failing && !tight && ctx.Err() == nil {
			s.Log.Warn("cannot trim the ledger", "error", err)
		}
		if failing = err != nil; !failing {
			pause.Reset()
		}
	}
}

// KeepIndex fills the ledger's index of seen events from the store whenever it is new or lost, until ctx ends.
func (s *Storage) KeepIndex(ctx context.Context) {
	for failing, wait := false, time.Duration(0); pace.Sleep(ctx, wait); wait = time.Second / 2 {
		was := s.Logbook.Ledger.Index()
		if was == ledger.IndexWhole {
			continue
		}
		conns, err := s.pool.Conns(ctx)
		if err != nil {
			return
		}
		var own record.Cond
		if !s.Embedded() {
			own = record.Is("host", s.Scope())
		}
		learned, err := s.Logbook.Ledger.Reindex(conns.Own.Keys(ctx, own))
		if err != nil && !failing && ctx.Err() == nil {
			s.Log.Warn("cannot make the index of seen events yet", "error", err)
			s.Logbook.Ledger.WaiveIndex()
		}
		const rest = "the index of seen events was made again from the store, so only events that have expired, or that came while the store was away, can repeat"
		switch failing = err != nil; {
		case failing:
		case was == ledger.IndexLost:
			s.Logbook.Gap(record.GapNote{Cause: record.GapIndexLost, Detail: "ledger/seen.db or a segment was damaged; " + rest})
		case learned > 0:
			s.Logbook.Gap(record.GapNote{Cause: record.GapIndexLost, Detail: "the store has records of this host and the ledger is new, so an earlier one was lost, with whatever it had not delivered; " + rest})
		}
	}
}

// Compact merges the embedded engine's older calls, until ctx ends. Late events cause at most one more merge an hour.
func (s *Storage) Compact(ctx context.Context) {
	for merged := map[string]time.Time{}; s.Embedded() && pace.Sleep(ctx, 30*time.Second); {
		held := s.Sink.State().Held
		conns, err := s.pool.Conns(ctx)
		if err != nil {
			return
		}
		partitions, _ := conns.Own.Unmerged(ctx, held.Seq) // it only makes questions quicker
		for _, partition := range partitions {
			if time.Since(merged[partition]) > time.Hour {
				merged[partition] = time.Now()
				_ = conns.Own.Merge(ctx, partition)
			}
		}
	}
}

// storedLeaves passes take the leaves that the store's rows give, if it is there.
func (s *Storage) storedLeaves(log string, seqs record.Range, take func(uint64, tlog.Hash)) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	if conns, err := s.Conns(ctx); err == nil {
		_ = conns.Own.Leaves(ctx, record.All(record.Is("log", log), record.Within(seqs)), false, func(r *record.Stored, _ bool) error {
			take(r.Seq, r.Leaf())
			return nil
		})
	}
}
