package alert

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/record"
)

const secretPath = "/hook-path-is-secret"

type rig struct {
	t        *testing.T
	ledger   *ledger.Ledger
	settings atomic.Pointer[config.Alerts]
	server   *httptest.Server
	down     atomic.Bool
	refused  atomic.Int32
	bodies   chan []byte
	log      bytes.Buffer // read it only after stop
	sink     *Sink
	stop     func()
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{t: t, bodies: make(chan []byte, 100)}
	var err error
	if r.ledger, _, err = ledger.Open(t.TempDir(), 1<<20); err != nil {
		t.Fatal(err)
	}
	r.ledger.WaiveIndex()
	r.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if r.down.Load() {
			r.refused.Add(1)
			panic(http.ErrAbortHandler)
		}
		body, _ := io.ReadAll(request.Body)
		r.bodies <- body
	}))
	r.set(config.Alerts{Webhook: r.server.URL + secretPath, Severity: "high"})
	t.Cleanup(func() {
		r.stop()
		r.server.Close()
		r.ledger.Close()
	})
	return r
}

func (r *rig) set(c config.Alerts) { r.settings.Store(&c) }

func (r *rig) start() {
	r.sink = NewSink(Options{
		Ledger: r.ledger, Log: slog.New(slog.NewTextHandler(&r.log, nil)), Host: "vps1",
		Settings: func() config.Alerts { return *r.settings.Load() }, Reason: func(string) string { return "is risky" },
	})
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() { r.sink.Run(ctx) })
	r.stop = func() { cancel(); wg.Wait() }
}

func finding(id string, change ...func(*record.Record)) *record.Record {
	r := &record.Record{Route: record.RouteSocket, User: "deploy", Received: time.Now(), Rules: []string{"wipe"}, Severities: []string{"high"}}
	r.Event = record.Event{Kind: record.PreToolUse, Session: "s", ToolUseID: id, Tool: "Bash", Input: []byte(`{"command":"make clean"}`)}
	rand.Read(r.ID[:])
	for _, f := range change {
		f(r)
	}
	return r
}

func kind(k string) func(*record.Record) { return func(r *record.Record) { r.Kind = k } }

func (r *rig) append(records ...*record.Record) {
	var entries []ledger.Entry
	for _, record := range records {
		entries = append(entries, ledger.Seal(record, nil))
	}
	if _, err := r.ledger.Append(entries...); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) receive() (m message) {
	r.t.Helper()
	select {
	case body := <-r.bodies:
		if err := json.Unmarshal(body, &m); err != nil {
			r.t.Fatal(err)
		}
	case <-time.After(5 * time.Second):
		r.t.Fatal("no alert within 5 s")
	}
	return m
}

func (r *rig) expect(want string) {
	r.t.Helper()
	var got []string
	for _, a := range r.receive().Alerts {
		if a.Call != nil {
			a.Rule += ":" + a.ToolUseID
		}
		got = append(got, a.Rule)
	}
	if strings.Join(got, " ") != want {
		r.t.Fatalf("got alerts %v, want %s", got, want)
	}
}

func (r *rig) until(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(5 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("%s: not within 5 s", what)
		}
	}
}

func TestOneAlertForEachLiveCallAndRule(t *testing.T) {
	r := newRig(t)
	r.start()
	r.append(finding("a"), finding("", kind(record.PermissionRequest)), finding("a", kind(record.PostToolUse)),
		finding("old", func(r *record.Record) { r.Route = record.RouteTranscript }),
		finding("mild", func(r *record.Record) { r.Severities[0] = "medium" }),
		finding("forged", func(r *record.Record) { r.Kind, r.Rules = record.Alert, nil }))
	r.expect("wipe:a")
	r.stop()
	r.start()
	r.append(finding("a", kind(record.PostToolBatch)), finding("b"))
	r.expect("wipe:b")
}

func TestOutageAndRestart(t *testing.T) {
	r := newRig(t)
	r.down.Store(true)
	r.start()
	r.append(finding("a"))
	r.until("a retry", func() bool { return r.refused.Load() >= 2 })
	r.stop()
	if log := r.log.String(); strings.Count(log, "not getting through") != 1 || strings.Contains(log, secretPath) || strings.Contains(log, "127.0.0.1") {
		t.Errorf("log: %s", log)
	}
	r.append(finding("b"))
	before := r.refused.Load()
	r.start()
	r.until("a try after the restart", func() bool { return r.refused.Load() > before })
	r.down.Store(false)
	r.expect("wipe:a wipe:b")
}

