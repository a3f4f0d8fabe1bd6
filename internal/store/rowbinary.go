package store

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/maphash"
	"slices"
	"time"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/record"
)

// A layout is the columns of a table, as fields of a row.
type layout[T any] []columnOf[T]

type columnOf[T any] struct {
	name  string // or, for reading, an expression
	field func(*T) any
}

func (l layout[T]) names() []string { return each(l, func(c columnOf[T]) string { return c.name }) }

func (l layout[T]) only(names ...string) layout[T] {
	return slices.DeleteFunc(slices.Clone(l), func(c columnOf[T]) bool { return !slices.Contains(names, c.name) })
}

func (l layout[T]) types() map[string]string {
	types := map[string]string{}
	for _, c := range l {
		types[c.name] = typeOf(c.field(new(T)))
	}
	return types
}

// typeOf returns the type of a field's column, leaving LowCardinality out.
func typeOf(field any) string {
	switch field.(type) {
	case *[]string:
		return "Array(String)"
	case *[]uint64:
		return "Array(UInt64)"
	case *bool:
		return "Bool"
	case *uint8:
		return "UInt8"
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
	case *record.ID:
		return "UUID"
	}
	return "String"
}

// ErrRow means that a row's columns do not have the types of the schema.
var ErrRow = errors.New("a row does not have tooltrail's column types")

// unpack passes take each row that follows FROM, with its size. The server packs it into one string,
// which is several times faster to read than fifty columns. The row is reused, but what it points to may be kept.
func unpack[T any](ctx context.Context, db *DB, columns layout[T], from fragment, take func(row *T, bytes int) error) error {
	var row T
	var packed rowBinary
	fields := each(columns, func(c columnOf[T]) any { return c.field(&row) })
	return db.read(ctx, true, sql("SELECT formatRow('RowBinary', ?) FROM ?", names(columns.names()), from), []any{&packed.data}, func() error {
		if packed.decode(fields); packed.short || packed.at != len(packed.data) {
			return ErrRow
		}
		return take(&row, len(packed.data))
	})
}

// sum returns a digest of a row's columns. It is good within one process.
func (l layout[T]) sum(row *T) uint64 {
	var h maphash.Hash
	h.SetSeed(sumSeed)
	text := func(s string) { maphash.WriteComparable(&h, len(s)); h.WriteString(s) }
	for _, c := range l {
		switch f := c.field(row).(type) {
		case *string:
			text(*f)
		case *jsontext.Value:
			maphash.WriteComparable(&h, len(*f))
			_, _ = h.Write(*f)
		case *[]string:
			maphash.WriteComparable(&h, len(*f))
			for _, s := range *f {
				text(s)
			}
		case *[]uint64:
			maphash.WriteComparable(&h, len(*f))
			for _, n := range *f {
				maphash.WriteComparable(&h, n)
			}
		case *time.Time:
			maphash.WriteComparable(&h, f.UnixMilli())
		case *bool:
			maphash.WriteComparable(&h, *f)
		case *uint8:
			maphash.WriteComparable(&h, *f)
		case *int32:
			maphash.WriteComparable(&h, *f)
		case *uint32:
			maphash.WriteComparable(&h, *f)
		default:
			maphash.WriteComparable(&h, *f.(*uint64))
		}
	}
	return h.Sum64()
}

var sumSeed = maphash.MakeSeed()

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
			*f = nil
			for n := b.length(); n > 0 && !b.short; n-- {
				*f = append(*f, b.take(b.length()))
			}
		case *[]uint64:
			*f = nil
			for n := b.length(); n > 0 && !b.short; n-- {
				*f = append(*f, b.number(8))
			}
		case *uint8:
			*f = uint8(b.number(1))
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
		case *record.ID:
			binary.BigEndian.PutUint64(f[:], b.number(8))
			binary.BigEndian.PutUint64(f[8:], b.number(8))
		}
	}
}
