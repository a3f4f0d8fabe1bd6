package journal

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"github.com/coreos/go-systemd/v22/journal"

	"github.com/tooltrail/tooltrail/internal/event"
	"github.com/tooltrail/tooltrail/internal/ledger"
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
}

// NewSink returns a sink that does nothing until Run.
func NewSink(l *ledger.Ledger, log *slog.Logger, withInput func() bool) *Sink {
	return &Sink{ledger: l, log: log, withInput: withInput, calls: newCalls()}
}

// Written tells the sink that the sender is writing the line of r's call.
// It is safe to call while Run runs.
func (s *Sink) Written(r *event.Record) { s.calls.done.Put(s.calls.callKey(r), struct{}{}, 1) }

// Run writes lines until ctx ends, and then those of the records up to the head.
func (s *Sink) Run(ctx context.Context) {
	cursor := s.ledger.Cursor(cursorName)
	reader := s.ledger.NewReader(ledger.Position{Log: cursor.Log, Seq: cursor.Seq - min(cursor.Seq, warmUp)})
	defer reader.Close()
	s.calls.overdue(s.follow(reader, cursor, func(*event.Record) {}))
	for last := false; !last; {
		last = ctx.Err() != nil
		head := s.ledger.Head()
		time.Sleep(trail)
		reader.Recycle()
		reader.SkipBackfill()
		now := s.follow(reader, head, func(r *event.Record) { s.write(ctx, r) })
		if reader.Position() == s.ledger.Head() || now.IsZero() {
			now = time.Now() // nothing that could end a call waits in the ledger
		}
		if last {
			now = now.Add(shortWait) // no better witness can come now
		}
		records, next := s.calls.overdue(now)
		slices.SortFunc(records, func(a, b event.Record) int { return cmp.Compare(a.Seq, b.Seq) })
		for i := range records {
			records[i].Log = head.Log
			s.write(ctx, &records[i])
		}
		_ = s.ledger.SaveCursor(cursorName, reader.Position()) // at worst, lines repeat after a restart
		s.wait(ctx, reader.Position(), next)
	}
}

func (s *Sink) wait(ctx context.Context, at ledger.Position, until time.Time) {
	if !until.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, min(time.Until(until), longWait))
		defer cancel()
	}
	_ = s.ledger.Wait(ctx, at)
}

// follow reads some way towards end, and returns when the last record was received.
func (s *Sink) follow(reader *ledger.Reader, end ledger.Position, write func(*event.Record)) (received time.Time) {
	var r event.Record
	for n := 0; n < 4*warmUp && (reader.Position().Log != end.Log || reader.Position().Seq < end.Seq); n++ {
		f, ok, err := reader.Next()
		if err != nil {
			s.log.Warn("the journal sink cannot read the ledger", "error", err)
			time.Sleep(time.Second)
		}
		if !ok {
			break
		}
		if r.Decode(f.Body) != nil {
			continue
		}
		r.Log, r.Seq = reader.Position().Log, f.Seq
		switch own := r.Route == event.RouteCollector; {
		case own && r.Kind == event.Stop:
			received = r.Received.Add(shortWait) // that run wrote the lines that were nearly due
		case !own || r.Kind != event.Checkpoint:
			received = r.Received
		}
		if r.Live() && r.Route != event.RouteLogger && !r.Erased() && s.calls.see(&r) {
			write(&r)
		}
	}
	reader.Lost() // the ClickHouse sink reports these
	return received
}

func (s *Sink) write(ctx context.Context, r *event.Record) {
	fields := map[string]string{
		"SYSLOG_IDENTIFIER": Tag,
		"TOOLTRAIL_LOG":     r.Log,
		"TOOLTRAIL_SEQ":     strconv.FormatUint(r.Seq, 10),
		"TOOLTRAIL_UID":     strconv.FormatUint(uint64(r.UID), 10),
	}
	for line := Line(r, s.withInput()); ; time.Sleep(250 * time.Millisecond) {
		// Without its socket the host has no journald. Any other failure is a restart.
		if err := journal.Send(line, journal.PriInfo, fields); err == nil || errors.Is(err, fs.ErrNotExist) || ctx.Err() != nil {
			return
		}
	}
}
