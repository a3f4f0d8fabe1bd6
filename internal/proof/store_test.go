package proof_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/proof"
	"github.com/tooltrail/tooltrail/internal/record"
	ct "github.com/tooltrail/tooltrail/internal/testenv/collectortest"
	"github.com/tooltrail/tooltrail/internal/testenv/journaltest"

	"github.com/tooltrail/tooltrail/internal/derive"
)

func TestTampering(t *testing.T) {
	w := newWorld(t)
	w.Import(calls("a", 20)...)
	early := w.Run("checkpoint")
	w.Import(calls("b", 20)...)
	late := w.Run("checkpoint")
	keys := []string{strings.TrimSpace(w.Run("checkpoint", "--public-key"))}
	w.Stop()
	w.exec("CREATE TABLE good ENGINE = Memory AS SELECT * FROM events")
	all := w.rows("1")
	end := len(all)
	trusting := proof.Request{Keys: keys}
	if r := w.fleet(proof.Request{Keys: keys, Checkpoints: []string{early, late}}); !r.OK || r.Records != uint64(end) || r.Logs[0].Signed != uint64(end-1) {
		t.Fatalf("the untouched store: %+v", r)
	}

	var columns []struct {
		Name string `ch:"name"`
		Type string `ch:"type"`
	}
	w.must(w.conn.Select(t.Context(), &columns, "SELECT name, type FROM system.columns WHERE database = currentDatabase() AND table = 'events'"))
	if len(columns) < len(record.Columns()) {
		t.Fatal("too few columns:", columns)
	}
	for _, c := range columns {
		change, kind := "%s + 1", proof.Changed
		switch {
		case strings.HasPrefix(c.Type, "Array"):
			change = "arrayPushBack(%s, '')"
		case strings.Contains(c.Type, "String"):
			change = "%s || ' '"
		case strings.HasPrefix(c.Type, "DateTime"):
			change = "addMilliseconds(%s, 1)"
		case c.Type == "UUID":
			change = "generateUUIDv4(%s)"
		case c.Type == "Bool":
			change = "NOT %s"
		}
		if c.Name == "log" || c.Name == "seq" {
			kind = proof.Missing
		}
		w.fill(fmt.Sprintf("SELECT * REPLACE (if(good.seq = 10, "+change+", good.%s) AS %[2]s) FROM good", "good."+c.Name, c.Name))
		finds(t, "column "+c.Name, w.fleet(trusting), kind, 10)
	}

	for _, c := range []struct {
		what, rows, kind string
		seq              int
	}{
		{"a deleted row", "SELECT * FROM good WHERE seq != 12", proof.Missing, 12},
		{"a cut head", "SELECT * FROM good WHERE seq > 3", proof.Missing, 0},
		{"a duplicate", "SELECT * FROM good UNION ALL SELECT * FROM good WHERE seq = 7", proof.Added, 7},
		{"a row far past the end", "SELECT * FROM good UNION ALL SELECT * REPLACE (toUInt64(1e18) AS seq) FROM good WHERE good.seq = 7", proof.Added, 1e18},
		{"a row of an unknown log", "SELECT * FROM good UNION ALL SELECT * REPLACE ('other' AS log) FROM good WHERE seq = 0", proof.Untrusted, -1},
		{"a swap", "SELECT * REPLACE (transform(good.seq, [8, 9], [9, 8], good.seq) AS seq) FROM good", proof.Reordered, 8},
		{"no checkpoints", "SELECT * FROM good WHERE kind != 'tooltrail.checkpoint'", proof.Untrusted, -1},
	} {
		w.fill(c.rows)
		finds(t, c.what, w.fleet(trusting), c.kind, c.seq)
	}

	// These come from somebody who knows the format, but lacks the key.
	replace := func(r record.Record) {
		w.fill(fmt.Sprint("SELECT * FROM good WHERE seq != ", r.Seq))
		w.forge(r)
	}
	edited := all[10]
	edited.Input = []byte(`{"command":"true"}`)
	replace(edited)
	finds(t, "an edit with a fitting check", w.fleet(trusting), proof.Changed, 10)

	blank := all[10]
	blank.Erase()
	edited.Commitment = blank.Commitment
	w.fill("SELECT * FROM good WHERE seq != 10")
	w.must(w.conn.Insert(t.Context(), blank.Log, []ledger.Frame{{Seq: 10, Leaf: blank.Leaf(), Body: edited.Draft(nil).Body}}, "both"))
	finds(t, "new content beside the true commitment", w.fleet(trusting), proof.Changed, 10)
	edited.Commitment = ""
	replace(blank)
	finds(t, "content blanked", w.fleet(trusting), proof.Blanked, 10)
	order := record.Record{Log: blank.Log, Seq: uint64(end), Received: time.Now(), Route: record.RouteCollector, Event: record.Event{Kind: record.Erasure}}
	order.Note = fmt.Sprintf(`{"removal":"x","log":%q,"blanked":[[10,11]]}`, blank.Log)
	w.forge(order)
	finds(t, "content blanked by an unsigned order", w.fleet(trusting), proof.Blanked, 10)

	edited.Seq = uint64(end)
	replace(edited)
	finds(t, "a row after the stop", w.fleet(trusting), proof.Added, end)

	link := record.Record{Log: "0123456789abcdef", Received: time.Now(), Route: record.RouteCollector, Event: record.Event{Kind: record.Link}}
	link.Note = fmt.Sprintf(`{"parent":%q,"agreed":5}`, blank.Log)
	w.fill("SELECT * FROM good")
	w.forge(link)
	finds(t, "a forged link", w.fleet(proof.Request{}), proof.Untrusted, -1)

	// A missing record spoils nothing after the next checkpoint.
	w.fill("SELECT * FROM good WHERE seq NOT IN (5, 30)")
	edited = all[30]
	edited.Cwd = "/"
	w.forge(edited)
	finds(t, "an edit after a gap", w.fleet(trusting), proof.Changed, 30)

	// Only a checkpoint kept elsewhere shows these.
	w.fill("SELECT * FROM good WHERE seq < 35")
	finds(t, "a cut tail", w.fleet(proof.Request{Keys: keys, Checkpoints: []string{late}}), proof.Missing, 35)
	w.fill("SELECT * FROM good")
	w.exec("ALTER TABLE events DROP PARTITION " + all[0].Received.Format("200601"))
	finds(t, "a dropped partition", w.fleet(proof.Request{Keys: keys, Checkpoints: []string{early}}), proof.Missing, 0)

	saved, err := os.ReadFile(filepath.Join(w.State, "keys", "checkpoint"))
	w.must(err)
	signer, err := proof.LoadSigner(string(saved))
	w.must(err)
	var tree memoryTree
	for _, r := range all {
		if r.Seq == 10 {
			r.Cwd = "/elsewhere"
		} else if r.Kind == record.Checkpoint {
			_, note, err := signer.Sign(r.Log, r.Seq, tree, time.Now())
			w.must(err)
			r.Note = marshal(t, note)
		}
		w.forge(r)
		tree.add(t, r)
	}
	w.must(w.conn.Recreate(t.Context()))
	w.must(derive.All(t.Context(), w.conn, "", func(_, _ uint64) {}))
	passes(t, "a history signed again, with nothing to hold it against", w.fleet(trusting))
	finds(t, "a history signed again", w.fleet(proof.Request{Keys: keys, Checkpoints: []string{late}}), proof.Changed, 10)

	w.fill("SELECT * FROM good")
	w.must(w.conn.Recreate(t.Context()))
	w.must(derive.All(t.Context(), w.conn, "", func(_, _ uint64) {}))
	for _, view := range []string{"calls", "sessions"} {
		var query string
		w.must(w.conn.QueryRow(t.Context(), "SELECT as_select FROM system.tables WHERE database = currentDatabase() AND name = ?", view).Scan(&query))
		create := "CREATE OR REPLACE VIEW " + view + " SQL SECURITY INVOKER AS "
		w.exec(create + "SELECT * FROM (" + query + ") WHERE uid != 1001")
		finds(t, "the view "+view, w.fleet(trusting), proof.Schema, -1)
		w.exec(create + query)
	}
	passes(t, "the mended store", w.fleet(trusting))
	w.exec("ALTER TABLE events ADD COLUMN remark String")
	finds(t, "an extra column", w.fleet(trusting), proof.Schema, -1)
	w.exec("ALTER TABLE events DROP COLUMN remark, DROP COLUMN verdict")
	finds(t, "a dropped column", w.fleet(trusting), proof.Schema, -1)
}

