package collector_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	ct "github.com/tooltrail/tooltrail/internal/testenv/collectortest"
	"github.com/tooltrail/tooltrail/internal/testenv/damagetest"

	"github.com/tooltrail/tooltrail/internal/proof"
	"github.com/tooltrail/tooltrail/internal/record"
)

const oldCalls = 3000

func oldPayloads() (payloads []string) {
	for n := range oldCalls {
		payloads = append(payloads, ct.Bash(fmt.Sprint("old-", n%3), fmt.Sprint("toolu_", n), fmt.Sprintf("make %x", sha256.Sum256([]byte(fmt.Sprint(n))))).Post("done"))
	}
	return payloads
}

// lived returns a stopped collector whose state folder has one of everything, and whose ledger no longer has the oldest records.
func lived(t *testing.T) *ct.Setup {
	s := ct.Serve(t, "limits:", "  ledger: 2MiB")
	s.Import(oldPayloads()...)
	s.Hook(post("erased", 0))
	s.Run("hold", "--session", "old-1", "--reason", "a case")
	s.Run("erase", "--session", "erased", "--reason", "a request", "--yes")
	s.Run("verify")
	ct.Eventually(t, "the ledger to be trimmed", func() bool { return s.Status().LedgerBytes < 1<<20 })
	s.Stop()
	return s
}

func copyOf(t *testing.T, from *ct.Setup) *ct.Setup {
	s := ct.New(t, "limits:", "  ledger: 2MiB")
	if out, err := exec.Command("cp", "-a", from.State, s.State).CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	return s
}

// kindOf is a file's path without what differs from one folder or part to the next.
func kindOf(s *ct.Setup, path string) string {
	if parts := regexp.MustCompile(`^(clickhouse/data/store/\w+/)([\w-]{36})/`).FindStringSubmatch(path); parts != nil {
		tables, _ := filepath.Glob(filepath.Join(s.State, "clickhouse/data/store/*/*/*.sql"))
		for _, table := range tables {
			if b, _ := os.ReadFile(table); bytes.Contains(b, []byte(parts[2])) {
				path = strings.TrimSuffix(filepath.Base(table), ".sql") + "/" + path[len(parts[0]):]
			}
		}
	}
	return regexp.MustCompile(`store/\w+/[\w-]{36}|[0-9a-f]{16}\b|\b(\d+|all)(_\d+){3,4}`).ReplaceAllString(regexp.MustCompile(`\d{20}`).ReplaceAllString(path, "N"), "X")
}

// pick returns the largest file of a kind, or "".
func pick(s *ct.Setup, kind string) (largest string) {
	size := int64(-1)
	for _, path := range damagetest.Files(s.State) {
		if info, err := os.Stat(filepath.Join(s.State, path)); err == nil && info.Size() > size && kindOf(s, path) == kind {
			largest, size = filepath.Join(s.State, path), info.Size()
		}
	}
	return largest
}

// Each kind of file in the state folder is cut, zeroed or removed, while the collector is stopped or running.
// By default a seeded few of the cases run. DAMAGE=all runs every one, and any other value the seed that it names.
func TestDamagedStateFolder(t *testing.T) {
	original := lived(t)
	type damage struct {
		damagetest.Kind
		file    string
		running bool
	}
	var cases []damage
	var kinds []string
	for _, path := range damagetest.Files(original.State) {
		kinds = append(kinds, kindOf(original, path))
	}
	for _, file := range slices.Compact(slices.Sorted(slices.Values(kinds))) {
		for _, kind := range damagetest.Kinds {
			cases = append(cases, damage{kind, file, false}, damage{kind, file, true})
		}
	}
	seed := uint64(crc32.ChecksumIEEE([]byte(os.Getenv("DAMAGE"))))
	if os.Getenv("DAMAGE") != "all" {
		rand.New(rand.NewPCG(seed, 0)).Shuffle(len(cases), func(i, j int) { cases[i], cases[j] = cases[j], cases[i] })
		cases = cases[:8]
	}
	for i, c := range cases {
		t.Run(fmt.Sprintf("%s %s running=%v", strings.ReplaceAll(c.file, "/", ":"), c.Name, c.running), func(t *testing.T) {
			t.Parallel()
			s := copyOf(t, original)
			if c.running {
				s.Start()
				s.Run("calls")
			}
			path := pick(s, c.file)
			if err := c.Do(path, rand.New(rand.NewPCG(seed, uint64(i)))); errors.Is(err, fs.ErrNotExist) {
				t.Log("the collector has no such file while it runs")
			} else if err != nil {
				t.Fatal(err)
			}
			t.Log(survives(t, s, path, c.running))
		})
	}
}

