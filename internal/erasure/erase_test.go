package erasure_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ClickHouse/ch-go/compress"

	ct "github.com/tooltrail/tooltrail/internal/testenv/collectortest"
	"github.com/tooltrail/tooltrail/internal/testenv/enginetest"

	"github.com/tooltrail/tooltrail/internal/store"

	"github.com/tooltrail/tooltrail/internal/pace"
)

func TestMain(m *testing.M) { ct.Main(m) }

// filesWith also looks inside ClickHouse's compressed blocks.
func filesWith(s *ct.Setup, text string) []string {
	paths := s.FilesWith(text)
	_ = filepath.WalkDir(filepath.Join(s.State, "clickhouse"), func(path string, _ fs.DirEntry, _ error) error {
		b, _ := os.ReadFile(path)
		for len(b) > 25 {
			size, plain := 16+int(binary.LittleEndian.Uint32(b[17:])), binary.LittleEndian.Uint32(b[21:])
			if size > len(b) || size < 25 || plain > 64<<20 {
				break
			}
			block := make([]byte, plain)
			if _, err := io.ReadFull(compress.NewReader(bytes.NewReader(b[:size])), block); err == nil && bytes.Contains(block, []byte(text)) {
				paths = append(paths, path)
				break
			}
			b = b[size:]
		}
		return nil
	})
	return paths
}

// private returns calls that have the word in each kind of column: plain, LowCardinality and array.
func private(session, word string, n int) (payloads []string) {
	for i := range n {
		call := ct.Bash(session, fmt.Sprint(session, i), fmt.Sprintf("%s-tool /data/%[1]s/%d; curl https://%[1]s.example", word, i))
		call.Cwd = "/home/" + word
		payloads = append(payloads, call.Failure("Exit code 1\n"+word))
	}
	return payloads
}

func value(s *ct.Setup, query string) string {
	_, v, _ := strings.Cut(strings.TrimSpace(s.Run("sql", "--format", "csv", query)), "\n")
	return v
}

