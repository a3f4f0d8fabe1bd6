package pipeline

import (
	"context"
	"encoding/binary"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/tooltrail/tooltrail/internal/analysis/describe"
	"github.com/tooltrail/tooltrail/internal/analysis/rules"
	"github.com/tooltrail/tooltrail/internal/capture/wire"
	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/record"
	ct "github.com/tooltrail/tooltrail/internal/testenv/collectortest"
	"github.com/tooltrail/tooltrail/internal/testenv/enginetest"
	"github.com/tooltrail/tooltrail/internal/testenv/journaltest"

	"github.com/tooltrail/tooltrail/internal/client/claude"
)

// The peer redacts with 14 case-sensitive patterns, the fastest way it redacts at all.
const otelConfig = `
receivers:
  file_log: {include: [%q], start_at: beginning}
processors:
  batch: {send_batch_size: 10000, timeout: 1s}
  redaction:
    allow_all_keys: true
    summary: silent
    blocked_values: ['AKIA[0-9A-Z]{16}', 'gh[pousr]_[A-Za-z0-9]{36}', 'github_pat_[A-Za-z0-9_]{82}', 'glpat-[A-Za-z0-9_-]{20}',
      'xox[baprs]-[A-Za-z0-9-]{10,}', 'sk-ant-[A-Za-z0-9_-]{20,}', 'sk-[A-Za-z0-9]{32,}', '[sr]k_live_[A-Za-z0-9]{24,}',
      'AIza[0-9A-Za-z_-]{35}', 'npm_[A-Za-z0-9]{36}', 'SG\.[A-Za-z0-9_-]{22}\.[A-Za-z0-9_-]{43}',
      'eyJ[A-Za-z0-9_-]+\.eyJ[A-Za-z0-9_-]+\.[A-Za-z0-9_-]+', '-----BEGIN [A-Z ]*PRIVATE KEY-----', '://[^/\s:@"]+:[^/\s@"]+@']
exporters:
  clickhouse: {endpoint: "tcp://%s", username: %q, password: %q, database: peer, timeout: 2m}
service:
  telemetry: {metrics: {level: none}}
  pipelines:
    logs: {receivers: [file_log], processors: [redaction, batch], exporters: [clickhouse]}
`

func number(conn clickhouse.Conn, query string) (n uint64, err error) {
	err = conn.QueryRow(context.Background(), query).Scan(&n)
	return n, err
}

// stored returns the bytes of a table with its indexes, once it is merged.
func stored(b *testing.B, conn clickhouse.Conn, database, table string) float64 {
	must(b, conn.Exec(context.Background(), "OPTIMIZE TABLE "+database+"."+table+" FINAL"))
	size, err := number(conn, "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = '"+database+"' AND table = '"+table+"'")
	must(b, err)
	return float64(size)
}

// derived returns once the table of calls has caught up.
func derived(b *testing.B, s *ct.Setup) {
	ct.Eventually(b, "the table of calls", func() bool {
		out, err := s.Command("calls", "-n", "1").CombinedOutput()
		return err == nil && !strings.Contains(string(out), "the store is")
	})
}

// Both collectors write the same file into the same ClickHouse. Its own time counts for neither.
func BenchmarkImport(b *testing.B) {
	dir, n := b.TempDir(), *events/3*3
	file := filepath.Join(dir, "events.jsonl")
	size, err := generator(b).Write(file, n/3)
	must(b, err)
	server := enginetest.Outside(b)
	conn := enginetest.Open(b, server.Admin())

	journaltest.Start(b)
	s := ct.Serve(b, "clickhouse:", "  dsn: "+server.DSN())
	s.Settle()
	started, before := time.Now(), cpu(b, s.PID())
	importer := s.Command("import", file)
	s.Output(importer)
	for s.Status().Waiting > 0 {
		time.Sleep(50 * time.Millisecond)
	}
	derived(b, s)
	wall, used := time.Since(started), cpu(b, s.PID())-before
	arrived(b, s, n)
	ours := map[string]float64{
		"B/payload": float64(size) / float64(n), "events/cpu-s": float64(n) / used.Seconds(), "events/s": float64(n) / wall.Seconds(), "MB": float64(s.PeakMemory()) / 1e6,
		"with-importer/cpu-s": float64(n) / (used + importer.ProcessState.UserTime() + importer.ProcessState.SystemTime()).Seconds(),
		"tree+index-B/event":  lasting(s) / float64(n),
	}
	for _, table := range []string{"events", "call_rows", "session_rows"} {
		ours[table+"-B/event"] = stored(b, conn, "tooltrail", table) / float64(n)
		ours["B/event"] += ours[table+"-B/event"]
	}
	s.Stop()

	otelFile := filepath.Join(dir, "otel.yaml")
	must(b, os.WriteFile(otelFile, fmt.Appendf(nil, otelConfig, file, server.Addr, server.AdminUser, server.AdminPassword), 0o600))
	otel := exec.Command(peer(b, "otel"), "--config", otelFile)
	var complaints strings.Builder
	otel.Stderr = &complaints
	background(b, otel)
	for deadline := time.Now().Add(10*time.Second + time.Duration(n)*200*time.Microsecond); ; time.Sleep(200 * time.Millisecond) {
		if got, _ := number(conn, "SELECT count() FROM peer.otel_logs"); got == uint64(n) {
			break
		} else if got > uint64(n) || time.Now().After(deadline) {
			_, _ = otel.Process.Kill(), otel.Wait()
			b.Fatalf("the peer stored %d of %d events: %s", got, n, &complaints)
		}
	}
	ours["otel-events/cpu-s"] = float64(n) / cpu(b, otel.Process.Pid).Seconds()
	ours["otel-B/event"] = stored(b, conn, "peer", "otel_logs") / float64(n)
	ours["x-otel"], ours["disk/otel"] = ours["events/cpu-s"]/ours["otel-events/cpu-s"], ours["B/event"]/ours["otel-B/event"]
	ours["rules-%"] = 100 * rulesCost(b).Seconds() * float64(n/3) / used.Seconds()
	report(b, ours)
}

