package clickhouse_test

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/testenv/collectortest"
	"github.com/tooltrail/tooltrail/internal/testenv/enginetest"

	"github.com/tooltrail/tooltrail/internal/store"

	"github.com/tooltrail/tooltrail/internal/derive"
)

func reach(t testing.TB, dsn string) (store.Target, *store.DB) {
	t.Helper()
	target, err := store.Outside(config.ClickHouse{DSN: dsn})
	if err != nil {
		t.Fatal(err)
	}
	conn, _ := target.Open()
	t.Cleanup(func() { conn.Close() })
	return target, conn
}

func batchOf(host string, from, to uint64) (frames []ledger.Frame) {
	for seq := from; seq < to; seq++ {
		r := &record.Record{Host: host, Received: time.Now(), Time: time.Now()}
		r.Kind, r.ToolUseID, r.Input, r.Programs = record.PostToolUse, fmt.Sprint(seq), []byte(`{"command":"é"}`), []string{"ls"}
		frames = append(frames, ledger.Frame{Seq: seq, Leaf: [32]byte{byte(seq)}, Body: ledger.Seal(r, nil).Body})
	}
	return frames
}

func answer(t *testing.T, conn *store.DB, query string) (text string) {
	t.Helper()
	if err := conn.QueryRow(t.Context(), "SELECT toString(("+query+"))").Scan(&text); err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	return text
}

func TestHostsKeepToTheirOwnRows(t *testing.T) {
	for shards, layout := range map[int]store.Layout{1: {}, 2: {Shards: enginetest.ClusterName}} {
		t.Run(fmt.Sprint(shards, " shards"), func(t *testing.T) {
			ctx, servers, roles := t.Context(), enginetest.Cluster(t, shards), layout.FleetRoles(store.Database)
			accounts := []enginetest.Account{
				collectortest.Account(store.HostAccountPrefix+"a", roles[0]),
				collectortest.Account(store.HostAccountPrefix+"b", roles[0]),
				collectortest.Account("auditor", roles[1]),
			}
			for _, s := range servers {
				admin, _ := reach(t, s.DSN())
				for range 2 {
					if err := admin.Lay(ctx, layout); err != nil {
						t.Fatal(err)
					}
				}
				if err := admin.Lay(ctx, store.Layout{Replicated: true}); err == nil || !strings.Contains(err.Error(), "another layout") {
					t.Errorf("another layout gave %v", err)
				}
				s.SetAccounts(accounts...)
			}
			var conns []*store.DB
			for _, account := range accounts {
				target, conn := reach(t, servers[0].DSNFor(account.Name, account.Password))
				if conns = append(conns, conn); target.Migrate(ctx) != nil {
					t.Fatalf("%s finds the schema out of date: %v", account.Name, target.Migrate(ctx))
				}
			}
			a, auditor := conns[0], conns[2]
			for i := range 16 {
				log, host := fmt.Sprint("log", i), "ab"[i%2:][:1]
				for _, conn := range []*store.DB{conns[i%2], conns[i%2]} { // the second is a retry
					if err := conn.Insert(ctx, log, batchOf(host, 0, 10), log); err != nil {
						t.Fatal(err)
					}
				}
				if err := a.Insert(ctx, log, batchOf("b", 10, 11), "forged"); err == nil || !strings.Contains(err.Error(), "own_host") {
					t.Errorf("writing as another host gave %v", err)
				}
			}
			for _, table := range []string{"events", roles[0].Tables[0], "merge('tooltrail', '^events$')"} {
				if got := answer(t, a, "SELECT groupUniqArray(host) FROM "+table); got != "['a']" {
					t.Errorf("in %s, a sees the hosts %s", table, got)
				}
			}
			if got := answer(t, auditor, "SELECT count(), uniqExact(log, seq) FROM events"); got != "(160,160)" {
				t.Errorf("the auditor counts %s", got)
			}
			if got := answer(t, auditor, "SELECT uniqExact(shardNum()), uniqExact(log, shardNum()) FROM events"); got != fmt.Sprintf("(%d,16)", shards) {
				t.Errorf("shards in use, and logs by shard: %s", got)
			}
			for _, change := range []string{"ALTER TABLE %s UPDATE input = '' WHERE 1", "DELETE FROM %s WHERE 1", "TRUNCATE %s", "ALTER TABLE %s DROP CONSTRAINT own_host"} {
				for _, conn := range []*store.DB{a, auditor} {
					if err := conn.Exec(ctx, fmt.Sprintf(change, roles[0].Tables[0])); err == nil || !strings.Contains(err.Error(), "code: 497") {
						t.Errorf("%s gave %v", change, err)
					}
				}
			}
		})
	}
}

