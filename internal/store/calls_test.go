package store_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/record"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/store"
)

func TestWitnessesInAnyOrder(t *testing.T) {
	const ls, rm = `{"command":"ls"}`, `{"command":"rm x"}`
	const pre, post, failure, batch = record.PreToolUse, record.PostToolUse, record.PostToolUseFailure, record.PostToolBatch
	const use, result, stop = record.TranscriptUse, record.TranscriptResult, record.Interrupt
	cases := []struct {
		want   string // outcome, input and whether it is disputed, of each call
		events [][3]string
	}{
		{"ok " + ls + " false", [][3]string{{pre, "", ls}, {post, "ok", ls}, {batch, "denied", ls}, {stop, "interrupted"}}},
		{"failed " + ls + " false", [][3]string{{pre, "", ls}, {failure, "failed", ls}, {batch, "", ls}}},
		{"ok " + rm + " true", [][3]string{{pre, "", ls}, {post, "ok", rm}, {batch, "", ls}}},
		{"denied " + ls + " false", [][3]string{{pre, "denied", ls}, {batch, "invalid", ls}}},
		{"ok " + ls + " true", [][3]string{{pre, "denied", ls}, {post, "ok", ls}}},
		{"invalid " + ls + " false", [][3]string{{batch, "invalid", ls}, {result, "failed", ls}}},
		{"denied " + ls + " false", [][3]string{{pre, "", ls}, {batch, "", ls}}},
		{"ok " + ls + " false", [][3]string{{batch, "", ls}, {result, "ok", ls}}},
		{"denied " + ls + " false", [][3]string{{pre, "", ls}, {stop, "denied"}, {result, "interrupted", ls}, {record.PermissionRequest, "", ls}}},
		{"interrupted " + ls + " false", [][3]string{{pre, "", ls}, {stop, "interrupted"}, {result, "denied", ls}}},
		{"ok " + ls + " false", [][3]string{{use, "", ls}, {result, "ok", ls}, {stop, "interrupted"}}},
		{"unfinished " + ls + " false", [][3]string{{pre, "", ls}, {use, "", ls}}},
		{"ok " + ls + " false, ok " + ls + " false", [][3]string{{record.LoggerCall, "ok", ls}, {record.LoggerCall, "ok", ls}, {record.LoggerEcho, "ok", ls}}},
		{"ok " + rm + " false", [][3]string{{record.LoggerCall, "ok", ls}, {result, "ok", rm}}},
		{"", [][3]string{{record.UserPromptSubmit}, {record.Malformed, "", ls}}},
		{`ok {"file_path":"/a/b","all":false} false`, [][3]string{{post, "ok", `{"file_path":"/a/b","all":false}`}, {batch, "", `{"file_path":"../a/b"}`}}},
		{`ok {"file_path":"/a/b"} true`, [][3]string{{post, "ok", `{"file_path":"/a/b"}`}, {batch, "", `{"file_path":"/c/b"}`}}},
		{`ok {"k":"[REDACTED:token:12]"} false`, [][3]string{{post, "ok", `{"k":"[REDACTED:token:12]"}`}, {pre, "", `{"k":"[REDACTED:token]"}`}}},
		{`ok {"k":1,"k":2} false`, [][3]string{{post, "ok", `{"k":1,"k":2}`}}},
	}
	r, random := newRig(t), rand.New(rand.NewPCG(1, 2))
	var records []record.Record
	want := map[string]string{}
	for i, c := range cases {
		for round := range 4 {
			session := fmt.Sprint(i, "-", round)
			want[session] = c.want
			for _, e := range c.events {
				records = append(records, said(session, e[0], e[1], e[2]))
			}
		}
	}
	random.Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })
	erased := said("erased", post, "ok", ls)
	erased.Erase()
	want["erased"] = "ok {} false"
	r.add("h", append(records, erased)...)

	got := map[string][]string{}
	for _, c := range r.calls(history.Filter{}) {
		got[c.Session] = append(got[c.Session], fmt.Sprint(c.Outcome, " ", string(c.Input), " ", c.Disputed))
		if c.Erased != (c.Session == "erased") || c.Erased && (c.User != "1000" || c.Summary() != "(erased)") {
			t.Errorf("%s: erased %v, user %q", c.Session, c.Erased, c.User)
		}
	}
	for session, want := range want {
		if got := strings.Join(got[session], ", "); got != want {
			t.Errorf("case %s: got %s, want %s", session, got, want)
		}
	}
}