// rulesCost returns the time to match the built-in rules against a call, which the collector does once for its three events.
func rulesCost(b *testing.B) time.Duration {
	set, err := rules.Load(config.Rules{}, filepath.Join(b.TempDir(), "config.yaml"))
	must(b, err)
	parser := claude.Parser{MaxInput: 1 << 20, MaxDepth: 256}
	var total, calls time.Duration
	for payload := range generator(b).Events(20_000) {
		if events, _ := parser.Parse(payload, nil, 0); events[0].Kind == record.PreToolUse {
			facts, started := describe.Call(&events[0]), time.Now()
			set.Match(&events[0], facts)
			total, calls = total+time.Since(started), calls+1
		}
	}
	return total / calls
}

// lasting returns the size of the ledger's files that outlive its segments.
func lasting(s *ct.Setup) (size float64) {
	_ = filepath.WalkDir(filepath.Join(s.State, "ledger"), func(path string, entry fs.DirEntry, _ error) error {
		if info, err := entry.Info(); err == nil && !entry.IsDir() && !strings.HasSuffix(path, ".seg") {
			size += float64(info.Size())
		}
		return nil
	})
	return size
}

// 64 clients make one connection for each event.
func BenchmarkClients(b *testing.B) {
	payloads := slices.Collect(generator(b).Events(40_000))
	load := func(socket string, exchange func(*net.UnixConn, []byte) error) float64 {
		started := time.Now()
		var clients sync.WaitGroup
		for first := range 64 {
			clients.Go(func() {
				for i := first; i < len(payloads) && !b.Failed(); i += 64 {
					conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
					if err == nil {
						err = exchange(conn, payloads[i])
						conn.Close()
					}
					if err != nil {
						b.Error(err)
					}
				}
			})
		}
		clients.Wait()
		return float64(len(payloads)) / time.Since(started).Seconds()
	}
	bare := load(bareServer(b), func(conn *net.UnixConn, payload []byte) (err error) {
		if _, err = conn.Write(payload); err == nil && conn.CloseWrite() == nil {
			_, err = conn.Read(make([]byte, 1))
		}
		return err
	})
	journaltest.Start(b)
	s := ct.Serve(b)
	s.Settle()
	before := cpu(b, s.PID())
	ours := load(s.EventSocket(), func(conn *net.UnixConn, payload []byte) error {
		h := wire.Header{Type: wire.Hook, UnixMS: time.Now().UnixMilli(), Length: uint32(len(payload))}
		binary.BigEndian.PutUint64(h.ID[:], uint64(h.UnixMS/60_000)<<16)
		binary.BigEndian.PutUint64(h.ID[8:], rand.Uint64())
		if _, err := (&net.Buffers{h.Append(nil), payload}).WriteTo(conn); err != nil {
			return err
		}
		ack, err := wire.ReadAck(conn)
		if err == nil && !ack.Stored {
			err = fmt.Errorf("refused: %s", ack.Text)
		}
		return err
	})
	arrived(b, s, len(payloads))
	report(b, map[string]float64{
		"events/s": ours, "bare-events/s": bare, "share-of-bare": ours / bare, "MB": float64(s.PeakMemory()) / 1e6,
		"cpu-µs/event": float64((cpu(b, s.PID()) - before).Microseconds()) / float64(len(payloads)),
	})
}

// A backlog builds up in the ledger while ClickHouse is away, and then drains.
func BenchmarkBacklog(b *testing.B) {
	file := filepath.Join(b.TempDir(), "events.jsonl")
	_, err := generator(b).Write(file, 333_334)
	must(b, err)
	server := enginetest.Outside(b)
	server.Stop()
	s := ct.Serve(b, "clickhouse:", "  dsn: "+server.DSN())
	s.Run("import", file)
	server.Restart()
	started := time.Now()
	for s.Status().Waiting > 0 {
		time.Sleep(100 * time.Millisecond)
	}
	took := time.Since(started)
	arrived(b, s, 1_000_002)
	report(b, map[string]float64{"drain-s": took.Seconds(), "MB": float64(s.PeakMemory()) / 1e6})
}
