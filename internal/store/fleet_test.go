package store_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/record"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/store"
)

func TestShardsAnswerAsOneServerDoes(t *testing.T) {
	var answers [2][]string
	questions := []history.Question{
		{Topic: history.OfCalls}, {Topic: history.OfCalls, Filter: history.Filter{Grep: []string{"git push"}, Until: noon.Add(3 * time.Minute)}},
		{Topic: history.OfCalls, Filter: history.Filter{File: []string{"*.go"}, Session: []string{"s"}}, Page: history.Page{Limit: 2}},
		{Topic: history.OfCounts, Groupings: []history.Grouping{{"host", "file"}, {"hour"}}}, {Topic: history.OfCoverage}, {Topic: history.OfSessions},
		{Topic: history.OfTimeline, Filter: history.Filter{Session: []string{"s3"}}}, {Topic: history.OfSecrets}, {Topic: history.OfRecords},
		{Topic: history.OfSQL, Text: "SELECT outcome, count() FROM calls GROUP BY 1 ORDER BY 1"}, {Topic: history.OfSQL, Text: "SELECT sum(calls) FROM sessions"},
	}
	for i := range answers {
		r := newCluster(t, i+1)
		for n := range 6 {
			session := fmt.Sprint("s", n)
			records := []record.Record{
				{Route: record.RouteCollector, Event: record.Event{Kind: record.Start}},
				with(said(session, record.PreToolUse, "", `{"command":"git push"}`), func(e *record.Record) { e.FilesRead, e.Secrets = []string{"/a.go"}, []string{"token:12"} }),
				said(session, record.Interrupt, "denied", ""),
				with(said(session, record.TranscriptResult, "ok", "{}"), func(e *record.Record) { e.ToolUseID = "dark" }),
			}
			r.add(fmt.Sprint("host", n), each(records, func(e record.Record) record.Record { e.Time = noon.Add(time.Duration(n) * time.Minute); return e })...)
		}
		for _, q := range questions {
			var rows strings.Builder
			if _, err := r.Ask(t.Context(), q, func(row []byte) error { rows.Write(row); return nil }); err != nil || rows.Len() == 0 {
				asked, _ := json.Marshal(q)
				t.Errorf("%d shards, %s: %v", i+1, asked, err)
			}
			answers[i] = append(answers[i], rows.String())
		}
		for _, table := range []string{"events", "calls"} {
			if got, err := sqlText(t.Context(), r.as(store.Reader{Host: "host2"}), "SELECT DISTINCT host FROM "+table); got != `["host2"]` {
				t.Errorf("%d shards: a host's SQL saw %s in %s: %v", i+1, got, table, err)
			}
		}
	}
	for i, q := range questions {
		if answers[0][i] != answers[1][i] {
			t.Errorf("%s:\none server: %s\ntwo shards: %s", q.Topic, answers[0][i], answers[1][i])
		}
	}
}