func transcript(t *testing.T, session, word string, at time.Time) string {
	path := filepath.Join(t.TempDir(), session+".jsonl")
	row := fmt.Sprintf(`{"type":"assistant","uuid":"u1","parentUuid":null,"sessionId":%q,"timestamp":%q,"cwd":"/srv","message":{"content":[{"type":"tool_use","id":"old","name":"Bash","input":{"command":"echo %s"}}]}}`,
		session, at.UTC().Format(time.RFC3339), word)
	if err := os.WriteFile(path, []byte(row+"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEraseLeavesNoCopy(t *testing.T) {
	ct.NeedOtherUIDs(t)
	s := ct.New(t)
	s.Start()
	s.Stop()
	s.Output(ct.As(s.HookCommand(private("spooled", "zanzibar", 1)[0]), 61001))
	s.Start()
	for round := range 3 { // several parts, one of them large enough to be wide
		theirs := ct.As(s.Command("import", "-"), 61001)
		theirs.Stdin = strings.NewReader(strings.Join(private(fmt.Sprint("gone", round), "zanzibar", 30), "\n"))
		s.Output(theirs)
		s.Import(private(fmt.Sprint("kept", round), "timbuktu", 1+30000*(round%2))...)
		if round > 0 {
			s.Settle()
		}
	}
	const others = "SELECT sum(cityHash64(*)) FROM events WHERE session LIKE 'kept%'"
	before := value(s, others)
	if files := fmt.Sprint(filesWith(s, "zanzibar")); !strings.Contains(files, ".seg") || !strings.Contains(files, ".bin") {
		t.Fatal("the search does not find the text to begin with:", files)
	}
	token := "ghp_" + strings.Repeat("a1B2c3D4e5F6g7H8i9", 2)
	if out := s.Run("erase", "--user", "61001", "--reason", "leaked "+token, "--yes"); !strings.Contains(out, "91 records") {
		t.Error(out)
	}
	for _, text := range []string{"zanzibar", token} {
		if files := filesWith(s, text); files != nil {
			t.Errorf("%s is still in %q", text, files)
		}
	}
	if after := value(s, others); after != before {
		t.Error("another user's records have changed")
	}
	s.Run("verify")

	// What the user does from now on is recorded as ever.
	s.Output(ct.As(s.HookCommand(ct.Bash("gone0", "new", "echo afterwards").Pre()), 61001))
	if out := s.Run("calls", "--user", "61001", "--limit", "0"); !strings.Contains(out, "afterwards") {
		t.Error("a new call in an erased session has no content:", out)
	}
}

func TestThePastStaysErased(t *testing.T) {
	s := ct.Serve(t)
	payloads := private("gone", "zanzibar", 4)
	s.Import(payloads[:3]...)
	s.Run("erase", "--session", "gone", "--reason", "test", "--yes")
	s.Kill()
	s.Start()
	s.Import(payloads...) // again, and one more
	s.Hook(payloads[0])   // a late witness
	s.Run("import", transcript(t, "gone", "zanzibar", time.Now().Add(-time.Hour)))
	if got := value(s, "SELECT format('{} of {}', countIf(commitment != ''), count()) FROM events WHERE session = 'gone'"); got != "6 of 6" {
		t.Error("erased:", got)
	}
	if files := filesWith(s, "zanzibar"); files != nil {
		t.Error("the text is in", files)
	}
	s.Run("verify")
}

func TestARestartFinishesAnErasure(t *testing.T) {
	s := ct.Serve(t)
	book := filepath.Join(s.State, "removals.json")
	for i, stage := range []string{`"unfinished"`, `"logs"`} { // once it is ordered, and once it is sealed
		session := fmt.Sprint("gone", i)
		s.Import(private(session, "zanzibar", 2000)...) // enough that some commitments end in a zero byte
		erase := s.Command("erase", "--session", session, "--reason", "test", "--yes")
		if err := erase.Start(); err != nil {
			t.Fatal(err)
		}
		for end := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
			if text, _ := os.ReadFile(book); bytes.Contains(text, []byte(stage)) {
				break
			} else if time.Now().After(end) {
				t.Fatal("the erasure never reached", stage)
			}
		}
		s.Kill()
		_ = erase.Wait()
		s.Start()
		ct.Eventually(t, "the erasure to end", func() bool {
			s.Run("verify")
			return value(s, "SELECT count() FROM events WHERE kind = 'tooltrail.removed'") == fmt.Sprint(i+1)
		})
		if files := filesWith(s, "zanzibar"); files != nil {
			t.Errorf("killed at %s, the text is still in %q", stage, files)
		}
	}
}

func TestRetention(t *testing.T) {
	server := enginetest.Outside(t)
	store := "clickhouse: {dsn: '" + server.DSN() + "'}"
	s := ct.Serve(t, store)
	for i := range 5 {
		s.Import(append(private(fmt.Sprint("old", i), "zanzibar", 7), ct.Bash("held", fmt.Sprint(i), "echo timbuktu").Pre())...)
	}
	s.Run("hold", "--session", "held", "--reason", "test")
	early := filepath.Join(t.TempDir(), "checkpoint")
	if err := os.WriteFile(early, []byte(s.Run("checkpoint")), 0o600); err != nil {
		t.Fatal(err)
	}
	reach := func(retention, want string) {
		t.Helper()
		s.Configure(store, "retention: "+retention)
		s.Signal(syscall.SIGHUP)
		ct.Eventually(t, want, func() bool {
			s.Run("verify", "--dsn", server.DSN())
			return value(s, `SELECT concat(countIf(session LIKE 'old%'), ' old; ',
				countIf(session LIKE 'old%' AND input != ''), ' with content; ', countIf(input LIKE '%timbuktu%'), ' held') FROM events`) == want
		})
		s.Run("verify", "--checkpoint", early)
	}
	reach("{content: 1d}", "35 old; 35 with content; 5 held")
	reach("{content: 1s}", "35 old; 0 with content; 5 held")
	if files := s.FilesWith("zanzibar"); files != nil {
		t.Error("expired content is in", files)
	}
	reach("{content: 1s, facts: 2s}", "0 old; 0 with content; 5 held")
	s.Stop()
	if out := s.Run("verify", "--dsn", server.DSN()); !strings.Contains(out, "expired records") {
		t.Error(out)
	}

	// The records of expiry allow nothing else.
	if err := enginetest.Open(t, server.Admin()).Exec(t.Context(), "ALTER TABLE tooltrail.events DELETE WHERE session = 'held' AND tool_use_id = '2' SETTINGS mutations_sync = 2"); err != nil {
		t.Fatal(err)
	}
	if out, err := s.Command("verify", "--dsn", server.DSN()).Output(); err == nil || !strings.Contains(string(out), "1 problem") {
		t.Errorf("%v: %s", err, out)
	}
}

func TestEraseOnShards(t *testing.T) {
	servers := enginetest.Cluster(t, 2)
	addresses := "@" + servers[0].Addr + "," + servers[1].Addr
	layout := store.Layout{Shards: enginetest.ClusterName}
	roles := layout.FleetRoles(store.Database)
	host, eraser := ct.Account("writer", roles[0]), ct.Account("eraser", roles[2])
	host.Filters, eraser.Password = nil, "any"
	s := ct.New(t)
	for _, server := range servers {
		server.SetAccounts(host, eraser)
		s.Run("migrate", "--dsn", server.DSN(), "--shards", enginetest.ClusterName)
	}
	s.Configure("clickhouse: {dsn: '" + servers[0].DSNFor(host.Name, host.Password) + "'}")
	s.Start()
	s.Import(private("gone", "zanzibar", 5)...)
	erase := []string{"erase", "--session", "gone", "--reason", "test", "--yes"}
	if out, err := s.Command(erase...).CombinedOutput(); err == nil || !strings.Contains(string(out), "tooltrail_eraser") {
		t.Errorf("with the host's account: %v: %s", err, out)
	}
	s.Run(append(erase, "--dsn", "clickhouse://eraser:any"+addresses)...)
	if got := value(s, "SELECT countIf(commitment != '') FROM events"); got != "5" {
		t.Error("erased:", got)
	}
	s.Run("verify")
}

func TestAHostThatNoLongerExists(t *testing.T) {
	server := enginetest.Outside(t)
	dsn := "clickhouse: {dsn: '" + server.DSN() + "'}"
	gone := ct.Serve(t, "host: gone", dsn)
	gone.Import(append(private("one", "zanzibar", 5), private("two", "timbuktu", 5)...)...)
	gone.Run("verify")
	keys := []string{"verify", "--dsn", server.DSN(), "--key", strings.TrimSpace(gone.Run("checkpoint", "--public-key"))}
	gone.Stop()

	s := ct.Serve(t, "host: here", dsn)
	trusted := append(slices.Clone(keys), "--key", strings.TrimSpace(s.Run("checkpoint", "--public-key")))
	holding := func(word string) string {
		return s.Run("sql", "--dsn", server.DSN(), "--format", "csv", "SELECT (SELECT count() FROM events WHERE cwd LIKE '%"+word+
			"') AS a, (SELECT count() FROM call_rows WHERE cwd LIKE '%"+word+"') AS b, (SELECT count() FROM session_rows WHERE cwd LIKE '%"+word+"') AS c")
	}
	const none = "a,b,c\n0,0,0\n"
	s.Run("erase", "--host", "gone", "--session", "one", "--reason", "test", "--yes")
	if holding("zanzibar") != none || holding("timbuktu") == none {
		t.Errorf("after the erasure: %s and %s", holding("zanzibar"), holding("timbuktu"))
	}
	s.Run(trusted...)
	if out, err := s.Command(append(keys, "--host", "gone")...).CombinedOutput(); err == nil {
		t.Errorf("a removal by a host that is not trusted passed: %s", out)
	}

	s.Stop()
	s.Configure("host: here", dsn, "retention: {content: 1s}")
	s.Start()
	time.Sleep(time.Second)
	if s.Run("expire", "--host", "gone"); holding("timbuktu") != none {
		t.Error("after the expiry:", holding("timbuktu"))
	}
	s.Run(trusted...)
}

func TestErasingASessionThatGoesOn(t *testing.T) {
	s := ct.Serve(t)
	s.Import(private("busy", "zanzibar", 20)...)
	ctx, stop := context.WithCancel(t.Context())
	var hooks sync.WaitGroup
	hooks.Go(func() {
		for i := 0; pace.Sleep(ctx, 10*time.Millisecond); i++ {
			_ = s.HookCommand(ct.Bash("busy", fmt.Sprint("later", i), "ls").Pre()).Run()
		}
	})
	err := s.Command("erase", "--session", "busy", "--reason", "test", "--yes").Run()
	stop()
	hooks.Wait()
	if out := s.Run("sessions", "--format", "jsonl"); err != nil || strings.Contains(out, "zanzibar") {
		t.Errorf("got %s, %v", out, err)
	}
	s.Run("verify")
}
