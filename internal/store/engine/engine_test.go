package engine_test

import (
	"context"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"golang.org/x/sys/unix"

	"github.com/tooltrail/tooltrail/internal/store/engine"
	"github.com/tooltrail/tooltrail/internal/testenv/enginetest"
)

func TestMain(m *testing.M) {
	engine.RunChild()
	if os.Args[0] == "supervisor" {
		o := engine.Options{Library: os.Args[1], Dir: os.Args[2]}
		fmt.Println(engine.Supervise(context.Background(), o, func(engine.Endpoint) { fmt.Println("up") }, func() {}))
		return
	}
	m.Run()
}

func run(t *testing.T, conn clickhouse.Conn, queries ...string) {
	t.Helper()
	for _, query := range queries {
		if err := conn.Exec(t.Context(), query); err != nil {
			t.Fatalf("%s: %v", query, err)
		}
	}
}

func number(t *testing.T, conn clickhouse.Conn, query string) (n uint64) {
	t.Helper()
	if err := conn.QueryRow(t.Context(), query).Scan(&n); err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	return n
}

func fill(t *testing.T, admin clickhouse.Conn, rows int) {
	t.Helper()
	run(t, admin, "CREATE DATABASE tooltrail",
		"CREATE TABLE tooltrail.t (n UInt64, s String) ENGINE MergeTree ORDER BY n",
		fmt.Sprintf("INSERT INTO tooltrail.t SELECT number, toString(sipHash64(number)) FROM numbers(%d)", rows))
}

// enginePID finds the process whose working folder is dir, or returns 0.
func enginePID(dir string) int {
	links, _ := filepath.Glob("/proc/[0-9]*/cwd")
	for _, link := range links {
		if cwd, _ := os.Readlink(link); cwd == dir {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(link)))
			return pid
		}
	}
	return 0
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func TestSuperviseRestartsWithNewSecretsAndOldData(t *testing.T) {
	o := engine.Options{Library: enginetest.Library(t), Dir: filepath.Join(t.TempDir(), "a <b> & 'c'")}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ups, downs, ended := make(chan engine.Endpoint, 9), make(chan bool, 9), make(chan error, 1)
	go func() {
		ended <- engine.Supervise(ctx, o, func(e engine.Endpoint) { ups <- e }, func() { downs <- true })
		close(ups)
	}()
	first, ok := <-ups
	if !ok {
		t.Fatal(<-ended)
	}
	fill(t, enginetest.Open(t, first.Admin()), 10)

	pid := enginePID(o.Dir)
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if err := syscall.Kill(pid, signal); err != nil {
			t.Fatal(err)
		}
	}
	number(t, enginetest.Open(t, first.Reader()), "SELECT count() + sleep(0.1) FROM tooltrail.t")

	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	<-downs
	if l, err := net.Listen("tcp", first.Addr); err == nil {
		l.Close()
		t.Error("the dead engine's port is free to take")
	}
	second := <-ups
	if second.Addr == first.Addr || second.AdminPassword == first.AdminPassword || second.ReaderPassword == first.ReaderPassword {
		t.Error("the port or a password was used again")
	}
	if n := number(t, enginetest.Open(t, second.Reader()), "SELECT count() FROM tooltrail.t"); n != 10 {
		t.Errorf("%d rows after a restart, want 10", n)
	}

	cancel()
	if err := <-ended; err != nil || len(downs) != 1 || enginePID(o.Dir) != 0 {
		t.Errorf("after the stop: error %v, %d calls of down, process %d", err, len(downs), enginePID(o.Dir))
	}
}

func TestEngineDiesWithItsSupervisor(t *testing.T) {
	dir := t.TempDir()
	for range 2 { // the second starts while the first may still hold the folder
		cmd := &exec.Cmd{Path: "/proc/self/exe", Args: []string{"supervisor", enginetest.Library(t), dir}}
		out, _ := cmd.StdoutPipe()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		said := make([]byte, 500)
		n, _ := out.Read(said)
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if string(said[:n]) != "up\n" {
			t.Fatalf("the supervisor said %q", said[:n])
		}
	}
	eventually(t, "the engine is gone", func() bool { return enginePID(dir) == 0 })
}

func TestBadLibraryFailsTheFirstStart(t *testing.T) {
	o := engine.Options{Library: filepath.Join(t.TempDir(), "libchdb.so"), Dir: t.TempDir()}
	if err := os.WriteFile(o.Library, []byte("not a library"), 0o600); err != nil {
		t.Fatal(err)
	}
	err := engine.Supervise(t.Context(), o, func(engine.Endpoint) { t.Error("up") }, func() { t.Error("down") })
	if err == nil || !strings.Contains(err.Error(), "tooltrail engine install") {
		t.Errorf("got %v", err)
	}
}

