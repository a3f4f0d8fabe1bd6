package collector

import (
	"context"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/event"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/ledger"
)

// history answers a question with the caller's rights, once it has recorded that it was asked.
func (c *Collector) history(w http.ResponseWriter, r *http.Request, caller api.Caller) error {
	question, err := history.ReadQuestion(r.Body)
	if err != nil {
		return err
	}
	conns, lag, err := c.readable(r.Context())
	if err != nil {
		return err
	}
	p := c.pipeline.Load()
	store := history.Store{
		Conn: conns.Own, Reader: conns.Reader, Fingerprint: p.Redactor.Fingerprint,
		Refresh: func(ctx context.Context) { _, _, _ = c.readable(ctx) },
	}
	if c.server.DSN != "" { // the embedded store is all this host's, under whatever names it has had
		store.Host = c.host
	}
	if !caller.Auditor {
		store.UID = &caller.UID
	}

	note, detail := store.Account(question, p.Redactor.Name)
	if err := c.recordRead(caller, note, detail); err != nil {
		return err
	}
	return store.Answer(r.Context(), w, question, lag)
}

func (c *Collector) recordRead(caller api.Caller, note history.ReadNote, detail jsontext.Value) error {
	read := c.own(event.Read, note)
	read.Detail, read.LoginUser = detail, ""
	attribute(read, caller.Peer)
	if _, err := c.append(ledger.Seal(read, nil)); err != nil {
		return api.Errorf(http.StatusServiceUnavailable, "every read is recorded, and this one cannot be: %v", err)
	}
	return nil
}
