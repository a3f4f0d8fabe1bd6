// Package clickhouse copies the ledger's records into the store, exactly once.
package clickhouse

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/record"

	"github.com/tooltrail/tooltrail/internal/pace"
	"github.com/tooltrail/tooltrail/internal/store"
)

const (
	batchRows     = 32 << 10
	batchBytes    = 16 << 20
	batchInterval = time.Second // between batches that are not full, unless a reader waits
	batchTimeout  = 45 * time.Second
)

// Options are what a Sink needs.
type Options struct {
	Ledger *ledger.Ledger
	Store  *store.Pool
	Dir    string // for the sink's own files
	Host   string
	Scope  string // the host whose logs in the store are this collector's, or "" for all
	Log    *slog.Logger
	// Patience is how long a store that holds less than it did is taken for a
	// replica that lags, before the records are sent again.
	Patience time.Duration
	Gap      func(record.GapNote)               // records a gap, without blocking
	Link     func(record.LinkNote) ledger.Entry // makes a new log's first record
	// Stored is told, before State shows it, that the store has the records before a position,
	// unless the new ones are all the collector's own.
	Stored func(ledger.Position)
	// Filled is told of records that have reached the store after later ones.
	Filled func(ctx context.Context, db *store.DB, log string, seqs record.Range) error
}

// A Sink copies the ledger into the store. It trusts no cursor of its own:
// before each batch it asks the store what it holds.
type Sink struct {
	Options
	hurry    chan struct{}
	reader   *ledger.Reader
	saved    progress
	maxRows  int       // less than batchRows while a refused row is being found
	reported uint64    // losses before this seq have their gap record
	located  bool      // the store has agreed with the ledger in this run
	shrunk   time.Time // since when the store holds less than it did
	stepping sync.Mutex

	holed       time.Time // since when the store has holes
	resending   record.Range
	resendNonce string

	mu              sync.Mutex
	state           State
	changed         chan struct{}
	wanted, checked uint64 // how many rechecks have been asked for, and made
	nextCheck       time.Time
	wake            context.CancelFunc
}

// State is how far a sink has come.
type State struct {
	Held     ledger.Position // every record before it is stored, lost or set aside
	CaughtUp time.Time       // when Held was last at the ledger's head
	Lost     uint64          // records that the store lacks, and that cannot be sent again
	Err      error           // why the last attempt failed, or nil
}

// progress is what the sink must remember through a crash.
type progress struct {
	Log  string `json:"log"`
	Held uint64 `json:"held"` // the seq after the last that the store was seen to hold
	Skip uint64 `json:"skip"` // the seq after the last that was set aside
	// A batch that got no answer may still commit, so it is sent again with the
	// same bounds and token.
	Doubt record.Range `json:"doubt"`
	Nonce string       `json:"nonce"`
}

// NewSink returns a sink that does nothing until Run.
func NewSink(o Options) *Sink {
	s := &Sink{Options: o, hurry: make(chan struct{}, 1), maxRows: batchRows, changed: make(chan struct{}), resendNonce: rand.Text(), wake: func() {}}
	if b, err := os.ReadFile(s.progressFile()); err == nil {
		_ = json.Unmarshal(b, &s.saved) // without it, the store's word is enough
	}
	s.state = State{Held: ledger.Position{Log: s.saved.Log, Seq: s.saved.Held}, CaughtUp: time.Now()}
	return s
}

func (s *Sink) progressFile() string { return filepath.Join(s.Dir, "sink.json") }

