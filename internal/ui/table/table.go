package table

import (
	"bufio"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/rivo/uniseg"
)

// A Column is one of a table for people. The other formats have all of a row's fields.
type Column[T any] struct {
	Name   string
	Text   func(T) string
	Colour func(T) Colour
	Right  bool // it holds numbers
	Spare  bool // it is left out if it is empty, or the screen too narrow
}

// A Writer writes rows in any format.
type Writer[T any] struct {
	data *Data

	out     *bufio.Writer
	screen  Screen
	columns []Column[T]
	held    []line // until the widths are set
	widths  []int  // -1 for a column that is left out
}

type line struct {
	texts   []string
	colours []Colour
}

const (
	sampleRows = 500 // set the widths
	widest     = 60  // for any column but the last
	narrowest  = 8
	lastWants  = 30
	gap        = 2
)

func marshal(row any) ([]byte, error) {
	return json.Marshal(row, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// New returns a writer. The blank row's JSON names are the header of a CSV file.
func New[T any](w io.Writer, format string, screen Screen, blank T, columns []Column[T]) (*Writer[T], error) {
	if format == Text {
		return &Writer[T]{out: bufio.NewWriter(w), screen: screen, columns: columns}, nil
	}
	row, err := marshal(blank)
	if err != nil {
		return nil, err
	}
	data, err := NewData(w, format, row)
	return &Writer[T]{data: data}, err
}

// Row writes a row.
func (w *Writer[T]) Row(row T) error {
	if w.data != nil {
		b, err := marshal(row)
		if err != nil {
			return err
		}
		return w.data.Row(b)
	}
	var l line
	for _, c := range w.columns {
		text, colour := Safe(c.Text(row)), Colour("")
		if w.screen.Width > 0 {
			text = Fit(text, w.screen.Width)
		}
		if c.Colour != nil {
			colour = c.Colour(row)
		}
		l.texts, l.colours = append(l.texts, text), append(l.colours, colour)
	}
	if w.widths != nil {
		return w.write(l)
	}
	if w.held = append(w.held, l); len(w.held) == sampleRows {
		return w.Flush()
	}
	return nil
}

// Flush writes what is buffered. A table without rows has no header.
func (w *Writer[T]) Flush() error {
	if w.data != nil {
		return w.data.Flush()
	}
	if len(w.held) > 0 {
		w.measure()
		var header line
		for _, c := range w.columns {
			header.texts, header.colours = append(header.texts, Safe(c.Name)), append(header.colours, Bold)
		}
		for _, l := range slices.Insert(w.held, 0, header) {
			_ = w.write(l) // the buffer keeps its error
		}
		w.held = nil
	}
	return w.out.Flush()
}

// measure sets the widths. To fit the screen it leaves out spare columns, then
// narrows the widest; the last takes what remains.
func (w *Writer[T]) measure() {
	last := len(w.columns) - 1
	w.widths = make([]int, len(w.columns))
	for i, c := range w.columns {
		for _, l := range w.held {
			w.widths[i] = max(w.widths[i], uniseg.StringWidth(Fit(l.texts[i], widest)))
		}
		if w.widths[i] == 0 && c.Spare {
			w.widths[i] = -1
		} else {
			w.widths[i] = max(w.widths[i], uniseg.StringWidth(Safe(c.Name)))
		}
	}
	over := func() int {
		total := min(w.widths[last], lastWants)
		for _, width := range w.widths[:last] {
			if width >= 0 {
				total += width + gap
			}
		}
		return total - w.screen.Width
	}
	for i := last - 1; i >= 0 && w.screen.Width > 0 && over() > 0; i-- {
		if w.columns[i].Spare {
			w.widths[i] = -1
		}
	}
	for last > 1 && w.screen.Width > 0 && over() > 0 {
		i := 1 + slices.Index(w.widths[1:last], slices.Max(w.widths[1:last]))
		if w.widths[i] <= narrowest {
			break
		}
		w.widths[i]--
	}
}

func (w *Writer[T]) write(l line) error {
	var b strings.Builder
	used, owed := 0, 0 // cells written, and spaces due before the next text
	for i, text := range l.texts {
		width := w.widths[i]
		if width < 0 {
			continue
		}
		if room := w.screen.Width - used - owed; w.screen.Width > 0 {
			if room <= 0 {
				break
			} else if i < len(l.texts)-1 {
				room = min(room, max(width, narrowest+2))
			}
			text = Fit(text, room)
		}
		cells := width
		if i < len(l.texts)-1 || w.columns[i].Right {
			cells = uniseg.StringWidth(text)
		}
		pad := max(0, width-cells)
		if w.columns[i].Right {
			owed, pad = owed+pad, 0
		}
		if text != "" {
			b.WriteString(strings.Repeat(" ", owed) + w.screen.Paint(l.colours[i], text))
			used, owed = used+owed+cells, 0
		}
		owed += pad + gap
	}
	_, err := w.out.WriteString(b.String() + "\n")
	return err
}

// A Row has columns that are not known beforehand.
type Row struct {
	Names  []string
	Values []jsontext.Value // null where they run out
}

// MarshalJSON returns the row as an object.
func (r Row) MarshalJSON() ([]byte, error) {
	b := []byte{'{'}
	for i, name := range r.Names {
		if i > 0 {
			b = append(b, ',')
		}
		b, _ = jsontext.AppendQuote(b, name) // bad bytes are replaced
		if b = append(b, ':'); i < len(r.Values) {
			b = append(b, r.Values[i]...)
		} else {
			b = append(b, "null"...)
		}
	}
	return append(b, '}'), nil
}
