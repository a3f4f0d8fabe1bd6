package server

import (
	"context"
	"net/http"
	"time"

	"github.com/tooltrail/tooltrail/collector/storage"
	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/store"
)

func (s *Server) status(w http.ResponseWriter, _ *http.Request, caller api.Caller) error {
	text := func(err error) string {
		if err == nil {
			return ""
		}
		return store.Explain(err, caller.Auditor).Error()
	}
	head, lag := s.Logbook.Ledger.Head(), s.Storage.Lag()
	status := api.Status{
		Version: s.Version, Host: s.Logbook.Host, Now: time.Now(), Started: s.Ingest.Started, Log: head.Log,
		Shared: s.Ingest.Shared, Auditor: caller.Auditor, Embedded: s.Storage.Embedded(), Journal: s.Ingest.HasJournal(),
		StoreError: text(s.Storage.Err()), CallsError: text(s.Storage.CallsErr()), WriteError: text(s.Logbook.WriteError()),
	}
	if caller.Auditor || lag > storage.ReadWait { // a moment's lag shows that somebody is at work
		status.LagSeconds = lag.Seconds()
	}
	if caller.Auditor {
		status.Records, status.Waiting, status.SetAside = head.Seq, s.Storage.Waiting(), s.Storage.Sink.Quarantined()
		status.Lost = s.Storage.Sink.State().Lost
		status.LedgerBytes, status.LedgerLimit, status.DiskFree = s.Logbook.Ledger.Bytes(), s.Limit, s.Storage.DiskFree()
	}
	return api.Reply(w, status)
}

func (s *Server) probe(w http.ResponseWriter, r *http.Request, caller api.Caller) error {
	ctx, read, err := s.readers.begin(w, r, caller, 0)
	defer read.end()
	if err != nil {
		return err
	}
	conns, _, err := s.Storage.Readable(ctx, false)
	if err != nil {
		return err
	}
	route, err := conns.For(caller.Auditor).HookRoute(ctx, s.Logbook.Host, caller.UID, r.FormValue("session"))
	if err != nil {
		return err
	}
	return api.Reply(w, api.Probe{Found: route != "", Route: route})
}

// history answers a question with the caller's rights, once it has recorded that it was asked.
func (s *Server) history(w http.ResponseWriter, r *http.Request, caller api.Caller) error {
	q, err := api.ReadQuestion(r.Body)
	if err != nil {
		return err
	}
	var holdsUp time.Duration
	if !q.Topic.ListsCalls() { // the others come straight from an open query
		holdsUp = shortPause
	}
	ctx, read, err := s.readers.begin(w, r, caller, holdsUp)
	defer read.end()
	if err != nil {
		return err
	}
	derived := q.Topic.AboutCalls() || q.Topic == history.OfSQL
	conns, lag, err := s.Storage.Readable(ctx, derived)
	if err != nil {
		return err
	}
	lacking := history.End{LagSeconds: int(lag / time.Second)}
	if err := s.Storage.CallsErr(); err != nil && q.Topic.AboutCalls() {
		return err
	} else if err != nil && derived {
		lacking.Notice = err.Error()
	}
	redactor := s.Ingest.Redactor()
	reader := &store.Reader{
		DB: conns.For(caller.Auditor), Auditors: conns.Reader, Host: s.Storage.Scope(), Fingerprint: redactor.Fingerprint, Idle: read.idle,
		Refresh: func(ctx context.Context) { _, _, _ = s.Storage.Readable(ctx, true) },
	}
	if !caller.Auditor {
		reader.UID = &caller.UID
	}
	note, detail := q.Account(caller.Auditor, redactor.Fingerprint, redactor.Name)
	if err := s.recordRead(ctx, caller, note, detail); err != nil {
		return err
	}
	return api.WriteAnswer(ctx, read, reader, q, lacking)
}