// save overwrites in place, which works on a full disk, when draining matters most.
func (s *Sink) save() {
	b, _ := json.Marshal(s.saved)
	file, err := os.OpenFile(s.progressFile(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err == nil {
		_, err = fmt.Fprintf(file, "%-255s\n", b)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		s.Log.Warn("cannot save the sink's progress", "error", err)
	}
}

// State returns how far the sink has come.
func (s *Sink) State() State {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state.Held == s.Ledger.Head() {
		s.state.CaughtUp = time.Now()
	}
	return s.state
}

func (s *Sink) update(change func(*State)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.state)
	close(s.changed)
	s.changed = make(chan struct{})
}

// Await returns once the store holds what the ledger holds now, or ctx ends.
func (s *Sink) Await(ctx context.Context) error {
	for want := s.Ledger.Head(); ; {
		s.mu.Lock()
		held, changed, checked := s.state.Held, s.changed, s.checked == s.wanted
		s.mu.Unlock()
		if head := s.Ledger.Head(); head.Log != want.Log {
			want = head
		}
		if checked && held.Log == want.Log && held.Seq >= want.Seq {
			return nil
		}
		select {
		case s.hurry <- struct{}{}:
		default:
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Run delivers until ctx ends. It retries whatever fails.
func (s *Sink) Run(ctx context.Context) {
	s.reader = s.Ledger.NewReader(s.Ledger.Head())
	defer func() { s.reader.Close() }()
	pause := pace.Doubling(100*time.Millisecond, 5*time.Second)
	for first := true; ctx.Err() == nil; {
		conns, err := s.Store.Conns(ctx)
		if err != nil {
			return
		}
		started := time.Now()
		more, err := s.step(ctx, conns.Sink)
		if ctx.Err() != nil {
			return
		}
		s.report(err)
		switch {
		case err != nil:
			pause.Wait(ctx)
		case more:
			pause.Reset()
		default:
			pause.Reset()
			if first {
				first = false
				s.retryQuarantined(ctx, conns.Sink)
			}
			s.rest(ctx, started)
		}
	}
}

// rest returns when a batch or a recheck is due.
func (s *Sink) rest(ctx context.Context, lastBatch time.Time) {
	s.mu.Lock()
	ctx, s.wake = context.WithDeadline(ctx, s.nextCheck)
	wake, due := s.wake, s.wanted > s.checked
	s.mu.Unlock()
	defer wake()
	if !due && s.Ledger.Wait(ctx, s.reader.Position()) == nil {
		s.linger(ctx, lastBatch)
	}
}

// linger lets a batch fill, since ClickHouse likes few large inserts.
func (s *Sink) linger(ctx context.Context, lastBatch time.Time) {
	for time.Since(lastBatch) < batchInterval && s.Ledger.Head().Seq-s.reader.Position().Seq < batchRows/2 {
		select {
		case <-time.After(batchInterval / 10):
		case <-s.hurry:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (s *Sink) report(err error) {
	was := s.State().Err
	switch {
	case err != nil && (was == nil || store.Code(was) != store.Code(err)):
		s.Log.Warn("ClickHouse takes no records; they wait in the ledger", "error", err)
	case err == nil && was != nil:
		s.Log.Info("ClickHouse takes records again")
	}
	s.update(func(state *State) { state.Err = err })
}

// step delivers one batch, and reports whether another is due at once.
func (s *Sink) step(ctx context.Context, db *store.DB) (more bool, err error) {
	s.stepping.Lock()
	defer s.stepping.Unlock()
	locating, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	at, err := s.locate(locating, db)
	if err == nil {
		err = s.recheck(ctx, db, at)
	}
	if err != nil {
		return false, err
	}
	ctx, cancel = context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	if s.reader.Position() != at {
		s.reader.Close()
		s.reader = s.Ledger.NewReader(at)
	}
	if at != s.State().Held {
		s.Stored(at)
	}
	s.setHeld(at)
	doubt := s.saved.Doubt.From == at.Seq && s.saved.Doubt.To > at.Seq
	frames, more, err := s.read(doubt)
	if err != nil {
		return false, err
	}
	if len(frames) == 0 {
		s.setHeld(s.reader.Position())
		return false, nil
	}
	to := frames[len(frames)-1].Seq + 1
	if !doubt {
		s.saved.Doubt, s.saved.Nonce = record.Range{From: at.Seq, To: to}, rand.Text()
		s.save()
	}
	err = db.Insert(ctx, at.Log, frames, token(at.Log, frames, s.saved.Nonce))
	switch {
	case err == nil:
		s.saved.Held, s.maxRows = to, min(2*s.maxRows, batchRows)
		if slices.ContainsFunc(frames, func(f ledger.Frame) bool { return !record.Own(f.Body) }) {
			s.Stored(ledger.Position{Log: at.Log, Seq: to})
		}
		s.setHeld(ledger.Position{Log: at.Log, Seq: to})
	case store.Refused(err) && len(frames) == 1:
		if err := s.quarantine(at.Log, frames[0], err); err != nil {
			return false, err
		}
		s.saved.Skip, more, err = to, true, nil
	case store.Refused(err):
		s.maxRows, more, err = len(frames)/2, true, nil
	case store.OutOfMemory(err) && !doubt:
		s.maxRows = max(1, len(frames)/2)
	default:
		return false, err
	}
	s.saved.Doubt = record.Range{}
	s.save()
	return more, err
}

func (s *Sink) setHeld(p ledger.Position) {
	s.update(func(state *State) {
		if state.Held = p; p.Seq+batchRows >= s.Ledger.Head().Seq {
			state.CaughtUp = time.Now()
		}
	})
}

// A batch is frames of one month, because an insert is atomic only within a partition.
type batch struct {
	frames      []ledger.Frame
	month, size int
}

// add reports whether the frame fits.
func (b *batch) add(f ledger.Frame) bool {
	y, m, _ := record.Received(f.Body).Date()
	if len(b.frames) > 0 && 12*y+int(m) != b.month {
		return false
	}
	b.frames, b.size, b.month = append(b.frames, f), b.size+len(f.Body), 12*y+int(m)
	return true
}

func (b *batch) full(rows int) bool { return len(b.frames) >= rows || b.size >= batchBytes }

// read returns the next batch.
func (s *Sink) read(doubt bool) (frames []ledger.Frame, more bool, err error) {
	end := s.Ledger.Head()
	if doubt {
		end.Seq = s.saved.Doubt.To
	}
	b := batch{frames: make([]ledger.Frame, 0, min(end.Seq-s.reader.Position().Seq, batchRows))}
	err = s.reader.Frames(end, func(f ledger.Frame) bool {
		more = !b.add(f) || !doubt && b.full(s.maxRows)
		return !more
	})
	s.reportLost()
	return b.frames, more || doubt, err
}

func (s *Sink) reportLost() {
	for _, lost := range s.reader.Lost() {
		if lost.From = max(lost.From, s.reported); lost.From < lost.To {
			s.reported = lost.To
			s.update(func(state *State) { state.Lost += lost.To - lost.From })
			s.reportHoles("", []record.Range{lost})
		}
	}
}

// token names a batch by its log, bounds and content. The nonce lets a store
// that lost the batch take it again.
func token(log string, frames []ledger.Frame, nonce string) string {
	h := sha256.New()
	for i := range frames {
		h.Write(frames[i].Leaf[:])
	}
	return fmt.Sprintf("%s-%d-%d-%x-%s", log, frames[0].Seq, frames[len(frames)-1].Seq+1, h.Sum(nil), nonce)
}
