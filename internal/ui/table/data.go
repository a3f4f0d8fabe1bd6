// Package table writes rows for people, spreadsheets and programs, so that
// whatever text they hold stays text.
package table

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// The formats.
const (
	Text  = "table"
	JSONL = "jsonl"
	CSV   = "csv"
)

// A Data writer takes rows as JSON objects, and writes them as JSON lines or as CSV.
type Data struct {
	out    *bufio.Writer
	csv    *csv.Writer
	header []string // until it is written
	cells  []string
}

// NewData returns a writer in the format JSONL or CSV. Every row must have the
// members of the blank row, in its order.
func NewData(w io.Writer, format string, blank []byte) (*Data, error) {
	d := &Data{out: bufio.NewWriterSize(w, 64<<10)}
	if format != CSV {
		return d, nil
	}
	d.csv = csv.NewWriter(d.out)
	err := Members(blank, func(name, _ jsontext.Value) { d.header = append(d.header, cell(String(name))) })
	return d, err
}

// Members passes take the members of a JSON object in order. They are only good until it returns.
func Members(row []byte, take func(name, value jsontext.Value)) error {
	dec := jsontext.NewDecoder(bytes.NewBuffer(row), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	_, err := dec.ReadToken()
	var name, value jsontext.Value
	for err == nil && dec.PeekKind() != '}' {
		if value, err = dec.ReadValue(); err == nil {
			name = append(name[:0], value...)
			if value, err = dec.ReadValue(); err == nil {
				take(name, value)
			}
		}
	}
	return err
}

// String returns a JSON string's text, and any other value as it is written.
func String(v jsontext.Value) string {
	if v.Kind() != '"' {
		return string(v)
	}
	text, _ := jsontext.AppendUnquote(nil, v) // bad bytes are replaced
	return string(text)
}

// Row writes a row.
func (d *Data) Row(row []byte) error {
	if d.csv == nil {
		_, err := d.out.Write(append(AppendSafeJSON(d.out.AvailableBuffer(), row), '\n'))
		return err
	}
	d.writeHeader()
	d.cells = d.cells[:0]
	err := Members(row, func(_, value jsontext.Value) {
		switch value.Kind() {
		case '"':
			d.cells = append(d.cells, cell(String(value)))
		case 'n':
			d.cells = append(d.cells, "")
		default:
			d.cells = append(d.cells, string(AppendSafeJSON(nil, value)))
		}
	})
	if err != nil {
		return err
	}
	return d.csv.Write(d.cells)
}

func (d *Data) writeHeader() {
	if d.header != nil {
		_ = d.csv.Write(d.header) // the buffer keeps its error
		d.header = nil
	}
}

// Flush writes what is buffered.
func (d *Data) Flush() error {
	if d.csv != nil {
		d.writeHeader()
		d.csv.Flush()
	}
	return d.out.Flush()
}
