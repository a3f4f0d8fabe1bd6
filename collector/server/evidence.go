package server

import (
	"io"
	"io/fs"
	"net/http"
	"os"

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
	db, err := s.Storage.CaughtUp(r.Context())
	if err != nil {
		return err
	}
	visible := visibleTo(caller, s.Storage.Scope())
	selection, err := subject.Resolve(r.Context(), db, visible)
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
	if err := s.Logbook.RecordRead(caller.Peer, history.ReadNote{Topic: "evidence", Auditor: caller.Auditor, Since: subject.Since, Until: subject.Until}, detail); err != nil {
		return err
	}
	if export.Latest, err = s.Notary.SignStored(r.Context()); err != nil {
		return err
	}
	_, export.Tree = s.Logbook.Ledger.Tree()
	conns, err := s.Storage.Conns(r.Context())
	if err != nil {
		return err
	}
	return api.Stream(w, func(out io.Writer) error { return proof.WriteEvidence(r.Context(), conns.Own, out, export) })
}

func (s *Server) backup(w http.ResponseWriter, r *http.Request, caller api.Caller) error {
	if s.Storage.Scope() != "" {
		return refusal.Invalid.Errorf("%v", backup.ErrNotEmbedded)
	}
	if err := s.Logbook.RecordRead(caller.Peer, history.ReadNote{Topic: "backup", Auditor: true}, nil); err != nil {
		return err
	}
	s.Removals.RLock()
	defer s.Removals.RUnlock()
	// The files come first, so that the journal's cursor is no later than the records.
	files := map[string][]byte{}
	folder := os.DirFS(s.Storage.Dir)
	for _, pattern := range []string{"keys/*", state.BookFile, state.JournalFile, "refused/*"} {
		names, _ := fs.Glob(folder, pattern)
		for _, name := range names {
			content, err := fs.ReadFile(folder, name)
			if files[name] = content; err != nil {
				return err
			}
		}
	}
	fresh, err := s.Notary.SignStored(r.Context())
	if err != nil {
		return err
	}
	_, tree := s.Logbook.Ledger.Tree()
	root, err := tlog.TreeHash(int64(fresh.Size+1), tree)
	if err != nil {
		return err
	}
	conns, err := s.Storage.Conns(r.Context())
	if err != nil {
		return err
	}
	manifest := backup.Manifest{Host: s.Logbook.Host, Time: fresh.Time, Link: record.LinkNote{Parent: fresh.Log, Agreed: fresh.Size + 1, Root: root[:]}}
	return api.Stream(w, func(out io.Writer) error { return backup.Write(r.Context(), out, manifest, files, conns.Own) })
}
