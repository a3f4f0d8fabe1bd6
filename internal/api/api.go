// Package api is the HTTP that the collector speaks on its query socket: who
// asks, how a request fails, and the client's side of both.
package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/identity"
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

// An Error is a failed request with its HTTP status.
type Error struct {
	Status  int
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an Error.
func Errorf(status int, format string, args ...any) error {
	return &Error{status, fmt.Sprintf(format, args...)}
}

// A Handler answers a known caller. It returns an error only if it has written nothing.
type Handler func(w http.ResponseWriter, r *http.Request, c Caller) error

func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := Errorf(http.StatusForbidden, "the collector cannot tell who you are")
	if c, ok := r.Context().Value(callerKey{}).(Caller); ok {
		err = h(w, r, c)
	}
	if e, ok := errors.AsType[*Error](err); ok {
		http.Error(w, err.Error(), e.Status)
	} else if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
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
	LagSeconds float64   `json:"lag_seconds"`          // since the store last had everything

	Log         string `json:"log,omitzero"`
	Records     uint64 `json:"records"`
	Waiting     uint64 `json:"waiting"` // acknowledged and not yet in the store
	SetAside    int    `json:"set_aside"`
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
