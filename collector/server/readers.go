package server

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/time/rate"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/pace"
	"github.com/tooltrail/tooltrail/internal/refusal"
)

const (
	// How many reads may hold memory at once: of one user, of one auditor, and of all users but the auditors.
	userReads, auditorReads, allUsersReads = 2, 4, 8
	// A reader that takes nothing for so long is cut off if it is in another's way, and after mostPause in any case.
	shortPause, mostPause = 2 * time.Second, 15 * time.Minute
)

// readers shares the work of answering out, so that nobody's reads crowd out another's. Its zero value is ready.
type readers struct {
	mu     sync.Mutex
	active []*reading // that have a turn
	queue  []*reading
	signs  map[uint32]*rate.Limiter // of checkpoints that are made for a user's evidence
}

// A reading is one answer under way. It notices when its reader pauses.
type reading struct {
	http.ResponseWriter
	readers *readers
	caller  api.Caller
	cancel  context.CancelFunc
	turn    chan struct{}
	// holdsUp is set if its pauses hold up removals: it is how long they may last in all.
	holdsUp time.Duration

	// The readers' lock guards these.
	since  time.Time // when the write under way began
	paused time.Duration
}

// begin waits for the caller's turn. The reading's context ends if it is cut off, and end must be called in any case.
func (rs *readers) begin(w http.ResponseWriter, r *http.Request, caller api.Caller, holdsUp time.Duration) (context.Context, *reading, error) {
	ctx, cancel := context.WithCancel(r.Context())
	read := &reading{ResponseWriter: w, readers: rs, caller: caller, cancel: cancel, turn: make(chan struct{}, 1), holdsUp: holdsUp}
	return ctx, read, read.await(ctx)
}

func (r *reading) await(ctx context.Context) error {
	r.readers.change(func() { r.readers.queue = append(r.readers.queue, r) })
	select {
	case <-r.turn:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *reading) leave() {
	r.readers.change(func() {
		is := func(other *reading) bool { return other == r }
		r.readers.active, r.readers.queue = slices.DeleteFunc(r.readers.active, is), slices.DeleteFunc(r.readers.queue, is)
	})
}

func (r *reading) end() { r.leave(); r.cancel() }

// idle lets others have the turn during a pause of the reading's own.
func (r *reading) idle(ctx context.Context, pause func()) error {
	r.leave()
	pause()
	return r.await(ctx)
}

func (r *reading) Unwrap() http.ResponseWriter { return r.ResponseWriter }

// Write sends b at once, a piece at a time, so that a slow reader is told from one that has stopped.
func (r *reading) Write(b []byte) (n int, err error) {
	for piece := range slices.Chunk(b, 128<<10) {
		r.readers.locked(func() { r.since = time.Now() })
		if _, err = r.ResponseWriter.Write(piece); err == nil {
			err = http.NewResponseController(r.ResponseWriter).Flush()
		}
		r.readers.locked(func() { r.since, r.paused = time.Time{}, r.paused+r.pause() })
		if err != nil {
			return n, err
		}
		n += len(piece)
	}
	return n, nil
}

// pause returns how long the write under way has taken.
func (r *reading) pause() time.Duration {
	if r.since.IsZero() {
		return 0
	}
	return time.Since(r.since)
}

func (r *reading) cutOff() {
	_ = http.NewResponseController(r.ResponseWriter).SetWriteDeadline(time.Now())
	r.cancel()
}

func (rs *readers) locked(f func()) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	f()
}

// change applies a change, and then gives a turn to each that may have one.
func (rs *readers) change(f func()) {
	rs.locked(func() {
		f()
		rs.queue = slices.DeleteFunc(rs.queue, func(r *reading) bool {
			if inWay, _ := rs.inWayOf(r); inWay != nil {
				return false
			}
			rs.active = append(rs.active, r)
			r.turn <- struct{}{}
			return true
		})
	})
}

// inWayOf returns the readings of which one must end before r can begin, and whether they are its caller's own.
func (rs *readers) inWayOf(r *reading) (inWay []*reading, own bool) {
	var same, users []*reading
	for _, other := range rs.active {
		if other.caller.UID == r.caller.UID {
			same = append(same, other)
		}
		if !other.caller.Auditor {
			users = append(users, other)
		}
	}
	switch {
	case len(same) >= auditorReads || !r.caller.Auditor && len(same) >= userReads:
		return same, true
	case !r.caller.Auditor && len(users) >= allUsersReads:
		return users, false
	}
	return nil, false
}

// watch cuts off the readers that have paused in somebody's way, until ctx ends.
func (rs *readers) watch(ctx context.Context, removing func() bool) {
	byPause := func(a, b *reading) int { return cmp.Compare(a.pause(), b.pause()) }
	for pace.Sleep(ctx, shortPause/8) {
		rs.locked(func() {
			for _, r := range rs.active {
				if r.pause() > mostPause || r.holdsUp > 0 && r.pause() > 0 && r.paused+r.pause() > r.holdsUp && removing() {
					r.cutOff()
				}
			}
			for _, r := range rs.queue {
				inWay, own := rs.inWayOf(r)
				// People may leave a pager open while others of their own reads come and go.
				if longest := slices.MaxFunc(inWay, byPause); longest.pause() > shortPause && (!own || slices.MinFunc(inWay, byPause).pause() > shortPause) {
					longest.cutOff()
				}
			}
		})
	}
}

// maySign waits until a checkpoint may be made for a caller. Each is kept for ever, and leaves the host.
func (rs *readers) maySign(ctx context.Context, caller api.Caller) error {
	if caller.Auditor {
		return nil
	}
	var limiter *rate.Limiter
	rs.locked(func() {
		if rs.signs == nil {
			rs.signs = map[uint32]*rate.Limiter{}
		}
		limiter = cmp.Or(rs.signs[caller.UID], rate.NewLimiter(rate.Every(10*time.Second), 3))
		rs.signs[caller.UID] = limiter
	})
	return limiter.Wait(ctx)
}

// recordRead records that somebody reads, and refuses the read if it cannot. The record counts against a user's budget.
func (s *Server) recordRead(ctx context.Context, caller api.Caller, note history.ReadNote, detail jsontext.Value) error {
	entry := s.Logbook.ReadEntry(caller.Peer, note, detail)
	ctx, cancel := context.WithTimeout(ctx, shortPause)
	defer cancel()
	if !caller.Auditor && s.Ingest.Charge(ctx, caller.UID, len(entry.Body)) != nil {
		return refusal.Unavailable.Errorf("every read is recorded, and you have used up your share of the store for now (limits.user_budget); try again later")
	}
	if _, err := s.Logbook.Append(entry); err != nil {
		return refusal.Unavailable.Errorf("every read is recorded, and this one cannot be: %v", err)
	}
	return nil
}
