package store_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/store"
)

// A filter on tools, even one that holds for all, keeps a question from the totals.
func TestTotalsGiveWhatTheRowsDo(t *testing.T) {
	r, random := newRig(t), rand.New(rand.NewPCG(1, 5))
	start := time.Now().Add(-80 * 24 * time.Hour).Truncate(time.Hour)
	var calls []record.Record
	for block := range 12 {
		var records []record.Record
		for range 300 {
			kind := []string{record.PreToolUse, record.PreToolUse, record.TranscriptUse}[random.IntN(3)]
			c := said(fmt.Sprint("s", block/2, random.IntN(2)), kind, "", "{}")
			c.Time = start.Add(time.Duration(block)*6*24*time.Hour + time.Duration(random.Int64N(7*24*3600e3))*time.Millisecond)
			c.ToolUseID, c.UID = fmt.Sprint("c", len(calls)), 1000+random.Uint32N(2)
			c.User, c.Tool, c.Programs = fmt.Sprint("u", c.UID), []string{"Bash", "Read"}[random.IntN(2)], []string{"git", "make", "ls"}[random.IntN(4):]
			if random.IntN(9) == 0 {
				c.Rules, c.Severities, c.Remotes = []string{"a", "b"}, []string{"high", "high"}, []string{"example.org"}
			}
			c.Received = noon.Add(-time.Duration(block%2) * time.Hour)
			records, calls = append(records, c), append(calls, c)
		}
		host := []string{"a", "b"}[block%2]
		r.add(host, records...)
		r.next[host] += 1 << 16
	}
	r.must(r.conn.Exec(t.Context(), "OPTIMIZE TABLE call_rows FINAL"))
	r.must(r.conn.Exec(t.Context(), "SYSTEM STOP MERGES call_rows"))
	for _, c := range calls[600:610] { // so that one block has some rows twice
		r.add("a", with(c, func(c *record.Record) { c.Kind, c.Outcome, c.Route = record.PostToolUse, record.OK, record.RouteSocket }))
	}
	groupings := []history.Grouping{{}, {"tool", "user"}, {"host"}, {"program"}, {"severity"}, {"rule", "user"}, {"remote"}, {"mcp"},
		{"coverage"}, {"session"}, {"hour"}, {"day", "user"}, {"week"}, {"month", "tool"}}
	uid := uint32(1001)
	for zone, f := range map[string]history.Filter{
		"Europe/Berlin": {}, "UTC": {Since: start.Add(500 * time.Hour), Until: start.Add(1500 * time.Hour)}, "Asia/Kathmandu": {User: []string{"u1001"}},
	} {
		for _, reader := range []store.Reader{{}, {UID: &uid, Host: "a"}} {
			for _, q := range []history.Question{{Topic: history.OfCounts, Groupings: groupings, Zone: zone}, {Topic: history.OfCoverage}} {
				var answers [2][]string
				for i, tool := range [][]string{nil, {"*"}} {
					q.Filter = f
					q.Filter.Tool = tool
					_, err := r.as(reader).Ask(t.Context(), q, func(row []byte) error { answers[i] = append(answers[i], string(row)); return nil })
					r.must(err)
					slices.Sort(answers[i])
				}
				if !slices.Equal(answers[0], answers[1]) {
					t.Fatalf("%+v by %+v:\n%.2000s\nand from the rows\n%.2000s", q, reader, fmt.Sprint(answers[0]), fmt.Sprint(answers[1]))
				}
			}
		}
	}
	selected := func() (rows uint64) {
		r.must(r.conn.QueryRow(t.Context(), "SELECT value FROM system.events WHERE event = 'SelectedRows'").Scan(&rows))
		return rows
	}
	r.must(r.conn.Exec(t.Context(), "SYSTEM START MERGES call_rows"))
	r.must(r.conn.Exec(t.Context(), "OPTIMIZE TABLE call_rows FINAL"))
	for _, g := range []history.Grouping{{"tool"}, {"program"}, {"rule"}} {
		before := selected()
		_, _, err := r.Counts(t.Context(), history.Filter{}, 0, g)
		if r.must(err); selected()-before > 2*uint64(len(calls)) { // without the totals, each is read four times
			t.Errorf("a count by %v read %d rows", g, selected()-before)
		}
	}
}
