package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/pace"
	"github.com/tooltrail/tooltrail/internal/record"

	"github.com/dustin/go-humanize"
)

// A Mutator rewrites parts of the store. A lightweight DELETE would only hide rows.
type Mutator struct {
	own     *DB // which judges the result
	shards  []*DB
	opened  []*DB
	sharded bool
}

// NewMutator returns a mutator, if the account may delete derived rows and has a right such as
// "ALTER UPDATE" on events. It works through outside, or through own if that is nil.
func NewMutator(ctx context.Context, own *DB, outside *Target, right string) (_ *Mutator, err error) {
	m := &Mutator{own: own, shards: []*DB{own}}
	defer func() {
		if err != nil {
			m.Close()
		}
	}()
	if outside != nil {
		if m.shards[0], err = m.open(*outside); err != nil {
			return nil, err
		}
	}
	have, err := m.shards[0].installed(ctx)
	if err != nil {
		return nil, fmt.Errorf("looking for the table events: %w", err)
	}
	if m.sharded = slices.Contains(have.engines, "Distributed") && outside != nil; m.sharded {
		m.shards = nil
		for _, address := range outside.options.Addr {
			one := *outside
			one.options.Addr = []string{address}
			db, err := m.open(one)
			if err != nil {
				return nil, err
			}
			m.shards = append(m.shards, db)
		}
	}
	for i, right := range []string{right, MayDelete, MayDelete} {
		grant, granted := right+" ON "+m.rowTable(tables[i]), uint8(1)
		if right != "" {
			err = m.shards[0].row(ctx, sql("CHECK GRANT "+grant), &granted)
		}
		if err != nil {
			return nil, err
		} else if granted == 0 {
			return nil, fmt.Errorf("the ClickHouse account lacks %s; use one with the role tooltrail_eraser (pass --dsn), or grant that", grant)
		}
	}
	return m, nil
}

// The rights on events that a mutator may need.
const (
	MayBlank  = "ALTER UPDATE"
	MayDelete = "ALTER DELETE"
)

func (m *Mutator) rowTable(table string) string {
	if m.sharded {
		return shardOf(table)
	}
	return table
}

func (m *Mutator) open(t Target) (*DB, error) {
	db, err := t.Open()
	if err == nil {
		m.opened = append(m.opened, db)
	}
	return db, err
}

// Close closes the connections that the mutator opened.
func (m *Mutator) Close() {
	for _, db := range m.opened {
		db.Close()
	}
}

// Blank erases the content of the records that meet a condition, which must hold only of records that have some.
func (m *Mutator) Blank(ctx context.Context, cond record.Cond) error {
	blanks := []string{"more_content = ''"}
	for _, c := range record.Content {
		blank := "''"
		if typeOf(c.Field(new(record.Record))) != "String" {
			blank = "[]"
		}
		blanks = append(blanks, c.Name+" = "+blank)
	}
	// Through hex, because casting the hash to a String would drop a last byte of zero.
	return m.apply(ctx, "events", fmt.Sprintf("UPDATE commitment = unhex(hex(%s)), %s", contentHash, strings.Join(blanks, ", ")), compile(cond))
}

// Delete removes the records that meet a condition.
func (m *Mutator) Delete(ctx context.Context, cond record.Cond) error {
	return m.apply(ctx, "events", "DELETE", compile(cond))
}

// DeleteOlder removes every version before v of a log's derived rows in reach.
func (m *Mutator) DeleteOlder(ctx context.Context, log string, r Reach, v Version) error {
	older := and(sql("log = ? AND version < ?", log, uint64(v)), r.condition())
	if err := m.apply(ctx, "call_rows", "DELETE", older); err != nil {
		return err
	}
	return m.apply(ctx, "session_rows", "DELETE", older)
}

// DeleteDerived removes all that was derived from some logs. Sessions say how far that has
// come, so they go first, in case this is cut short, and last, in case a collector is at work.
func (m *Mutator) DeleteDerived(ctx context.Context, logs []string) error {
	for _, table := range []string{"session_rows", "call_rows", "session_rows"} {
		if err := m.apply(ctx, table, "DELETE", sql("log IN ?", logs)); err != nil && !errors.Is(err, errRowsLeft) {
			return err
		}
	}
	return nil
}

var errRowsLeft = errors.New("some rows are still there; the DSN must name the collector's server, and an address of each shard")

// apply returns once no row meets a condition.
func (m *Mutator) apply(ctx context.Context, table, action string, cond fragment) error {
	var left uint64
	count := func() error { return m.own.row(ctx, sql("SELECT count() FROM "+table+" WHERE ?", cond), &left) }
	if err := count(); err != nil || left == 0 {
		return err
	}
	for _, shard := range m.shards {
		if err := shard.checkRoom(ctx, m.rowTable(table), cond); err != nil {
			return err
		}
		if err := shard.exec(ctx, mutationSettings, sql("ALTER TABLE "+m.rowTable(table)+" "+action+" WHERE ?", cond)); err != nil {
			return err
		}
	}
	if err := count(); err != nil || left == 0 {
		return err
	}
	return errRowsLeft
}

// checkRoom fails if the disk cannot take a copy of a part that has such rows. The server would wait for that in silence.
func (db *DB) checkRoom(ctx context.Context, table string, cond fragment) error {
	var need, free uint64
	err := db.row(ctx, sql(`SELECT toUInt64(max(bytes_on_disk) * 1.2), assumeNotNull((SELECT max(free_space) FROM system.disks)) FROM system.parts
		WHERE database = currentDatabase() AND table = ? AND active AND name IN (SELECT _part FROM `+table+" WHERE ?)", table, cond), &need, &free)
	if err == nil && need > free { // an account that may not look has to try
		return fmt.Errorf("ClickHouse needs %s of free space to rewrite the records, and has %s; make room on its disk", humanize.IBytes(need), humanize.IBytes(free))
	}
	return nil
}

// Leftovers waits for the server to delete the parts that were replaced, and returns the copies that it still keeps.
func (m *Mutator) Leftovers(ctx context.Context) (copies []string) {
	patience := 2 * time.Minute // the embedded engine takes a few seconds, unless a query still reads them
	if m.opened != nil {
		patience = 10 * time.Second
	}
	ours := sql("database = currentDatabase() AND table IN ?", each(tables, m.rowTable))
	replaced := sql("SELECT groupArray(table || name) FROM system.parts WHERE ? AND NOT active AND _state != 'PreActive'", ours)
	for _, db := range m.shards {
		var parts []string
		err := db.row(ctx, replaced, &parts)
		for end := time.Now().Add(patience); err == nil && len(parts) > 0 && time.Now().Before(end) && pace.Sleep(ctx, 100*time.Millisecond); {
			err = db.row(ctx, sql("? AND table || name IN ?", replaced, set[string](parts)), &parts)
		}
		if err != nil || len(parts) > 0 {
			copies = append(copies, "the parts that ClickHouse has replaced, until it deletes them (old_parts_lifetime: 8 minutes by default)")
		}
		var detached uint64
		if db.row(ctx, sql("SELECT count() FROM system.detached_parts WHERE ?", ours), &detached) == nil && detached > 0 {
			copies = append(copies, fmt.Sprintf("%d detached parts of ClickHouse's, in the tables' folders \"detached\"", detached))
		}
	}
	return copies
}
