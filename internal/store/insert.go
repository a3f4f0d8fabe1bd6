package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"github.com/tooltrail/tooltrail/internal/record"
)

// Rows are sent in blocks small enough to stay in the CPU's cache.
const (
	blockRows  = 512
	blockBytes = 1 << 20
)

// insert sends n rows as one batch. fill makes the ith, and says roughly how large it is.
func insert[T any](ctx context.Context, db *DB, table string, columns layout[T], token string, n int, fill func(row *T, i int) (bytes int, err error)) error {
	if n == 0 {
		return nil
	}
	settings := maps.Clone(insertSettings)
	if token != "" {
		settings["insert_deduplicate"], settings["insert_deduplication_token"] = 1, token
	}
	batch, err := db.PrepareBatch(clickhouse.Context(ctx, clickhouse.WithSettings(settings)), "INSERT INTO "+table+" ("+strings.Join(columns.names(), ", ")+")")
	if err != nil {
		return err
	}
	defer batch.Abort() //nolint:errcheck // after Send it has nothing to do
	block := make([]T, min(n, blockRows))
	senders := each(columns, func(c columnOf[T]) sender { return c.sender(block) })
	for done := 0; done < n; {
		rows := 0
		for size := 0; rows < len(block) && done < n && size < blockBytes; rows, done = rows+1, done+1 {
			bytes, err := fill(&block[rows], done)
			if size += bytes; err != nil {
				return err
			}
		}
		for i, send := range senders {
			err = errors.Join(err, send(batch.Column(i), rows))
		}
		if err == nil && done < n {
			err = batch.Flush()
		}
		if err != nil {
			return err
		}
	}
	return db.notice(batch.Send())
}

// A sender gives the driver one column of a block's first rows, reusing its memory.
type sender func(to driver.BatchColumn, rows int) error

func (c columnOf[T]) sender(block []T) sender {
	switch c.field(&block[0]).(type) {
	case *string:
		return gather(block, c, same[string])
	case *jsontext.Value:
		return gather(block, c, func(v jsontext.Value) string { return unsafe.String(unsafe.SliceData(v), len(v)) })
	case *bool:
		return gather(block, c, same[bool])
	case *uint8:
		return gather(block, c, same[uint8])
	case *int32:
		return gather(block, c, same[int32])
	case *int64:
		return gather(block, c, same[int64])
	case *uint32:
		return gather(block, c, same[uint32])
	case *uint64:
		return gather(block, c, same[uint64])
	case *time.Time:
		return gather(block, c, same[time.Time])
	case *record.ID:
		return gather(block, c, func(id record.ID) uuid.UUID { return uuid.UUID(id) })
	case *[]uint64:
		return lists[uint64](block, c)
	}
	return lists[string](block, c)
}

func same[T any](v T) T { return v }

func gather[T, F, V any](block []T, c columnOf[T], convert func(F) V) sender {
	values := make([]V, len(block))
	return func(to driver.BatchColumn, rows int) error {
		for i := range rows {
			values[i] = convert(*c.field(&block[i]).(*F))
		}
		return to.Append(values[:rows])
	}
}

// lists goes by row, since the driver appends a column of arrays through reflection.
func lists[V, T any](block []T, c columnOf[T]) sender {
	return func(to driver.BatchColumn, rows int) error {
		for i := range rows {
			if err := to.AppendRow(*c.field(&block[i]).(*[]V)); err != nil {
				return err
			}
		}
		return nil
	}
}

// The codes by which a server refuses a row for what it holds, and not for now.
var refusalCodes = []int32{
	6,   // CANNOT_PARSE_TEXT
	27,  // CANNOT_PARSE_INPUT_ASSERTION_FAILED
	41,  // CANNOT_PARSE_DATETIME
	70,  // CANNOT_CONVERT_TYPE
	72,  // CANNOT_PARSE_NUMBER
	117, // INCORRECT_DATA
	128, // TOO_LARGE_ARRAY_SIZE
	131, // TOO_LARGE_STRING_SIZE
	321, // VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE
	395, // FUNCTION_THROW_IF_VALUE_IS_NON_ZERO
	407, // DECIMAL_OVERFLOW
	469, // VIOLATED_CONSTRAINT
}

// Refused reports whether the server, or the format, rules a row out for good.
func Refused(err error) bool {
	return errors.Is(err, record.ErrEncoding) || slices.Contains(refusalCodes, Code(err))
}
