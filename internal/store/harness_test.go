package store_test

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/testenv/enginetest"

	"github.com/tooltrail/tooltrail/internal/store"

	"github.com/tooltrail/tooltrail/internal/call"
	"github.com/tooltrail/tooltrail/internal/derive"
	"github.com/tooltrail/tooltrail/internal/history"
)

var noon = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)

// A rig is a real server, into which a test puts records as it likes.
type rig struct {
	*testing.T
	history.Client
	conn *store.DB
	next map[string]uint64
}

func newRig(t *testing.T) *rig { return newCluster(t, 1) }

func newCluster(t *testing.T, shards int) *rig {
	r := &rig{T: t, next: map[string]uint64{}}
	var layout store.Layout
	if shards > 1 {
		layout.Shards = enginetest.ClusterName
	}
	var target store.Target
	var err error
	for _, server := range enginetest.Cluster(t, shards) {
		target, err = store.Outside(config.ClickHouse{DSN: server.DSN()})
		r.must(err)
		r.must(target.Lay(t.Context(), layout))
	}
	r.conn, err = target.Open()
	r.must(err)
	t.Cleanup(func() { r.conn.Close() })
	r.Client = r.conn.Client()
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) as(reader store.Reader) history.Client {
	reader.DB, reader.Auditors = r.conn, r.conn
	return history.Client{Source: &reader}
}

// add stores records in the log of a host.
func (r *rig) add(host string, records ...record.Record) {
	r.Helper()
	var frames []ledger.Frame
	for _, e := range records {
		if e.Host = host; e.Received.IsZero() {
			e.Received = noon
		}
		binary.BigEndian.PutUint64(e.ID[:], r.next[host])
		frames = append(frames, ledger.Frame{Seq: r.next[host], Body: e.Draft(nil).Body})
		r.next[host]++
	}
	r.must(r.conn.Insert(r.Context(), "log-"+host, frames, rand.Text()))
	r.must(derive.All(r.Context(), r.conn, host, func(_, _ uint64) {}))
}

// said returns a witness's record of the call "c" in a session.
func said(session, kind, outcome, input string) record.Record {
	r := record.Record{Time: noon, Route: record.RouteSocket, UID: 1000, User: "deploy", Event: record.Event{
		Kind: kind, Session: session, PromptID: "p", ToolUseID: "c", Tool: "Bash", Outcome: outcome, Input: []byte(input), InputBytes: uint32(len(input)),
	}}
	switch kind {
	case record.TranscriptUse, record.TranscriptResult, record.TranscriptShell:
		r.Route = record.RouteTranscript
	case record.Interrupt:
		r.ToolUseID, r.Tool = "", ""
	case record.PermissionRequest, record.LoggerCall, record.LoggerEcho:
		r.ToolUseID = ""
	case record.UserPromptSubmit:
		r.Tool = ""
	}
	return r
}

func with(r record.Record, change func(*record.Record)) record.Record { change(&r); return r }

func (r *rig) calls(f history.Filter) []call.Call {
	r.Helper()
	calls, _, err := r.Calls(r.Context(), f, history.Page{OldestFirst: true})
	r.must(err)
	return calls
}

func ids(calls []call.Call) []string {
	return each(calls, func(c call.Call) string { return c.ToolUseID })
}

func each[T, U any](list []T, change func(T) U) (changed []U) {
	for _, item := range list {
		changed = append(changed, change(item))
	}
	return changed
}

// during is the condition that a call began in a period.
func during(since, until time.Time) string {
	return fmt.Sprintf("toUnixTimestamp64Milli(time) >= %d AND toUnixTimestamp64Milli(time) < %d", since.UnixMilli(), until.UnixMilli())
}
