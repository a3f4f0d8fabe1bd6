// Package journal writes one JSON line for each finished call under the tag claude-code.
package journal

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"strconv"
	"time"

	"github.com/coreos/go-systemd/v22/journal"

	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/record"

	"github.com/tooltrail/tooltrail/internal/call"
	"github.com/tooltrail/tooltrail/internal/capture/journald"
)

const (
	cursorName = "journal"
	// Lines trail the ledger by this much, which gathers them, and gives the
	// collector time to notice that a hook left before its ack.
	trail = 25 * time.Millisecond
	// How many records before the cursor tell which calls were open at a restart.
	warmUp = 4096
)

// A Sink follows the ledger and writes the lines. Backfill gets none, and nor
// does a call whose sender wrote one. A stopped journald holds up only the sink.
type Sink struct {
	ledger    *ledger.Ledger
	log       *slog.Logger
	withInput func() bool
	calls     *calls
	received  time.Time // of the last record
}

// NewSink returns a sink that does nothing until Run.
func NewSink(l *ledger.Ledger, log *slog.Logger, withInput func() bool) *Sink {
	return &Sink{ledger: l, log: log, withInput: withInput, calls: newCalls()}
}

// Written tells the sink that the sender is writing the line of a call.
// It is safe to call while Run runs.
func (s *Sink) Written(key call.Key) { s.calls.done.Put(s.calls.digest(key), struct{}{}, 1) }

// Run writes lines until ctx ends, and then those of the records up to the head.
func (s *Sink) Run(ctx context.Context) {
	reader := s.ledger.Resume(cursorName, warmUp, func(r *record.Record) { s.take(r) })
	defer reader.Close()
	s.calls.overdue(s.received)
	for last := false; !last; {
		last = ctx.Err() != nil
		head, taken := s.ledger.Head(), 0
		time.Sleep(trail)
		reader.SkipBackfill()
		s.received = time.Time{}
		err := reader.Records(head, func(r *record.Record) bool {
			if row := s.take(r); row != nil {
				s.write(ctx, row)
			}
			taken++
			return taken < 4*warmUp
		})
		if reader.Lost(); err != nil { // the ClickHouse sink reports what is lost
			s.log.Warn("the journal sink cannot read the ledger", "error", err)
			time.Sleep(time.Second)
		}
		now := s.received
		if reader.Position() == s.ledger.Head() || now.IsZero() {
			now = time.Now() // nothing that could end a call waits in the ledger
		}
		if last {
			now = now.Add(call.Likely.Wait()) // no better witness can come now
		}
		rows, next := s.calls.overdue(now)
		for _, row := range rows {
			s.write(ctx, row)
		}
		_ = s.ledger.SaveCursor(cursorName, reader.Position()) // at worst, lines repeat after a restart
		s.wait(ctx, reader.Position(), next)
	}
}

func (s *Sink) wait(ctx context.Context, at ledger.Position, until time.Time) {
	if !until.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, min(time.Until(until), call.Doubtful.Wait()))
		defer cancel()
	}
	_ = s.ledger.Wait(ctx, at)
}

// take returns the record's call, if that gets its line now.
func (s *Sink) take(r *record.Record) *call.Row {
	switch own := r.Route == record.RouteCollector; {
	case own && r.Kind == record.Stop:
		s.received = r.Received.Add(call.Likely.Wait()) // that run wrote the lines that were nearly due
	case !own || r.Kind != record.Checkpoint:
		s.received = r.Received
	}
	if !r.Live() || r.Route == record.RouteLogger || r.Erased() {
		return nil
	}
	return s.calls.see(r)
}

func (s *Sink) write(ctx context.Context, r *call.Row) {
	fields := map[string]string{
		"SYSLOG_IDENTIFIER": journald.Tag,
		"TOOLTRAIL_LOG":     r.Log,
		"TOOLTRAIL_SEQ":     strconv.FormatUint(r.Seqs[len(r.Seqs)-1], 10),
		"TOOLTRAIL_UID":     strconv.FormatUint(uint64(r.UID), 10),
	}
	for line := journald.Message(r.Call, s.withInput()); ; time.Sleep(250 * time.Millisecond) {
		// Without its socket the host has no journald. Any other failure is a restart.
		if err := journal.Send(line, journal.PriInfo, fields); err == nil || errors.Is(err, fs.ErrNotExist) || ctx.Err() != nil {
			return
		}
	}
}
