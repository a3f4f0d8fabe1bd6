package proof_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	ct "github.com/tooltrail/tooltrail/internal/testenv/collectortest"
	"github.com/tooltrail/tooltrail/internal/testenv/enginetest"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/derive"
	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/proof"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/store"
)

func TestMain(m *testing.M) { ct.Main(m) }

// A world is a collector on an outside server, which the test can tamper with.
type world struct {
	*ct.Setup
	t    *testing.T
	conn *store.DB
	dsn  string
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, dsn: enginetest.Outside(t).DSN()}
	w.Setup = ct.Serve(t, "host: one", "clickhouse: {dsn: '"+w.dsn+"'}")
	w.Settle()
	target, err := store.Outside(config.ClickHouse{DSN: w.dsn})
	w.must(err)
	w.conn, err = target.Open()
	w.must(err)
	t.Cleanup(func() { w.conn.Close() })
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) exec(statements ...string) {
	w.t.Helper()
	for _, s := range statements {
		w.must(w.conn.Exec(w.t.Context(), s))
	}
}

func calls(session string, n int) (payloads []string) {
	for i := range n {
		payloads = append(payloads, ct.Bash(session, fmt.Sprint(session, i), fmt.Sprint("make step-", i)).Post("done"))
	}
	return payloads
}

// fill replaces the table's rows by those of a query.
func (w *world) fill(query string) {
	w.t.Helper()
	w.exec("TRUNCATE TABLE events", "INSERT INTO events SETTINGS insert_deduplicate = 0 "+query)
}

func (w *world) rows(where string) (records []record.Record) {
	var seqs []uint64
	var log string
	w.must(w.conn.QueryRow(w.t.Context(), "SELECT groupArray(seq), any(log) FROM events WHERE "+where).Scan(&seqs, &log))
	w.must(w.conn.Records(w.t.Context(), log, record.Is("seq", seqs...), func(r *record.Stored) error {
		var copied record.Record
		copied.Log, copied.Seq = r.Log, r.Seq
		err := copied.Decode(r.Draft(nil).Body)
		records = append(records, copied)
		return err
	}))
	return records
}

// forge stores a record with a leaf_check that fits it.
func (w *world) forge(r record.Record) {
	frame := ledger.Frame{Seq: r.Seq, Leaf: r.Leaf(), Body: r.Draft(nil).Body}
	w.must(w.conn.Insert(w.t.Context(), r.Log, []ledger.Frame{frame}, fmt.Sprint(time.Now())))
}

func (w *world) fleet(request proof.Request) *proof.Report {
	w.t.Helper()
	report, err := derive.Verify(w.t.Context(), w.conn, proof.Options{Request: request})
	w.must(err)
	return report
}

func (w *world) local(request proof.Request) *proof.Report {
	w.t.Helper()
	client := api.NewClient(w.Places)
	defer client.Close()
	report, err := client.Verify(w.t.Context(), api.VerifyRequest{Request: request}, nil)
	w.must(err)
	return report
}

func passes(t *testing.T, what string, r *proof.Report) {
	t.Helper()
	if !r.OK {
		t.Errorf("%s: a false alarm: %v", what, r.Problems)
	}
}

// finds requires a problem of a kind that covers seq, or any of that kind if seq is negative.
func finds(t *testing.T, what string, r *proof.Report, kind string, seq int) {
	t.Helper()
	if r.OK || !slices.ContainsFunc(r.Problems, func(p proof.Problem) bool {
		return p.Kind == kind && (seq < 0 || p.From <= uint64(seq) && uint64(seq) < p.To)
	}) {
		t.Errorf("%s: want %s at %d, got %v", what, kind, seq, r.Problems)
	}
}