func TestAccounts(t *testing.T) {
	s := enginetest.Start(t)
	admin, reader := enginetest.Open(t, s.Admin()), enginetest.Open(t, s.Reader())
	fill(t, admin, 4_000_000)

	t.Run("strangers are refused", func(t *testing.T) {
		for _, user := range []string{"", "default", "admin", "reader"} {
			conn := enginetest.Open(t, &clickhouse.Options{Addr: []string{s.Addr}, Auth: clickhouse.Auth{Username: user}})
			if err := conn.Exec(t.Context(), "SELECT 1"); err == nil {
				t.Errorf("%q got in without a password", user)
			}
		}
		for _, junk := range []string{"", "GET / HTTP/1.0\r\n\r\n", "\x00\xff\xff\xff\xff\x7f"} {
			conn, err := net.Dial("tcp", s.Addr)
			if err != nil {
				t.Fatal(err)
			}
			fmt.Fprint(conn, junk)
			conn.Close()
		}
		number(t, admin, "SELECT toUInt64(sleep(0.2))") // and none of that ended the engine
	})
	t.Run("the reader only reads", func(t *testing.T) {
		const denied, readonly, constrained = "code: 497", "code: 164", "code: 452"
		for query, want := range map[string]string{
			"INSERT INTO tooltrail.t SELECT 1, ''":                                                denied,
			"DROP TABLE tooltrail.t":                                                              denied,
			"ALTER TABLE tooltrail.t DELETE WHERE 1":                                              denied,
			"CREATE TEMPORARY TABLE x (n UInt8)":                                                  denied,
			"SYSTEM STOP LISTEN TCP":                                                              denied,
			"SELECT * FROM file('" + s.Dir + "/users.xml', LineAsString)":                         denied,
			"SELECT file('" + s.Dir + "/users.xml')":                                              "code: 42",
			"SELECT formatRow('Template', 1) SETTINGS format_template_row = 'users.xml'":          constrained,
			"SELECT * FROM url('http://" + s.Addr + "', LineAsString)":                            denied,
			"SELECT * FROM remote('" + s.Addr + "', system.one)":                                  denied,
			"SELECT query FROM system.processes":                                                  denied,
			"SELECT last_error_message FROM system.errors":                                        denied,
			"SELECT command FROM system.mutations":                                                denied,
			"SELECT 1 SETTINGS readonly = 0":                                                      readonly,
			"SELECT 1 SETTINGS max_execution_time = 0":                                            constrained,
			"SELECT 1 SETTINGS max_execution_time = 99999":                                        constrained,
			"SELECT 1 SETTINGS max_memory_usage = 0":                                              constrained,
			"SELECT 1 SETTINGS max_memory_usage_for_user = 0":                                     constrained,
			"SELECT length(groupArray(repeat(s, 100))) FROM tooltrail.t SETTINGS max_threads = 1": "code: 241",
		} {
			if err := reader.Exec(t.Context(), query); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %s", query, err, want)
			}
		}
	})
	t.Run("the engine stays in its folder", func(t *testing.T) {
		if abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION); errno != 0 || abi < 2 {
			t.Skip("this kernel has no Landlock")
		}
		key := filepath.Join(s.Dir, "..", "key")
		if err := os.WriteFile(key, []byte("k"), 0o600); err != nil {
			t.Fatal(err)
		}
		err := admin.Exec(t.Context(), "SELECT * FROM file(?, LineAsString)", key)
		if err == nil || !strings.Contains(err.Error(), "Permission denied") {
			t.Errorf("got %v", err)
		}
	})
	t.Run("large groups and sorts spill", func(t *testing.T) {
		if n := number(t, reader, "SELECT count() FROM (SELECT repeat(s, 5) AS k, max(n) FROM tooltrail.t GROUP BY k)"); n != 4_000_000 {
			t.Errorf("%d groups", n)
		}
		number(t, reader, "SELECT max(length(k) * rowNumberInAllBlocks()) FROM (SELECT repeat(s, 5) AS k FROM tooltrail.t ORDER BY k)")
	})
	t.Run("replaced parts go promptly", func(t *testing.T) {
		run(t, admin, "ALTER TABLE tooltrail.t UPDATE s = '' WHERE 1 SETTINGS mutations_sync = 1")
		eventually(t, "no part is inactive", func() bool {
			return number(t, admin, "SELECT count() FROM system.parts WHERE NOT active") == 0
		})
	})
	t.Run("no password or query is written down", func(t *testing.T) {
		_ = reader.Exec(t.Context(), "SELECT a_telltale_name")
		proc := fmt.Sprintf("/proc/%d/", enginePID(s.Dir))
		files := []string{proc + "cmdline", proc + "environ"}
		_ = filepath.WalkDir(s.Dir, func(path string, d fs.DirEntry, err error) error {
			if err == nil && d.Type().IsRegular() {
				files = append(files, path)
			}
			return nil
		})
		for _, file := range files {
			text, _ := os.ReadFile(file)
			for _, secret := range []string{s.AdminPassword, s.ReaderPassword, "a_telltale_name"} {
				if strings.Contains(string(text), secret) {
					t.Errorf("%s holds %s", file, secret)
				}
			}
		}
		if info, err := os.Stat(s.Dir); err != nil || info.Mode().Perm() != 0o700 {
			t.Errorf("the folder is %v, %v", info, err)
		}
	})
}

func TestOutsideServerTakesAccounts(t *testing.T) {
	s := enginetest.Outside(t)
	fill(t, enginetest.Open(t, s.Admin()), 10)
	s.SetAccounts(enginetest.Account{
		Name: "web", Password: "pw",
		Grants: []string{"GRANT SELECT ON tooltrail.t"}, Filters: map[string]string{"tooltrail.t": "n < 3"},
	})
	options, err := clickhouse.ParseDSN(s.DSNFor("web", "pw"))
	if err != nil {
		t.Fatal(err)
	}
	if n := number(t, enginetest.Open(t, options), "SELECT count() FROM tooltrail.t"); n != 3 {
		t.Errorf("%d rows, want 3", n)
	}
}
