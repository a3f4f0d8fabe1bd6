package server

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/backup"
	"github.com/tooltrail/tooltrail/internal/erasure"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/host/state"
	"github.com/tooltrail/tooltrail/internal/proof"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/refusal"

	"github.com/tooltrail/tooltrail/internal/store"
)

// visibleTo is the records of a host, or of any, that a caller may see.
func visibleTo(caller api.Caller, host string) record.Cond {
	var all []record.Cond
	if host != "" {
		all = append(all, record.Is("host", host))
	}
	if !caller.Auditor {
		all = append(all, record.Is("uid", caller.UID))
	}
	return record.All(all...)
}

func (s *Server) evidence(w http.ResponseWriter, r *http.Request, caller api.Caller) error {
	var subject erasure.Subject
	if err := api.ReadRequest(w, r, &subject); err != nil {
		return err
	}
	ctx, read, err := s.readers.begin(w, r, caller, 0)
	defer read.end()
	if err == nil {
		err = s.Storage.Await(ctx)
	}
	if err != nil {
		return err
	}
	conns, err := s.Storage.Conns(ctx)
	if err != nil {
		return err
	}
	db := conns.For(caller.Auditor)
	visible := visibleTo(caller, s.Storage.Scope())
	selection, err := subject.Resolve(ctx, db, visible)
	if err != nil {
		return err
	}
	where := record.All(visible, selection.Cond())
	if !caller.Auditor {
		if selection.UID != nil && *selection.UID != caller.UID {
			return refusal.Forbidden.Errorf("you may export only your own records")
		}
		selection.UID = &caller.UID
	}
	selection.Session = record.Head(s.Ingest.Redactor().Name(selection.Session), record.MaxName) // as typed, if it names none
	export := proof.Export{Of: selection.String(), Where: where, Signer: s.Notary.Signer}
	detail, _ := json.Marshal(map[string][]string{"of": {export.Of}}) // it is ASCII
	if err := s.recordRead(ctx, caller, history.ReadNote{Topic: "evidence", Auditor: caller.Auditor, Since: subject.Since, Until: subject.Until}, detail); err != nil {
		return err
	}
	if export.Latest, err = s.covering(ctx, db, caller, where); err != nil {
		return err
	}
	_, export.Tree = s.Logbook.Ledger.Tree()
	return api.Stream(read, func(out io.Writer) error {
		return store.Explain(proof.WriteEvidence(ctx, db, out, export), caller.Auditor)
	})
}

// covering returns a checkpoint that covers some records, and that the store holds. It signs
// a new one only if it must: for a user, not just to cover the records of their own reads.
func (s *Server) covering(ctx context.Context, db *store.DB, caller api.Caller, records record.Cond) (proof.Checkpoint, error) {
	if !caller.Auditor {
		records = record.All(records, record.Not(record.Is("route", record.RouteCollector)))
	}
	latest, _ := s.Notary.Latest()
	if err := s.Storage.Await(ctx); err != nil {
		return latest, err
	}
	later, _, err := db.Span(ctx, record.All(records, record.Is("log", latest.Log), record.Not(record.Below("seq", latest.Size))))
	if err != nil || later == 0 && latest.Log == s.Logbook.Ledger.Head().Log {
		return latest, err
	}
	if err := s.readers.maySign(ctx, caller); err != nil {
		return latest, err
	}
	return s.Notary.SignStored(ctx)
}

func (s *Server) backup(w http.ResponseWriter, r *http.Request, caller api.Caller) error {
	if s.Storage.Scope() != "" {
		return refusal.Invalid.Errorf("%v", backup.ErrNotEmbedded)
	}
	if lost := state.Lost(s.Ingest.Places); lost != nil {
		return fmt.Errorf("a key is gone from %s, so the backup would not be whole; put it back, or restart the collector to get a new one", filepath.Join(s.Storage.Dir, "keys"))
	}
	ctx, read, err := s.readers.begin(w, r, caller, 0)
	defer read.end()
	if err == nil {
		err = s.recordRead(ctx, caller, history.ReadNote{Topic: "backup", Auditor: true}, nil)
	}
	if err != nil {
		return err
	}
	s.Removals.RLock()
	defer s.Removals.RUnlock()
	// The files come first, so that the journal's cursor is no later than the records.
	files := map[string][]byte{}
	folder := os.DirFS(s.Storage.Dir)
	for _, pattern := range backup.Files {
		names, _ := fs.Glob(folder, pattern)
		for _, name := range names {
			content, err := fs.ReadFile(folder, name)
			if files[name] = content; err != nil {
				return err
			}
		}
	}
	fresh, err := s.Notary.SignStored(ctx)
	if err != nil {
		return err
	}
	_, tree := s.Logbook.Ledger.Tree()
	root, err := tlog.TreeHash(int64(fresh.Size+1), tree)
	if err != nil {
		return err
	}
	conns, err := s.Storage.Conns(ctx)
	if err != nil {
		return err
	}
	manifest := backup.Manifest{Host: s.Logbook.Host, Time: fresh.Time, Link: record.LinkNote{Parent: fresh.Log, Agreed: fresh.Size + 1, Root: root[:]}}
	return api.Stream(read, func(out io.Writer) error { return backup.Write(ctx, out, manifest, files, conns.Own) })
}
