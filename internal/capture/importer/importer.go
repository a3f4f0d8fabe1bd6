// Package importer sends history to the collector through its socket: Claude
// Code's transcripts, files of hook payloads, and the recipe's journal entries.
// It runs as the user whose history it is. Every import is safe to repeat.
package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/capture/wire"
	"github.com/tooltrail/tooltrail/internal/client/claude/transcript"
	"github.com/tooltrail/tooltrail/internal/host/places"
)

// An Importer sends to one collector.
type Importer struct {
	Places   places.Places
	MaxInput int
	Stdin    io.Reader
	Progress func(done, total int64) // may be nil; total is -1 when it is unknown
}

// A Result says what an import did.
type Result struct {
	Added       int
	Repeats     int     // events that the collector already had
	WithSecrets int     // events in which it redacted something
	Malformed   Lines   // payloads that are no JSON objects, and are stored as malformed records
	Unread      Lines   // lines of transcripts that may hold calls, and are not stored
	Skipped     []error // files that could not be read
}

// Lines counts lines, and names the first of them as FILE:LINE.
type Lines struct {
	Count int
	Named []string
}

// Own imports the caller's transcripts, if there are any.
func (im Importer) Own(ctx context.Context) (Result, error) {
	im.dropOldProgress()
	root, err := transcript.Root()
	if err != nil {
		return Result{}, err
	}
	if _, err := os.Stat(root); errors.Is(err, fs.ErrNotExist) {
		return Result{}, nil
	}
	return im.Paths(ctx, []string{root})
}

// Paths imports files, the .jsonl files under folders, and for "-" standard
// input. A file's first lines say whether it is a transcript or holds payloads.
func (im Importer) Paths(ctx context.Context, paths []string) (Result, error) {
	im.dropOldProgress()
	return im.run(ctx, func(s *sender, status api.Status) error {
		var transcripts []string
		for _, path := range paths {
			info, err := os.Stat(path)
			files := []string{path}
			switch {
			case path == "-":
				files, err = nil, im.payloads(s, path, im.Stdin, -1)
			case err == nil && info.IsDir():
				if files, err = transcript.Find(path); err != nil {
					s.result.Skipped, err = append(s.result.Skipped, err), nil
				}
			}
			if err != nil {
				return err
			}
			for _, file := range files {
				isTranscript, err := im.file(s, file, file == path)
				if err != nil {
					return err
				}
				if isTranscript {
					transcripts = append(transcripts, file)
				}
			}
		}
		return im.transcripts(ctx, s, status, transcripts)
	})
}

func (im Importer) run(ctx context.Context, send func(*sender, api.Status) error) (result Result, err error) {
	var status api.Status
	client := api.NewClient(im.Places)
	defer client.Close()
	if err := client.Get(ctx, "/v1/status", nil, &status); err != nil {
		return result, err
	}
	s := &sender{ctx: ctx, places: im.Places, result: &result}
	if err = send(s, status); err == nil {
		err = s.flush()
	} else {
		_ = s.wait()
	}
	return result, err
}

// file imports a file of payloads, or reports that it is a transcript. A file
// of neither kind is taken for payloads only if it was named.
func (im Importer) file(s *sender, path string, named bool) (isTranscript bool, err error) {
	f, err := os.Open(path)
	if err != nil && !named {
		s.result.Skipped = append(s.result.Skipped, err)
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return false, err
	}
	size := int64(-1)
	if info.Mode().IsRegular() {
		size = info.Size()
		if format := transcript.Sniff(io.NewSectionReader(f, 0, size)); format == transcript.Rows || format == transcript.Unknown && !named {
			return true, nil
		}
	}
	if err := im.payloads(s, path, f, size); err != nil {
		return false, fmt.Errorf("%s: %w", path, err)
	}
	return false, nil
}

func (im Importer) transcripts(ctx context.Context, s *sender, status api.Status, files []string) error {
	if len(files) == 0 {
		return nil
	}
	reader := transcript.Importer{State: im.progressFolder(status), MaxInput: im.MaxInput, Progress: im.Progress}
	stats, err := reader.Run(ctx, files, transcriptSender{s})
	s.result.Unread = Lines{stats.BadRows, stats.Unread}
	s.result.Skipped = append(s.result.Skipped, stats.Skipped...)
	return err
}

// imports returns the folder in which the caller keeps its progress, or "" if it has no place.
func (im Importer) imports() string {
	p, err := im.Places, error(nil)
	if p.IsSystem() {
		p, err = places.Personal()
	}
	if err != nil {
		return ""
	}
	return filepath.Join(p.State, "imports")
}

// dropOldProgress does so for every log that the caller has imported into.
func (im Importer) dropOldProgress() {
	root := im.imports()
	logs, _ := os.ReadDir(root) // then there is nothing to drop
	for _, log := range logs {
		transcript.DropOldProgress(filepath.Join(root, log.Name()))
	}
}

// progressFolder returns where the caller keeps how far it has read for this
// log, or "" if it has no place; then everything is sent again, which is safe.
func (im Importer) progressFolder(status api.Status) string {
	root := im.imports()
	dir := filepath.Join(root, fmt.Sprintf("%d-%s", os.Getuid(), filepath.Base(status.Log)))
	if root == "" || os.MkdirAll(dir, 0o700) != nil {
		return ""
	}
	return dir
}

type transcriptSender struct{ *sender }

func (t transcriptSender) Send(e transcript.Entry) error {
	b, err := json.Marshal(e.Event, lenient)
	if err != nil {
		return err
	}
	return t.send(wire.Header{Type: wire.Transcript, ID: e.ID, UnixMS: e.Time.UnixMilli()}, b)
}

func (t transcriptSender) Flush() error { return t.flush() }