// The engine has no Keeper and no store for roles, so these forms can only be parsed.
func TestEveryLayoutParses(t *testing.T) {
	conn := enginetest.Open(t, enginetest.Start(t).Admin())
	layout := store.Layout{Shards: "it's {cluster}", OnCluster: "100%", Replicated: true, Roles: true}
	statements, err := layout.Statements("audit")
	if err != nil {
		t.Fatal(err)
	}
	for _, statement := range statements {
		if got := answer(t, &store.DB{Conn: conn}, fmt.Sprintf("SELECT formatQuery(unhex('%x'))", statement)); !strings.Contains(got, "ON CLUSTER `100%`") {
			t.Errorf("not for the whole cluster: %s", got)
		}
	}
	if all := strings.Join(statements, "\n"); strings.Contains(all, "= MergeTree") || strings.Contains(all, "non_replicated") {
		t.Errorf("something is not replicated in\n%s", all)
	}
	if _, err := layout.Statements("a; DROP"); err == nil {
		t.Error("took a name that needs quotes")
	}
}

func TestCopyFillsHoles(t *testing.T) {
	ctx, server := t.Context(), enginetest.Outside(t)
	source, from := reach(t, server.DSN()+"/embedded")
	target, to := reach(t, server.DSN()+"/server")
	frames := batchOf("a", 0, 20_000)
	for _, err := range []error{
		source.Migrate(ctx), target.Migrate(ctx),
		from.Insert(ctx, "one", frames, "1"), from.Insert(ctx, "two", frames[:5], "2"),
		to.Insert(ctx, "one", frames[16_000:17_000], "3"),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, want := range []int64{19_005, 0} {
		if copied, err := store.Copy(ctx, source, target, func(_, _ int64) {}, func(store.Derived, record.Range) error { return nil }); copied != want || err != nil {
			t.Fatalf("copied %d, want %d: %v", copied, want, err)
		}
	}
	const digest = "SELECT count(), sum(cityHash64(*)) FROM events"
	if got, want := answer(t, to, digest), answer(t, from, digest); got != want {
		t.Errorf("the server has %s, and the source %s", got, want)
	}
	if err := to.Exec(ctx, "ALTER TABLE events UPDATE leaf_check = leaf_check + 1 WHERE seq = 7 SETTINGS mutations_sync = 1"); err != nil {
		t.Fatal(err)
	}
	if _, err := store.Copy(ctx, source, target, func(_, _ int64) {}, func(store.Derived, record.Range) error { return nil }); err == nil || !strings.Contains(err.Error(), "differ") {
		t.Errorf("another history gave %v", err)
	}
}

// The engine has no TLS port, so a proxy stands before it.
func TestTLSAndSeveralAddresses(t *testing.T) {
	server, certified := enginetest.Outside(t), httptest.NewTLSServer(nil)
	certified.Close() // its certificate is wanted, and its address as one that is down
	proxy, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: certified.TLS.Certificates})
	if err != nil {
		t.Fatal(err)
	}
	defer proxy.Close()
	go func() {
		for client, err := proxy.Accept(); err == nil; client, err = proxy.Accept() {
			if plain, err := net.Dial("tcp", server.Addr); err == nil {
				go func() { _, _ = io.Copy(plain, client); plain.Close() }()
				go func() { _, _ = io.Copy(client, plain); client.Close() }()
			}
		}
	}()
	dir := t.TempDir()
	_ = os.WriteFile(dir+"/ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certified.Certificate().Raw}), 0o600)
	_ = os.WriteFile(dir+"/password", []byte(server.AdminPassword+"\r\n"), 0o600)
	for caFile, want := range map[string]string{"": "certificate", dir + "/ca.pem": "<nil>"} {
		target, err := store.Outside(config.ClickHouse{
			DSN:          fmt.Sprintf("clickhouse://admin@%s,%s?secure=true", certified.Listener.Addr(), proxy.Addr()),
			PasswordFile: dir + "/password", CAFile: caFile,
		})
		if err == nil {
			err = target.Migrate(t.Context())
		}
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("with the CA file %q: got %v, want %s", caFile, err, want)
		}
	}
}

// BenchmarkFleet gives one server what 1,000 hosts send it: for each call of an agent, a
// look for the log's end and a batch of three events. The server's time includes merges.
func BenchmarkFleet(b *testing.B) {
	const hosts = 1000
	ctx, server := b.Context(), enginetest.Outside(b)
	target, conn := reach(b, server.DSN())
	if err := target.Lay(ctx, store.Layout{}); err != nil {
		b.Fatal(err)
	}
	before, sent := server.CPU(), uint64(0)
	for ; b.Loop(); sent++ {
		log, next := fmt.Sprint("log", sent%hosts), sent/hosts*3
		err := conn.Exec(ctx, "SELECT seq, leaf_check FROM events WHERE log = ? ORDER BY log DESC, seq DESC LIMIT 1", log)
		if err == nil {
			err = conn.Insert(ctx, log, batchOf(log, next, next+3), fmt.Sprint(sent))
		}
		if err == nil {
			err = derive.CatchUp(ctx, store.Derived{DB: conn, Log: log}, next+3, nil)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric((server.CPU()-before).Seconds()*1000/float64(sent), "server-cpu-ms/batch")
}
