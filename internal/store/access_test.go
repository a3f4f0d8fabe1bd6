package store_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/record"

	"github.com/tooltrail/tooltrail/internal/call"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/store"
)

func sqlText(ctx context.Context, c history.Client, query string) (text string, err error) {
	_, err = c.SQL(ctx, query, 0, func([]string) error { return nil }, func(row []jsontext.Value) error { text += fmt.Sprint(row); return nil })
	return text, err
}

// The account here may do anything, as a careless fleet's might.
func TestSQLOnASharedServerStaysOnThisHost(t *testing.T) {
	r := newRig(t)
	r.add("here", said("mine", record.PostToolUse, "ok", "{}"))
	r.add("there", said("theirs", record.PostToolUse, "ok", "{}"))
	auditor := r.as(store.Reader{Host: "here"})
	for _, query := range []string{
		"SELECT session FROM events", "SELECT session FROM calls", "SELECT session FROM sessions", "SELECT (SELECT max(session) FROM events AS x)",
		"WITH e AS (SELECT * FROM events) SELECT DISTINCT b.session FROM e, events AS b", "SELECT session FROM events WHERE NOT throwIf(host = 'there')",
	} {
		if got, err := sqlText(t.Context(), auditor, query); got != `["mine"]` {
			t.Errorf("%s: got %s, %v", query, got, err)
		}
	}
	if got, err := sqlText(t.Context(), auditor, "SELECT count() FROM events"); got != "[1]" {
		t.Errorf("counted %s, %v", got, err)
	}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.must(err)
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			t.Error("SQL reached the network")
			conn.Close()
		}
	}()
	file := filepath.Join(t.TempDir(), "file")
	r.must(os.WriteFile(file, []byte("text"), 0o644))
	for _, query := range []string{
		"SELECT session FROM events SETTINGS additional_table_filters = {}", "SELECT * FROM (SELECT session FROM events SETTINGS readonly = 0)",
		"SELECT session FROM merge('^events$')", "SELECT * FROM system.parts", "SET limit = 1", "TRUNCATE TABLE events",
		"INSERT INTO events (seq) SELECT 9", "SELECT file('" + file + "')", "SELECT * FROM url('http://" + listener.Addr().String() + "', 'RawBLOB')",
	} {
		if got, err := sqlText(t.Context(), auditor, query); err == nil {
			t.Errorf("%s gave %s", query, got)
		}
	}
	if got := len(r.calls(history.Filter{})); got != 2 {
		t.Errorf("the fleet has %d calls", got)
	}
}

func TestSQLValues(t *testing.T) {
	r := newRig(t)
	got, err := sqlText(t.Context(), r.Client, `SELECT NULL, [toUInt8(1)], map(1, 'a'), (1, 'x'), nan, toDecimal32(1.5, 1), toIPv4('127.0.0.1'), '?', '{"a":1}' AS input, toUInt128(7)`)
	if want := `[null [1] {"1":"a"} [1,"x"] null "1.5" "127.0.0.1" "?" {"a":1} 7]`; got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestFollowShowsEachCallOnceAsItEnds(t *testing.T) {
	r := newRig(t)
	now := func(id, kind, outcome string) record.Record {
		return with(said("s", kind, outcome, "{}"), func(e *record.Record) {
			if e.Time, e.Received = time.Now(), time.Now(); kind != record.Interrupt {
				e.ToolUseID = id
			}
		})
	}
	r.add("h", now("old", record.PostToolUse, "ok"))
	steps := [][]record.Record{
		{now("old", record.PostToolBatch, ""), now("a", record.PreToolUse, ""), now("b", record.PreToolUse, ""), now("import", record.TranscriptResult, "ok")},
		{now("a", record.PostToolBatch, "")}, // it overtook the next
		{now("a", record.PostToolUse, "ok")},
		{now("", record.Interrupt, "interrupted")},
	}
	var got []string
	err := r.Follow(t.Context(), history.Filter{Tool: []string{"bash"}}, 10, func(c call.Call) error { got = append(got, c.ToolUseID+" "+c.Outcome); return nil }, func() error {
		if len(steps) == 0 && len(got) >= 3 || r.next["idle"] > 40 {
			return context.Canceled
		}
		if r.next["idle"]++; len(steps) > 0 {
			r.add("h", steps[0]...)
			steps = steps[1:]
		}
		return nil
	})
	if want := "old ok, a ok, b interrupted"; strings.Join(got, ", ") != want {
		t.Errorf("got %v, %v; want %s", got, err, want)
	}
}
