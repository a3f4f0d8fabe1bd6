package clickhouse

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"github.com/tooltrail/tooltrail/internal/event"
	"github.com/tooltrail/tooltrail/internal/ledger"
)

// Rows are sent in blocks small enough to stay in the CPU's cache. The server
// joins them into one part, so a batch is stored whole or not at all.
const (
	blockRows  = 512
	blockBytes = 1 << 20
)

// ColumnNames returns the stored columns: those of event.Columns, then leaf_check.
func ColumnNames() []string {
	return append(namesOf(event.Columns()), "leaf_check")
}

// Insert stores frames of one log and one month as one batch. The server drops
// a second batch with the same token.
func Insert(ctx context.Context, conn driver.Conn, log string, frames []ledger.Frame, token string) error {
	batch, err := conn.PrepareBatch(clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{
		"async_insert":                           0,
		"insert_deduplicate":                     1,
		"insert_deduplication_token":             token,
		"distributed_foreground_insert":          1,
		"min_insert_block_size_rows":             1 << 20,
		"min_insert_block_size_bytes":            1 << 30,
		"low_cardinality_allow_in_native_format": 0, // the server builds dictionaries faster
	})), "INSERT INTO events ("+strings.Join(ColumnNames(), ", ")+")")
	if err != nil {
		return err
	}
	defer batch.Abort() //nolint:errcheck // after Send it has nothing to do
	b := newBlock(min(len(frames), blockRows))
	for len(frames) > 0 {
		n, err := b.fill(log, frames)
		if err != nil {
			return err
		}
		for i, column := range b.columns {
			err = errors.Join(err, column(batch.Column(i), n))
		}
		if frames = frames[n:]; err == nil && len(frames) > 0 {
			err = batch.Flush()
		}
		if err != nil {
			return err
		}
	}
	return batch.Send()
}

// A block turns records into columns, reusing its memory.
type block struct {
	records []event.Record
	checks  []uint32
	columns []func(to driver.BatchColumn, rows int) error
}

func (b *block) fill(log string, frames []ledger.Frame) (n int, err error) {
	for size := 0; n < min(len(frames), len(b.records)) && size < blockBytes; n++ {
		r, f := &b.records[n], &frames[n]
		if err := r.Decode(f.Body); err != nil {
			return 0, err
		}
		r.Log, r.Seq, b.checks[n] = log, f.Seq, event.LeafCheck(f.Leaf)
		size += len(f.Body)
	}
	return n, nil
}

func newBlock(rows int) *block {
	b := &block{records: make([]event.Record, rows), checks: make([]uint32, rows)}
	for _, c := range event.Columns() {
		var column func(driver.BatchColumn, int) error
		switch c.Field(&b.records[0]).(type) {
		case *string:
			column = gather(b, c, same[string])
		case *jsontext.Value:
			column = gather(b, c, func(v jsontext.Value) string { return unsafe.String(unsafe.SliceData(v), len(v)) })
		case *bool:
			column = gather(b, c, same[bool])
		case *int32:
			column = gather(b, c, same[int32])
		case *int64:
			column = gather(b, c, same[int64])
		case *uint32:
			column = gather(b, c, same[uint32])
		case *uint64:
			column = gather(b, c, same[uint64])
		case *time.Time:
			column = gather(b, c, same[time.Time])
		case *event.ID:
			column = gather(b, c, func(id event.ID) uuid.UUID { return uuid.UUID(id) })
		case *[]string:
			// By row, since the driver appends a column of arrays through reflection.
			column = func(to driver.BatchColumn, rows int) error {
				for i := range rows {
					if err := to.AppendRow(*c.Field(&b.records[i]).(*[]string)); err != nil {
						return err
					}
				}
				return nil
			}
		}
		b.columns = append(b.columns, column)
	}
	b.columns = append(b.columns, func(to driver.BatchColumn, rows int) error { return to.Append(b.checks[:rows]) })
	return b
}

func same[T any](v T) T { return v }

func gather[F, V any](b *block, c event.Column, convert func(F) V) func(driver.BatchColumn, int) error {
	values := make([]V, len(b.records))
	return func(to driver.BatchColumn, rows int) error {
		for i := range rows {
			values[i] = convert(*c.Field(&b.records[i]).(*F))
		}
		return to.Append(values[:rows])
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

func refused(err error) bool {
	return errors.Is(err, event.ErrEncoding) || slices.Contains(refusalCodes, code(err))
}
