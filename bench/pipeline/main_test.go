// Package pipeline times the hook and the collector beside their peers. Each
// benchmark does a fixed job once, checks that every event arrived, and reports
// both sides and their ratio.
package pipeline

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/bench/workload"
	ct "github.com/tooltrail/tooltrail/internal/testenv/collectortest"
)

var (
	recorded = flag.String("calls", "", "draw calls from this gzipped `file` of {tool_name, tool_input} lines")
	seed     = flag.Uint64("seed", 1, "of the workload")
	events   = flag.Int("events", 300_000, "in the bulk import")
)

func TestMain(m *testing.M) { ct.Main(m) }

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func generator(b *testing.B) *workload.Generator {
	g, err := workload.New(*seed, *recorded)
	must(b, err)
	return g
}

// peer builds a peer as tooltrail itself is built.
func peer(b *testing.B, name string) string {
	path := filepath.Join(b.TempDir(), name)
	cmd := exec.Command("go", "build", "-ldflags=-s -w", "-o", path, "../peers/"+name)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	return path
}

func background(b *testing.B, cmd *exec.Cmd) {
	must(b, cmd.Start())
	b.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
}

// bareServer starts the server that only fsyncs and acks, and returns its socket.
func bareServer(b *testing.B) string {
	dir := b.TempDir()
	socket := filepath.Join(dir, "sock")
	background(b, exec.Command(peer(b, "bare"), socket, filepath.Join(dir, "data")))
	ct.Eventually(b, "the bare server", func() bool { _, err := os.Stat(filepath.Join(dir, "data")); return err == nil })
	return socket
}

// cpu returns the processor time that a live process has used itself.
func cpu(b *testing.B, pid int) time.Duration {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	must(b, err)
	var user, system int64
	_, err = fmt.Sscan(strings.Join(strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')'):]))[12:14], " "), &user, &system)
	must(b, err)
	return time.Duration(user+system) * 10 * time.Millisecond
}

// arrived checks that the store has n events from senders.
func arrived(b *testing.B, s *ct.Setup, n int) {
	b.Helper()
	ct.Eventually(b, fmt.Sprint(n, " events"), func() bool {
		return s.Run("sql", "--format", "csv", "SELECT count() AS n FROM events WHERE route != 'collector'") == fmt.Sprintf("n\n%d\n", n)
	})
}

// report gives a benchmark's figures, in place of a time for each operation.
func report(b *testing.B, figures map[string]float64) {
	b.ReportMetric(0, "ns/op")
	for unit, value := range figures {
		b.ReportMetric(value, unit)
	}
}
