package erasure

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/proof"
	"github.com/tooltrail/tooltrail/internal/record"

	"github.com/tooltrail/tooltrail/internal/durable"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/derive"
	"github.com/tooltrail/tooltrail/internal/store"
)

// A Remover carries out a collector's erasures and expiries. The caller runs one
// of its methods at a time.
type Remover struct {
	Book          *Book
	Ledger        *ledger.Ledger
	QuarantineDir string
	Key           string // the collector's public key
	// Host is empty for the embedded store, all of which is this collector's.
	// In an outside one it touches only the logs of this host and key.
	Host    string
	Outside *store.Target // the account that alters an outside store
	// Stopped, if set, is another host of the fleet, whose records these are. Outside then reads them too.
	Stopped string

	// Store returns when the store, and what is derived from it, has all that is sealed.
	Store func(context.Context) (*store.DB, error)
	Seal  func(kind string, id record.ID, note any) error // returns when the record is durable
	Sign  func(context.Context) error                     // returns when the store has a fresh checkpoint
	// Exclusively runs work while nothing else writes the derived tables.
	Exclusively func(work func() error) error
}

// A Result says what an erasure did, or would do.
type Result struct {
	Of string `json:"of"`
	store.Census
	Copies []string `json:"copies,omitempty"` // that are out of reach
}

func newName() string { return strings.ToLower(rand.Text()[:10]) }

// A host that has not stopped cleanly counts as stopped once it has been silent so long.
const silence = time.Hour

// plan fixes which logs and holds a job goes by.
func (r *Remover) plan(ctx context.Context, j *job) (*store.DB, error) {
	head := r.Ledger.Head()
	db, err := r.Store(ctx)
	if err != nil {
		return nil, err
	}
	logs, err := db.Logs(ctx)
	j.Holds, j.Logs, j.Host = r.Book.Holds(), nil, r.Stopped
	for _, l := range logs {
		s := span{Log: l.Log, End: l.Last + 1, Checkpoint: l.Checkpoint}
		switch {
		case r.Stopped != "" && l.Host == r.Stopped:
			if err := checkStopped(ctx, db, l); err != nil {
				return nil, err
			}
		case r.Stopped != "":
			continue
		case l.Log == head.Log: // its last records may have been set aside
			s.End = head.Seq
		case r.Host != "" && (!slices.Contains(l.Hosts, r.Host) || l.Key != r.Key):
			continue
		}
		j.Logs = append(j.Logs, s)
	}
	if r.Stopped != "" && err == nil {
		if j.Holds, err = holdsIn(ctx, db, j.Logs); len(j.Logs) == 0 {
			err = refuse("the account sees no record of the host %q", r.Stopped)
		}
	}
	return db, err
}

func checkStopped(ctx context.Context, db *store.DB, l record.LogSummary) error {
	stops, _, err := db.Span(ctx, record.All(record.Is("log", l.Log), record.Is("seq", l.Last-1), record.Is("route", record.RouteCollector), record.Is("kind", record.Stop)))
	if err == nil && stops == 0 && time.Since(l.LastReceived) < silence {
		err = refuse("the host %q wrote at %s, and has not stopped; run this on that host", l.Host, l.LastReceived.Format(time.RFC3339))
	}
	return err
}

// holdsIn returns the holds that some logs record, and do not release. Their collector's own book is out of reach.
func holdsIn(ctx context.Context, db *store.DB, logs []span) (holds []Hold, err error) {
	released := map[string]bool{}
	err = db.Notes(ctx, []string{record.Hold, record.Release}, func(r *record.Record) error {
		var h Hold
		switch {
		case !slices.ContainsFunc(logs, func(s span) bool { return s.Log == r.Log }):
		case json.Unmarshal([]byte(r.Note), &h) != nil:
			return fmt.Errorf("record %d of log %q is a hold that cannot be read; run `tooltrail verify`", r.Seq, r.Log)
		case r.Kind == record.Release:
			released[h.Name] = true
		default:
			holds = append(holds, h)
		}
		return nil
	})
	return slices.DeleteFunc(holds, func(h Hold) bool { return released[h.Name] }), err
}

