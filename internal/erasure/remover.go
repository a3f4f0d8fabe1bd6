package erasure

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/tooltrail/tooltrail/internal/event"
	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/proof"
	"github.com/tooltrail/tooltrail/sinks/clickhouse"
)

// A Remover carries out a collector's erasures and expiries. The caller runs one
// of its methods at a time.
type Remover struct {
	Book     *Book
	Ledger   *ledger.Ledger
	AsideDir string
	Key      string // the collector's public key
	// Host is empty for the embedded store, all of which is this collector's.
	// In an outside one it touches only the logs of this host and key.
	Host    string
	Outside *clickhouse.Target // the account that alters an outside store

	Store func(context.Context) (driver.Conn, error)     // returns when the store has all that is sealed
	Seal  func(kind string, id event.ID, note any) error // returns when the record is durable
	Sign  func(context.Context) error                    // returns when the store has a fresh checkpoint
}

// A Result says what an erasure did, or would do.
type Result struct {
	Of       string    `json:"of"`
	Records  uint64    `json:"records"` // whose content goes
	Already  uint64    `json:"already"` // that have none left
	Held     uint64    `json:"held"`    // that a hold keeps
	Sessions uint64    `json:"sessions"`
	Users    []string  `json:"users"`
	First    time.Time `json:"first"`
	Last     time.Time `json:"last"`
	Copies   []string  `json:"copies,omitempty"` // that are out of reach
}

func newName() string { return strings.ToLower(rand.Text()[:10]) }

// plan fixes which logs and holds a job goes by.
func (r *Remover) plan(ctx context.Context, j *job) (driver.Conn, error) {
	head := r.Ledger.Head()
	conn, err := r.Store(ctx)
	if err != nil {
		return nil, err
	}
	j.Holds, j.Logs = r.Book.Holds(), nil
	err = conn.Select(ctx, &j.Logs, `WITH route = 'collector' AND kind = $1 AS signs
		SELECT log, max(seq) + 1 AS next, maxIf(seq, signs) AS checkpoint FROM events GROUP BY log
		HAVING $2 = '' OR log = $3 OR countIf(host = $2) > 0 AND JSONExtractString(argMaxIf(note, seq, signs), 'key') = $4`,
		event.Checkpoint, r.Host, head.Log, r.Key)
	for i, s := range j.Logs {
		if s.Log == head.Log { // its last records may have been set aside
			j.Logs[i].End = head.Seq
		}
	}
	return conn, err
}

// Preview says what Erase would do.
func (r *Remover) Preview(ctx context.Context, s Selection) (Result, error) {
	result, _, err := r.preview(ctx, &job{Selection: s})
	return result, err
}

func (r *Remover) preview(ctx context.Context, j *job) (Result, driver.Conn, error) {
	result := Result{Of: j.Selection.String()}
	conn, err := r.plan(ctx, j)
	if err != nil {
		return result, nil, err
	}
	held, wanted := heldCondition(j.Holds), j.wanted(j.Logs...)
	err = conn.QueryRow(ctx, `SELECT countIf(NOT gone AND NOT held), countIf(gone), countIf(NOT gone AND held), uniqExactIf(session, session != ''),
			arraySort(groupUniqArrayIf(user, user != '')), min(time), max(time)
		FROM (SELECT commitment != '' AS gone, (`+held.sql+`) AS held, session, user, time FROM events WHERE `+wanted.sql+`)`, slices.Concat(held.args, wanted.args)...,
	).Scan(&result.Records, &result.Already, &result.Held, &result.Sessions, &result.Users, &result.First, &result.Last)
	if err != nil {
		return result, nil, err
	}
	aside, err := r.pickAside(j)
	if result.Records += uint64(len(aside)); err == nil && result.Records+result.Already+result.Held == 0 {
		err = refuse("this host has no record of %s", result.Of)
	}
	return result, conn, err
}

