package clickhouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/tooltrail/tooltrail/internal/event"
)

// A Mutator rewrites parts of the store. A lightweight DELETE would only hide rows.
type Mutator struct {
	own    driver.Conn // the collector's, which judges the result
	conn   driver.Conn
	table  string
	shards []driver.Conn
	opened []driver.Conn
	delete bool
}

// NewMutator returns a mutator that blanks content, or deletes whole rows, if the
// account may. It works through outside, or through own if that is nil.
func NewMutator(ctx context.Context, own driver.Conn, outside *Target, deletes bool) (_ *Mutator, err error) {
	m := &Mutator{own: own, conn: own, table: "events", delete: deletes}
	defer func() {
		if err != nil {
			m.Close()
		}
	}()
	if outside != nil {
		if m.conn, err = m.open(*outside); err != nil {
			return nil, err
		}
	}
	var engine string
	if err := m.conn.QueryRow(ctx, "SELECT engine FROM system.tables WHERE database = currentDatabase() AND name = 'events'").Scan(&engine); err != nil {
		return nil, fmt.Errorf("looking for the table events: %w", err)
	}
	if m.shards = []driver.Conn{m.conn}; engine == "Distributed" && outside != nil {
		m.table, m.shards = ShardTable, nil
		for _, address := range outside.options.Addr {
			one := *outside
			one.options.Addr = []string{address}
			conn, err := m.open(one)
			if err != nil {
				return nil, err
			}
			m.shards = append(m.shards, conn)
		}
	}
	right, granted := "ALTER UPDATE ON "+m.table, uint8(0)
	if deletes {
		right = "ALTER DELETE ON " + m.table
	}
	if err := m.conn.QueryRow(ctx, "CHECK GRANT "+right).Scan(&granted); err != nil {
		return nil, err
	} else if granted == 0 {
		return nil, fmt.Errorf("the ClickHouse account lacks %s; use one with the role tooltrail_eraser (`tooltrail erase --dsn`), or grant that", right)
	}
	return m, nil
}

func (m *Mutator) open(t Target) (driver.Conn, error) {
	conn, err := t.Open()
	if err == nil {
		m.opened = append(m.opened, conn)
	}
	return conn, err
}

// Close closes the connections that the mutator opened.
func (m *Mutator) Close() {
	for _, conn := range m.opened {
		conn.Close()
	}
}

// blanking is the assignments of an erasure.
func blanking() string {
	var blanks []string
	for _, c := range event.Content {
		blank := "''"
		if TypeOf(c) != "String" {
			blank = "[]"
		}
		blanks = append(blanks, c.Name+" = "+blank)
	}
	// Through hex, because casting the hash to a String would drop a last byte of zero.
	return fmt.Sprintf("commitment = unhex(hex(%s)), %s", contentHash(), strings.Join(blanks, ", "))
}

// Apply returns once no row meets a condition, which for blanking must hold only
// of rows that have content. It returns the copies that the server still keeps.
func (m *Mutator) Apply(ctx context.Context, where string, args []any) (copies []string, err error) {
	action := "UPDATE " + blanking()
	if m.delete {
		action = "DELETE"
	}
	left := func() (n uint64, err error) {
		err = m.own.QueryRow(ctx, "SELECT count() FROM events WHERE "+where, args...).Scan(&n)
		return n, err
	}
	n, err := left()
	for i := 0; n > 0 && err == nil && i < len(m.shards); i++ {
		wait := clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{"mutations_sync": 2}))
		err = m.shards[i].Exec(wait, "ALTER TABLE "+m.table+" "+action+" WHERE "+where, args...)
	}
	if err == nil {
		n, err = left()
	}
	if err == nil && n > 0 {
		err = errors.New("some rows are still there; the DSN must name the collector's server, and an address of each shard")
	}
	if err != nil {
		return nil, err
	}
	for _, conn := range m.shards {
		copies = append(copies, m.leftovers(ctx, conn)...)
	}
	return copies, ctx.Err()
}

// leftovers waits for the server to delete the parts that were replaced.
func (m *Mutator) leftovers(ctx context.Context, conn driver.Conn) (copies []string) {
	const (
		ours     = " WHERE database = currentDatabase() AND table = ?"
		replaced = "SELECT groupArray(name) FROM system.parts" + ours + " AND NOT active AND _state != 'PreActive'"
	)
	patience := 2 * time.Minute // the embedded engine takes a few seconds, unless a query still reads them
	if m.opened != nil {
		patience = 10 * time.Second
	}
	var parts []string
	err := conn.QueryRow(ctx, replaced, m.table).Scan(&parts)
	for end := time.Now().Add(patience); err == nil && len(parts) > 0 && time.Now().Before(end) && sleep(ctx, 100*time.Millisecond, nil); {
		err = conn.QueryRow(ctx, replaced+" AND has(?, name)", m.table, parts).Scan(&parts)
	}
	if err != nil || len(parts) > 0 {
		copies = append(copies, "the parts that ClickHouse has replaced, until it deletes them (old_parts_lifetime: 8 minutes by default)")
	}
	var detached uint64
	if conn.QueryRow(ctx, "SELECT count() FROM system.detached_parts"+ours, m.table).Scan(&detached) == nil && detached > 0 {
		copies = append(copies, fmt.Sprintf("%d detached parts of ClickHouse's, in the table's folder \"detached\"", detached))
	}
	return copies
}

// As returns the target for another account, in a DSN. What that leaves out stays as it is.
func (t Target) As(dsn, password string) (Target, error) {
	other, err := clickhouse.ParseDSN(dsn)
	if err != nil {
		return t, errors.New("the DSN is not valid; its form is clickhouse://USER@HOST:PORT[,HOST:PORT]")
	}
	t.options.Addr, t.options.Auth.Username, t.options.Auth.Password = other.Addr, other.Auth.Username, cmp.Or(password, other.Auth.Password)
	if t.options.TLS == nil {
		t.options.TLS = other.TLS
	}
	return t, nil
}
