package collector_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	ct "github.com/tooltrail/tooltrail/internal/testenv/collectortest"
	"github.com/tooltrail/tooltrail/internal/testenv/damagetest"
	"github.com/tooltrail/tooltrail/internal/testenv/enginetest"

	"github.com/tooltrail/tooltrail/internal/record"

	"github.com/tooltrail/tooltrail/internal/store/engine"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fails runs a command that must fail, and say each of some things.
func fails(t *testing.T, cmd *exec.Cmd, says ...string) {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err == nil || slices.ContainsFunc(says, func(s string) bool { return !bytes.Contains(out, []byte(s)) }) {
		t.Errorf("%v gave %v and %q, and should fail with %q", cmd.Args[1:], err, out, says)
	}
}

func TestStateFolderRemovedUnderTheCollector(t *testing.T) {
	t.Parallel()
	s := ct.Serve(t)
	s.Run("calls")
	ct.Eventually(t, "the folder to go", func() bool { return os.RemoveAll(s.State) == nil })
	for n := range 5 {
		quietly(t, s.HookCommand(post("after", n)))
	}
	ct.Eventually(t, "the collector to stop", s.Exited)
	if log, _ := os.ReadFile(s.Log); !bytes.Contains(log, []byte(".seg was removed or replaced; events wait in the spool")) {
		t.Error("it does not say why it stopped")
	}
	s.Start()
	awaitOnce(t, s, "after", 5)
	awaitGap(t, s, record.GapState)
}

func TestLedgerLostAndStoreKept(t *testing.T) {
	t.Parallel()
	s := ct.Serve(t)
	s.Import(post("s", 0), post("s", 1))
	s.Run("hold", "--session", "s", "--reason", "a case")
	s.Stop()
	must(t, errors.Join(os.RemoveAll(filepath.Join(s.State, "ledger")), os.Remove(filepath.Join(s.State, "removals.json"))))
	s.Start()
	s.Import(post("s", 0), post("s", 1), post("s", 2))
	awaitOnce(t, s, "s", 3)
	awaitGap(t, s, record.GapIndexLost)
	fails(t, s.Command("erase", "--session", "s", "--reason", "a request", "--yes"), "3 under a hold")
	s.Run("verify")
}

// damageData damages a table's largest file of rows, and those nearly as large, since it may be of a part that has just been replaced.
func damageData(t *testing.T, s *ct.Setup, table string, damage func(path string, size int64) error) {
	sizes := map[string]int64{}
	for _, path := range damagetest.Files(s.State) {
		if info, err := os.Stat(filepath.Join(s.State, path)); err == nil && strings.HasSuffix(path, ".bin") && strings.HasPrefix(kindOf(s, path), table+"/") {
			sizes[filepath.Join(s.State, path)] = info.Size()
		}
	}
	largest := slices.Max(slices.Collect(maps.Values(sizes)))
	for path, size := range sizes {
		if size > largest/2 {
			if err := damage(path, size); !errors.Is(err, fs.ErrNotExist) {
				must(t, err)
			}
		}
	}
}

func zeroed(path string, size int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err == nil {
		_, err = file.WriteAt(make([]byte, 512), size/2)
	}
	return errors.Join(err, file.Close())
}

