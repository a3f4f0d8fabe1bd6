package server

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/erasure"
	"github.com/tooltrail/tooltrail/internal/proof"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/refusal"
)

const maxReason = 1000

// resolve finds what a subject names, among the records that a remover reaches.
func resolve(ctx context.Context, remover *erasure.Remover, subject erasure.Subject, caller api.Caller) (erasure.Selection, error) {
	db, err := remover.Store(ctx)
	if err != nil {
		return erasure.Selection{}, err
	}
	return subject.Resolve(ctx, db, visibleTo(caller, cmp.Or(remover.Stopped, remover.Host)))
}

// readOrder reads a request to erase, hold or release.
func (s *Server) readOrder(w http.ResponseWriter, r *http.Request, caller api.Caller) (request api.RemovalRequest, order proof.Order, err error) {
	if err = api.ReadRequest(w, r, &request); err != nil {
		return request, order, err
	}
	reason := strings.TrimSpace(request.Reason)
	if reason == "" || len(reason) > maxReason || request.Subject == (erasure.Subject{}) && request.Hold == "" && request.Host == "" {
		return request, order, refusal.Invalid.Errorf("say which records, and give a reason of at most %d bytes", maxReason)
	}
	// A note is never erased.
	order = proof.Order{By: &caller.UID, Reason: s.Ingest.Redactor().Text(reason)}
	if caller.LoginUID != record.Unset {
		order.ByLogin = &caller.LoginUID
	}
	return request, order, nil
}

func (s *Server) erase(w http.ResponseWriter, r *http.Request, caller api.Caller) error {
	request, order, err := s.readOrder(w, r, caller)
	if err != nil {
		return err
	}
	remover, done, err := s.Removals.Remover(r.Context(), request.Account, request.Host)
	if err != nil {
		return err
	}
	defer done()
	if err := s.Ingest.DrainSpool(r.Context()); err != nil {
		return err
	}
	selection, err := resolve(r.Context(), remover, request.Subject, caller)
	if err != nil {
		return err
	}
	result, err := remover.Preview(r.Context(), selection)
	if err != nil {
		return err
	}
	if len(result.Users) > 1 && strings.Trim(request.User, "0123456789") != "" {
		return refusal.Invalid.Errorf("uid %d has records under the names %q; give the uid to erase them all, or a period", *selection.UID, result.Users)
	}
	if !request.Preview {
		s.Removals.Lock()
		defer s.Removals.Unlock()
		defer s.Ingest.Forget()
		if result, err = remover.Erase(r.Context(), selection, order); err != nil {
			return err
		}
	}
	result.Copies = append(result.Copies,
		"the journal's lines (journalctl -t claude-code), and wherever syslog sent them",
		"Claude Code's transcripts, in the user's ~/.claude/projects",
		"backups, exports and alerts made before now")
	return api.Reply(w, result)
}

func (s *Server) holds(w http.ResponseWriter, r *http.Request, _ api.Caller) error {
	if err := s.Removals.Ready(r.Context()); err != nil {
		return err
	}
	return api.Reply(w, s.Removals.Book.Holds())
}

func (s *Server) hold(w http.ResponseWriter, r *http.Request, caller api.Caller) error {
	request, order, err := s.readOrder(w, r, caller)
	if err != nil {
		return err
	}
	remover, done, err := s.Removals.Remover(r.Context(), request.Account, request.Host)
	if err != nil {
		return err
	}
	defer done()
	var selection erasure.Selection
	if request.Hold == "" {
		selection, err = resolve(r.Context(), remover, request.Subject, caller)
	}
	if err == nil && selection.Session != "" { // a mistyped id would keep nothing
		_, err = remover.Preview(r.Context(), selection)
	}
	if err != nil {
		return err
	}
	s.Removals.Lock()
	defer s.Removals.Unlock()
	var hold erasure.Hold
	if request.Hold == "" {
		hold, err = remover.Place(selection, order)
	} else {
		hold, err = remover.Release(request.Hold, order)
	}
	if err != nil {
		return err
	}
	return api.Reply(w, hold)
}

// expire applies this collector's retention settings once: to its own records, or to those of a host that has stopped.
func (s *Server) expire(w http.ResponseWriter, r *http.Request, _ api.Caller) error {
	var request api.RemovalRequest
	if err := api.ReadRequest(w, r, &request); err != nil {
		return err
	}
	retention := s.Ingest.Settings().Retention
	if erasure.Interval(retention) == 0 {
		return refusal.Invalid.Errorf("nothing expires: neither retention.content nor retention.facts is set on this host")
	}
	remover, done, err := s.Removals.Remover(r.Context(), request.Account, request.Host)
	if err != nil {
		return err
	}
	defer done()
	s.Removals.Lock()
	defer s.Removals.Unlock()
	if _, err := remover.Finish(r.Context()); err != nil {
		return err
	}
	if err := remover.Expire(r.Context(), retention, time.Now()); err != nil {
		return err
	}
	return api.Reply(w, struct{}{})
}
