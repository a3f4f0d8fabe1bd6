package collector

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/renameio/v2"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/places"
	"github.com/tooltrail/tooltrail/internal/proof"
	"github.com/tooltrail/tooltrail/sinks/clickhouse"
)

func (c *Collector) proofRoutes(mux *http.ServeMux) {
	mux.Handle("GET /v1/key", api.Handler(func(w http.ResponseWriter, _ *http.Request, _ api.Caller) error {
		return api.Reply(w, c.checkpoints.signer.Key)
	}))
	mux.Handle("GET /v1/integrity", forAuditors(c.integrity))
	mux.Handle("POST /v1/checkpoint", forAuditors(c.checkpoint))
	mux.Handle("POST /v1/verify", forAuditors(c.verify))
	mux.Handle("POST /v1/evidence", api.Handler(c.evidence))
	mux.Handle("POST /v1/erase", forAdmins(c.erase))
	mux.Handle("POST /v1/holds", forAdmins(c.hold))
	mux.Handle("GET /v1/holds", forAuditors(func(w http.ResponseWriter, _ *http.Request, _ api.Caller) error {
		return api.Reply(w, c.book.Holds())
	}))
	mux.Handle("POST /v1/backup", forAdmins(c.backup))
}

func forAuditors(h api.Handler) api.Handler {
	return func(w http.ResponseWriter, r *http.Request, caller api.Caller) error {
		if !caller.Auditor {
			return api.Errorf(http.StatusForbidden, "this tells of every user's records, so it is for root and the group %s", places.AuditorsGroup)
		}
		return h(w, r, caller)
	}
}

func readRequest(w http.ResponseWriter, r *http.Request, into any) error {
	if err := json.UnmarshalRead(http.MaxBytesReader(w, r.Body, 64<<20), into); err != nil {
		return api.Errorf(http.StatusBadRequest, "the request is not valid, or is over 64 MiB")
	}
	return nil
}

func (c *Collector) verifiedFile() string { return filepath.Join(c.Places.State, "verified.json") }

func (c *Collector) integrity(w http.ResponseWriter, _ *http.Request, _ api.Caller) error {
	var answer proof.Integrity
	if b, err := os.ReadFile(c.verifiedFile()); err == nil && json.Unmarshal(b, &answer.Verified) != nil {
		answer.Verified = nil
	}
	c.checkpoints.mu.Lock()
	if answer.Checkpoint = c.checkpoints.latest; c.checkpoints.publishError != nil {
		answer.PublishError = c.checkpoints.publishError.Error()
	}
	c.checkpoints.mu.Unlock()
	return api.Reply(w, answer)
}

func (c *Collector) checkpoint(w http.ResponseWriter, r *http.Request, _ api.Caller) error {
	// A checkpoint is worth most when the store is away, so that is only waited for briefly.
	ctx, cancel := context.WithTimeout(r.Context(), readWait)
	defer cancel()
	fresh, err := c.signStored(ctx)
	if err != nil && ctx.Err() == nil {
		return err
	}
	return api.Reply(w, fresh)
}

// conns waits a little for the store, which may be starting.
func (c *Collector) conns(ctx context.Context) (clickhouse.Conns, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	return c.store.Conns(ctx)
}

// scope returns the host whose logs are this collector's, or "" if all in the store are.
func (c *Collector) scope() string {
	if c.server.DSN == "" {
		return ""
	}
	return c.host
}

func (c *Collector) verify(w http.ResponseWriter, r *http.Request, caller api.Caller) error {
	var request proof.Request
	if err := readRequest(w, r, &request); err != nil {
		return err
	}
	lines := jsontext.NewEncoder(w, jsontext.AllowInvalidUTF8(true))
	send := func(u proof.Update) {
		_ = json.MarshalEncode(lines, u) // a caller that leaves ends the context
		_ = http.NewResponseController(w).Flush()
	}
	report, err := c.verifyStore(r.Context(), caller, request, func(done, total uint64) { send(proof.Update{Done: done, Total: total}) })
	if err != nil {
		send(proof.Update{Error: "cannot verify: " + err.Error()})
		return nil
	}
	// With another's key or checkpoint, a failure may be only a slip of theirs.
	if report.OK || len(request.Keys)+len(request.Checkpoints) == 0 || report.Problems[0].Kind != proof.Untrusted {
		b, _ := json.Marshal(report, jsontext.AllowInvalidUTF8(true))
		if err := renameio.WriteFile(c.verifiedFile(), b, 0o600, renameio.WithTempDir(c.Places.State)); err != nil {
			c.Log.Warn("cannot save the result of verify", "error", err)
		}
		if !report.OK {
			c.alert("verify", fmt.Sprintf("tooltrail verify failed: %s", report.Problems[0]))
		}
	}
	send(proof.Update{Report: report})
	return nil
}

func (c *Collector) verifyStore(ctx context.Context, caller api.Caller, request proof.Request, progress func(done, total uint64)) (*proof.Report, error) {
	c.removing.RLock()
	defer c.removing.RUnlock()
	conns, err := c.conns(ctx)
	if err != nil {
		return nil, err
	}
	// The sink mends a cut tail with its next batch, so that is looked for before anything is sealed.
	held, notices := c.sink.State().Held, []string(nil)
	var end uint64
	err = conns.Reader.QueryRow(ctx, "SELECT max(seq + 1) FROM events WHERE log = ?", held.Log).Scan(&end)
	cut := err != nil || end < held.Seq && held.Log == c.ledger.Head().Log && c.checkpoints.agreed.Load() && c.sink.Aside() == 0
	// It shows no record, so it goes ahead even when it cannot be recorded.
	record := func() { _ = c.recordRead(caller, history.ReadNote{Topic: "verify", Auditor: true}, nil) }
	if cut {
		defer record()
	} else {
		record()
		c.flushNotes() // so that a gap which was just found is among what is checked
		if _, err := c.signStored(ctx); err != nil {
			notices = append(notices, "the latest records were not checked: "+err.Error())
		}
		held = c.sink.State().Held
	}
	var head ledger.Position
	writer := &proof.Writer{Key: c.checkpoints.signer.Key}
	if head, writer.Tree = c.ledger.Tree(); head.Log == held.Log {
		writer.Stored = held.Seq
	}
	writer.Log = head.Log
	// Through the account that auditors' queries use, since what it reads is what counts.
	report, err := proof.Verify(ctx, conns.Reader, proof.Options{Request: request, Host: c.scope(), Writer: writer, Progress: progress})
	if err == nil {
		if cut && report.OK {
			notices = append(notices, "the store lacked its latest records when this began, and the collector has sent them again")
		}
		report.Notices = notices
	}
	return report, err
}