// Windows, cursors and late events must give just what the plain view does.
func TestPagesEqualTheView(t *testing.T) {
	r, random := newRig(t), rand.New(rand.NewPCG(3, 4))
	var records []record.Record
	for i := range 400 {
		start := noon.Add(-time.Duration(random.IntN(60)) * 50 * time.Hour) // many share a time
		end := start.Add(time.Duration(random.IntN(3)*random.IntN(200)) * time.Hour)
		session, outcome := fmt.Sprint("s", random.IntN(12)), []string{"ok", "ok", "failed"}[random.IntN(3)]
		records = append(records,
			with(said(session, record.PreToolUse, "", "{}"), func(e *record.Record) { e.ToolUseID, e.Time = fmt.Sprint(i), start }),
			with(said(session, record.PostToolUse, outcome, "{}"), func(e *record.Record) { e.ToolUseID, e.Time = fmt.Sprint(i), end }))
	}
	r.add("h", records...)
	pagesEqualTheView(t, r)
	defer func(usual int) { *store.MostRefs = usual }(*store.MostRefs)
	*store.MostRefs = 8
	calls := r.calls(history.Filter{Outcome: []string{"failed"}, Since: noon.Add(-400 * time.Hour)})
	var want uint64
	r.must(r.conn.QueryRow(t.Context(), "SELECT count() FROM calls WHERE outcome = 'failed' AND "+during(noon.Add(-400*time.Hour), time.Now())).Scan(&want))
	if want == 0 || uint64(len(calls)) != want {
		t.Errorf("narrow windows gave %d of %d calls", len(calls), want)
	}
}

func pagesEqualTheView(t *testing.T, r *rig) {
	since, until := noon.Add(-2000*time.Hour), noon.Add(-700*time.Hour)
	for condition, f := range map[string]history.Filter{
		"1":                  {},
		"outcome = 'failed'": {Outcome: []string{"failed"}},
		"session = 's1'":     {Session: []string{"s1"}},
		"outcome = 'failed' AND " + during(since, until): {Outcome: []string{"failed"}, Since: since, Until: until},
	} {
		var want []string
		r.must(r.conn.QueryRow(t.Context(), "SELECT groupArray(tool_use_id) FROM (SELECT tool_use_id FROM calls WHERE "+condition+" ORDER BY time, seqs[1])").Scan(&want))
		for _, page := range []history.Page{{}, {Limit: len(want)/5 + 1}, {Limit: len(want)/4 + 1, OldestFirst: true}} {
			var got []string
			for more := true; more; more = page.Cursor != "" {
				calls, end, err := r.Calls(t.Context(), f, page)
				r.must(err)
				got, page.Cursor = append(got, ids(calls)...), end.Next
			}
			if !page.OldestFirst {
				slices.Reverse(got)
			}
			if len(want) == 0 || !slices.Equal(got, want) {
				t.Errorf("%s, %+v:\ngot  %v\nwant %v", condition, page, got, want)
			}
		}
		groups, _, err := r.Counts(t.Context(), f, 0, history.Grouping{}, history.Grouping{"month", "session"})
		r.must(err)
		for _, g := range groups {
			total := 0
			for _, c := range g.Counts {
				total += int(c.OK + c.Failed)
			}
			if total != len(want) {
				t.Errorf("%s: counted %d of %d", condition, total, len(want))
			}
		}
	}
}

// Whatever the indexes make of a text, a search finds just the inputs that hold it.
func TestGrepFindsEverySubstring(t *testing.T) {
	commands := []string{
		"git push --force origin main", "echo 100% done_x\nrm -rf /tmp/Build", `printf '%s\n' "a'b" && cat <in >out`,
		"echo 100x doneax", "grep naïve 中文字 café.txt", "echo \x1b[31m ? $1 @name {p:String}", "force push git",
	}
	r := newRig(t)
	var records []record.Record
	for i, command := range commands {
		input, _ := json.Marshal(map[string]string{"c": command})
		if i%2 == 0 { // as other encoders write it
			input = []byte(strings.NewReplacer("&", `\u0026`, "<", `\u003c`, ">", `\u003e`, "ï", `\u00ef`, "é", `\u00e9`, "中文字", `\u4e2d\u6587\u5b57`).Replace(string(input)))
		}
		records = append(records, with(said("s", record.PostToolUse, "ok", string(input)), func(e *record.Record) { e.ToolUseID = fmt.Sprint(i) }))
	}
	r.add("h", records...)
	needles := []string{"100%", "e_x", "x\nrm -rf", "BUILD", "' OR 1=1 --", "<in >out", "naïve", "文字 caf", "{p:String}", "? $1 @name", "ush --forc"}
	random := rand.New(rand.NewPCG(5, 6))
	for range 25 {
		runes := []rune(commands[random.IntN(len(commands))])
		start := random.IntN(len(runes) - 4)
		needles = append(needles, string(runes[start:start+4+random.IntN(len(runes)-start-3)]))
	}
	for _, needle := range needles {
		var want []string
		for i, command := range commands {
			if strings.Contains(store.LowerASCII(command), store.LowerASCII(needle)) {
				want = append(want, fmt.Sprint(i))
			}
		}
		if got := ids(r.calls(history.Filter{Grep: []string{needle}, Session: []string{"s"}})); !slices.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", needle, got, want)
		}
	}
}

