// Package forward is the hook's fallback. It redacts a frame
// that the collector did not take, and writes it to the spool, which keeps it
// whole, and to journald, where the sender cannot erase it.
package forward

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	sd "github.com/coreos/go-systemd/v22/journal"

	"github.com/tooltrail/tooltrail/internal/analysis/guard"
	"github.com/tooltrail/tooltrail/internal/capture/intake"
	"github.com/tooltrail/tooltrail/internal/capture/journald"
	"github.com/tooltrail/tooltrail/internal/capture/spool"
	"github.com/tooltrail/tooltrail/internal/capture/wire"
	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/host/identity"
	"github.com/tooltrail/tooltrail/internal/host/places"
	"github.com/tooltrail/tooltrail/internal/record"

	"github.com/tooltrail/tooltrail/internal/call"
)

const (
	// EventTag is the syslog identifier of events that end no call.
	EventTag = "tooltrail-event"

	// How much input the journal's copy has when the spool has all of it.
	journalInput = 64 << 10
	// How long a stopped journald is waited for, if the spool has the event and if not.
	briefWait, longWait = 200 * time.Millisecond, time.Minute
)

// Frame reads one frame from in and forwards its events. It fails only if some
// event reached neither the spool nor the journal.
func Frame(p places.Places, in io.Reader) error {
	h, err := wire.ReadHeader(in)
	if err != nil {
		return err
	}
	body := make([]byte, h.Length)
	n, err := io.ReadFull(in, body)
	if err != nil {
		body, h.Cut = body[:n], 0 // the hook was killed; record what came
	}
	settings, err := config.Load(p.Config, nil)
	if err != nil {
		// The site's own patterns are unknown, so no content may reach the journal.
		// The collector applies them to the spool's copy.
		settings = config.Default()
		settings.Journal.Input = false
	}
	cleaner, err := intake.New(settings, nil)
	if err != nil {
		return err
	}
	syscall.Umask(0) // the spool's group must be able to read
	head, tail := h.Split(body)
	events, _ := cleaner.Parse(head, tail, int(h.Cut))
	f := forwarder{places: p, settings: settings, hasJournal: sd.Enabled()}
	for i, e := range events {
		cleaner.Clean(&e)
		envelope := spool.Envelope{ID: record.ID(h.ID).Nth(i), UnixMS: h.UnixMS, Event: e}
		if h.Told != 0 && guard.Decides(&e, h.Flags&wire.Strict != 0) {
			envelope.Told, envelope.Blocked = string(h.Told), h.Flags&wire.Blocked != 0
			guard.Told{Verdict: h.Told, Strict: envelope.Blocked}.End(&envelope.Event, nil)
		}
		err = errors.Join(err, f.send(envelope))
	}
	return err
}

type forwarder struct {
	places     places.Places
	settings   config.Config
	hasJournal bool
}

// send writes the spool first, so a collector that meets a shortened copy in
// the journal knows that the whole one is already there.
func (f *forwarder) send(e spool.Envelope) error {
	e.Journaled = f.hasJournal && call.Ends(&record.Record{Event: e.Event})
	whole, spoolErr := spool.Write(f.places.Spool, e, int64(f.settings.Limits.Spool))
	if !f.hasJournal {
		return spoolErr
	}
	wait := longWait
	if spoolErr == nil {
		wait = briefWait
	}
	sent := make(chan error, 1)
	go func() { sent <- f.journal(e, whole) }()
	var err error
	select {
	case err = <-sent:
	case <-time.After(wait):
		err, f.hasJournal = errors.New("journald does not answer"), false
	}
	if spoolErr != nil && err != nil {
		return errors.Join(spoolErr, err)
	}
	return nil
}

func (f *forwarder) journal(e spool.Envelope, spooled bool) error {
	tag, message := EventTag, "an event that ends no call"
	if e.Journaled {
		r := record.Record{Time: time.UnixMilli(e.UnixMS), User: identity.Name(uint32(os.Getuid())), Event: e.Event}
		tag, message = journald.Tag, journald.Message(call.Alone(&r), f.settings.Journal.Input)
	}
	switch {
	case !f.settings.Journal.Input:
		e.Event.CutBytes += record.Size(len(e.Event.Input))
		e.Event.Input, e.Event.Detail, e.Event.Error, e.Event.Text, e.Shortened = nil, nil, "", "", true
		e.Event.AddedContent = record.AddedContent{}
	case spooled:
		e = e.Shorten(journalInput)
	}
	b, err := e.Encode()
	if err != nil {
		return err
	}
	return sd.Send(message, sd.PriInfo, map[string]string{
		"SYSLOG_IDENTIFIER": tag,
		journald.SpoolField: f.places.Spool,
		journald.EventField: string(b),
	})
}
