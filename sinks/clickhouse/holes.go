package clickhouse

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/proof"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/store"
)

// recheckEvery is how often the store is searched for holes when nothing suggests any.
const recheckEvery = 15 * time.Minute

// Recheck has the sink look for records that the store has lost. Until it has, Await waits.
func (s *Sink) Recheck() {
	s.update(func(*State) {
		s.wanted++
		s.wake()
	})
}

// Exclusively runs work, which may change the store's records, between the sink's steps, and then rechecks.
func (s *Sink) Exclusively(work func() error) error {
	s.stepping.Lock()
	defer s.stepping.Unlock()
	s.Recheck()
	return work()
}

// recheck sends again what the store lacks before a position, or records that it is lost, if that is due.
func (s *Sink) recheck(ctx context.Context, db *store.DB, held ledger.Position) error {
	s.mu.Lock()
	wanted, due := s.wanted, s.wanted > s.checked || !time.Now().Before(s.nextCheck)
	s.mu.Unlock()
	if !due {
		return nil
	}
	holes, reported, err := s.holes(ctx, db, held.Log, record.Range{To: held.Seq})
	next := recheckEvery
	if len(holes) > 0 && err == nil {
		if err = s.awaitReplica(ctx, db, &s.holed); err != nil { // new records need not wait for that
			holes, next, err = nil, max(s.Patience/4, time.Second), nil
		} else if err = s.resend(ctx, db, held.Log, holes); err == nil {
			holes, reported, err = s.holes(ctx, db, held.Log, record.Range{To: held.Seq})
		}
	}
	if err != nil {
		return err
	}
	lost := reported + s.reportHoles("", holes)
	logs, err := db.LogEnds(ctx, s.Scope, held.Log)
	for log, end := range logs {
		if err == nil && s.holed.IsZero() && db.Lagging(ctx) == nil {
			holes, reported, err = s.holes(ctx, db, log, record.Range{To: end})
			lost += reported + s.reportHoles(log, holes)
		}
	}
	if err != nil {
		return err
	}
	if next == recheckEvery {
		s.holed, s.resendNonce = time.Time{}, rand.Text()
	}
	s.update(func(state *State) { state.Lost, s.checked, s.nextCheck = lost, wanted, time.Now().Add(next) })
	return nil
}

// holes returns the records of a range that the store lacks for no known reason, and how many more a gap already reports.
func (s *Sink) holes(ctx context.Context, db *store.DB, log string, seqs record.Range) (holes []record.Range, reported uint64, err error) {
	if holes, err = db.Holes(ctx, log, seqs); err != nil || len(holes) == 0 {
		return nil, 0, err
	}
	// These are read second, since an expiry is recorded before it deletes.
	excused, lost := s.quarantinedOf(log), []record.Range(nil)
	err = db.Notes(ctx, []string{record.Expiry, record.Gap}, func(r *record.Record) error {
		var gap record.GapNote
		var expiry proof.RemovalNote
		switch {
		case r.Kind == record.Gap && json.Unmarshal([]byte(r.Note), &gap) == nil && gap.Cause == record.GapLost && cmp.Or(gap.Log, r.Log) == log:
			lost = append(lost, record.Range{From: gap.From, To: gap.To})
		case r.Kind == record.Expiry && json.Unmarshal([]byte(r.Note), &expiry) == nil && expiry.Log == log:
			for _, subtree := range expiry.Deleted {
				excused = append(excused, record.Range{From: subtree.From, To: subtree.To()})
			}
		}
		return nil
	})
	if err != nil {
		return nil, 0, err
	}
	holes = record.Without(holes, excused)
	unreported := record.Without(holes, lost)
	return unreported, count(holes) - count(unreported), nil
}

func count(ranges []record.Range) (n uint64) {
	for _, r := range ranges {
		n += r.To - r.From
	}
	return n
}

// mostGaps are recorded for a log at a time, which leaves any further holes to the next recheck.
const mostGaps = 64

// reportHoles records holes as lost, and returns how many records that is.
func (s *Sink) reportHoles(log string, holes []record.Range) uint64 {
	for _, hole := range holes[:min(len(holes), mostGaps)] {
		s.Gap(record.GapNote{Cause: record.GapLost, Log: log, From: hole.From, To: hole.To, Count: hole.To - hole.From, Detail: lostDetail})
	}
	return count(holes)
}

const lostDetail = "the store lacks these records, and the ledger's copies are damaged or deleted"

// resend fills holes from the ledger, as far as that has their records.
func (s *Sink) resend(ctx context.Context, db *store.DB, log string, holes []record.Range) error {
	holes = record.Without(holes, []record.Range{{To: s.Ledger.First()}})
	if len(holes) == 0 {
		return nil
	}
	all := record.Range{From: holes[0].From, To: holes[len(holes)-1].To}
	if all != s.resending { // or this is another try
		s.Gap(record.GapNote{Cause: record.GapResent, From: all.From, To: all.To, Count: count(holes), Detail: resentDetail})
	}
	s.resending = all
	reader := s.Ledger.NewReader(ledger.Position{Log: log, Seq: all.From})
	defer reader.Close()
	var b batch
	var sendErr error
	send := func() {
		attempt, cancel := context.WithTimeout(ctx, batchTimeout)
		defer cancel()
		sendErr, b = s.insertOrSetAside(attempt, db, log, b.frames), batch{}
	}
	err := reader.Frames(ledger.Position{Log: log, Seq: all.To}, func(f ledger.Frame) bool {
		for len(holes) > 0 && holes[0].To <= f.Seq {
			holes = holes[1:]
		}
		if len(holes) > 0 && holes[0].From <= f.Seq && (b.full(batchRows) || !b.add(f)) {
			send()
			b.add(f)
		}
		return sendErr == nil
	})
	if err == nil && sendErr == nil && len(b.frames) > 0 {
		send()
	}
	if err = cmp.Or(err, sendErr); err != nil {
		return err
	}
	s.resending = record.Range{}
	return s.Filled(ctx, db, log, all)
}

// insertOrSetAside stores frames, in halves if the store refuses some or lacks the memory.
func (s *Sink) insertOrSetAside(ctx context.Context, db *store.DB, log string, frames []ledger.Frame) error {
	err := db.Insert(ctx, log, frames, token(log, frames, s.resendNonce))
	switch half := len(frames) / 2; {
	case half > 0 && (store.Refused(err) || store.OutOfMemory(err)):
		if err := s.insertOrSetAside(ctx, db, log, frames[:half]); err != nil {
			return err
		}
		return s.insertOrSetAside(ctx, db, log, frames[half:])
	case store.Refused(err):
		return s.quarantine(log, frames[0], err)
	}
	return err
}

const resentDetail = "the store no longer holds these records; those still in the ledger are sent again"

// Release deletes the ledger's copies of some records, if the store holds them whole and can read them.
func (s *Sink) Release(ctx context.Context, db *store.DB, log string, seqs record.Range) error {
	holes, _, err := s.holes(ctx, db, log, seqs)
	if len(holes) > 0 {
		s.Recheck()
		return fmt.Errorf("the store lacks %d of its records", count(holes))
	}
	if err == nil {
		err = db.ReadBack(ctx, log, seqs)
	}
	if err != nil {
		return err
	}
	return s.Ledger.Release(ledger.Position{Log: log, Seq: seqs.To})
}