func TestDeletedRecordsAreOwnedUpTo(t *testing.T) {
	r := newRig(t)
	r.start()
	r.append(finding("a"))
	r.expect("wipe:a")
	r.stop()
	big := func(r *record.Record) { r.Text = strings.Repeat("x", 200<<10) }
	r.append(finding("gone", big))
	r.append(finding("kept"))
	if err := r.ledger.Release(r.ledger.Head()); err != nil {
		t.Fatal(err)
	}
	r.start()
	r.expect("wipe:kept alerts-missed")
}

func TestFloodIsGroupedAndHidesNothingNew(t *testing.T) {
	r := newRig(t)
	var flood []*record.Record
	for i := range 2000 {
		flood = append(flood, finding(fmt.Sprint(i)))
	}
	r.append(flood...)
	r.start()
	if m := r.receive(); m.Count != 2000 || len(m.Alerts) != maxPerTopic || m.Omitted["wipe"] != 2000-maxPerTopic {
		t.Fatalf("%d alerts, %d spelt out, omitted %v", m.Count, len(m.Alerts), m.Omitted)
	}
	for r.sink.followers[0].flood.Allow() { // as after many such messages
	}
	r.append(finding("held"))
	select {
	case <-r.bodies:
		t.Fatal("the flood was not held back")
	case <-time.After(1500 * time.Millisecond):
	}
	r.append(finding("new", func(r *record.Record) { r.UID = 7 }))
	r.expect("wipe:held wipe:new")
}

func TestPipelineAlerts(t *testing.T) {
	r := newRig(t)
	r.start()
	own := func(kind, note string) *record.Record {
		return finding("", func(r *record.Record) { r.Route, r.Kind, r.Note, r.Rules = record.RouteCollector, kind, note, nil })
	}
	disk := own(record.Alert, `{"name":"disk","detail":"full"}`)
	r.sink.Raise(Of(disk))
	r.expect("disk")
	r.append(disk, own(record.Gap, `{"cause":"spool_full","detail":"3 events"}`))
	if m := r.receive(); m.Text != "tooltrail on vps1: gap\n[high] gap: spool_full: 3 events" {
		t.Error(m.Text)
	}
}

func TestTurningAlertsOnSendsNoHistory(t *testing.T) {
	r := newRig(t)
	on := *r.settings.Load()
	r.set(config.Alerts{})
	r.append(finding("before"))
	r.start()
	r.until("the cursor moves", func() bool { return r.ledger.Cursor("alert-webhook").Seq == 1 })
	r.set(on)
	r.append(finding("after"))
	r.expect("wipe:after")
}

func TestTextStaysText(t *testing.T) {
	r := newRig(t)
	out := filepath.Join(t.TempDir(), "out")
	r.set(config.Alerts{Webhook: r.server.URL, Format: "slack", Severity: "low", Command: `{ cat; printf '%s' "$ALERT_TEXT"; } >` + out + `.new; mv ` + out + `.new ` + out})
	r.down.Store(true) // which must not hold up the command
	r.start()
	r.append(finding("a", func(r *record.Record) { r.Input = []byte(`{"command":"<!channel> & $(id)\n\u001b[2J\u202e"}`) }))
	const line = `[high] wipe (is risky): deploy, session s, Bash: &lt;!channel&gt; &amp; $(id)\n\x1b[2J\u202e`
	var got []byte
	r.until("the command runs", func() bool {
		got, _ = os.ReadFile(out)
		return got != nil
	})
	stdin, variable, _ := bytes.Cut(got, []byte("\n"))
	var m message
	if err := json.Unmarshal(stdin, &m); err != nil || m.Version != 1 || m.Alerts[0].User != "deploy" || string(variable) != line {
		t.Errorf("%v: %s", err, got)
	}
	r.down.Store(false)
	if m := r.receive(); m.Text != "tooltrail on vps1: wipe\n"+line || m.Alerts != nil {
		t.Errorf("%+v", m)
	}
}
