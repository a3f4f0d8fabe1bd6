// Package verify times `tooltrail verify`, and erasure, backups and the report, on records that came through a real import.
package verify

import (
	"bufio"
	"flag"
	"fmt"
	"io"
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
)

func TestMain(m *testing.M) { ct.Main(m) }

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func fill(b *testing.B, s *ct.Setup) {
	g, err := workload.New(1, *recorded)
	must(b, err)
	cmd, feed := s.Command("import", "-"), (*io.PipeWriter)(nil)
	cmd.Stdin, feed = io.Pipe()
	go func() {
		out := bufio.NewWriter(feed)
		for line := range g.Events(*calls) {
			_, _ = out.WriteString(strings.TrimSpace(string(line)) + "\n")
		}
		feed.CloseWithError(out.Flush())
	}()
	s.Output(cmd)
	s.Run("verify") // it waits for all the tables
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

func BenchmarkEmbedded(b *testing.B) {
	s := ct.Serve(b)
	fill(b, s)
	s.Stop() // so that the peak is that of verifying
	s.Start()
	best(b, s)
	b.ReportMetric(float64(s.PeakMemory())/1e6, "collector-MB")
	upkeep(b, s)
}

// upkeep times, once each, the other commands that need a sealed store.
func upkeep(b *testing.B, s *ct.Setup) {
	timed := func(name string, in *ct.Setup, args ...string) {
		started := time.Now()
		in.Run(args...)
		b.ReportMetric(time.Since(started).Seconds(), name+"-s")
	}
	session := strings.Fields(s.Run("sql", "--format", "csv", fmt.Sprint("SELECT session FROM events WHERE session != '' AND seq > ", *calls, " LIMIT 1")))[1]
	backup := filepath.Join(b.TempDir(), "backup")
	timed("checkpoint", s, "checkpoint")
	timed("evidence", s, "export", "--evidence", "--session", session)
	timed("report", s, "report")
	timed("erase", s, "erase", "--session", session, "--reason", "a benchmark", "--yes")
	timed("backup", s, "backup", backup)
	timed("rebuild", s, "verify", "--rebuild")
	b.ReportMetric(float64(s.PeakMemory())/1e6, "upkeep-MB")
	s.Stop()
	timed("restore", ct.New(b), "restore", backup)
}

func BenchmarkFleet(b *testing.B) {
	dsn := enginetest.Outside(b).DSN()
	s := ct.Serve(b, "clickhouse: {dsn: '"+dsn+"'}")
	fill(b, s)
	s.Stop()
	usage := best(b, s, "--dsn", dsn)
	b.ReportMetric(float64(usage.Maxrss)*1024/1e6, "client-MB")
	b.ReportMetric(float64(usage.Utime.Nano()+usage.Stime.Nano())/float64(3**calls), "client-cpu-ns/record")
}
