package record

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"
	"time"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"
)

// SaltBytes is the size of a record's salt.
const SaltBytes = 16

// Columns returns every column of a record: position, facts, content, remains and the extension.
func Columns() []Column { return slices.Concat(Position, Facts, Content, Remains, Extension) }

// A Draft is an encoded record that still lacks its log and seq. Drafting does
// the costly hashing, so that the ledger need not do it under its lock.
type Draft struct {
	Body       []byte // facts, content, remains and, in format 2, the extension
	format     byte
	facts      int    // how much of Body is facts
	moreFacts  [2]int // and where the added ones are
	commitment [sha256.Size]byte
}

// Draft encodes r, appending to buf[:0].
func (r *Record) Draft(buf []byte) Draft {
	d := Draft{Body: appendColumns(buf[:0], r, Facts), format: r.Format()}
	d.facts = len(d.Body)
	d.Body = appendColumns(d.Body, r, Content)
	// A blank column is one byte. Content beside a commitment is no erasure,
	// and falls through to a hash that matches nothing.
	if len(r.Commitment) == sha256.Size && len(d.Body)-d.facts == len(Content) && len(r.MoreContent) == 0 {
		copy(d.commitment[:], r.Commitment)
	} else {
		content := d.Body[d.facts:]
		if d.format == 2 {
			content = appendString(content, r.MoreContent)
		}
		d.commitment = sha256.Sum256(append(content, r.Commitment...))
	}
	if d.Body = appendColumns(d.Body, r, Remains); d.format == 2 {
		d.moreFacts[0] = len(d.Body)
		d.Body = appendString(d.Body, r.MoreFacts)
		d.moreFacts[1] = len(d.Body)
		d.Body = appendString(d.Body, r.MoreContent)
	}
	return d
}

// Leaf returns the RFC 6962 hash of the draft as record seq of log.
func (d *Draft) Leaf(log string, seq uint64) [sha256.Size]byte {
	var stack [512]byte
	b := appendString(append(stack[:0], 0, d.format), log)
	b = binary.AppendUvarint(b, seq)
	b = append(append(b, d.Body[:d.facts]...), d.Body[d.moreFacts[0]:d.moreFacts[1]]...)
	return sha256.Sum256(append(b, d.commitment[:]...))
}

// Leaf returns the RFC 6962 hash of the record.
func (r *Record) Leaf() [sha256.Size]byte {
	d := r.Draft(nil)
	return d.Leaf(r.Log, r.Seq)
}

// Erase replaces the content by its commitment. The leaf does not change.
func (r *Record) Erase() {
	d := r.Draft(nil)
	blank := decoder{data: make([]byte, len(Content))}
	blank.columns(r, Content)
	r.MoreContent, r.Commitment = nil, string(d.commitment[:])
}

// LeafCheck returns the part of a leaf hash that is stored beside the record.
// It proves nothing alone, but lets a verifier name the record that changed.
func LeafCheck(leaf [sha256.Size]byte) uint32 { return binary.BigEndian.Uint32(leaf[:]) }

func appendString[S ~string | ~[]byte](b []byte, s S) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}

func appendColumns(b []byte, r *Record, columns []Column) []byte {
	for _, c := range columns {
		switch f := c.Field(r).(type) {
		case *string:
			b = appendString(b, *f)
		case *jsontext.Value:
			b = appendString(b, *f)
		case *[]string:
			b = binary.AppendUvarint(b, uint64(len(*f)))
			for _, s := range *f {
				b = appendString(b, s)
			}
		case *bool:
			if b = append(b, 0); *f {
				b[len(b)-1] = 1
			}
		case *uint32:
			b = binary.AppendUvarint(b, uint64(*f))
		case *int32:
			b = binary.AppendVarint(b, int64(*f))
		case *int64:
			b = binary.AppendVarint(b, *f)
		case *time.Time:
			b = binary.AppendVarint(b, f.UnixMilli())
		case *ID:
			b = append(b, f[:]...)
		}
	}
	return b
}

// ErrEncoding means that bytes are not a draft's body.
var ErrEncoding = errors.New("record is in neither format 1 nor format 2")

// Decode fills r, but for its log and seq, from a draft's body. The record's
// strings share body's memory, so body must not change afterwards.
func (r *Record) Decode(body []byte) error {
	d := decoder{data: body}
	d.columns(r, Facts)
	d.columns(r, Content)
	d.columns(r, Remains)
	if r.MoreFacts, r.MoreContent = nil, nil; len(d.data) > 0 {
		d.columns(r, Extension)
		d.short = d.short || len(r.MoreFacts) == 0
	}
	if d.short || len(d.data) > 0 {
		return ErrEncoding
	}
	return nil
}

type decoder struct {
	data  []byte
	short bool
}

func (d *decoder) uvarint() uint64 {
	if len(d.data) > 0 && d.data[0] < 0x80 {
		v := d.data[0]
		d.data = d.data[1:]
		return uint64(v)
	}
	v, n := binary.Uvarint(d.data)
	if n <= 0 {
		d.short = true
		return 0
	}
	d.data = d.data[n:]
	return v
}

func (d *decoder) varint() int64 {
	v := d.uvarint()
	return int64(v>>1) ^ -int64(v&1)
}

func (d *decoder) take(n uint64) []byte {
	if n > uint64(len(d.data)) {
		d.short = true
		return nil
	}
	if n == 0 {
		return nil
	}
	b := d.data[:n:n]
	d.data = d.data[n:]
	return b
}

func (d *decoder) string() string {
	b := d.take(d.uvarint())
	return unsafe.String(unsafe.SliceData(b), len(b))
}

func (d *decoder) columns(r *Record, columns []Column) {
	for _, c := range columns {
		switch f := c.Field(r).(type) {
		case *string:
			*f = d.string()
		case *jsontext.Value:
			*f = d.take(d.uvarint())
		case *[]string:
			*f = nil
			if n := min(d.uvarint(), uint64(len(d.data)+1)); n > 0 {
				*f = make([]string, n)
				for i := range *f {
					(*f)[i] = d.string()
				}
			}
		case *bool:
			*f = d.uvarint() != 0
		case *uint32:
			*f = uint32(d.uvarint())
		case *int32:
			*f = int32(d.varint())
		case *int64:
			*f = d.varint()
		case *time.Time:
			*f = time.UnixMilli(d.varint()).UTC()
		case *ID:
			copy(f[:], d.take(uint64(len(f))))
		}
	}
}

// Received returns the time of receipt in a draft's body, without decoding the rest.
func Received(body []byte) time.Time {
	d := decoder{data: body}
	d.take(uint64(len(ID{})))
	return time.UnixMilli(d.varint()).UTC()
}

// Own reports whether a draft's body is of one of the collector's own records, without decoding the rest.
func Own(body []byte) bool {
	d := decoder{data: body}
	d.take(uint64(len(ID{})))
	d.varint()
	d.varint()
	return d.string() == RouteCollector
}
