package collector_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/tooltrail/tooltrail/internal/record"
	ct "github.com/tooltrail/tooltrail/internal/testenv/collectortest"
	"github.com/tooltrail/tooltrail/internal/testenv/enginetest"
	"github.com/tooltrail/tooltrail/internal/testenv/journaltest"
)

// A world is a collector with a real engine and a real journald, under one fault.
type world struct {
	*ct.Setup
	t        *testing.T
	journald *journaltest.Journald
	server   *enginetest.Server // with an outside store
	admin    clickhouse.Conn
	proxy    *proxy
	sent     map[string]int
	imports  sync.WaitGroup
}

// The routes. Each sends the events from..to of the session that is named for it.
var routes = map[string]func(w *world, session string, from, to int){
	"socket": func(w *world, session string, from, to int) {
		inParallel(to-from, 4, func(n int) { quietly(w.t, w.HookCommand(post(session, from+n))) })
	},
	"journald": func(w *world, session string, from, to int) {
		inParallel(to-from, 4, func(n int) { quietly(w.t, w.HookCommand(post(session, from+n), "--via", "journald")) })
	},
	// An import is run until it succeeds, as its error tells people to.
	"import": func(w *world, session string, from, to int) {
		var lines strings.Builder
		for n := from; n < to; n++ {
			lines.WriteString(post(session, n) + "\n")
		}
		w.imports.Go(func() {
			for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
				cmd := w.Command("import", "-")
				if cmd.Stdin = strings.NewReader(lines.String()); cmd.Run() == nil {
					return
				}
			}
		})
	},
}

// send sends n more events by every route.
func (w *world) send(n int) {
	var group sync.WaitGroup
	for name, route := range routes {
		from := w.sent[name]
		w.sent[name] += n
		group.Go(func() { route(w, name, from, from+n) })
	}
	group.Wait()
}

func (w *world) check() {
	w.t.Helper()
	w.imports.Wait()
	for name, n := range w.sent {
		awaitOnce(w.t, w.Setup, name, n)
	}
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) exec(statement string) {
	w.t.Helper()
	w.must(w.admin.Exec(context.Background(), statement))
}

func (w *world) awaitStoreError(text string) {
	w.t.Helper()
	ct.Eventually(w.t, "the store's error", func() bool { e := w.Status().StoreError; return e != "" && strings.Contains(e, text) })
}

func (w *world) lastSegment() string {
	segments, _ := filepath.Glob(filepath.Join(w.State, "ledger", "*", "*.seg"))
	return segments[len(segments)-1]
}

