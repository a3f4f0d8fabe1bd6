package transcript

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// maxRow is how much of a line is read. A longer one is a result that repeats a
// huge file, after everything that we need from it.
const maxRow = 64 << 20

// lines splits a file, holding one line at a time.
type lines struct {
	in     *bufio.Reader
	offset int64 // of the next line
	long   []byte
}

// A line lasts until the next is read.
type line struct {
	text       []byte // without a BOM or surrounding space; empty if it is of no interest
	start, end int64
	cut        bool // text is only its start
	open       bool // the file ends before its newline
}

func (l *lines) reset(r io.Reader, offset int64) {
	if l.in == nil {
		l.in = bufio.NewReaderSize(nil, 256<<10)
	}
	l.in.Reset(r)
	l.offset = offset
}

// next returns io.EOF after the last line.
func (l *lines) next() (line, error) {
	text, err := l.in.ReadSlice('\n')
	ln := line{start: l.offset, end: l.offset + int64(len(text))}
	skip := bookkeeping(text)
	if errors.Is(err, bufio.ErrBufferFull) {
		l.long = append(l.long[:0], text...)
		for errors.Is(err, bufio.ErrBufferFull) {
			text, err = l.in.ReadSlice('\n')
			ln.end += int64(len(text))
			if ln.cut = ln.end-ln.start > maxRow; !skip && !ln.cut {
				l.long = append(l.long, text...)
			}
		}
		text = l.long
	}
	if ln.open = err == io.EOF && ln.end > ln.start; err != nil && !ln.open {
		return line{}, err
	}
	if l.offset = ln.end; !skip {
		// A crash can leave zeros where a line was to be.
		ln.text = bytes.Trim(text, "\ufeff\x00 \t\r\n")
	}
	return ln, nil
}

// bookkeeping recognises the bulk of a transcript: copies of each API request.
func bookkeeping(start []byte) bool { return bytes.HasPrefix(start, []byte(`{"type":"api-request`)) }
