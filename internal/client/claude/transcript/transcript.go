// Package transcript reads Claude Code's own record of its sessions, the second
// witness, into events. The events are not yet redacted.
//
// An event's id depends on its row alone, so reading a row again, or its copy in
// a forked session, gives a repeat that the collector drops.
package transcript

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/tooltrail/tooltrail/internal/record"
)

// An Entry is an event with its id and its row's time.
type Entry struct {
	ID    record.ID
	Time  time.Time
	Event record.Event
}

// A Receiver takes the entries of an import.
type Receiver interface {
	// Send may buffer. The entry is the receiver's to keep.
	Send(Entry) error
	// Flush returns nil only once everything sent has been acknowledged.
	Flush() error
}

// An Importer reads what has been added to transcripts since it last ran.
type Importer struct {
	// State is the folder of the progress file; if empty, everything is read.
	// It belongs with one collector's log, and should be lost when that is.
	State string
	// MaxInput bounds a call's input and an event's text, as claude.Parser's does.
	MaxInput int
	// Progress, if set, is told how many of the new bytes have been read.
	Progress func(done, total int64)
}

// Stats says what a run did.
type Stats struct {
	Files   int      // with something new
	Bytes   int64    // read from them
	Entries int      // sent, repeats included
	BadRows int      // lines that are not wholly readable rows; a half-written last line is not one
	Unread  []string // where the first of those are, as FILE:LINE
	Skipped []error  // files that could not be read
}

// MostUnread bounds the list of lines that could not be read.
const MostUnread = 1000

// saveEvery is how many bytes are read between saves of the progress.
const saveEvery = 64 << 20

// Run sends the new entries of the transcripts at paths (see Find), originals
// before forks. Progress is saved only after Flush, so a failed run loses
// nothing. A file that cannot be read is listed in Stats and stops no other.
func (im Importer) Run(ctx context.Context, paths []string, to Receiver) (Stats, error) {
	p, err := loadProgress(im.State, paths)
	if err != nil {
		return Stats{}, err
	}
	r := run{Importer: im, progress: p, to: to}
	for _, f := range r.changed(paths) {
		if err := r.read(ctx, f.path, f.root); err != nil {
			return r.Stats, err
		}
		r.done += f.fresh
		r.report(0)
	}
	if r.Files == 0 {
		return r.Stats, nil
	}
	return r.Stats, r.commit()
}

type run struct {
	Importer
	Stats
	progress    *progress
	to          Receiver
	lines       lines
	done, total int64
	unsaved     int64
}

type file struct {
	path        string
	fresh       int64 // bytes to read, unless it was replaced
	first, made time.Time
	root        string
}

func (r *run) changed(paths []string) []file {
	var files []file
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		info, err := os.Stat(path)
		if err != nil {
			r.skip(err)
			continue
		}
		if m := r.progress.Files[keyOf(path)]; m.Seen != identify(info) || m.Partial {
			f := file{path: path, fresh: max(0, info.Size()-m.Offset)}
			f.first, f.made, f.root = r.lines.began(path)
			files = append(files, f)
			r.total += f.fresh
		}
	}
	slices.SortStableFunc(files, func(a, b file) int { return cmp.Or(a.first.Compare(b.first), a.made.Compare(b.made)) })
	return files
}

func (r *run) skip(err error) {
	if !errors.Is(err, fs.ErrNotExist) { // the client deletes old transcripts
		r.Skipped = append(r.Skipped, err)
	}
}

func (r *run) report(within int64) {
	if r.Progress != nil {
		r.Progress(min(r.done+within, r.total), r.total)
	}
}

func (r *run) commit() error {
	if err := r.to.Flush(); err != nil {
		return err
	}
	r.unsaved = 0
	return r.progress.save(r.State)
}

// read returns only the errors that end the run.
func (r *run) read(ctx context.Context, path, root string) error {
	f, err := os.Open(path)
	if err != nil {
		r.skip(err)
		return nil
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		r.skip(err)
		return nil
	}
	key := keyOf(path)
	m := r.progress.Files[key]
	if !m.continues(f, identify(info)) {
		m = mark{Origins: r.progress.originsOf(key, root)}
	}
	s := session{file: f, maxInput: r.MaxInput, agent: readMeta(path), origins: callsIn(r.progress.pathsOf(m.Origins, path)), turn: m.Turn}
	for _, at := range m.Open {
		if c, ok := s.reread(at); ok {
			s.await(c)
		}
	}
	start, offset := m.Offset, m.Offset
	setMark := func(partial bool) {
		m := mark{Seen: identify(info), Offset: offset, Partial: partial, Sum: sum(f, offset), Turn: s.turn, Root: root, Origins: m.Origins}
		for _, c := range s.open {
			m.Open = append(m.Open, c.place)
		}
		r.progress.Files[key] = m
	}

	r.Files++
	number, counted := 1, int64(0) // the line at an offset
	r.lines.reset(io.NewSectionReader(f, start, info.Size()-start), start)
	for ctx.Err() == nil {
		ln, err := r.lines.next()
		end := errors.Is(err, io.EOF)
		if err != nil && !end {
			r.skip(err)
			return nil
		}
		ln = ln.finished()
		good := len(ln.text) > 0 && s.read(ln)
		if end || ln.open && !good {
			s.finish()
			setMark(false)
			return r.send(&s)
		}
		if !good && len(ln.text) > 0 {
			if r.BadRows++; len(r.Unread) < MostUnread {
				number, counted = number+countLines(f, counted, ln.start), ln.start
				r.Unread = append(r.Unread, fmt.Sprintf("%s:%d", path, number))
			}
		}
		if err := r.send(&s); err != nil {
			return err
		}
		offset = ln.end
		r.Bytes += ln.end - ln.start
		if ln.start>>20 != ln.end>>20 {
			r.report(offset - start)
		}
		if r.unsaved += ln.end - ln.start; r.unsaved >= saveEvery {
			setMark(true)
			if err := r.commit(); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func (r *run) send(s *session) error {
	for _, entry := range s.out {
		if err := r.to.Send(entry); err != nil {
			return err
		}
		r.Entries++
	}
	s.out = s.out[:0]
	return nil
}

// countLines returns how many lines end between two offsets.
func countLines(f io.ReaderAt, from, to int64) (n int) {
	for buf := make([]byte, 64<<10); from < to; from += int64(len(buf)) {
		got, _ := f.ReadAt(buf[:min(int64(len(buf)), to-from)], from)
		n += bytes.Count(buf[:got], []byte("\n"))
	}
	return n
}
