package ledger

import (
	"bufio"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/tooltrail/tooltrail/internal/record"

	"github.com/tooltrail/tooltrail/internal/durable"
)

// Scrub erases the content of the records that doomed picks, in every segment.
// Their leaves do not change. Appends go on meanwhile. It is safe to repeat after
// a crash, but two must not run at once.
func (l *Ledger) Scrub(doomed func(*record.Record) bool) error {
	var log string
	var segments []segment
	err := l.exclusively(func() error {
		err := l.roll()
		log, segments = l.head.Log, slices.Clone(l.segments[:len(l.segments)-1])
		// A fork or a scrub that was cut short leaves copies that nothing reads.
		strays, _ := filepath.Glob(filepath.Join(l.dir, "*", "*.seg*"))
		for _, path := range strays {
			if !slices.ContainsFunc(l.segments, func(s segment) bool { return s.path == path }) {
				err = errors.Join(err, os.Remove(path))
			}
		}
		return err
	})
	for i := 0; i < len(segments) && err == nil; i++ {
		if err = l.scrub(log, segments[i], doomed); errors.Is(err, fs.ErrNotExist) {
			err = nil // it was released meanwhile
		}
	}
	return err
}

func (l *Ledger) scrub(log string, s segment, doomed func(*record.Record) bool) error {
	var r record.Record
	picks := func(f Frame) bool {
		r.Log, r.Seq = log, f.Seq
		return r.Decode(f.Body) == nil && !r.Erased() && doomed(&r)
	}
	var clean int64 // damaged bytes could hold anything, so they go too
	if _, err := s.each(func(f Frame) error {
		if !picks(f) {
			clean += int64(frameStart + frameFixed + len(f.Body))
		}
		return nil
	}); err != nil || clean == s.bytes {
		return err
	}
	file, err := os.OpenFile(s.path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	out, frame, size := bufio.NewWriterSize(file, readBytes), []byte(nil), int64(0)
	_, err = s.each(func(f Frame) error {
		if picks(f) {
			r.Erase()
			f.Body = r.Draft(nil).Body
		}
		frame = appendFrame(frame[:0], f)
		size += int64(len(frame))
		_, err := out.Write(frame)
		return err
	})
	if err := errors.Join(err, out.Flush(), file.Sync(), file.Close(), os.Chtimes(file.Name(), s.touched, s.touched)); err != nil {
		return err
	}
	return l.exclusively(func() error {
		i := slices.IndexFunc(l.segments, func(now segment) bool { return now.path == s.path })
		if i < 0 {
			return nil
		}
		if err := os.Rename(file.Name(), s.path); err != nil {
			return err
		}
		l.publish(func() { l.segments[i].bytes = size })
		return durable.SyncDir(filepath.Dir(s.path))
	})
}