func TestTheCollectorNamesTheRecord(t *testing.T) {
	w := newWorld(t)
	w.Import(calls("a", 30)...)
	passes(t, "untouched", w.local(proof.Request{}))
	edited := w.rows("seq = 10")[0]
	original := edited
	edited.Cwd = "/"
	remove := func(where string) {
		w.exec("ALTER TABLE events DELETE WHERE " + where + " SETTINGS mutations_sync = 2")
	}
	remove("seq = 10")
	w.forge(edited)
	if r := w.local(proof.Request{}); len(r.Problems) != 1 || r.Problems[0].From != 10 || r.Problems[0].To != 11 {
		t.Error("an edit with a fitting check:", r.Problems)
	}
	ct.Eventually(t, "the alert", func() bool { return len(w.rows(`kind = 'tooltrail.alert' AND note LIKE '%"verify"%'`)) == 1 })
	if i, err := (api.NewClient(w.Places)).Integrity(t.Context()); err != nil || i.Verified.OK || i.Checkpoint.Size < 30 {
		t.Errorf("the last result: %+v, %v", i, err)
	}
	remove("seq = 10")
	w.forge(original)
	passes(t, "mended", w.local(proof.Request{}))

	// The sink takes a forged tail for another's history, and opens a new log.
	edited.Seq = w.Status().Records
	w.forge(edited)
	ct.Eventually(t, "a new log", func() bool { w.Hook(calls("b", 1)...); return w.Status().Log != edited.Log })
	finds(t, "a row at the end", w.local(proof.Request{}), proof.Added, int(edited.Seq))
}