// Preview says what Erase would do.
func (r *Remover) Preview(ctx context.Context, s Selection) (Result, error) {
	result, _, err := r.preview(ctx, &job{Selection: s})
	return result, err
}

func (r *Remover) preview(ctx context.Context, j *job) (Result, *store.DB, error) {
	result := Result{Of: j.Selection.String()}
	db, err := r.plan(ctx, j)
	if err != nil {
		return result, nil, err
	}
	if result.Census, err = db.Census(ctx, j.wanted(j.Logs...), held(j.Holds)); err != nil {
		return result, nil, err
	}
	quarantined, err := r.pickQuarantined(j)
	if result.Records += uint64(len(quarantined)); err == nil && result.Records+result.Already+result.Held == 0 {
		err = refuse("this host has no record of %s", result.Of)
	}
	return result, db, err
}

// Erase removes the content of the selected records, and of their past that
// arrives later. If it fails once it has begun, Finish completes it.
func (r *Remover) Erase(ctx context.Context, s Selection, order proof.Order) (Result, error) {
	if _, err := r.Finish(ctx); err != nil {
		return Result{}, fmt.Errorf("an earlier removal must end first: %w", err)
	}
	order.Of = s.String()
	j := &job{Name: newName(), Order: order, Selection: s}
	result, db, err := r.preview(ctx, j)
	if err != nil || result.Records+result.Already == 0 {
		return result, err
	}
	later := rule{Selection: s, At: time.Now(), Sessions: map[string]bool{}, Calls: map[string]bool{}}
	sessions, err := db.SessionIDs(ctx, j.wanted(j.Logs...), "")
	if err != nil {
		return result, err
	}
	calls, err := db.LatestCalls(ctx, j.wanted(j.Logs...))
	if err != nil {
		return result, err
	}
	for _, id := range sessions {
		later.Sessions[id] = true
	}
	for _, id := range calls {
		later.Calls[id] = true
	}
	rules := []rule{later}
	if r.Stopped != "" { // nothing more of that host's comes this way
		rules = nil
	}
	if err := r.begin(ctx, db, j, rules...); err != nil {
		return result, err
	}
	if result.Copies, err = r.Finish(ctx); err != nil {
		err = fmt.Errorf("the erasure has begun, and the collector will go on trying to finish it: %w", err)
	}
	return result, err
}

// begin commits the collector to a job, if its account can do it.
func (r *Remover) begin(ctx context.Context, db *store.DB, j *job, rules ...rule) error {
	m, err := store.NewMutator(ctx, db, r.Outside, j.right())
	if err != nil {
		return err
	}
	m.Close()
	j.Holds, j.Logs = nil, nil
	return r.Book.change(func(p *pages) { p.Job, p.Rules = j, slices.Concat(p.Rules, rules) })
}

// Finish completes the job that has begun, if any. It returns the copies that the store still keeps.
func (r *Remover) Finish(ctx context.Context) (copies []string, err error) {
	begun := r.Book.read().Job
	if begun == nil {
		return nil, nil
	}
	j := *begun
	if j.Host != r.Stopped {
		return nil, refuse("a removal of the records of %q was cut short; to finish it, run that command again", cmp.Or(j.Host, "this host"))
	}
	if j.Logs == nil {
		if err := r.sealAndScrub(ctx, &j); errors.Is(err, errTampered) {
			return nil, errors.Join(err, r.Book.change(func(p *pages) { p.Job = nil }))
		} else if err != nil {
			return nil, err
		}
	}
	db, err := r.Store(ctx)
	if err != nil {
		return nil, err
	}
	m, err := store.NewMutator(ctx, db, r.Outside, j.right())
	if err != nil {
		return nil, err
	}
	defer m.Close()
	if err := r.apply(ctx, db, m, &j); err != nil {
		return nil, err
	}
	copies, done := m.Leftovers(ctx), proof.RemovedNote{Removal: j.Name}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := r.Seal(record.Removed, idOf(record.Removed, done), done); err != nil {
		return nil, err
	}
	if err := r.Book.change(func(p *pages) { p.Job = nil }); err != nil {
		return nil, err
	}
	return copies, r.Sign(ctx) // until then, a verifier must take it to be under way
}

