// Package verify times `tooltrail verify`, erasure and backups, on records that came through a real import.
package verify

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/bench/workload"
	"github.com/tooltrail/tooltrail/internal/proof"
	ct "github.com/tooltrail/tooltrail/internal/testenv/collectortest"
	"github.com/tooltrail/tooltrail/internal/testenv/enginetest"
)

var (
	recorded = flag.String("calls", "", "draw calls from this gzipped `file` of {tool_name, tool_input} lines")
	calls    = flag.Int("n", 400_000, "calls in the store, of three records each")
	writes   = flag.Int("writes", 500, "large Writes in the store")
)

func TestMain(m *testing.M) { ct.Main(m) }

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func fill(b *testing.B, s *ct.Setup, lines iter.Seq[[]byte]) {
	cmd, feed := s.Command("import", "-"), (*io.PipeWriter)(nil)
	cmd.Stdin, feed = io.Pipe()
	go func() {
		out := bufio.NewWriter(feed)
		for line := range lines {
			_, _ = out.WriteString(strings.TrimSpace(string(line)) + "\n")
		}
		feed.CloseWithError(out.Flush())
	}()
	timed(b, s, "import", func() { s.Output(cmd); awaitCalls(s) })
}

func ordinary(b *testing.B) iter.Seq[[]byte] {
	g, err := workload.New(1, *recorded)
	must(b, err)
	return g.Events(*calls)
}

func awaitCalls(s *ct.Setup) {
	for status := s.Status(); status.Waiting > 0 || status.LagSeconds > 1 || status.CallsError != ""; status = s.Status() {
		time.Sleep(time.Second / 4)
	}
}

// timed prints how long some work takes, the processor time of all the processes, and the sum of the servers' peaks meanwhile.
func timed(b *testing.B, s *ct.Setup, name string, work func()) {
	use := func() (cpu float64, peakMB int) {
		var children syscall.Rusage
		must(b, syscall.Getrusage(syscall.RUSAGE_CHILDREN, &children))
		cpu = float64(children.Utime.Nano()+children.Stime.Nano()) / 1e9
		if s == nil {
			return cpu, 0
		}
		for _, pid := range []int{s.PID(), s.EnginePID()} {
			used, peak := workload.Use(pid)
			cpu, peakMB = cpu+used.Seconds(), peakMB+peak
			_ = os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0) // starts a new peak
		}
		return cpu, peakMB
	}
	before, _ := use()
	began := time.Now()
	work()
	after, peak := use()
	fmt.Printf("%-12s %8.2f s %8.2f CPU-seconds %5d MB\n", name, time.Since(began).Seconds(), after-before, peak)
}

// best reports the rate of the fastest of three runs, and returns that run's use of resources.
func best(b *testing.B, s *ct.Setup, args ...string) (usage *syscall.Rusage) {
	var perSecond float64
	for range 3 {
		var report proof.Report
		cmd, started := s.Command(append([]string{"verify", "--format", "jsonl"}, args...)...), time.Now()
		must(b, json.Unmarshal([]byte(s.Output(cmd)), &report))
		if report.Records < uint64(3**calls) {
			b.Fatal("verified only", report.Records)
		}
		if rate := float64(report.Records) / time.Since(started).Seconds(); rate > perSecond {
			perSecond, usage = rate, cmd.ProcessState.SysUsage().(*syscall.Rusage)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(perSecond, "records/s")
	return usage
}

func BenchmarkEmbedded(b *testing.B) { upkeep(b, ordinary(b)) }

func BenchmarkLargeWrites(b *testing.B) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	must(b, err)
	files, _ := filepath.Glob(filepath.Join(strings.TrimSpace(string(root)), "src/[d-r]*/*/*.go"))
	var text []byte
	for _, file := range files {
		content, _ := os.ReadFile(file)
		text = append(text, content...)
	}
	random := rand.New(rand.NewPCG(1, 2))
	upkeep(b, func(yield func([]byte) bool) {
		for n := range *writes {
			size := 50_000 + random.IntN(450_000)
			content := strings.ToValidUTF8(string(text[random.IntN(len(text)-size):][:size]), "")
			write := ct.Call{Session: fmt.Sprint("session-", n/100), ID: fmt.Sprint("toolu_", n), Tool: "Write", Input: map[string]string{"file_path": "/srv/a.go", "content": content}}
			if !yield([]byte(write.Post("done"))) {
				return
			}
		}
	}, []string{"calls", "--grep", "q;z"}, []string{"export"}, []string{"sql", "--limit", "0", "--format", "jsonl", "SELECT * FROM calls"})
}

// upkeep times, once each, the commands that need a sealed store, and some more.
func upkeep(b *testing.B, lines iter.Seq[[]byte], more ...[]string) {
	s := ct.Serve(b)
	s.Run("calls")
	fill(b, s, lines)
	session := strings.Fields(s.Run("sql", "--format", "csv", "SELECT session FROM sessions ORDER BY cityHash64(session) LIMIT 1"))[1]
	backup := filepath.Join(b.TempDir(), "backup")
	for _, args := range append(more, [][]string{
		{"verify"}, {"checkpoint"}, {"export", "--evidence", "--session", session},
		{"erase", "--session", session, "--reason", "a benchmark", "--yes"}, {"backup", backup},
	}...) {
		timed(b, s, args[0], func() { must(b, s.Command(args...).Run()) })
	}
	s.Stop()
	timed(b, nil, "start", func() { s.Start(); awaitCalls(s); s.Run("calls") })
	s.Stop()
	timed(b, nil, "restore", func() { ct.New(b).Run("restore", backup) })
	b.ReportMetric(0, "ns/op")
}

func BenchmarkFleet(b *testing.B) {
	dsn := enginetest.Outside(b).DSN()
	s := ct.Serve(b, "clickhouse: {dsn: '"+dsn+"'}")
	fill(b, s, ordinary(b))
	s.Stop()
	usage := best(b, s, "--dsn", dsn)
	b.ReportMetric(float64(usage.Maxrss)*1024/1e6, "client-MB")
	b.ReportMetric(float64(usage.Utime.Nano()+usage.Stime.Nano())/float64(3**calls), "client-cpu-ns/record")
}