func TestBrokenPartOfTheStore(t *testing.T) {
	const calls = 12000
	cut := func(path string, size int64) error { return os.Truncate(path, size/2) }
	original := ct.Serve(t)
	var payloads []string
	for n := range calls {
		payloads = append(payloads, ct.Bash("s", fmt.Sprint("toolu_", n), "echo "+strings.Repeat(rand.Text(), 4)).Post("done"))
	}
	original.Import(payloads...)
	original.Run("erase", "--event", "toolu_0", "--reason", "a request", "--yes") // which closes the segment
	original.Stop()
	for name, c := range map[string]struct {
		table            string
		damage           func(string, int64) error
		running, trimmed bool
	}{
		"records cut":                 {table: "events", damage: cut},
		"records zeroed while in use": {table: "events", damage: zeroed, running: true},
		"records' part removed":       {table: "events", damage: func(path string, _ int64) error { return os.RemoveAll(filepath.Dir(path)) }, running: true},
		"calls cut":                   {table: "call_rows", damage: cut},
		"sessions cut":                {table: "session_rows", damage: cut},
		"records zeroed, and no copy": {table: "events", damage: zeroed, trimmed: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := copyOf(t, original)
			if s.Configure(); c.trimmed {
				s.Configure("limits:", "  ledger: 1MiB")
			}
			s.Start()
			ct.Eventually(t, "the ledger to be trimmed", func() bool { return !c.trimmed || s.Status().LedgerBytes < 1<<20 })
			s.Hook(post("later", 0)) // so that the part is not the newest
			s.Run("calls")
			if !c.running {
				s.Stop()
			} else {
				time.Sleep(3 * time.Second) // a merge that has read the part would leave nothing damaged
			}
			if damageData(t, s, c.table, c.damage); !c.running {
				s.Start()
			}
			if c.trimmed {
				awaitGap(t, s, record.GapLost)
				lost, doctor := s.Status().Lost, s.Command("doctor")
				if out, _ := doctor.Output(); lost == 0 || lost > calls/2 || !bytes.Contains(out, []byte(fmt.Sprintf("has lost %d records", lost))) {
					t.Errorf("%d are lost, and doctor says %s", lost, out)
				}
				fails(t, s.Command("verify"), "records_lost")
				return
			}
			ct.Eventually(t, "the store to verify", func() bool { return s.Command("verify").Run() == nil })
			awaitOnce(t, s, "s", calls)
			await(t, s, "SELECT toString(calls) AS v FROM sessions WHERE session = 's'", fmt.Sprint(calls))
			if c.table == "events" {
				awaitGap(t, s, record.GapResent)
			}
		})
	}
}

func TestADamagedBlockHangsNothing(t *testing.T) {
	t.Parallel()
	s := ct.Serve(t)
	var payloads []string
	for n := range 1500 {
		random := make([]byte, 200)
		rand.Read(random)
		payloads = append(payloads, ct.Bash(fmt.Sprint("s", n%2), fmt.Sprint("toolu_", n), fmt.Sprintf("echo %d", random)).Post("done"))
	}
	s.Import(payloads...)
	s.Run("verify")
	if files := engine.MarkDamage(t.Context(), engine.Dir(s.State)); files != nil {
		t.Fatal("sound files were taken for damaged:", files)
	}
	damageData(t, s, "events", zeroed)
	ct.Eventually(t, "an erasure", func() bool {
		return s.Command("erase", "--session", "s1", "--reason", "a request", "--yes").Run() == nil
	})
	s.Run("verify")
	awaitOnce(t, s, "s0", 750)
}

func TestAnEarlierLogIsLost(t *testing.T) {
	t.Parallel()
	from, s := ct.Serve(t), ct.New(t)
	from.Import(post("s", 0))
	backup := filepath.Join(from.Dir, "backup")
	from.Run("backup", backup)
	s.Run("restore", backup)
	parts, _ := filepath.Glob(filepath.Join(s.State, "clickhouse/data/store/*/*/2?????_*_*"))
	for _, part := range parts {
		must(t, os.RemoveAll(part))
	}
	s.Start()
	awaitGap(t, s, record.GapLost)
}

func TestAHoldThatIsAlteredStopsTheCollector(t *testing.T) {
	t.Parallel()
	s := ct.Serve(t)
	s.Import(post("kept", 0))
	s.Run("hold", "--session", "kept", "--reason", "a case")
	s.Stop()
	book := filepath.Join(s.State, "removals.json")
	text, err := os.ReadFile(book)
	must(t, errors.Join(err, os.WriteFile(book, bytes.Replace(text, []byte(`"kept"`), []byte(`"kepu"`), 1), 0o600)))
	fails(t, s.Command("serve"), book, "checksum", "restore")
}

func TestNoSegmentGoesThatTheStoreLacks(t *testing.T) {
	w := newWorld(t, true, false)
	w.Import(oldPayloads()...)
	w.Stop()
	w.exec("ALTER TABLE tooltrail.events DELETE WHERE seq BETWEEN 100 AND 109 SETTINGS mutations_sync = 2")
	config, err := os.ReadFile(w.Config)
	w.must(err)
	w.Configure(string(config), "limits:", "  ledger: 2MiB") // so that the segment is due to go
	w.Start()
	awaitGap(t, w.Setup, record.GapResent)
	ct.Eventually(t, "the ledger to be trimmed", func() bool { return w.Status().LedgerBytes < 1<<19 })
	w.Run("verify")
}

