package clickhouse

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/event"
)

// A Row is a record as the store gives it back.
type Row struct {
	event.Record
	Check uint32 // leaf_check
}

// ErrRow means that a row's columns do not have the types of the schema.
var ErrRow = errors.New("a row of events does not have tooltrail's column types")

// Scan calls each for the rows of events that a clause ("WHERE ...") selects. The
// Row and its lists are reused, but strings may be kept.
func Scan(ctx context.Context, conn driver.Conn, clause string, args []any, each func(*Row) error) error {
	var row Row
	fields := append(fieldsOf(&row, event.Columns()), &row.Check)
	return scan(ctx, conn, ColumnNames(), fields, clause, args, func() error { return each(&row) })
}

// ScanLeaves is Scan for callers that need only leaves. The server hashes each row's
// content as it reads it, so rows come as if erased; erased says whether one really is.
func ScanLeaves(ctx context.Context, conn driver.Conn, clause string, args []any, each func(r *Row, erased bool) error) error {
	var row Row
	var hash digest
	columns := slices.Concat(event.Position, event.Facts, event.Remains)
	fields := append(fieldsOf(&row, columns), &row.Check, &hash)
	blank := sha256.Sum256(make([]byte, len(event.Content)))
	return scan(ctx, conn, append(namesOf(columns), "leaf_check", contentHash()), fields, clause, args, func() error {
		erased := len(row.Commitment) == sha256.Size && string(hash) == string(blank[:])
		if row.Commitment == "" {
			row.Commitment = string(hash)
		} else if !erased {
			row.Commitment += string(hash) // content beside a commitment gives a leaf that matches nothing
		}
		return each(&row, erased)
	})
}

// contentHash is the SQL for a row's commitment. RowBinary spells strings and
// arrays as the leaf format does.
func contentHash() string {
	return "SHA256(formatRow('RowBinary', " + strings.Join(namesOf(event.Content), ", ") + "))"
}

func namesOf(columns []event.Column) (names []string) {
	for _, c := range columns {
		names = append(names, c.Name)
	}
	return names
}

func fieldsOf(row *Row, columns []event.Column) (fields []any) {
	for _, c := range columns {
		fields = append(fields, c.Field(&row.Record))
	}
	return fields
}

// scan has the server pack each row into one string, which is several times faster
// to read than fifty columns.
func scan(ctx context.Context, conn driver.Conn, expressions []string, fields []any, clause string, args []any, each func() error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	rows, err := conn.Query(clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{
		"max_block_size":             1024,
		"preferred_block_size_bytes": 1 << 20,
		"use_query_cache":            0,
	})), "SELECT formatRow('RowBinary', "+strings.Join(expressions, ", ")+") FROM events "+clause, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	defer cancel() // before Close, which would read all the rest
	var packed rowBinary
	for destination := []any{&packed.data}; rows.Next(); {
		if err := rows.Scan(destination...); err != nil {
			return err
		}
		if packed.decode(fields); packed.short || packed.at != len(packed.data) {
			return ErrRow
		}
		if err := each(); err != nil {
			return err
		}
	}
	return rows.Err()
}

// TypeOf returns a column's type, leaving LowCardinality out.
func TypeOf(c event.Column) string {
	switch c.Field(new(event.Record)).(type) {
	case *[]string:
		return "Array(String)"
	case *bool:
		return "Bool"
	case *int32:
		return "Int32"
	case *int64:
		return "Int64"
	case *uint32:
		return "UInt32"
	case *uint64:
		return "UInt64"
	case *time.Time:
		return "DateTime64(3, 'UTC')"
	case *event.ID:
		return "UUID"
	}
	return "String"
}

// A digest is a FixedString(32).
type digest string

// rowBinary is a row in ClickHouse's format RowBinary.
type rowBinary struct {
	data  string
	at    int
	short bool
}

func (b *rowBinary) take(n uint64) string {
	if n > uint64(len(b.data)-b.at) {
		b.short = true
		return ""
	}
	b.at += int(n)
	return b.data[b.at-int(n) : b.at]
}

func (b *rowBinary) number(size uint64) uint64 {
	var little [8]byte
	copy(little[:], b.take(size))
	return binary.LittleEndian.Uint64(little[:])
}

func (b *rowBinary) length() uint64 {
	n, size := binary.Uvarint(bytesOf(b.data[b.at:]))
	b.take(uint64(size))
	b.short = b.short || size == 0
	return n
}

func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

func (b *rowBinary) decode(fields []any) {
	b.at = 0
	for _, field := range fields {
		switch f := field.(type) {
		case *digest:
			*f = digest(b.take(sha256.Size))
		case *string:
			*f = b.take(b.length())
		case *jsontext.Value:
			*f = bytesOf(b.take(b.length()))
		case *[]string:
			*f = (*f)[:0]
			for n := b.length(); n > 0 && !b.short; n-- {
				*f = append(*f, b.take(b.length()))
			}
		case *bool:
			*f = b.number(1) != 0
		case *int32:
			*f = int32(b.number(4))
		case *int64:
			*f = int64(b.number(8))
		case *uint32:
			*f = uint32(b.number(4))
		case *uint64:
			*f = b.number(8)
		case *time.Time:
			*f = time.UnixMilli(int64(b.number(8))).UTC()
		case *event.ID:
			binary.BigEndian.PutUint64(f[:], b.number(8))
			binary.BigEndian.PutUint64(f[8:], b.number(8))
		}
	}
}
