// Package store is the home of all SQL: the schema, a fleet's layout, the records in
// ClickHouse, the tables derived from them, and the answers to history's questions.
// The embedded engine and an outside server are reached by the same code.
package store

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/tooltrail/tooltrail/internal/pace"
)

// A DB is a pool of connections to one server, with one account.
type DB struct {
	driver.Conn
	watcher Watcher
	limits  clickhouse.Settings // sent with each read
	window  uint64              // about how many bytes of rows are in memory at once

	mu      sync.Mutex
	allowed map[string]bool // the preferences that the account may set; nil until it is known
}

// Settings that a server may lack, or an account may not set. Each makes reading
// quicker or smaller, and none changes an answer.
var preferences = clickhouse.Settings{
	// Each query is a little different, so compiling it costs more than it saves.
	"compile_expressions": 0, "compile_aggregate_expressions": 0, "compile_sort_description": 0,
	// By default a search for part of a word soon gives up on the index, and reads every input.
	"text_index_like_min_pattern_length": 3, "text_index_like_max_postings_to_read": 5000,
	"do_not_merge_across_partitions_select_final": 1, // a row's partition follows from its key
	"preferred_block_size_bytes":                  1 << 20,
	"enable_shared_storage_snapshot_in_query":     1,
	"use_query_cache":                             0,
	"select_sequential_consistency":               1, // on Cloud, a replica first catches up
	"max_block_size":                              0, // set for wide rows alone
}

// userLimits bound each query for an ordinary user, where the account may set them. On the embedded engine it has its own instead.
var userLimits = clickhouse.Settings{"max_execution_time": 60, "max_memory_usage": 1 << 30}

// Settings that every supported server has, and without which a statement would do something else.
var (
	insertSettings = clickhouse.Settings{
		"async_insert": 0, "insert_deduplicate": 0, "distributed_foreground_insert": 1,
		// The server joins the blocks into one part, so a batch is stored whole or not at all.
		"min_insert_block_size_rows": 1 << 20, "min_insert_block_size_bytes": 1 << 30,
		"low_cardinality_allow_in_native_format": 0, // the server builds dictionaries faster
	}
	mutationSettings = clickhouse.Settings{"mutations_sync": 2}
	schemaSettings   = clickhouse.Settings{"alter_sync": 0} // an index is dropped in the background
	checkSettings    = clickhouse.Settings{"check_query_single_value_result": 1, "max_threads": 1}
	confinedSettings = clickhouse.Settings{"readonly": 1, "allow_ddl": 0, "max_execution_time": 300, "max_memory_usage": 4 << 30}
)

// wideBlock is how many rows with inputs the server holds at a time.
const wideBlock = 1024

func (db *DB) preferred(ctx context.Context, wide bool) (clickhouse.Settings, error) {
	settings := maps.Clone(preferences)
	maps.Copy(settings, db.limits)
	db.mu.Lock()
	allowed := db.allowed
	db.mu.Unlock()
	if allowed == nil {
		var names []string
		err := db.scan(ctx, nil, sql("SELECT groupArray(name) FROM system.settings WHERE name IN ? AND NOT readonly AND getSetting('readonly') != 1",
			slices.Collect(maps.Keys(settings))), []any{&names}, func() error { return nil })
		if err != nil {
			return nil, err
		}
		allowed = map[string]bool{}
		for _, name := range names {
			allowed[name] = true
		}
		db.mu.Lock()
		db.allowed = allowed
		db.mu.Unlock()
	}
	if settings["max_block_size"] = wideBlock; !wide {
		delete(settings, "max_block_size")
	}
	maps.DeleteFunc(settings, func(name string, _ any) bool { return !allowed[name] })
	return settings, nil
}

func (db *DB) may(preference string) bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.allowed[preference]
}

// prepare returns a fragment's text, and the context to run it with. That has no
// deadline, which the driver would send as a setting; it still ends with ctx.
func prepare(ctx context.Context, settings clickhouse.Settings, f fragment) (_ context.Context, text string, cancel func(), err error) {
	var s statement
	err = s.add(f)
	detached, end := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, end)
	detached = clickhouse.Context(detached, clickhouse.WithSettings(maps.Clone(settings)), clickhouse.WithParameters(s.parameters), clickhouse.WithExternalTable(s.tables...))
	return detached, s.text.String(), func() { stop(); end() }, cmp.Or(err, ctx.Err())
}

func (db *DB) exec(ctx context.Context, settings clickhouse.Settings, f fragment) error {
	running, text, cancel, err := prepare(ctx, settings, f)
	defer cancel()
	if err != nil {
		return err
	}
	defer db.timed()()
	return db.notice(db.Exec(running, text))
}

func (db *DB) scan(ctx context.Context, settings clickhouse.Settings, f fragment, into []any, took func() error) error {
	running, text, cancel, err := prepare(ctx, settings, f)
	defer cancel()
	if err != nil {
		return err
	}
	defer db.timed()()
	rows, err := db.Query(running, text)
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	defer rows.Close()
	for rows.Next() {
		if err = rows.Scan(into...); err == nil {
			err = took()
		}
		if err != nil {
			cancel() // or Close would read the rest
			return err
		}
	}
	return cmp.Or(ctx.Err(), rows.Err())
}

// read scans each row into the same places, and calls took after it. A query that
// runs out of memory is tried again in smaller blocks: merges may have had it, or the inputs be large.
func (db *DB) read(ctx context.Context, wide bool, f fragment, into []any, took func() error) error {
	settings, err := db.preferred(ctx, wide)
	if err != nil {
		return err
	}
	const tries = 6
	for try, pause := 1, pace.Doubling(250*time.Millisecond, 4*time.Second); ; try++ {
		begun := false
		err := db.scan(ctx, settings, f, into, func() error { begun = true; return took() })
		if begun || !OutOfMemory(err) || try == tries || !pause.Wait(ctx) {
			return db.notice(err)
		}
		if db.may("max_block_size") {
			settings["max_block_size"] = max(16, wideBlock>>(4*try))
		}
	}
}

func (db *DB) rows(ctx context.Context, f fragment, into []any, took func() error) error {
	return db.read(ctx, false, f, into, took)
}

// row leaves the places as they are if there is no row.
func (db *DB) row(ctx context.Context, f fragment, into ...any) error {
	return db.rows(ctx, f, into, func() error { return nil })
}

// Code returns the code of a server's exception, or 0 if the server gave none.
func Code(err error) int32 {
	if e, ok := errors.AsType[*clickhouse.Exception](err); ok {
		return e.Code
	}
	return 0
}

// OutOfMemory reports whether the server gave up for want of memory.
func OutOfMemory(err error) bool {
	const memoryLimitExceeded = 241
	return Code(err) == memoryLimitExceeded
}
