//go:build e2e

// Package upgrade builds the last release from the repository's history, and takes over its stores.
package upgrade

import (
	"fmt"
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
	"github.com/tooltrail/tooltrail/internal/testenv/enginetest"
)

// release is the commit of 0.1.0.
const release = "8c43c18"

func TestMain(m *testing.M) { ct.Main(m) }

type old struct {
	*ct.Setup
	t       *testing.T
	program string
}

func build(t *testing.T) string {
	dir := t.TempDir()
	cmd := exec.Command("bash", "-o", "pipefail", "-ec", `git -C ../.. archive "$0" | tar -xC "$1"; cd "$1"; CGO_ENABLED=0 go build -buildvcs=false -o bin/ ./cmd/...`, release, dir)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return filepath.Join(dir, "bin", "tooltrail")
}

func (o old) command(args ...string) *exec.Cmd {
	cmd := o.Command(args...)
	cmd.Path = o.program
	return cmd
}

func (o old) run(args ...string) string { return o.Output(o.command(args...)) }

func (o old) serve() (stop func()) {
	cmd := o.command("serve")
	if err := cmd.Start(); err != nil {
		o.t.Fatal(err)
	}
	stop = sync.OnceFunc(func() { _ = cmd.Process.Signal(syscall.SIGTERM); _ = cmd.Wait() })
	o.t.Cleanup(stop)
	ct.Eventually(o.t, "the old collector", func() bool { return o.command("sql", "SELECT 1").Run() == nil })
	return stop
}

func (o old) send(payloads []string) {
	cmd := o.command("import", "-")
	cmd.Stdin = strings.NewReader(strings.Join(payloads, "\n"))
	o.Output(cmd)
	o.run("verify")
}

func calls(session string, n int) (payloads []string) {
	for i := range n {
		c := ct.Bash(session, fmt.Sprint(session, i), fmt.Sprint("git push --force origin b", i))
		payloads = append(payloads, [][]string{c.OK(), {c.Pre(), c.Failure("Exit code 2\nno")}, {c.Pre()}}[i%3]...)
	}
	return payloads
}

func TestUpgrade(t *testing.T) {
	program := build(t)
	t.Run("the embedded store, through kills", func(t *testing.T) {
		s := ct.New(t)
		o := old{s, t, program}
		stop := o.serve()
		o.send(slices.Concat(calls("a", 30_000), calls("b", 30), calls("erased", 3)))
		o.run("erase", "--session", "erased", "--reason", "a test", "--yes")
		dir := t.TempDir()
		checkpoint, backup := filepath.Join(dir, "checkpoint"), filepath.Join(dir, "backup")
		if err := os.WriteFile(checkpoint, []byte(o.run("checkpoint")), 0o600); err != nil {
			t.Fatal(err)
		}
		o.run("backup", backup)
		const columns = "time, uid, user, session, tool_use_id, cwd, tool, input, outcome, error, exit_code, rules, programs, seen_by, disputed, erased, seqs"
		ask := []string{"sql", "--format", "csv", "SELECT count(), sum(cityHash64(" + columns + ")) AS sum FROM calls WHERE session != 'new'"}
		want := o.run(ask...)
		stop()

		for round := range 12 {
			s.Start()
			s.Hook(ct.Bash("new", fmt.Sprint(round), "ls").OK()...)
			time.Sleep(time.Duration(round) * 60 * time.Millisecond)
			s.Kill()
		}
		s.Start()
		s.Run("verify", "--checkpoint", checkpoint)
		if got := s.Run(ask...); got != want {
			t.Errorf("got %s, and 0.1.0 gave %s", got, want)
		}
		if got := strings.Count(s.Run("export", "--session", "new", "--outcome", "ok"), "\n"); got != 12 {
			t.Errorf("%d calls were recorded during the upgrade", got)
		}

		restored := ct.New(t)
		restored.Run("restore", backup)
		restored.Start()
		if restored.Run("verify", "--checkpoint", checkpoint); restored.Run(ask...) != want {
			t.Error("0.1.0's backup gives other calls")
		}
	})

	for _, serverFirst := range []bool{true, false} {
		t.Run(fmt.Sprint("a fleet, with the server first: ", serverFirst), func(t *testing.T) {
			server := enginetest.Outside(t)
			s := ct.New(t, "clickhouse: {dsn: '"+server.DSN()+"'}")
			o := old{s, t, program}
			o.run("migrate", "--dsn", server.DSN())
			stop := o.serve()
			o.send(calls("before", 30))
			migrate := []string{"migrate", "--dsn", server.DSN()}
			if serverFirst {
				s.Run(migrate...)
				cmd := o.command("import", "-")
				cmd.Stdin = strings.NewReader(strings.Join(calls("between", 30), "\n"))
				s.Output(cmd)
				ct.Eventually(t, "the old host's rows", func() bool {
					return strings.Contains(s.Run("sql", "--dsn", server.DSN(), "SELECT count() FROM events WHERE session = 'between'"), "60")
				})
				ct.Eventually(t, "word that the old host's calls are left out", func() bool {
					out, _ := s.Command("calls", "--dsn", server.DSN()).CombinedOutput()
					return strings.Contains(string(out), "incomplete")
				})
			}
			stop()
			s.Start()
			if !serverFirst {
				s.Import(calls("between", 30)...)
				s.Run(migrate...)
			}
			s.Settle()
			s.Run("verify")
			if got := strings.Count(s.Run("export", "--dsn", server.DSN()), "\n"); got != 60 {
				t.Errorf("got %d calls", got)
			}
		})
	}
}