func TestCutLibraryIsNamed(t *testing.T) {
	t.Parallel()
	s := ct.New(t)
	library, err := os.Open(enginetest.Library(t))
	must(t, err)
	defer library.Close()
	start, cut := make([]byte, 1<<20), filepath.Join(s.Dir, "libchdb.so")
	_, err = io.ReadFull(library, start)
	must(t, errors.Join(err, os.WriteFile(cut, start, 0o644)))
	s.Env = append(s.Env, "TOOLTRAIL_ENGINE="+cut)
	fails(t, s.Command("serve"), cut+" is cut short", "engine install")
}

func TestCollectorDiesUnderACommand(t *testing.T) {
	t.Parallel()
	s, folder := ct.New(t), t.TempDir()
	for says, args := range map[string][]string{
		"finishes an erasure that had begun": {"erase", "--session", "s", "--reason", "a request", "--yes"},
		"no backup was written":              {"backup", filepath.Join(folder, "backup")},
	} {
		s.Start()
		s.Signal(syscall.SIGSTOP)
		var running sync.WaitGroup
		running.Go(func() { fails(t, s.Command(args...), says, "stopped") })
		time.Sleep(time.Second)
		if files := damagetest.Files(folder); files != nil {
			t.Errorf("a kill would now leave %v", files)
		}
		s.Kill()
		running.Wait()
	}
}

func TestEraseOnAFullDisk(t *testing.T) {
	ct.NeedOtherUIDs(t)
	s := ct.New(t)
	must(t, syscall.Mount("tmpfs", s.Dir, "tmpfs", 0, "size=64m,mode=755"))
	t.Cleanup(func() { s.Kill(); must(t, syscall.Unmount(s.Dir, syscall.MNT_DETACH)) })
	s.Start()
	var payloads []string
	for n := range 200 {
		random := make([]byte, 20<<10)
		rand.Read(random)
		payloads = append(payloads, ct.Bash("s", fmt.Sprint("toolu_", n), fmt.Sprintf("echo private %d", random)).Post("done"))
	}
	s.Import(payloads...)
	s.Run("verify")
	erase, filler := []string{"erase", "--session", "s", "--reason", "a request", "--yes"}, filepath.Join(s.Dir, "filler")
	for _, left := range []int64{0, 3 << 20} {
		_ = os.WriteFile(filler, make([]byte, 64<<20), 0o600) // as much as fits
		info, err := os.Stat(filler)
		must(t, errors.Join(err, os.Truncate(filler, info.Size()-left)))
		cmd := s.Command(erase...)
		silence := time.AfterFunc(30*time.Second, func() { _ = cmd.Process.Kill() })
		fails(t, cmd, "space")
		silence.Stop()
	}
	must(t, os.Remove(filler))
	ct.Eventually(t, "an erasure", func() bool { return s.Command(erase...).Run() == nil })
	if s.Run("verify"); len(s.FilesWith("echo private")) > 0 {
		t.Errorf("it is still in %v", s.FilesWith("echo private"))
	}
}

func TestRootRestoresAsTheFoldersOwner(t *testing.T) {
	ct.NeedOtherUIDs(t)
	t.Parallel()
	s, to := ct.Serve(t), ct.New(t)
	s.Hook(post("s", 0))
	backup, kept, library := filepath.Join(s.Dir, "backup"), filepath.Join(to.Dir, "kept"), filepath.Join(to.Dir, "libchdb.so")
	s.Run("backup", backup)
	must(t, errors.Join(os.Mkdir(to.State, 0o700), os.Chown(to.State, first, first), os.WriteFile(kept, nil, 0o600), os.Link(kept, filepath.Join(to.State, "link"))))
	must(t, exec.Command("cp", "--reflink=auto", enginetest.Library(t), library).Run())
	to.Env = append(to.Env, "TOOLTRAIL_ENGINE="+library)
	to.Run("restore", backup)
	for _, path := range damagetest.Files(to.State) {
		info, err := os.Stat(filepath.Join(to.State, path))
		if must(t, err); (info.Sys().(*syscall.Stat_t).Uid == first) == (path == "link") {
			t.Errorf("%s has the wrong owner", path)
		}
	}
}
