// Package logbook appends to the ledger for all the collector's parts, and writes the
// collector's own records: its starts and stops, gaps, alerts and who read what.
package logbook

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/host/identity"
	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/pace"
	"github.com/tooltrail/tooltrail/internal/record"
)

// Options are what a Writer needs.
type Options struct {
	Ledger   *ledger.Ledger
	Host     string
	Log      *slog.Logger
	Raise    func(*record.Record) // sends an alert's record on at once
	CountGap func(cause string)
}

// A Writer is safe for concurrent use.
type Writer struct {
	Options
	notes      chan ledger.Entry // waiting for the ledger
	writeError atomic.Pointer[error]
}

// New returns a writer whose queued records wait for Run or Flush.
func New(o Options) *Writer { return &Writer{Options: o, notes: make(chan ledger.Entry, 1024)} }

// Own returns a record of the collector's own.
func (w *Writer) Own(kind string, note any) *record.Record {
	return identity.OwnRecord(w.Host, kind, note)
}

// WriteError returns why the ledger takes no records, or nil.
func (w *Writer) WriteError() error {
	if err := w.writeError.Load(); err != nil {
		return *err
	}
	return nil
}

// Append adds entries to the ledger, and raises an alert when that stops working.
func (w *Writer) Append(entries ...ledger.Entry) (added int, err error) {
	if added, err = w.Ledger.Append(entries...); errors.Is(err, ledger.ErrIndexing) {
		added, err = w.Ledger.Append(entries...) // the first may only have found the damage
	}
	switch {
	case errors.Is(err, ledger.ErrClosed), errors.Is(err, ledger.ErrIndexing):
	case err != nil:
		if failure := err; w.writeError.Swap(&failure) == nil {
			w.Alert("disk", "acks are withheld, so hooks fall back to the spool: "+err.Error())
		}
	case added > 0 && w.writeError.Load() != nil && w.writeError.Swap(nil) != nil:
		w.Log.Info("the ledger takes records again")
	}
	return added, err
}

// Record writes a record of the collector's own, and returns when it is durable.
func (w *Writer) Record(kind string, note any) error {
	_, err := w.Append(ledger.Seal(w.Own(kind, note), nil))
	return err
}

// Note queues a record of the collector's own, to be written when the ledger can take it.
func (w *Writer) Note(kind string, note any) { w.queue(ledger.Seal(w.Own(kind, note), nil)) }

func (w *Writer) queue(e ledger.Entry) {
	select {
	case w.notes <- e:
	default:
		w.Log.Error("too many of the collector's own records wait for the ledger; this log line stands for one")
	}
}

// Gap logs and queues a gap.
func (w *Writer) Gap(note record.GapNote) { w.queue(w.GapEntry(note, record.ID{})) }

// GapEntry logs a gap and returns its record. An id that is not zero makes it safe to repeat.
func (w *Writer) GapEntry(note record.GapNote, id record.ID) ledger.Entry {
	w.Log.Warn("gap in the record", "cause", note.Cause, "detail", note.Detail, "count", note.Count)
	w.CountGap(note.Cause)
	r := w.Own(record.Gap, note)
	if id != (record.ID{}) {
		r.ID = id
	}
	return ledger.Seal(r, nil)
}

// Run writes the queued records until ctx ends.
func (w *Writer) Run(ctx context.Context) {
	for {
		select {
		case e := <-w.notes:
			for _, err := w.Append(e); err != nil && pace.Sleep(ctx, time.Second); {
				_, err = w.Append(e)
			}
		case <-ctx.Done():
			return
		}
	}
}

// Flush writes the queued records now, so that they come before what follows.
func (w *Writer) Flush() {
	for range len(w.notes) {
		select {
		case e := <-w.notes:
			if _, err := w.Append(e); err != nil {
				w.queue(e)
			}
		default:
		}
	}
}

// Alert says that the pipeline needs attention. It goes out at once, even if the
// ledger cannot be written, and its record lets it outlast an outage and a restart.
func (w *Writer) Alert(name, detail string) {
	w.Log.Error(detail, "alert", name)
	r := w.Own(record.Alert, record.AlertNote{Name: name, Detail: detail})
	w.Raise(r)
	w.queue(ledger.Seal(r, nil))
}

// AlertOnce alerts when a condition begins to hold.
func (w *Writer) AlertOnce(held *bool, holds bool, name string, detail func() string) {
	if holds && !*held {
		w.Alert(name, detail())
	}
	*held = holds
}

// ReadEntry returns the record of somebody's read.
func (w *Writer) ReadEntry(reader identity.Peer, note history.ReadNote, detail jsontext.Value) ledger.Entry {
	read := w.Own(record.Read, note)
	read.Detail = detail
	reader.Attribute(read)
	return ledger.Seal(read, nil)
}

// Link makes the first record of a log that continues the current one.
func (w *Writer) Link(note record.LinkNote) ledger.Entry {
	_, tree := w.Ledger.Tree()
	if root, err := tlog.TreeHash(int64(note.Agreed), tree); err == nil {
		note.Root = root[:]
	}
	return ledger.Seal(w.Own(record.Link, note), nil)
}
