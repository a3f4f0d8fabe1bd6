package ingest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"time"

	sd "github.com/coreos/go-systemd/v22/journal"
	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/capture/journald"
	"github.com/tooltrail/tooltrail/internal/capture/spool"
	"github.com/tooltrail/tooltrail/internal/host/identity"
	"github.com/tooltrail/tooltrail/internal/record"

	"github.com/tooltrail/tooltrail/internal/durable"
	"github.com/tooltrail/tooltrail/internal/host/state"
	"github.com/tooltrail/tooltrail/internal/pace"
)

// journald's notice that it dropped a unit's messages.
const suppressedID = "a596d6fe7bfa4994828e72309e95d61e"

// journalPlace is how far the journal has been read into the ledger.
type journalPlace struct {
	Cursor string `json:"cursor"`
	// Since is the first start. Recipe lines and notices from before it are
	// history, for `tooltrail import --journal`.
	Since time.Time `json:"since"`
}

// A journalSource follows the entries that are meant for this collector.
type journalSource struct {
	batch
	saved   journalPlace
	savedAt time.Time
	cursor  string // of the last entry that is in the batch or the ledger
	joiner  journald.Joiner
	drained time.Time // when a complete pass over the spool last began
}

// FollowJournal takes events from the journal until ctx ends.
func (c *Ingest) FollowJournal(ctx context.Context) {
	s := journalSource{batch: batch{Ingest: c}, saved: journalPlace{Since: c.Started}}
	if b, err := os.ReadFile(s.file()); err != nil || json.Unmarshal(b, &s.saved) != nil {
		if c.Resumed {
			c.Logbook.Gap(record.GapNote{Cause: record.GapState, Detail: state.JournalFile + " was damaged or gone, so the journal is read again; lines of the jq | logger hook from before this start need `tooltrail import --journal`"})
		}
		s.save() // at worst entries are read again, and dropped as repeats
	}
	if !sd.Enabled() {
		c.Log.Info("this host has no journald: `journalctl -t claude-code` will show nothing, and the fallback is the spool alone")
		for !sd.Enabled() {
			if !pace.Sleep(ctx, 2*time.Second) {
				return
			}
		}
	}
	c.hasJournal.Store(true)
	for pause, said := pace.Doubling(250*time.Millisecond, time.Minute), false; ctx.Err() == nil; pause.Wait(ctx) {
		started := time.Now()
		err := s.follow(ctx)
		if err != nil && ctx.Err() == nil && !said {
			said = true
			c.Log.Warn("cannot follow the journal; the spool still carries the fallback", "error", err)
		}
		if time.Since(started) > time.Minute || c.Logbook.WriteError() != nil {
			pause.Reset()
		}
	}
}

// MarkJournal writes an entry that the source will meet. It moves the cursor on
// in quiet times, so that an ordinary vacuum is not taken for a gap.
func (c *Ingest) MarkJournal(message string) {
	_ = sd.Send(message, sd.PriDebug, map[string]string{"SYSLOG_IDENTIFIER": "tooltrail", journald.SpoolField: c.Places.Spool})
}

func (s *journalSource) file() string { return filepath.Join(s.Places.State, state.JournalFile) }

func (s *journalSource) save() {
	b, _ := json.Marshal(s.saved)
	_ = durable.WriteFile(s.file(), b, 0o600)
	s.savedAt = time.Now()
}

func (s *journalSource) query() journald.Query {
	matches := []string{journald.SpoolField + "=" + s.Places.Spool, "+", "MESSAGE_ID=" + suppressedID, "_TRANSPORT=driver"}
	if !s.Places.Explicit {
		matches = append(append(matches, "+"), journald.RecipeMatches()...)
	}
	return journald.Query{Matches: matches, Cursor: s.saved.Cursor, Follow: true}
}