func TestTheCollectorSeesACutTail(t *testing.T) {
	w := newWorld(t)
	w.Import(calls("a", 30)...)
	passes(t, "untouched", w.local(proof.Request{}))
	w.exec("ALTER TABLE events DELETE WHERE seq >= 20 SETTINGS mutations_sync = 2")
	finds(t, "a cut tail", w.local(proof.Request{}), proof.Missing, 20)

	w = newWorld(t)
	w.Import(calls("a", 30)...)
	passes(t, "untouched", w.local(proof.Request{}))
	w.exec("ALTER TABLE events DROP PARTITION " + w.rows("seq = 0")[0].Received.Format("200601"))
	finds(t, "a dropped partition", w.local(proof.Request{}), proof.Missing, 0)
	var r *proof.Report
	ct.Eventually(t, "the records to be sent again", func() bool { r = w.local(proof.Request{}); return r.OK })
	if len(r.Notices)+len(r.Logs[0].Notices) == 0 {
		t.Errorf("once the collector has sent it again: %+v", r)
	}
}

func TestARefusedRecordIsMissingWithItsCause(t *testing.T) {
	w := newWorld(t)
	w.exec("ALTER TABLE events ADD CONSTRAINT picky CHECK tool_use_id != 'a3'")
	w.Import(calls("a", 8)...)
	ct.Eventually(t, "the gap", func() bool { return len(w.rows("kind = 'tooltrail.gap'")) == 1 })
	for _, r := range []*proof.Report{w.local(proof.Request{}), w.fleet(proof.Request{})} {
		if len(r.Problems) != 1 || !strings.Contains(r.Problems[0].Detail, record.GapRefused) || r.Logs[0].Signed < 10 {
			t.Errorf("got %+v", r)
		}
	}
	// Erasure reaches it, and allows for it when the store takes it after all.
	w.Run("erase", "--session", "a", "--reason", "test", "--yes")
	if files := w.FilesWith("make step-3"); files != nil {
		t.Error("the text is still in", files)
	}
	w.exec("ALTER TABLE events DROP CONSTRAINT picky")
	w.Stop()
	w.Start()
	ct.Eventually(t, "the retry", func() bool { return len(w.rows("tool_use_id = 'a3'")) == 1 })
	passes(t, "stored at last", w.local(proof.Request{}))
}