// apply changes the records, and then all that was derived from them.
func (r *Remover) apply(ctx context.Context, db *store.DB, m *store.Mutator, j *job) error {
	change := m.Blank
	if j.Delete {
		change = m.Delete
	}
	if err := change(ctx, j.doomed(j.Logs...)); err != nil {
		return err
	}
	// A step that read the records before they changed must have ended.
	if _, err := r.Store(ctx); err != nil {
		return err
	}
	for _, s := range j.Logs {
		reach := store.Reach{Seqs: *cmp.Or(s.Doomed, &record.Range{To: s.End}), Whose: j.Selection.whose()}
		if reach.Seqs.From >= reach.Seqs.To {
			continue
		}
		if err := r.Exclusively(func() error { return derive.Remake(ctx, store.Derived{DB: db, Log: s.Log}, m, reach) }); err != nil {
			return fmt.Errorf("deriving calls and sessions again: %w", err)
		}
	}
	return nil
}

// sealAndScrub gets the job signed and stored, and then blanks the collector's own
// copies, so that the sink could only ever send them again without content.
func (r *Remover) sealAndScrub(ctx context.Context, j *job) error {
	db, err := r.plan(ctx, j)
	if err != nil {
		return err
	}
	quarantined, err := r.pickQuarantined(j)
	if err != nil {
		return err
	}
	if err := r.declare(ctx, db, j, quarantined); err != nil {
		return err
	}
	if err := r.Sign(ctx); err != nil {
		return err
	}
	if err := r.Ledger.Scrub(j.inFiles().Holds); err != nil {
		return fmt.Errorf("rewriting the ledger: %w", err)
	}
	for _, a := range quarantined {
		a.Erase()
		if err := durable.WriteFile(a.path, a.Draft(nil).Body, 0o600); err != nil {
			return err
		}
	}
	return r.Book.change(func(p *pages) { p.Job = j })
}

// Place puts a hold in force, and records that.
func (r *Remover) Place(s Selection, order proof.Order) (Hold, error) {
	order.Of = s.String()
	h := Hold{Name: newName(), Placed: time.Now().UTC().Truncate(time.Second), Selection: s, Order: order}
	if err := r.Book.change(func(p *pages) { p.Holds = append(slices.Clip(p.Holds), h) }); err != nil {
		return h, err
	}
	return h, r.RecordHolds()
}

// RecordHolds seals the record of any hold that a crash left without one.
func (r *Remover) RecordHolds() (err error) {
	for _, h := range r.Book.Holds() {
		err = errors.Join(err, r.Seal(record.Hold, idOf(record.Hold, h.Name), h))
	}
	return err
}

// Release records the end of a hold, and then ends it.
func (r *Remover) Release(name string, order proof.Order) (Hold, error) {
	holds := r.Book.Holds()
	i := slices.IndexFunc(holds, func(h Hold) bool { return h.Name == name })
	if i < 0 {
		return Hold{}, refuse("there is no hold %q; `tooltrail hold` lists them", name)
	}
	h := holds[i]
	order.Of = h.Of
	h.Order = order
	if err := r.Seal(record.Release, idOf(record.Release, h), h); err != nil {
		return h, err
	}
	return h, r.Book.change(func(p *pages) { p.Holds = slices.Concat(holds[:i], holds[i+1:]) })
}

// Unfinished reports whether a job has begun and not ended.
func (b *Book) Unfinished() bool { return b.read().Job != nil }