var faults = []struct {
	name    string
	outside bool // the store is a server behind a proxy
	small   bool // state and spool are on a disk of 8 MB
	run     func(w *world)
}{
	{name: "collector down", run: func(w *world) { w.Stop(); w.send(8); w.Start() }},
	{name: "collector hung, so its late ack leaves three copies", run: func(w *world) {
		w.Signal(syscall.SIGSTOP)
		w.send(8)
		w.Signal(syscall.SIGCONT)
		w.check()
		if lines := w.journald.Journalctl("-t", "claude-code", "-o", "cat"); len(lines) != w.sent["socket"]+w.sent["journald"] {
			w.t.Errorf("%d journal lines for %v", len(lines), w.sent)
		}
	}},
	{name: "collector killed at random", run: func(w *world) {
		random := rand.New(rand.NewPCG(1, 2))
		for range 5 {
			var sending sync.WaitGroup
			sending.Go(func() { w.send(12) })
			time.Sleep(time.Duration(random.IntN(150)) * time.Millisecond)
			w.Kill()
			w.Start()
			sending.Wait()
		}
		await(w.t, w.Setup, "SELECT toString(count()) AS v FROM events WHERE kind = 'tooltrail.unclean_stop'", "5")
	}},
	{name: "engine killed", run: func(w *world) {
		for range 3 {
			w.Settle()
			w.send(6)
			var engine int
			ct.Eventually(w.t, "the engine", func() bool { engine = w.EnginePID(); return engine != 0 })
			w.must(syscall.Kill(engine, syscall.SIGKILL))
			w.send(6)
		}
	}},
	{name: "engine killed as it starts", run: func(w *world) {
		w.Stop()
		w.Start()
		var engine int
		for deadline := time.Now().Add(time.Minute); engine == 0; engine = w.EnginePID() {
			if time.Now().After(deadline) {
				w.t.Fatal("no engine")
			}
		}
		w.must(syscall.Kill(engine, syscall.SIGKILL))
	}},
	{name: "ClickHouse away through a restart", outside: true, run: func(w *world) {
		w.proxy.setAway(true)
		w.send(8)
		w.awaitStoreError("")
		w.Stop()
		w.Start()
		w.send(8)
		w.proxy.setAway(false)
	}},
	{name: "ClickHouse refuses the password", outside: true, run: func(w *world) {
		w.server.SetAccounts(enginetest.Account{Name: "host", Password: "changed"})
		w.send(8)
		w.awaitStoreError("Authentication failed")
		w.server.SetAccounts(hostAccount)
		if files := w.FilesWith(hostAccount.Password); len(files) != 1 {
			w.t.Errorf("the password is in %v", files)
		}
	}},
	{name: "ClickHouse has too many parts", outside: true, run: func(w *world) {
		w.exec("ALTER TABLE tooltrail.events MODIFY SETTING parts_to_throw_insert = 1")
		w.send(8)
		w.awaitStoreError("Too many parts")
		w.exec("ALTER TABLE tooltrail.events RESET SETTING parts_to_throw_insert")
	}},
	{name: "ClickHouse commits and drops the reply", outside: true, run: func(w *world) {
		w.proxy.dropReplies.Store(3)
		ct.Eventually(w.t, "three lost replies", func() bool { w.send(3); w.Settle(); return w.proxy.dropReplies.Load() == 0 })
	}},
	{name: "ClickHouse refuses a row", outside: true, run: func(w *world) {
		w.exec("ALTER TABLE tooltrail.events ADD CONSTRAINT picky CHECK NOT (session = 'picked' AND tool_use_id = 'toolu_5')")
		routes["socket"](w, "picked", 0, 10)
		w.send(4)
		w.check()
		awaitOnce(w.t, w.Setup, "picked", 9)
		if awaitGap(w.t, w.Setup, record.GapRefused); w.Status().SetAside != 1 {
			w.t.Errorf("status: %+v", w.Status())
		}
		w.exec("ALTER TABLE tooltrail.events DROP CONSTRAINT picky")
		w.Stop()
		w.Start()
		awaitOnce(w.t, w.Setup, "picked", 10)
	}},
	{name: "ClickHouse loses its rows", outside: true, run: func(w *world) {
		w.exec("TRUNCATE TABLE tooltrail.events")
		w.send(4)
		awaitGap(w.t, w.Setup, record.GapResent)
	}},
	{name: "journald stopped", run: func(w *world) {
		w.journald.Signal(syscall.SIGSTOP)
		w.send(20)
		w.check()
		w.journald.Signal(syscall.SIGCONT)
	}},
	{name: "journald dead", run: func(w *world) { w.journald.Kill(); w.send(8); w.check(); w.journald.Restart() }},
	{name: "journal rotated and spool lost", run: func(w *world) {
		w.Stop()
		w.send(4)
		w.journald.Journalctl("--rotate")
		w.send(4)
		w.must(os.RemoveAll(w.Spool))
		w.Start()
		w.check()
		await(w.t, w.Setup, "SELECT kind AS v FROM events WHERE kind = 'tooltrail.gap'")
	}},
	{name: "journal vacuumed past the cursor", run: func(w *world) {
		ct.Eventually(w.t, "a saved cursor", func() bool { return len(w.FilesWith(`"cursor":"s=`)) > 0 })
		w.Stop()
		w.send(8)
		w.journald.Journalctl("--rotate", "--vacuum-size=1")
		w.Start()
		awaitGap(w.t, w.Setup, record.GapVacuumed)
	}},
	{name: "full disk", outside: true, small: true, run: func(w *world) {
		filler := filepath.Join(w.Dir, "filler")
		if err := os.WriteFile(filler, make([]byte, 16<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
			w.t.Fatal("the disk is not full:", err)
		}
		w.send(16)
		if w.Status().WriteError == "" {
			w.t.Error("acks are not withheld")
		}
		w.must(os.Remove(filler))
		await(w.t, w.Setup, "SELECT DISTINCT JSONExtractString(note, 'name') AS v FROM events WHERE note LIKE '%withheld%'", "disk")
	}},
	{name: "torn ledger tail", run: func(w *world) {
		w.Kill()
		b, err := os.ReadFile(w.lastSegment())
		w.must(errors.Join(err, os.WriteFile(w.lastSegment(), append(b, b[:90]...), 0o600)))
		w.send(4)
		w.Start()
		awaitGap(w.t, w.Setup, record.GapTornTail)
	}},
	{name: "damage in the middle of the ledger", outside: true, run: func(w *world) {
		w.proxy.setAway(true)
		routes["socket"](w, "damaged", 0, 1)
		w.send(8)
		w.Stop()
		b, err := os.ReadFile(w.lastSegment())
		w.must(errors.Join(err, os.WriteFile(w.lastSegment(), []byte(strings.Replace(string(b), "damaged", "DAMAGED", 1)), 0o600)))
		w.proxy.setAway(false)
		w.Start()
		awaitGap(w.t, w.Setup, record.GapLost)
	}},
	{name: "state restored from an old copy, twice", outside: true, run: func(w *world) {
		w.Stop()
		w.must(exec.Command("cp", "-a", w.State, w.State+".old").Run())
		for restores := 1; restores <= 2; restores++ {
			w.Start()
			w.send(6)
			w.check()
			w.Stop()
			w.must(errors.Join(os.RemoveAll(w.State), exec.Command("cp", "-a", w.State+".old", w.State).Run()))
		}
		w.proxy.setAway(true) // so that it acknowledges events before it can know
		w.Start()
		w.send(6)
		w.proxy.setAway(false)
		await(w.t, w.Setup, "SELECT format('{} logs, {} links', uniqExact(log), countIf(kind = 'tooltrail.link')) AS v FROM events", "3 logs, 2 links")
	}},
}

var hostAccount = enginetest.Account{Name: "host", Password: token(), Grants: []string{"GRANT ALL ON tooltrail.*", "GRANT TABLE ENGINE ON MergeTree", "GRANT TABLE ENGINE ON ReplacingMergeTree"}}

func newWorld(t *testing.T, outside, small bool) *world {
	w := &world{t: t, journald: journaltest.Start(t), Setup: ct.New(t), sent: map[string]int{}}
	if small {
		w.must(syscall.Mount("tmpfs", w.Dir, "tmpfs", 0, "size=8m,mode=755"))
		t.Cleanup(func() { w.Kill(); w.must(syscall.Unmount(w.Dir, syscall.MNT_DETACH)) })
	}
	if outside {
		w.server = enginetest.Outside(t)
		w.server.SetAccounts(hostAccount)
		w.admin, w.proxy = enginetest.Open(t, w.server.Admin()), newProxy(t, w.server.Addr)
		w.Configure("clickhouse:", fmt.Sprintf("  dsn: clickhouse://host:%s@%s?compress=none", hostAccount.Password, w.proxy.Addr()))
	}
	w.Start()
	return w
}

// After each fault, every event that was sent by any route has exactly one record.
func TestFaults(t *testing.T) {
	for _, fault := range faults {
		t.Run(fault.name, func(t *testing.T) {
			w := newWorld(t, fault.outside, fault.small)
			w.send(4)
			w.check()
			fault.run(w)
			w.send(4)
			w.check()
			// The journal's copies come last, and must all be dropped as repeats.
			quietly(t, w.HookCommand(post("last", 0), "--via", "journald"))
			time.Sleep(500 * time.Millisecond)
			w.check()
			if peak := w.PeakMemory(); peak > 200e6 {
				t.Errorf("the collector took %d MB", peak/1e6)
			}
		})
	}
}

// The full soak is SOAK=100000 go test ./collector -run Soak -timeout 1h.
func TestSoak(t *testing.T) {
	events, kills := 3000, 5
	if _, err := fmt.Sscan(os.Getenv("SOAK"), &events); err == nil {
		kills = 50
	}
	w := newWorld(t, false, false)
	progress := make(chan struct{}, events)
	go func() {
		inParallel(events, 200, func(n int) {
			if out, err := w.HookCommand(post("soak", n)).CombinedOutput(); err != nil || len(out) > 0 {
				t.Errorf("the hook printed %q and gave %v", out, err)
			}
			progress <- struct{}{}
		})
		close(progress)
	}()
	random, peak := rand.New(rand.NewPCG(3, 4)), int64(0)
	due := map[int]bool{}
	for _, n := range random.Perm(events)[:kills] {
		due[n] = true
	}
	done := 0
	for range progress {
		if due[done] {
			peak = max(peak, w.PeakMemory())
			if engine := w.EnginePID(); engine != 0 && random.IntN(3) == 0 {
				_ = syscall.Kill(engine, syscall.SIGKILL)
			} else {
				w.Kill()
				w.Start()
			}
		}
		done++
	}
	awaitOnce(t, w.Setup, "soak", events)
	peak = max(peak, w.PeakMemory())
	t.Log(column(t, w.Setup, "SELECT format('{} by {}', count(), route) AS v FROM events WHERE session = 'soak' GROUP BY route"), peak/1e6, "MB")
	if peak > 200e6 {
		t.Errorf("the collector took %d MB", peak/1e6)
	}
}