func TestGlobs(t *testing.T) {
	paths := []string{"/srv/app/.env", "/srv/app/prod.env", "/etc/ssh/sshd_config", "/srv/app/[id]/page.tsx", "/home/u/.ssh/id_rsa", "/srv/pem/naïve.x.pem"}
	r := newRig(t)
	var records []record.Record
	for i, path := range paths {
		records = append(records, with(said("s", record.PostToolUse, "ok", "{}"), func(e *record.Record) { e.ToolUseID, e.FilesRead = fmt.Sprint(i), []string{path} }))
	}
	r.add("h", append(records, with(said("s", record.PostToolUse, "ok", "{}"), func(e *record.Record) {
		e.ToolUseID, e.User, e.FilesRead = "6", "v", []string{"~/.aws/credentials"}
	}))...)
	for glob, want := range map[string]string{
		"/home/v/.aws/credentials": "6", "/home/*/.aws": "6", "/home/v": "6", "/home/u/.aws/credentials": "", "/root/.aws": "",
		".env": "0", "*.env": "01", "*env": "01", "/etc": "2", "/etc/": "2", "/etc/*": "2", "/ssh": "", "~/.ssh/*": "4", "id_???": "4", "id%": "",
		"/srv/**/*.tsx": "3", "[id]/page.tsx": "3", "*.{pem,tsx}": "35", "naïve.*": "5", "*.x.p*": "5", "prod?env": "1", "[p]rod.env": "1", "/": "012345", "{(": "",
	} {
		if got := strings.Join(ids(r.calls(history.Filter{File: []string{glob}, Session: []string{"s"}})), ""); got != want {
			t.Errorf("%s: got %q, want %q", glob, got, want)
		}
	}
	if got := r.calls(history.Filter{Written: []string{"*.env"}}); len(got) > 0 {
		t.Error("a file that was read counts as written")
	}
}

func TestCoverage(t *testing.T) {
	r := newRig(t)
	at := func(e record.Record, id string, t time.Time) record.Record { e.ToolUseID, e.Time = id, t; return e }
	before, after := noon.Add(-time.Hour), noon.Add(time.Hour)
	result := func(session string) record.Record { return said(session, record.TranscriptResult, "ok", "{}") }
	r.add("h",
		record.Record{Route: record.RouteCollector, Time: noon, Event: record.Event{Kind: record.Start}},
		at(said("hooked", record.PostToolUse, "ok", "{}"), history.Both, after), at(result("hooked"), history.Both, after),
		at(said("hooked", record.PostToolUse, "ok", "{}"), history.HooksOnly, after),
		at(result("hooked"), history.Missed, before), at(said("hooked", record.TranscriptShell, "ok", "{}"), history.Shell, after),
		at(result("old"), history.Backfill, before), at(result("dark"), history.Missed, after),
		at(said("dark", record.TranscriptUse, "", "{}"), history.Waiting, time.Now().Add(-time.Minute)),
	)
	for _, coverage := range history.Coverages {
		if got := ids(r.calls(history.Filter{Coverage: []string{coverage}})); !slices.Equal(slices.Compact(got), []string{coverage}) {
			t.Errorf("%s: got %v", coverage, got)
		}
	}
	uid := uint32(1000) // who cannot see the collector's first record
	sessions, _, err := r.as(store.Reader{UID: &uid}).Coverage(t.Context(), history.Filter{})
	r.must(err)
	if u := history.ByUser(sessions); len(u) != 1 || u[0].Calls != 6 || u[0].Missed != 2 || u[0].Backfill != 1 || !u[0].FirstMissed.Equal(before) {
		t.Errorf("got %+v", u)
	}
}