// usable waits until the collector answers for its calls, or has exited.
func usable(t *testing.T, s *ct.Setup) bool {
	ct.Eventually(t, "an answer or an exit", func() bool { return s.Exited() || s.Command("calls", "-n", "1").Run() == nil })
	return !s.Exited()
}

// survives checks what must hold after any damage, and says how it ended.
func survives(t *testing.T, s *ct.Setup, damaged string, running bool) (outcome string) {
	const fresh = 5
	if !running {
		s.TryStart()
	}
	for n := range fresh {
		quietly(t, s.HookCommand(post("fresh", n)))
	}
	s.Kill() // an ack must hold whatever follows
	up := s.TryStart() && usable(t, s)
	log, _ := os.ReadFile(s.Log)
	if bytes.Contains(log, []byte("goroutine ")) {
		t.Fatal("it panicked")
	}
	if !up {
		lines := strings.Split(strings.TrimSpace(string(log)), "\n")
		last := lines[len(lines)-1]
		if inEngine := strings.Contains(damaged, "/clickhouse/") && strings.Contains(last, filepath.Join(s.State, "clickhouse")); !inEngine && !strings.Contains(last, damaged) || !strings.Contains(last, "restore") {
			t.Errorf("it stopped without the file's name and a remedy: %s", last)
		}
		for n := range fresh {
			if len(s.FilesWith(fmt.Sprint("make step-", n))) == 0 {
				t.Errorf("event %d is nowhere", n)
			}
		}
		return "stopped"
	}
	ct.Eventually(t, "the store to be mended", func() bool {
		return s.Command("sql", "SELECT (SELECT sum(ignore(*)) FROM events), (SELECT sum(ignore(*)) FROM calls), (SELECT sum(ignore(*)) FROM sessions)").Run() == nil
	})
	awaitOnce(t, s, "fresh", fresh)
	added := s.Import(oldPayloads()...)
	var report proof.Report
	ct.Eventually(t, "a verification", func() bool {
		out, _ := s.Command("verify", "--format", "jsonl").Output()
		return json.Unmarshal(out, &report) == nil
	})
	gaps := column(t, s, "SELECT DISTINCT JSONExtractString(note, 'cause') AS v FROM events WHERE kind = 'tooltrail.gap' ORDER BY v")
	calls := column(t, s, "SELECT toString(count()) AS v FROM calls WHERE session LIKE 'old-%'")[0]
	lost, newKey := slices.Contains(gaps, record.GapLost), strings.Contains(damaged, "/keys/") && slices.Contains(gaps, record.GapState)
	if whole := report.OK && calls == fmt.Sprint(oldCalls) && strings.Contains(added, " 0 new"); !whole && !lost && !newKey {
		t.Errorf("with gaps %v, there are %s calls; the import said %q, and verify %v", gaps, calls, added, report.Problems)
	}
	for _, problem := range report.Problems {
		if problem.Kind != proof.Missing && !newKey {
			t.Errorf("verify tells of tampering: %v", problem)
		}
	}
	if holds := s.Run("hold"); !strings.Contains(holds, "old-1") {
		t.Errorf("the hold is gone: %s", holds)
	}
	return fmt.Sprint("went on, with gaps ", gaps)
}
