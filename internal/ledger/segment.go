package ledger

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/durable"
)

// A segment is one file of frames, named for the seq of its first.
type segment struct {
	path    string
	first   uint64
	bytes   int64
	touched time.Time // when it was started, closed or first seen in the store
}

func createSegment(dir string, first uint64) (segment, *os.File, error) {
	path := filepath.Join(dir, fmt.Sprintf("%020d.seg", first))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return segment{}, nil, err
	}
	if err := durable.SyncDir(dir); err != nil {
		return segment{}, nil, errors.Join(err, file.Close(), os.Remove(path))
	}
	return segment{path: path, first: first, touched: time.Now()}, file, nil
}

// listSegments returns the segments in dir in order, starting one at next if there is none.
func listSegments(dir string, next uint64) ([]segment, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var segments []segment
	for _, entry := range entries {
		number, ok := strings.CutSuffix(entry.Name(), ".seg")
		first, err := strconv.ParseUint(number, 10, 64)
		if !ok || err != nil {
			continue
		}
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		segments = append(segments, segment{filepath.Join(dir, entry.Name()), first, info.Size(), info.ModTime()})
	}
	if segments == nil {
		s, file, err := createSegment(dir, next)
		if err != nil {
			return nil, err
		}
		return []segment{s}, errors.Join(file.Close(), durable.SyncDir(filepath.Dir(dir)))
	}
	return segments, nil
}

// each calls f for every whole frame, and returns where the last one ends.
func (s segment) each(f func(Frame) error) (end int64, err error) {
	file, err := os.Open(s.path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	scanner := frameScanner{file: file}
	for {
		frame, ok, err := scanner.next(s.bytes)
		if !ok {
			return end, err
		}
		if err := f(frame); err != nil {
			return end, err
		}
		end = scanner.offset
	}
}
