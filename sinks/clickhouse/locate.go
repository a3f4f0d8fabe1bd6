package clickhouse

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/record"

	"github.com/tooltrail/tooltrail/internal/store"
)

// locate asks the store where the next batch starts. If the store holds records
// of this log that the ledger never sealed, it moves the ledger to a new log.
func (s *Sink) locate(ctx context.Context, db *store.DB) (ledger.Position, error) {
	head, tree := s.Ledger.Tree()
	if s.saved.Log != head.Log {
		s.saved, s.reported = progress{Log: head.Log}, 0
	}
	if forked, err := s.settleUnknown(ctx, db, head.Log, tree); err != nil {
		return head, err
	} else if forked {
		return s.locate(ctx, db)
	}
	next, agrees, err := lastBefore(ctx, db, head.Log, tree, math.MaxInt64)
	if err != nil {
		return head, err
	}
	if !agrees {
		if err := s.fork(ctx, db, head, tree); err != nil {
			return head, err
		}
		return s.locate(ctx, db)
	}
	if next < s.saved.Held {
		if err := s.awaitReplica(ctx, db, &s.shrunk); err != nil && (next > 0 || !errors.Is(err, errPatience)) {
			return head, err
		}
		s.Gap(record.GapNote{Cause: record.GapResent, From: next, To: s.saved.Held, Count: s.saved.Held - next, Detail: resentDetail})
		s.saved = progress{Log: head.Log}
	}
	s.saved.Held, s.shrunk, s.located = next, time.Time{}, true
	return ledger.Position{Log: head.Log, Seq: max(next, s.saved.Skip)}, nil
}

var errPatience = errors.New("the store holds fewer records than it did; waiting, in case a replica lags")

// awaitReplica returns an error for as long as the records that the store lacks may yet turn up.
func (s *Sink) awaitReplica(ctx context.Context, db *store.DB, since *time.Time) error {
	if err := db.Lagging(ctx); err != nil {
		*since = time.Time{}
		return err
	}
	if since.IsZero() {
		*since = time.Now()
	}
	if time.Since(*since) < s.Patience {
		return errPatience
	}
	return nil
}

// settleUnknown decides about records that are lost from the ledger together with their leaves. If
// the store has some, this log's tree can no longer be known, so a new log goes on from before them.
func (s *Sink) settleUnknown(ctx context.Context, db *store.DB, log string, tree *ledger.Tree) (forked bool, err error) {
	unknown := tree.Unknown()
	if unknown.To == 0 {
		return false, nil
	}
	held, _, err := db.Span(ctx, record.All(record.Is("log", log), record.Within(unknown)))
	if err != nil {
		return false, err
	} else if held == 0 {
		tree.Accept()
		return false, nil
	}
	link := record.LinkNote{Parent: log, Agreed: unknown.From}
	return true, s.Ledger.Fork(link.Agreed, s.Link(link), s.keysSince(ctx, db, link))
}

// lastBefore finds the store's last record before end. It returns the seq after
// it, and whether the tree has the same record there. Records are salted, so two
// histories that part never agree again.
func lastBefore(ctx context.Context, db *store.DB, log string, tree *ledger.Tree, end uint64) (next uint64, agrees bool, err error) {
	seq, check, found, err := db.Last(ctx, log, end)
	switch {
	case !found && err == nil:
		return 0, true, nil
	case err != nil || seq >= tree.Size():
		return seq + 1, false, err
	}
	leaves, err := tree.Leaves(record.Range{From: seq, To: seq + 1})
	if err != nil {
		return 0, false, err
	}
	return seq + 1, leaves[0] == tlog.Hash{} || record.LeafCheck(leaves[0]) == check, nil
}

func (s *Sink) fork(ctx context.Context, db *store.DB, head ledger.Position, tree *ledger.Tree) error {
	var agreed uint64
	for low, high := uint64(0), head.Seq; low < high; {
		middle := high - (high-low)/2
		next, agrees, err := lastBefore(ctx, db, head.Log, tree, middle)
		switch {
		case err != nil:
			return err
		case agrees:
			agreed, low = next, middle
		default:
			high = next - 1
		}
	}
	link := record.LinkNote{Parent: head.Log, Agreed: agreed, Held: s.saved.Held, Live: s.located}
	if err := s.Ledger.Fork(agreed, s.Link(link), s.keysSince(ctx, db, link)); err != nil {
		return fmt.Errorf("the store disagrees with this ledger: %w", err)
	}
	s.Log.Warn("the store holds records that this ledger never had, so the state folder was restored or cloned; opened a new log",
		"parent", head.Log, "agreed", agreed, "log", s.Ledger.Head().Log)
	return nil
}

// keysSince returns the events that the store got after the histories parted,
// in the parent log or in another that an earlier restore opened on this host.
func (s *Sink) keysSince(ctx context.Context, db *store.DB, link record.LinkNote) iter.Seq2[ledger.Key, error] {
	parent := record.Is("log", link.Parent)
	parted, err := db.FirstReceived(ctx, record.All(parent, record.Not(record.Below("seq", max(link.Agreed, 1)-1))))
	if err != nil {
		return func(yield func(ledger.Key, error) bool) { yield(ledger.Key{}, err) }
	}
	return db.Keys(ctx, record.Any(
		record.All(parent, record.Not(record.Below("seq", link.Agreed))),
		record.All(record.Not(parent), record.Is("host", s.Host), record.Not(record.Below("received", parted)))))
}
