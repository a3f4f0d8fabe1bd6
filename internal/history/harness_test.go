package history

import (
	"crypto/rand"
	"os"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/engine"
	"github.com/tooltrail/tooltrail/internal/engine/enginetest"
	"github.com/tooltrail/tooltrail/internal/event"
	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/sinks/clickhouse"
)

func TestMain(m *testing.M) {
	engine.RunChild()
	os.Exit(m.Run())
}

var noon = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)

// A rig is a real server, into which a test puts records as it likes.
type rig struct {
	*testing.T
	Client
	conn driver.Conn
	next map[string]uint64
}

func newRig(t *testing.T) *rig { return newCluster(t, 1) }

func newCluster(t *testing.T, shards int) *rig {
	r := &rig{T: t, next: map[string]uint64{}}
	var layout clickhouse.Layout
	if shards > 1 {
		layout.Shards = enginetest.ClusterName
	}
	var target clickhouse.Target
	var err error
	for _, server := range enginetest.Cluster(t, shards) {
		target, err = clickhouse.Outside(config.ClickHouse{DSN: server.DSN()})
		r.must(err)
		r.must(target.Lay(t.Context(), layout))
	}
	r.conn, err = target.Open()
	r.must(err)
	t.Cleanup(func() { r.conn.Close() })
	r.Client = Fleet(r.conn)
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) as(s Store) Client {
	s.Conn, s.Reader = r.conn, r.conn
	return Client{api.Client{Transport: inProcess{&s}}}
}

// add stores records in the log of a host.
func (r *rig) add(host string, records ...event.Record) {
	r.Helper()
	var frames []ledger.Frame
	for _, record := range records {
		if record.Host = host; record.Received.IsZero() {
			record.Received = noon
		}
		frames = append(frames, ledger.Frame{Seq: r.next[host], Body: record.Draft(nil).Body})
		r.next[host]++
	}
	r.must(clickhouse.Insert(r.Context(), r.conn, "log-"+host, frames, rand.Text()))
}

// said returns a witness's record of the call "c" in a session.
func said(session, kind, outcome, input string) event.Record {
	r := event.Record{Time: noon, Route: event.RouteSocket, UID: 1000, User: "deploy", Event: event.Event{
		Kind: kind, Session: session, PromptID: "p", ToolUseID: "c", Tool: "Bash", Outcome: outcome, Input: []byte(input), InputBytes: uint32(len(input)),
	}}
	switch kind {
	case event.TranscriptUse, event.TranscriptResult, event.TranscriptShell:
		r.Route = event.RouteTranscript
	case event.Interrupt:
		r.ToolUseID, r.Tool = "", ""
	case event.PermissionRequest, event.LoggerCall, event.LoggerEcho:
		r.ToolUseID = ""
	case event.UserPromptSubmit:
		r.Tool = ""
	}
	return r
}

func with(r event.Record, change func(*event.Record)) event.Record { change(&r); return r }

func (r *rig) calls(f Filter) []Call {
	r.Helper()
	calls, _, err := r.Calls(r.Context(), f, Page{OldestFirst: true})
	r.must(err)
	return calls
}

func ids(calls []Call) []string { return each(calls, func(c Call) string { return c.ToolUseID }) }
