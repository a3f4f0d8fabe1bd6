package call

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/internal/record"
)

var noon = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)

const ls, rm = `{"command":"ls"}`, `{"command":"rm x"}`

// said returns what a witness said of one call.
func said(kind, outcome, input string, changes ...func(*record.Record)) record.Record {
	r := record.Record{Time: noon, Received: noon, Route: record.RouteSocket, UID: 1000, User: "deploy", Event: record.Event{
		Kind: kind, Session: "s", PromptID: "p", ToolUseID: "c", Tool: "Bash", Outcome: outcome, Input: []byte(input),
	}}
	if kind == record.TranscriptUse || kind == record.TranscriptResult {
		r.Route = record.RouteTranscript
	}
	for _, change := range changes {
		change(&r)
	}
	return r
}

func took(ms uint32) func(*record.Record) { return func(r *record.Record) { r.DurationMS = ms } }

func imported(r *record.Record) { r.Route = record.RouteImport }

func rowOf(events []record.Record) Row {
	var w Witnesses
	context := Context{}
	for i := range events {
		for _, topic := range TopicsOf(&events[i]) {
			context.Add(topic, &events[i])
		}
		if events[i].Kind != record.Interrupt {
			w.Add(&events[i])
		}
	}
	return w.Row(context)
}

const (
	pre, post, failure, batch = record.PreToolUse, record.PostToolUse, record.PostToolUseFailure, record.PostToolBatch
	use, result, stop         = record.TranscriptUse, record.TranscriptResult, record.Interrupt
)

func TestOutcomes(t *testing.T) {
	type events = []record.Record
	for _, c := range []struct {
		name, outcome string
		disputed      bool
		events        events
	}{
		{"a success", "ok", false, events{said(pre, "", ls), said(post, "ok", ls), said(batch, "", ls)}},
		{"output that reads like a refusal", "ok", false, events{said(post, "ok", ls), said(batch, "denied", ls)}},
		{"a failure", "failed", false, events{said(pre, "", ls), said(failure, "failed", ls), said(batch, "", ls)}},
		{"a managed hook's echo of a failure", "failed", false, events{said(failure, "failed", ls, took(7)), said(post, "failed", ls, took(7))}},
		{"that echo as 0.1.0 stored it", "failed", false, events{said(failure, "failed", ls, took(7)), said(post, "ok", ls, took(7))}},
		{"a success that is no echo", "failed", true, events{said(failure, "failed", ls, took(7)), said(post, "ok", ls, took(90))}},
		{"an imported failure", "ok", true, events{said(failure, "failed", ls, took(7), imported), said(post, "ok", ls, took(7))}},
		{"a failure long after", "failed", true, events{said(failure, "failed", ls, func(r *record.Record) { r.Time = noon.Add(time.Minute) }), said(post, "ok", ls)}},
		{"a managed hook's echo of a refusal", "denied", false, events{said(post, "failed", ls), said(batch, "denied", ls)}},
		{"a denied call that ran", "ok", true, events{said(pre, "denied", ls), said(post, "ok", ls)}},
		{"a batch alone", "denied", false, events{said(pre, "", ls), said(batch, "", ls)}},
		{"a start alone", "unfinished", false, events{said(pre, "", ls), said(use, "", ls)}},
		{"Esc", "interrupted", false, events{said(pre, "", ls), said(stop, "interrupted", ""), said(result, "denied", ls)}},
		{"a rejection", "denied", false, events{said(pre, "", ls), said(stop, "denied", ""), said(result, "interrupted", ls)}},
		{"an end that does not say how", "unknown", false, events{said(pre, "", ls), said(post, "unknown", ls)}},
		{"a fork in mid-call", "ok", false, events{said(result, "interrupted", ls), said(result, "ok", ls)}},
		{"a rewritten input", "ok", true, events{said(pre, "", ls), said(post, "ok", rm)}},
		{"a transcript that denies a failure", "failed", true, events{said(failure, "failed", ls), said(result, "ok", ls)}},
	} {
		for range 2 { // as given, and stored the other way round
			for i := range c.events {
				c.events[i].Seq = uint64(i)
			}
			if row := rowOf(c.events); row.Outcome != c.outcome || row.Disputed != c.disputed {
				t.Errorf("%s: got %s, disputed %v", c.name, row.Outcome, row.Disputed)
			}
			slices.Reverse(c.events)
		}
	}
}

func TestAnImportCannotMoveALiveCall(t *testing.T) {
	for _, route := range []string{record.RouteImport, record.RouteTranscript} {
		early := said(pre, "", ls, func(r *record.Record) { r.Route, r.Time, r.AgentID = route, noon.AddDate(-5, 0, 0), "other" })
		live := said(post, "ok", rm, func(r *record.Record) { r.Seq = 1 })
		if row := rowOf([]record.Record{early, live}); !row.Time.Equal(noon) || string(row.Input) != rm || row.AgentID != "" {
			t.Errorf("%s: the call is %s at %v, by %q", route, row.Input, row.Time, row.AgentID)
		}
	}
}

func TestOrderOfArrivalDoesNotMatter(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	for range 5000 {
		events := []record.Record{said(pre, "", ls)}
		for seq := range random.IntN(7) {
			events = append(events, said(pick(pre, post, failure, batch, use, result, stop, record.PermissionDenied),
				pick("", "ok", "failed", "denied", "invalid", "interrupted", "unknown"), pick(ls, ls, rm, `{"command":"ls","timeout":5}`, ""),
				func(r *record.Record) {
					r.Seq, r.DurationMS, r.Time = uint64(seq+1), random.Uint32N(3), noon.Add(time.Duration(random.IntN(5))*time.Second)
					r.Cwd, r.AgentID, r.Error, r.Programs = pick("/a", "/b"), pick("", "x"), pick("", "no"), []string{pick("ls", "rm")}
					r.Rules, r.Severities = []string{pick("one", "two")}, []string{"high"}
				}))
		}
		want := rowOf(events)
		random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
		if got := rowOf(events); !reflect.DeepEqual(got, want) {
			t.Fatalf("%+v\ngave %+v\nand in order %+v", events, got, want)
		}
	}
}