func TestNoFalseAlarms(t *testing.T) {
	w := newWorld(t)
	both := func(what string, request proof.Request) {
		t.Helper()
		passes(t, what, w.local(request))
		passes(t, what+", from outside", w.fleet(request))
	}
	var senders sync.WaitGroup
	senders.Go(func() {
		for i := range 8 {
			w.Import(calls(fmt.Sprint("busy", i), 500)...)
		}
	})
	for range 3 {
		both("during ingestion", proof.Request{})
	}
	senders.Wait()

	// A copy of a running collector's folder comes back after a crash.
	copied := filepath.Join(t.TempDir(), "state")
	w.Settle()
	w.must(exec.Command("cp", "-a", w.State, copied).Run())
	w.Import(calls("after-the-copy", 5)...)
	kept := proof.Request{Checkpoints: []string{w.Run("checkpoint")}}
	w.Kill()
	w.Start()
	both("after a crash", kept)
	w.Import(calls("unsigned", 5)...)
	w.Settle()
	w.Kill()
	w.must(os.RemoveAll(w.State))
	w.must(exec.Command("cp", "-a", copied, w.State).Run())
	w.Start()
	w.Import(calls("restored", 5)...)
	both("after a restore", kept)
	if r := w.local(kept); len(r.Logs) != 2 || r.Logs[0].Unsigned+r.Logs[1].Unsigned < 5 {
		t.Errorf("the parent's unsigned end is not reported: %+v", r.Logs)
	}

	w.Run("erase", "--session", "after-the-copy", "--reason", "test", "--yes")
	both("after erasing in the parent log", kept)
	keys := []string{strings.TrimSpace(w.Run("checkpoint", "--public-key"))}
	r, err := proof.CheckEvidence(strings.NewReader(w.Run("export", "--evidence", "--since", "1h")), keys)
	if err != nil || !r.OK || len(r.Checkpoints) != 2 || r.Erased != 5 || r.Unsigned < 5 || r.Records < 4000 {
		t.Errorf("evidence from both logs: %+v, %v", r, err)
	}

	// Another host, with a key of its own.
	other := ct.Serve(t, "host: two", "clickhouse: {dsn: '"+w.dsn+"'}")
	other.Import(calls("two", 3)...)
	other.Run("verify")
	both("in a fleet", proof.Request{})
	finds(t, "a fleet with one host's key", w.fleet(proof.Request{Keys: keys}), proof.Untrusted, -1)
	w.Run("verify", "--dsn", w.dsn, "--key", keys[0], "--host", "one")
}

func TestBackupAndRestore(t *testing.T) {
	s, file := ct.Serve(t), filepath.Join(t.TempDir(), "backup")
	s.Import(append(calls("kept", 50), calls("erased", 5)...)...)
	s.Run("erase", "--session", "erased", "--reason", "test", "--yes")
	s.Run("hold", "--session", "kept", "--reason", "case 7")
	key, before := strings.TrimSpace(s.Run("checkpoint", "--public-key")), s.Run("checkpoint")
	s.Run("backup", file)
	s.Import(calls("lost", 5)...)
	after, want := s.Run("checkpoint"), s.Run("calls", "--session", "kept", "--limit", "0", "--format", "jsonl")

	w := &world{Setup: ct.New(t), t: t}
	w.Run("restore", file)
	w.Start()
	passes(t, "restored", w.local(proof.Request{Keys: []string{key}, Checkpoints: []string{before}}))
	if got := w.Run("calls", "--session", "kept", "--limit", "0", "--format", "jsonl"); got != want || strings.Count(got, "\n") != 50 {
		t.Errorf("got %s\nwant %s", got, want)
	}
	if out := w.Import(append(calls("kept", 50), calls("erased", 6)...)...); !strings.Contains(out, "1 new event; 55 already") {
		t.Error("the same import again:", out)
	}
	if out := w.Run("calls", "--session", "erased") + w.Run("hold"); strings.Contains(out, "make step") || !strings.Contains(out, "case 7") {
		t.Error("the erasure or the hold was forgotten:", out)
	}
	finds(t, "what came after the backup", w.local(proof.Request{Checkpoints: []string{after}}), proof.Missing, -1)
}

func TestCheckpointsLeaveTheHost(t *testing.T) {
	journal := journaltest.Start(t)
	var mu sync.Mutex
	var posted []string
	refused := false
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		if !refused {
			refused = true
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		posted = append(posted, string(body))
	}))
	defer server.Close()
	s := ct.Serve(t, "checkpoint: {interval: 1s, publish: '"+server.URL+"'}")
	ct.Eventually(t, "checkpoints of an idle log", func() bool { mu.Lock(); defer mu.Unlock(); return len(posted) >= 2 })
	s.Stop()

	file := filepath.Join(t.TempDir(), "checkpoints")
	s.Configure("checkpoint: {publish: 'cat >> " + file + "'}")
	s.Start()
	s.Settle()
	size := s.Status().Records
	s.Stop()
	text, _ := os.ReadFile(file)
	if !strings.Contains(string(text), fmt.Sprintf("\n%d\n", size+1)) {
		t.Errorf("the checkpoint after record %d, the stop, is not in:\n%s", size, text)
	}
	s.Start()
	w := &world{Setup: s, t: t}
	for source, text := range map[string]string{
		"URL": strings.Join(posted, ""), "command": string(text), "journal": strings.Join(journal.Journalctl("-t", "tooltrail"), "\n"),
	} {
		found, err := proof.FindCheckpoints(text)
		if err != nil || len(found) < 2 {
			t.Fatalf("%s: %v in %s", source, err, text)
		}
		passes(t, source, w.local(proof.Request{Checkpoints: found}))
	}
}
