package collector

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/event"
	"github.com/tooltrail/tooltrail/internal/identity"
	"github.com/tooltrail/tooltrail/internal/ledger"
)

// own returns a record of the collector's own. The note is never erased, so it
// must hold nothing of a user's.
func (c *Collector) own(kind string, note any) *event.Record {
	now := time.Now()
	r := &event.Record{Received: now, Time: now, Route: event.RouteCollector, Host: c.host}
	binary.BigEndian.PutUint64(r.ID[:], uint64(now.Unix()/60)<<16)
	rand.Read(r.ID[6:])
	attribute(r, identity.Owner(c.uid))
	text, err := json.Marshal(note, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(err) // notes are plain structs
	}
	r.Kind, r.Note = kind, string(text)
	return r
}

func attribute(r *event.Record, peer identity.Peer) {
	r.UID, r.User, r.LoginUID, r.AuditSession = peer.UID, identity.Name(peer.UID), peer.LoginUID, peer.AuditSession
	if peer.LoginUID != event.Unset {
		r.LoginUser = identity.Name(uint32(peer.LoginUID))
	}
}

// append adds entries to the ledger, and raises an alert when that stops working.
func (c *Collector) append(entries ...ledger.Entry) (added int, err error) {
	added, err = c.ledger.Append(entries...)
	switch {
	case errors.Is(err, ledger.ErrClosed):
	case err != nil:
		if failure := err; c.writeError.Swap(&failure) == nil {
			c.alert("disk", "acks are withheld, so hooks take the second route: "+err.Error())
		}
	case added > 0 && c.writeError.Load() != nil && c.writeError.Swap(nil) != nil:
		c.Log.Info("the ledger takes records again")
	}
	return added, err
}

// record writes a record of the collector's own, and returns when it is durable.
func (c *Collector) record(kind string, note any) error {
	_, err := c.append(ledger.Seal(c.own(kind, note), nil))
	return err
}

// note queues a record of the collector's own, to be written when the ledger can take it.
func (c *Collector) note(kind string, note any) { c.queue(ledger.Seal(c.own(kind, note), nil)) }

func (c *Collector) queue(e ledger.Entry) {
	select {
	case c.notes <- e:
	default:
		c.Log.Error("too many of the collector's own records wait for the ledger; this log line stands for one")
	}
}

func (c *Collector) gap(note event.GapNote) { c.queue(c.gapEntry(note, event.ID{})) }

// gapEntry logs a gap and returns its record. An id that is not zero makes it safe to repeat.
func (c *Collector) gapEntry(note event.GapNote, id event.ID) ledger.Entry {
	c.Log.Warn("gap in the record", "cause", note.Cause, "detail", note.Detail, "count", note.Count)
	c.metrics.gaps.WithLabelValues(note.Cause).Inc()
	r := c.own(event.Gap, note)
	if id != (event.ID{}) {
		r.ID = id
	}
	return ledger.Seal(r, nil)
}

func (c *Collector) writeNotes(ctx context.Context) {
	for {
		select {
		case e := <-c.notes:
			for _, err := c.append(e); err != nil && pause(ctx, time.Second); {
				_, err = c.append(e)
			}
		case <-ctx.Done():
			return
		}
	}
}

// flushNotes writes the queued records now, so that they come before what follows.
func (c *Collector) flushNotes() {
	for range len(c.notes) {
		select {
		case e := <-c.notes:
			if _, err := c.append(e); err != nil {
				c.queue(e)
			}
		default:
		}
	}
}
