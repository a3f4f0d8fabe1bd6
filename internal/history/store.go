// Package history answers questions about the stored record.
//
// A Client asks and a Store answers, over HTTP: through the collector's query
// socket, which knows who is asking, or within one process for a fleet.
//
// A call is made of several events, so a question about calls is answered a
// window of time after another. Indexes find a window's candidates, and only their
// events are made into calls, by the same SQL as the calls view.
package history

import (
	"context"
	"fmt"
	"time"

	ch "github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/tooltrail/tooltrail/sinks/clickhouse"
)

// A Store answers from ClickHouse with one caller's rights.
type Store struct {
	Conn   driver.Conn // runs the queries of this package
	Reader driver.Conn // runs the caller's own SQL
	Host   string      // if set, the caller sees this host alone
	UID    *uint32     // if set, the caller is no auditor, and sees this uid alone

	// Refresh, if set, waits briefly for the store to hold what has been acknowledged.
	Refresh func(context.Context)
	// Fingerprint, if set, returns what markers carry for a secret.
	Fingerprint func(secret string) string
}

// visible is the condition that every query of events starts from.
func (s *Store) visible() string {
	var host, uid string
	if s.Host != "" {
		host = "host = " + lit(s.Host)
	}
	if s.UID != nil {
		uid = fmt.Sprintf("uid = %d AND route != 'collector'", *s.UID)
	}
	return and(host, uid)
}

func (s *Store) row(ctx context.Context, query string, into ...any) error {
	return s.rows(ctx, query, into, func() error { return nil })
}

// rows scans each row into the same places, and calls took after it. A query that
// finds the server's memory taken by merges or other readers is tried again.
func (s *Store) rows(ctx context.Context, query string, into []any, took func() error) error {
	for wait := 250 * time.Millisecond; ; wait *= 2 {
		begun := false
		err := s.rowsOnce(ctx, query, into, func() error { begun = true; return took() })
		if begun || !clickhouse.OutOfMemory(err) || wait > 4*time.Second {
			return err
		}
		time.Sleep(wait)
	}
}

func (s *Store) rowsOnce(ctx context.Context, query string, into []any, took func() error) error {
	ctx, cancel := context.WithCancel(ch.Context(ctx, ch.WithSettings(ch.Settings{
		// By default a search for part of a word soon gives up on the index, and reads every input.
		"text_index_like_min_pattern_length": 3, "text_index_like_max_postings_to_read": 5000,
		// Each query is a little different, so compiling it costs more than it saves.
		"compile_expressions": 0, "compile_aggregate_expressions": 0, "compile_sort_description": 0,
		"distributed_product_mode": "global", // a subquery of events is no mistake on a sharded table
	})))
	defer cancel()
	rows, err := s.Conn.Query(ctx, query)
	if err != nil {
		return err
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
	return rows.Err()
}
