package history

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/event"
)

func TestShardsAnswerAsOneServerDoes(t *testing.T) {
	var answers [2][]string
	questions := []Question{
		{Topic: topicCalls}, {Topic: topicCalls, Filter: Filter{Grep: []string{"git push"}, Until: noon.Add(3 * time.Minute)}},
		{Topic: topicCalls, Filter: Filter{File: []string{"*.go"}, Session: []string{"s"}}, Page: Page{Limit: 2}},
		{Topic: topicCounts, Groupings: []Grouping{{"host", "file"}, {"hour"}}}, {Topic: topicCoverage}, {Topic: topicSessions},
		{Topic: topicTimeline, Filter: Filter{Session: []string{"s3"}}}, {Topic: topicSecrets}, {Topic: topicRecords},
		{Topic: topicSQL, Text: "SELECT outcome, count() FROM calls GROUP BY 1 ORDER BY 1"}, {Topic: topicSQL, Text: "SELECT sum(calls) FROM sessions"},
	}
	for i := range answers {
		r := newCluster(t, i+1)
		for n := range 6 {
			session := fmt.Sprint("s", n)
			records := []event.Record{
				{Route: event.RouteCollector, Event: event.Event{Kind: event.Start}},
				with(said(session, event.PreToolUse, "", `{"command":"git push"}`), func(e *event.Record) { e.FilesRead, e.Secrets = []string{"/a.go"}, []string{"token:12"} }),
				said(session, event.Interrupt, "denied", ""),
				with(said(session, event.TranscriptResult, "ok", "{}"), func(e *event.Record) { e.ToolUseID = "dark" }),
			}
			r.add(fmt.Sprint("host", n), each(records, func(e event.Record) event.Record { e.Time = noon.Add(time.Duration(n) * time.Minute); return e })...)
		}
		for _, q := range questions {
			var rows strings.Builder
			if _, err := r.ask(t.Context(), q, func(row []byte) error { rows.Write(row); return nil }); err != nil || rows.Len() == 0 {
				asked, _ := json.Marshal(q)
				t.Errorf("%d shards, %s: %v", i+1, asked, err)
			}
			answers[i] = append(answers[i], rows.String())
		}
		for _, table := range []string{"events", "calls"} {
			if got, err := sqlText(t.Context(), r.as(Store{Host: "host2"}), "SELECT DISTINCT host FROM "+table); got != `["host2"]` {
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
