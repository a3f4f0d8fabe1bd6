// Package server answers on the query socket: its routes, and who may call each.
package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/tooltrail/tooltrail/collector/removals"

	"github.com/tooltrail/tooltrail/collector/ingest"
	"github.com/tooltrail/tooltrail/collector/logbook"
	"github.com/tooltrail/tooltrail/collector/signing"
	"github.com/tooltrail/tooltrail/collector/storage"
	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/host/places"
	"github.com/tooltrail/tooltrail/internal/refusal"

	"github.com/tooltrail/tooltrail/internal/store"
)

// A Server holds the parts that its routes use.
type Server struct {
	Version  string
	Limit    int64 // of the ledger's bytes
	Ingest   *ingest.Ingest
	Logbook  *logbook.Writer
	Storage  *storage.Storage
	Notary   *signing.Notary
	Removals *removals.Removals
	Metrics  http.Handler

	readers   readers
	verifying chan struct{} // one at a time, since each takes much memory
}

func anybody(api.Caller) error { return nil }

func auditors(c api.Caller) error {
	if !c.Auditor {
		return refusal.Forbidden.Errorf("this tells of every user's records, so it is for root and the group %s", places.AuditorsGroup)
	}
	return nil
}

func admins(c api.Caller) error {
	if !c.Admin {
		return refusal.Forbidden.Errorf("only root and the collector's own user may do this")
	}
	return nil
}

func (s *Server) routes() http.Handler {
	reply := func(value func() any) api.Handler {
		return func(w http.ResponseWriter, _ *http.Request, _ api.Caller) error { return api.Reply(w, value()) }
	}
	metrics := func(w http.ResponseWriter, r *http.Request, _ api.Caller) error {
		s.Metrics.ServeHTTP(w, r)
		return nil
	}
	mux := http.NewServeMux()
	for _, route := range []struct {
		pattern string
		may     func(api.Caller) error
		handler api.Handler
	}{
		{"GET /v1/status", anybody, s.status},
		{"GET /v1/probe", anybody, s.probe},
		{"POST " + api.HistoryPath, anybody, s.history}, // of their own records, unless they are auditors
		{"POST /v1/evidence", anybody, s.evidence},      // the same
		{"GET /v1/key", anybody, reply(func() any { return s.Notary.Signer.Key })},
		{"GET /metrics", auditors, metrics},
		{"GET /v1/integrity", auditors, s.integrity},
		{"POST /v1/checkpoint", auditors, s.checkpoint},
		{"POST /v1/verify", auditors, s.verify},
		{"GET /v1/holds", auditors, s.holds},
		{"POST /v1/holds", admins, s.hold},
		{"POST /v1/erase", admins, s.erase},
		{"POST /v1/expire", admins, s.expire},
		{"POST /v1/backup", admins, s.backup},
	} {
		explained := api.Handler(func(w http.ResponseWriter, r *http.Request, caller api.Caller) error {
			return store.Explain(route.handler(w, r, caller), caller.Auditor)
		})
		mux.Handle(route.pattern, explained.For(route.may))
	}
	return mux
}

// Serve answers until ctx ends.
func (s *Server) Serve(ctx context.Context, listener *net.UnixListener) {
	server := &http.Server{
		Handler:           s.routes(),
		ReadHeaderTimeout: 2 * time.Second,
		IdleTimeout:       30 * time.Second,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(s.Logbook.Log.Handler(), slog.LevelWarn),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			c := conn.(*ingest.Conn)
			c.Peer.ReadLogin()
			admin := ingest.IsAdmin(c.Peer.UID)
			return api.WithCaller(ctx, api.Caller{Peer: c.Peer, Admin: admin, Auditor: admin || c.Peer.InGroup(c.UnixConn, places.AuditorsGroup)})
		},
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	s.verifying = make(chan struct{}, 1)
	go s.readers.watch(ctx, s.Removals.Busy)
	if err := server.Serve(s.Ingest.Readers(listener)); !errors.Is(err, http.ErrServerClosed) {
		s.Logbook.Alert("query", "the query socket failed: "+err.Error())
	}
}