// follow reads from the saved cursor until something fails or ctx ends.
func (s *journalSource) follow(ctx context.Context) error {
	s.reset()
	s.joiner, s.cursor = journald.Joiner{}, s.saved.Cursor
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	entries := make(chan journald.Entry) // an entry may be large, so none is queued
	go func() {
		go s.MarkJournal("following the journal")
		err := journald.Read(ctx, s.query(), func(e journald.Entry) error {
			select {
			case entries <- e:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
		cancel(errors.Join(errors.New("journalctl ended"), err))
	}()
	quiet := time.NewTimer(time.Hour)
	for first, last := true, time.Now(); ; {
		var err error
		select {
		case e := <-entries:
			// journalctl says nothing of a cursor that is gone; it starts at the next entry.
			if first && s.cursor != "" && !journald.SameEntry(e.Cursor, s.cursor) {
				s.addGap(e, record.GapNote{Cause: record.GapVacuumed, Detail: "the journal no longer reaches back to where it was last read; events that only it held are lost"})
			}
			if err = s.take(ctx, e); err == nil && s.full() {
				err = s.settle(false)
			}
			if first, last = false, time.Now(); len(s.entries) <= 1 {
				quiet.Reset(20 * time.Millisecond)
			}
		case <-quiet.C:
			if time.Since(last) > journald.Patience {
				err = s.addLines(ctx, s.joiner.Expire(time.Time{}))
			}
			if err = errors.Join(err, s.settle(false)); s.saved.Cursor != s.cursor {
				quiet.Reset(time.Second)
			}
		case <-ctx.Done():
			return errors.Join(context.Cause(ctx), s.settle(true))
		}
		if err != nil {
			return err
		}
	}
}

// settle commits the batch. Only then, and between whole lines, may the cursor be saved.
func (s *journalSource) settle(final bool) error {
	if err := s.commit(); err != nil {
		return err
	}
	if !s.joiner.Waiting() && s.saved.Cursor != s.cursor && (final || time.Since(s.savedAt) >= time.Second) {
		s.saved.Cursor = s.cursor
		s.save()
	}
	return nil
}

func (s *journalSource) take(ctx context.Context, e journald.Entry) error {
	s.cursor = e.Cursor
	uid, known := e.Sender()
	switch {
	case e.Transport == "driver":
		if count, _ := strconv.ParseUint(e.Dropped, 10, 64); e.Time().After(s.saved.Since) {
			s.addGap(e, record.GapNote{Cause: record.GapSuppressed, Count: count, Detail: "journald dropped a unit's messages; events among them are lost unless the spool had them"})
		}
	case !known || !s.Shared && uid != self:
	case e.Spool == s.Places.Spool:
		return s.takeEnvelope(ctx, e, uid)
	case e.Time().After(s.saved.Since):
		return s.addLines(ctx, s.joiner.Add(e))
	}
	return nil
}

func (s *journalSource) takeEnvelope(ctx context.Context, e journald.Entry, uid uint32) error {
	if e.Event == "" {
		return nil // a mark
	}
	envelope, err := spool.Decode([]byte(e.Event))
	if err != nil {
		return s.addPayload(ctx, []byte(e.Event), nil, 0, origin{peer: peerOf(e, uid), route: record.RouteJournal, id: e.ID(), time: e.Time()})
	}
	if clockWentBack := s.drained.After(time.Now()); envelope.Shortened && (clockWentBack || !s.drained.After(e.Time())) {
		// The whole copy was spooled before this entry was sent, and must come first.
		// Two passes, since a listing that is under way may miss it.
		s.drained = time.Now().Round(0)
		for passes := 0; passes < 2 && ctx.Err() == nil; {
			more, err := s.spoolRound(ctx)
			if !more || err != nil {
				passes++
			}
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return s.addEnvelope(ctx, envelope, peerOf(e, uid), record.RouteJournal)
}

func peerOf(e journald.Entry, uid uint32) identity.Peer {
	return identity.Peer{UID: uid, LoginUID: identity.AuditNumber(e.LoginUID), AuditSession: identity.AuditNumber(e.AuditSession)}
}

func (s *journalSource) addLines(ctx context.Context, lines []journald.Line) error {
	for _, line := range lines {
		uid, _ := line.First.Sender()
		o := origin{peer: peerOf(line.First, uid), route: record.RouteLogger, id: line.First.ID(), time: line.First.Time()}
		if err := s.addPayload(ctx, line.Text, nil, 0, o); err != nil {
			return err
		}
	}
	return nil
}

func (s *journalSource) addGap(at journald.Entry, note record.GapNote) {
	at.Cursor += note.Cause // so that the gap's id is not the entry's own
	s.entries, s.route = append(s.entries, s.Logbook.GapEntry(note, at.ID())), record.RouteJournal
}
