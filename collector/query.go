package collector

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/places"
)

func (c *Collector) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /v1/status", api.Handler(c.status))
	mux.Handle("GET /v1/probe", api.Handler(c.probe))
	mux.Handle("POST "+history.Path, api.Handler(c.history))
	c.proofRoutes(mux)
	mux.Handle("GET /metrics", api.Handler(func(w http.ResponseWriter, r *http.Request, caller api.Caller) error {
		if !caller.Auditor {
			return api.Errorf(http.StatusForbidden, "metrics are for root and the group %s", places.AuditorsGroup)
		}
		c.metrics.handler.ServeHTTP(w, r)
		return nil
	}))
	return mux
}

func (c *Collector) serveQueries(ctx context.Context, listener *net.UnixListener) {
	server := &http.Server{
		Handler:           c.routes(),
		ReadHeaderTimeout: frameWait,
		IdleTimeout:       30 * time.Second,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(c.Log.Handler(), slog.LevelWarn),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			g := conn.(*guest)
			g.peer.ReadLogin()
			admin := c.isAdmin(g.peer.UID)
			return api.WithCaller(ctx, api.Caller{Peer: g.peer, Admin: admin, Auditor: admin || g.peer.InGroup(g.UnixConn, places.AuditorsGroup)})
		},
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	limits := c.lanes.limits
	limits.Connections = fewConnections // counted apart, so that reading never crowds out recording
	if err := server.Serve(door{listener, c, newLanes(limits)}); !errors.Is(err, http.ErrServerClosed) {
		c.alert("query", "the query socket failed: "+err.Error())
	}
}

// waiting returns how many acknowledged records the store lacks.
func (c *Collector) waiting() uint64 {
	held, head := c.sink.State().Held, c.ledger.Head()
	if held.Log != head.Log {
		return head.Seq
	}
	return head.Seq - min(held.Seq, head.Seq)
}

func (c *Collector) status(w http.ResponseWriter, _ *http.Request, caller api.Caller) error {
	head, lag := c.ledger.Head(), time.Since(c.sink.State().CaughtUp)
	s := api.Status{
		Version: c.Version, Host: c.host, Now: time.Now(), Started: c.started, Log: head.Log,
		Shared: c.shared, Auditor: caller.Auditor, Embedded: c.server.DSN == "", Journal: c.hasJournal.Load(),
	}
	if err := c.storeError(); err != nil {
		s.StoreError = err.Error()
	}
	if err := c.writeError.Load(); err != nil {
		s.WriteError = (*err).Error()
	}
	if caller.Auditor || lag > readWait { // a moment's lag shows that somebody is at work
		s.LagSeconds = lag.Seconds()
	}
	if caller.Auditor {
		s.Records, s.Waiting, s.SetAside = head.Seq, c.waiting(), c.sink.Aside()
		s.LedgerBytes, s.LedgerLimit, s.DiskFree = c.ledger.Bytes(), int64(c.lanes.limits.Ledger), c.diskFree()
	}
	return api.Reply(w, s)
}

func (c *Collector) probe(w http.ResponseWriter, r *http.Request, caller api.Caller) error {
	conns, _, err := c.readable(r.Context())
	if err != nil {
		return err
	}
	var probe api.Probe
	err = conns.Own.QueryRow(r.Context(), "SELECT route FROM events WHERE session = ? AND route IN ('socket', 'spool', 'journal') AND host = ? AND uid = ? LIMIT 1",
		r.FormValue("session"), c.host, caller.UID).Scan(&probe.Route)
	if probe.Found = err == nil; err != nil && !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	return api.Reply(w, probe)
}
