package server

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/collector/storage"
	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/derive"
	"github.com/tooltrail/tooltrail/internal/durable"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/proof"
	"github.com/tooltrail/tooltrail/internal/store"
)

func (s *Server) verifiedFile() string { return filepath.Join(s.Storage.Dir, "verified.json") }

func (s *Server) integrity(w http.ResponseWriter, _ *http.Request, _ api.Caller) error {
	var answer api.Integrity
	if b, err := os.ReadFile(s.verifiedFile()); err == nil && json.Unmarshal(b, &answer.Verified) != nil {
		answer.Verified = nil
	}
	latest, err := s.Notary.Latest()
	if answer.Checkpoint = latest; err != nil {
		answer.PublishError = err.Error()
	}
	return api.Reply(w, answer)
}

func (s *Server) checkpoint(w http.ResponseWriter, r *http.Request, _ api.Caller) error {
	// A checkpoint is worth most when the store is away, so that is only waited for briefly.
	ctx, cancel := context.WithTimeout(r.Context(), storage.ReadWait)
	defer cancel()
	fresh, err := s.Notary.SignStored(ctx)
	if err != nil && ctx.Err() == nil {
		return err
	}
	return api.Reply(w, fresh)
}

func (s *Server) verify(w http.ResponseWriter, r *http.Request, caller api.Caller) error {
	var request api.VerifyRequest
	if err := api.ReadLargeRequest(w, r, &request); err != nil {
		return err
	}
	if err := admins(caller); err != nil && request.Rebuild {
		return err
	}
	select {
	case s.verifying <- struct{}{}:
		defer func() { <-s.verifying }()
	case <-r.Context().Done():
		return r.Context().Err()
	}
	lines := jsontext.NewEncoder(w, jsontext.AllowInvalidUTF8(true))
	send := func(u api.Update) { // a caller that leaves or pauses ends the context
		control := http.NewResponseController(w)
		_ = control.SetWriteDeadline(time.Now().Add(5 * shortPause))
		_ = json.MarshalEncode(lines, u)
		_ = control.Flush()
		_ = control.SetWriteDeadline(time.Time{})
	}
	report, err := s.verifyStore(r.Context(), caller, request, func(done, total uint64) { send(api.Update{Done: done, Total: total}) })
	if err != nil {
		send(api.Update{Error: "cannot verify: " + store.Explain(err, true).Error()})
		return nil
	}
	// With another's key or checkpoint, a failure may be only a slip of theirs.
	if report.OK || len(request.Keys)+len(request.Checkpoints) == 0 || report.Problems[0].Kind != proof.Untrusted {
		b, _ := json.Marshal(report, jsontext.AllowInvalidUTF8(true))
		if err := durable.WriteFile(s.verifiedFile(), b, 0o600); err != nil {
			s.Logbook.Log.Warn("cannot save the result of verify", "error", err)
		}
		if !report.OK {
			s.Logbook.Alert("verify", fmt.Sprintf("tooltrail verify failed: %s", report.Problems[0]))
		}
	}
	send(api.Update{Report: report})
	return nil
}

func (s *Server) verifyStore(ctx context.Context, caller api.Caller, request api.VerifyRequest, progress func(done, total uint64)) (*proof.Report, error) {
	s.Removals.RLock()
	defer s.Removals.RUnlock()
	conns, err := s.Storage.Conns(ctx)
	if err != nil {
		return nil, err
	}
	if request.Rebuild {
		if err := s.rebuild(ctx, conns.Own, request.Account); err != nil {
			return nil, err
		}
	}
	db, err := conns.Verifier.Open() // the account that auditors' queries use, since what it reads is what counts
	if err != nil {
		return nil, err
	}
	defer db.Close()
	// The sink mends a cut tail with its next batch, so that is looked for before anything is sealed.
	held, notices := s.Storage.Sink.State().Held, []string(nil)
	last, _, found, err := db.Last(ctx, held.Log, math.MaxUint64)
	cut := err != nil || (!found || last+1 < held.Seq) && held.Seq > 0 && held.Log == s.Logbook.Ledger.Head().Log && s.Notary.Agreed() && s.Storage.Sink.Quarantined() == 0
	// It shows no record, so it goes ahead even when it cannot be recorded.
	record := func() { _ = s.recordRead(ctx, caller, history.ReadNote{Topic: "verify", Auditor: true}, nil) }
	if cut {
		defer record()
	} else {
		record()
		s.Logbook.Flush() // so that a gap which was just found is among what is checked
		if _, err := s.Notary.SignStored(ctx); err != nil {
			notices = append(notices, "the latest records were not checked: "+err.Error())
		}
		held = s.Storage.Sink.State().Held
	}
	_ = s.Storage.AwaitCalls(ctx, progress) // what they still lack is in the report
	var head ledger.Position
	writer := &proof.Writer{Key: s.Notary.Signer.Key}
	if head, writer.Tree = s.Logbook.Ledger.Tree(); head.Log == held.Log {
		writer.Stored = held.Seq
	}
	writer.Log = head.Log
	report, err := derive.Verify(ctx, db, proof.Options{Request: request.Request, Host: s.Storage.Scope(), Writer: writer, Progress: progress})
	if err == nil {
		if cut && report.OK {
			notices = append(notices, "the store lacked its latest records when this began, and the collector has sent them again")
		}
		report.Notices = append(report.Notices, notices...)
	}
	return report, err
}

// rebuild empties the derived tables, which the follower then fills again.
func (s *Server) rebuild(ctx context.Context, db *store.DB, account api.Account) error {
	outside, err := s.Storage.Outside(account)
	if err != nil {
		return err
	}
	return s.Storage.Follower.Exclusively(true, func() error { return derive.Clear(ctx, db, outside, s.Storage.Scope()) })
}
