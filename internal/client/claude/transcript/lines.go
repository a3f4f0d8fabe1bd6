package transcript

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/tooltrail/tooltrail/internal/jsonscan"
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
	if errors.Is(err, bufio.ErrBufferFull) {
		l.long = append(l.long[:0], text...)
		for errors.Is(err, bufio.ErrBufferFull) {
			text, err = l.in.ReadSlice('\n')
			ln.end += int64(len(text))
			if ln.cut = ln.end-ln.start > maxRow; !ln.cut {
				l.long = append(l.long, text...)
			}
		}
		text = l.long
	}
	if ln.open = err == io.EOF && ln.end > ln.start; err != nil && !ln.open {
		return line{}, err
	}
	if l.offset = ln.end; !bookkeeping(text) {
		// A crash can leave zeros where a line was to be.
		ln.text = bytes.TrimLeft(text, padding)
		ln.start += int64(len(text) - len(ln.text))
		ln.text = bytes.TrimRight(ln.text, padding)
	}
	return ln, nil
}

const padding = "\ufeff\x00 \t\r\n"

// bookkeeping recognises the bulk of a transcript: copies of each API request, with no message after them.
func bookkeeping(text []byte) bool {
	return bytes.HasPrefix(text, []byte(`{"type":"api-request`)) && !bytes.Contains(text, []byte(`"isSidechain":`))
}

// split returns the rows of a line that is not one row: writers that met have put several
// on it, or one has followed a torn one. It reports whether that was all of the line.
func (ln line) split() (rows []line, whole bool) {
	whole = true
	// Each try may read to the line's end, so their sum is bounded.
	for at, budget := 0, 64*len(ln.text); at < len(ln.text) && budget > 0; {
		s := jsonscan.Scanner{Src: ln.text, Pos: at}
		text := s.Value()
		var h head
		// After a tear, an object that names no session is a part of the torn row.
		if budget -= len(text) + 1; decode(text, &h) == nil && h.Type != nil && (whole || h.Session != nil) {
			rows = append(rows, line{text: text, start: ln.start + int64(s.Pos-len(text)), end: ln.start + int64(s.Pos)})
			at = len(ln.text) - len(bytes.TrimLeft(ln.text[s.Pos:], padding))
			continue
		}
		next := bytes.Index(ln.text[at+1:], []byte(`{"`))
		if whole, at = false, at+1+next; next < 0 {
			break
		}
	}
	return rows, whole
}

// finished returns a file's last line up to the end of its last whole row, if more than one writer has been at it.
// What follows may be half written.
func (ln line) finished() line {
	if !ln.open || ln.cut {
		return ln
	}
	if err := decode(ln.text, &struct{}{}); errors.Is(err, io.ErrUnexpectedEOF) {
		return ln
	} else if rows, _ := ln.split(); len(rows) > 0 {
		ln.end, ln.open = rows[len(rows)-1].end, false
		ln.text = ln.text[:ln.end-ln.start]
	}
	return ln
}
