// Package api is the HTTP that the collector speaks on its query socket: who
// asks, how a request fails, and the client's side of both.
package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/host/identity"

	"github.com/tooltrail/tooltrail/internal/refusal"

	"github.com/dustin/go-humanize"
)

// A Caller is the kernel's word on who is asking.
type Caller struct {
	identity.Peer
	Admin   bool // root or the collector's own uid: may erase, hold and back up
	Auditor bool // an admin or a member of the auditors' group: sees all of this host
}

type callerKey struct{}

// WithCaller returns a context for the requests of one connection.
func WithCaller(ctx context.Context, c Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

var statuses = map[refusal.Kind]int{
	refusal.Invalid: http.StatusBadRequest, refusal.Forbidden: http.StatusForbidden, refusal.NotFound: http.StatusNotFound,
	refusal.Ambiguous: http.StatusConflict, refusal.Unavailable: http.StatusServiceUnavailable,
}

// StatusOf returns the HTTP status of an error.
func StatusOf(err error) int {
	return cmp.Or(statuses[refusal.KindOf(err)], http.StatusInternalServerError)
}

// errorOf undoes StatusOf.
func errorOf(status int, message string) error {
	for kind, its := range statuses {
		if its == status {
			return kind.Errorf("%s", message)
		}
	}
	return errors.New(message)
}

// A Handler answers a known caller. It returns an error only if it has written nothing.
type Handler func(w http.ResponseWriter, r *http.Request, c Caller) error

func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := refusal.Forbidden.Errorf("the collector cannot tell who you are")
	if c, ok := r.Context().Value(callerKey{}).(Caller); ok {
		err = h(w, r, c)
	}
	if err != nil {
		http.Error(w, err.Error(), StatusOf(err))
	}
}

// For returns the handler for callers whom may allows.
func (h Handler) For(may func(Caller) error) Handler {
	return func(w http.ResponseWriter, r *http.Request, c Caller) error {
		if err := may(c); err != nil {
			return err
		}
		return h(w, r, c)
	}
}

// ReadRequest reads a request's JSON.
func ReadRequest(w http.ResponseWriter, r *http.Request, into any) error {
	return readUpTo(16<<10, w, r, into)
}

// ReadLargeRequest is for a request that may hold years of checkpoints. Only auditors may send one.
func ReadLargeRequest(w http.ResponseWriter, r *http.Request, into any) error {
	return readUpTo(64<<20, w, r, into)
}

func readUpTo(limit int64, w http.ResponseWriter, r *http.Request, into any) error {
	if err := json.UnmarshalRead(http.MaxBytesReader(w, r.Body, limit), into); err != nil {
		return refusal.Invalid.Errorf("the request is not valid, or is over %s", humanize.IBytes(uint64(limit)))
	}
	return nil
}

// Reply writes v as JSON.
func Reply(w http.ResponseWriter, v any) error {
	b, err := json.Marshal(v)
	if err == nil {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(b) // a caller that left needs no error
	}
	return err
}

// Status is the answer to GET /v1/status. The counts would tell of other users'
// activity, so they are zero unless the caller is an auditor.
type Status struct {
	Version    string    `json:"version"`
	Host       string    `json:"host"`
	Now        time.Time `json:"now"`
	Started    time.Time `json:"started"`
	Shared     bool      `json:"shared"`   // it serves every user
	Auditor    bool      `json:"auditor"`  // the caller sees all of this host
	Embedded   bool      `json:"embedded"` // the store is the embedded engine
	Journal    bool      `json:"journal"`  // the host has a journald
	StoreError string    `json:"store_error,omitzero"`
	WriteError string    `json:"write_error,omitzero"` // why acks are withheld
	CallsError string    `json:"calls_error,omitzero"` // why questions about calls cannot be answered yet
	LagSeconds float64   `json:"lag_seconds"`          // since the store last had everything

	Log         string `json:"log,omitzero"`
	Records     uint64 `json:"records"`
	Waiting     uint64 `json:"waiting"` // acknowledged and not yet in the store
	SetAside    int    `json:"set_aside"`
	Lost        uint64 `json:"lost"` // missing from the store, and from the ledger too
	LedgerBytes int64  `json:"ledger_bytes"`
	LedgerLimit int64  `json:"ledger_limit"`
	DiskFree    uint64 `json:"disk_free"`
}

// Probe is the answer to GET /v1/probe?session=ID, which looks in the store for
// a record that the caller's hook sent with that session.
type Probe struct {
	Found bool   `json:"found"`
	Route string `json:"route,omitzero"`
}