// Erase removes the content of the selected records, and of their past that
// arrives later. If it fails once it has begun, Finish completes it.
func (r *Remover) Erase(ctx context.Context, s Selection, order proof.Order) (Result, error) {
	if _, err := r.Finish(ctx); err != nil {
		return Result{}, fmt.Errorf("an earlier removal must end first: %w", err)
	}
	order.Of = s.String()
	j := &job{Name: newName(), Order: order, Selection: s}
	result, conn, err := r.preview(ctx, j)
	if err != nil || result.Records+result.Already == 0 {
		return result, err
	}
	later := rule{Selection: s, At: time.Now(), Sessions: map[string]bool{}, Calls: map[string]bool{}}
	var sessions, calls []string
	wanted := j.wanted(j.Logs...)
	err = conn.QueryRow(ctx, `SELECT groupUniqArrayIf(session, session != ''),
		arrayMap(c -> c.2, groupArraySortedIf(1000)((-toUnixTimestamp64Milli(received), tool_use_id), tool_use_id != '' AND received > now() - 86400))
		FROM events WHERE `+wanted.sql, wanted.args...).Scan(&sessions, &calls)
	if err != nil {
		return result, err
	}
	for _, id := range sessions {
		later.Sessions[id] = true
	}
	for _, id := range calls {
		later.Calls[id] = true
	}
	if err := r.begin(ctx, conn, j, later); err != nil {
		return result, err
	}
	if result.Copies, err = r.Finish(ctx); err != nil {
		err = fmt.Errorf("the erasure has begun, and the collector will go on trying to finish it: %w", err)
	}
	return result, err
}

// begin commits the collector to a job, if its account can do it.
func (r *Remover) begin(ctx context.Context, conn driver.Conn, j *job, rules ...rule) error {
	m, err := clickhouse.NewMutator(ctx, conn, r.Outside, j.Delete)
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
	if j.Logs == nil {
		if err := r.sealAndScrub(ctx, &j); errors.Is(err, errTampered) {
			return nil, errors.Join(err, r.Book.change(func(p *pages) { p.Job = nil }))
		} else if err != nil {
			return nil, err
		}
	}
	conn, err := r.Store(ctx)
	if err != nil {
		return nil, err
	}
	m, err := clickhouse.NewMutator(ctx, conn, r.Outside, j.Delete)
	if err != nil {
		return nil, err
	}
	defer m.Close()
	doomed, done := j.doomed(j.Logs...), proof.RemovedNote{Removal: j.Name}
	if copies, err = m.Apply(ctx, doomed.sql, doomed.args); err != nil {
		return nil, err
	}
	if err := r.Seal(event.Removed, idOf(event.Removed, done), done); err != nil {
		return nil, err
	}
	return copies, r.Book.change(func(p *pages) { p.Job = nil })
}

// sealAndScrub gets the job signed and stored, and then blanks the collector's own
// copies, so that the sink could only ever send them again without content.
func (r *Remover) sealAndScrub(ctx context.Context, j *job) error {
	conn, err := r.plan(ctx, j)
	if err != nil {
		return err
	}
	aside, err := r.pickAside(j)
	if err != nil {
		return err
	}
	if err := r.declare(ctx, conn, j, aside); err != nil {
		return err
	}
	if err := r.Sign(ctx); err != nil {
		return err
	}
	if err := r.Ledger.Scrub(j.picks); err != nil {
		return fmt.Errorf("rewriting the ledger: %w", err)
	}
	for _, a := range aside {
		a.Erase()
		if err := writeDurably(a.path, a.Draft(nil).Body); err != nil {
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
		err = errors.Join(err, r.Seal(event.Hold, idOf(event.Hold, h.Name), h))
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
	if err := r.Seal(event.Release, idOf(event.Release, h), h); err != nil {
		return h, err
	}
	return h, r.Book.change(func(p *pages) { p.Holds = slices.Concat(holds[:i], holds[i+1:]) })
}

// Unfinished reports whether a job has begun and not ended.
func (b *Book) Unfinished() bool { return b.read().Job != nil }
