package web_test

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/history"
	ct "github.com/tooltrail/tooltrail/internal/testenv/collectortest"
	"github.com/tooltrail/tooltrail/internal/testenv/enginetest"
	"github.com/tooltrail/tooltrail/internal/ui/report"

	"github.com/tooltrail/tooltrail/internal/ui/export"
)

var everyPage = []string{"", "search", "sessions", "session?session=work", "findings", "secrets", "coverage", "report"}

func TestConsole(t *testing.T) {
	s := ct.Serve(t)
	c := open(t, s.Command("web"))
	s.Settle()
	for path, text := range map[string]string{"": "No calls in this range", "search": "No call matches", "sessions": "No sessions", "findings": "No findings",
		"secrets": "No secrets", "coverage": "No calls to compare", "report": "There were no calls"} {
		c.get(path, http.StatusOK, text)
	}
	secret := fill(s)
	for name, test := range map[string]func(console, *ct.Setup){
		"guards": guards, "figures": sameFigures, "mistakes": mistakes, "crowd": crowd, "journey": journey, "markup": markupIsText, "narrow": narrow,
	} {
		t.Run(name, func(t *testing.T) { test(console{t, c.url}, s) })
	}
	for _, path := range everyPage {
		if page := c.get(path, http.StatusOK); strings.Contains(page, secret) || strings.Contains(page, strings.Split(c.url, "/")[3]) {
			t.Errorf("%q holds the secret or the token", path)
		}
	}
	s.Stop()
	c.get("", http.StatusBadGateway, "no collector is running", "tooltrail doctor")
}

func guards(c console, s *ct.Setup) {
	u := must[*url.URL](c.T)(url.Parse(c.url))
	root, other := "http://"+u.Host, open(c.T, s.Command("web")).url
	for _, test := range []struct {
		method, url, host, origin string
		want                      int
	}{
		{url: c.url + "search", want: 200},
		{url: strings.TrimSuffix(c.url, "/"), want: 200},
		{url: c.url + "search", host: "localhost:9000", origin: "http://localhost:9000", want: 200},
		{url: root + "/", want: 403},
		{url: root + "/search", want: 403},
		{url: root + "//export?format=csv", want: 403},
		{url: root + u.Path[:10] + "/search", want: 403},
		{url: root + "/" + strings.Split(other, "/")[3] + "/search", want: 403},
		{url: c.url + "search", host: "evil.example:" + u.Port(), want: 403},
		{url: c.url + "search", host: "127.0.0.1.evil.example", want: 403},
		{url: c.url + "search", origin: "http://127.0.0.1:1", want: 403},
		{url: c.url + "search", origin: "null", want: 403},
		{url: c.url + "search", method: http.MethodPost, want: 405},
	} {
		request := must[*http.Request](c.T)(http.NewRequest(test.method, test.url, nil))
		if request.Host = test.host; test.origin != "" {
			request.Header.Set("Origin", test.origin)
		}
		status, header, body := send(c.T, request)
		if status != test.want || (status == http.StatusOK) != strings.Contains(body, "<html") {
			c.Errorf("%+v: status %d: %.100s", test, status, body)
		}
		if policy := header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") ||
			header.Get("Referrer-Policy") != "no-referrer" || header.Get("Set-Cookie") != "" {
			c.Errorf("%+v: headers %v", test, header)
		}
	}
}

// sameFigures holds each figure against the command line, and against the calls that it links to.
func sameFigures(c console, s *ct.Setup) {
	rows := func(args ...string) int {
		return strings.Count(s.Run(append(args, "--format", "jsonl", "--limit", "0")...), "\n")
	}
	for path, wants := range map[string]map[string][]string{
		"": {"calls": {"calls"}, "ok": {"calls", "--outcome", "ok"}, "failed": {"calls", "--outcome", "failed"}, "denials": {"calls", "--outcome", "denied"},
			"high": {"calls", "--severity", "high"}, "secrets": {"secrets"}, "tool Bash": {"calls", "--tool", "Bash"}, "remote api.example.com": {"calls", "--remote", "api.example.com"}},
		"findings":             {"high": {"findings", "--severity", "high"}, "rule force-push": {"findings", "--rule", "force-push"}},
		"coverage":             {"hooks": {"calls", "--coverage", "hooks"}},
		"secrets":              {},
		"session?session=work": {"calls": {"show", "work"}, "flagged": {"calls", "--session", "work", "--severity", "low,medium,high"}},
	} {
		shown := figures(c.get(path, http.StatusOK))
		for name, args := range wants {
			if want := rows(args...); want == 0 || shown[name].value != want {
				c.Errorf("%q shows %d for %s; %q has %d", path, shown[name].value, name, args, want)
			}
		}
		for name, f := range shown {
			if strings.HasPrefix(f.link, "search") {
				if got := figures(c.get(f.link+"&count=1", http.StatusOK))["found"].value; got != f.value {
					c.Errorf("%q shows %d for %s, and links to %d calls", path, f.value, name, got)
				}
			}
		}
	}

	inBars := 0
	for _, m := range regexp.MustCompile(`<a href="\./([^"]*)"><title>`).FindAllStringSubmatch(c.get("?since=30d", http.StatusOK), -1) {
		inBars += figures(c.get(html.UnescapeString(m[1])+"&count=1", http.StatusOK))["found"].value
	}
	if inBars != filledCalls {
		c.Errorf("the chart's bars link to %d calls, want %d", inBars, filledCalls)
	}
	for _, format := range export.Formats {
		if got, want := c.get("export?tool=Bash&format="+format, http.StatusOK), s.Run("export", "--tool", "Bash", "--format", format); got != want {
			c.Errorf("the %s export differs from the command's", format)
		}
	}
	form := c.get("search", http.StatusOK)
	for _, field := range new(history.Filter).Fields() {
		if !strings.Contains(form, `name="`+field.Name+`"`) {
			c.Errorf("the form lacks %s", field.Name)
		}
	}
}

func mistakes(c console, _ *ct.Setup) {
	c.get("search?since=03/04/2026&grep=kept", http.StatusBadRequest, "day or the month first", `value="kept"`)
	c.get("search?outcome=fine", http.StatusBadRequest, "is none of")
	c.get("search?user=%zz", http.StatusBadRequest, "damaged")
	c.get("search?cursor=x", http.StatusBadRequest, "cursor")
	c.get("export?format=xml", http.StatusBadRequest, "jsonl, csv or ocsf")
	c.get("session", http.StatusBadRequest, "names no session")
	c.get("session?session=none", http.StatusNotFound, "no session that you can see")
	c.get("nothing", http.StatusNotFound, "no such page")
	c.get("?since=2020-01&until=2020-02", http.StatusOK, "Look at all of history")
	c.get("?since=", http.StatusOK, "Calls each hour")
	c.get("?since=100y", http.StatusOK, "Calls each month")
}

// crowd asks for more pages at once than a user may have connections to the collector.
func crowd(c console, _ *ct.Setup) {
	var all sync.WaitGroup
	for range 20 {
		all.Go(func() {
			response, err := http.Get(c.url)
			if err != nil {
				c.Error(err)
			} else if response.Body.Close(); response.StatusCode != http.StatusOK {
				c.Error(response.Status)
			}
		})
	}
	all.Wait()
}

func TestLongSessionReachesTheWantedCall(t *testing.T) {
	s := ct.Serve(t)
	var payloads []string
	for i := range 520 {
		payloads = append(payloads, ct.Bash("long", fmt.Sprint("toolu_", i), fmt.Sprint("echo step-", i, " ", strings.Repeat("x ", 5000*(i/519)))).Post(""))
	}
	s.Import(payloads...)
	s.Settle()
	c := open(t, s.Command("web"))
	if strings.Contains(c.get("session?session=long", http.StatusOK, "The session goes on"), "step-519") {
		t.Error("the first page has every call")
	}
	c.get("session?session=long&at=toolu_519", http.StatusOK, "step-519", `id="at"`, "more bytes")
	c.get("session?session=long&all=1", http.StatusOK, "step-519")
}

func TestASessionStartsWithItsChanges(t *testing.T) {
	s := ct.Serve(t)
	const edit = `{"hook_event_name":%q,"session_id":"s","tool_use_id":%q,"tool_name":"Write","tool_input":{"file_path":%q,"content":"new"},
		"tool_response":{"type":"update","structuredPatch":[{"lines":["-<old>","-older","+new"]}]}}`
	s.Hook(fmt.Sprintf(edit, "PostToolUse", "a", "/srv/made"), fmt.Sprintf(edit, "PermissionDenied", "b", "/srv/refused"))
	s.Hook(ct.Bash("s", "c", "rm -r /srv/gone").Post(""))
	s.Settle()
	page := open(t, s.Command("web")).get("session?session=s", http.StatusOK, "−2", "<del>&lt;old&gt;</del>", "not applied")
	summary, _, _ := strings.Cut(page, `class="card timeline"`)
	if !strings.Contains(summary, "/srv/made") || !strings.Contains(summary, "/srv/gone") || strings.Contains(summary, "/srv/refused") {
		t.Errorf("the page starts with %s", summary[strings.Index(summary, "<main"):])
	}
}

func readReport(t *testing.T, text string) (r report.Report) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &r); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestAUserSeesTheirOwnCalls(t *testing.T) {
	ct.NeedOtherUIDs(t)
	const uid = 61001
	s := ct.Serve(t)
	s.Hook(ct.Bash("theirs", "toolu_1", "cat ~/.ssh/id_rsa # not-mine").Post(""))
	s.Output(ct.As(s.HookCommand(ct.Bash("work", "toolu_2", "git push --force origin main").Post("")), uid))
	s.Settle()
	c := open(t, ct.As(s.Command("web"), uid))
	for _, path := range append(everyPage, "export?format=csv") {
		if page := c.get(path, http.StatusOK); strings.Contains(page, "not-mine") || strings.Contains(page, "<h2>Who read the log") {
			t.Errorf("%q shows what is for auditors", path)
		}
	}
	c.get("", http.StatusOK, "git push --force", "your own calls", "Only auditors can verify")
	c.get("session?session=theirs", http.StatusNotFound)
	if r := readReport(t, s.Output(ct.As(s.Command("report", "--format", "json"), uid))); r.Auditor || r.Activity.Total.Calls != 1 || r.Integrity.Verified != nil {
		t.Errorf("the user's report: %+v", r)
	}
	readers := readReport(t, s.Run("report", "--format", "json")).Readers
	if len(readers) == 0 || readers[0].User != fmt.Sprint(uid) || readers[0].Auditor || readers[0].Refused > 0 {
		t.Errorf("the readers: %+v", readers)
	}
}

func TestFleet(t *testing.T) {
	server := enginetest.Outside(t)
	s := ct.New(t, "clickhouse:", "  dsn: "+server.DSN())
	s.Run("migrate")
	s.Start()
	fill(s)
	s.Run("checkpoint")
	s.Settle()
	s.Stop()
	c := open(t, s.Command("web", "--dsn", server.DSN()))
	for _, path := range everyPage {
		c.get(path, http.StatusOK)
	}
	if got := figures(c.get("", http.StatusOK, "verify --dsn"))["calls"].value; got != filledCalls {
		t.Errorf("the overview has %d calls", got)
	}
	if r := readReport(t, s.Run("report", "--dsn", server.DSN(), "--format", "json")); r.Activity.Total.Calls != filledCalls || r.Integrity.Verified == nil || r.Integrity.Failed() {
		t.Errorf("the fleet's report: %+v", r.Integrity)
	}

	change := "ALTER TABLE tooltrail.events UPDATE input = '{}' WHERE tool_use_id = 'toolu_denied' SETTINGS mutations_sync = 2"
	if err := enginetest.Open(t, server.Admin()).Exec(t.Context(), change); err != nil {
		t.Fatal(err)
	}
	s.Start()
	s.Settle()
	for _, args := range [][]string{{"--dsn", server.DSN()}, {"--format", "markdown"}} {
		cmd := s.Command(append([]string{"report"}, args...)...)
		cmd.Stderr = os.Stderr
		if out, _ := cmd.Output(); cmd.ProcessState.ExitCode() != 1 || !strings.Contains(string(out), "Verification failed") || strings.Contains(string(out), "was verified against") {
			t.Errorf("%q on an altered log: %v", args, cmd.ProcessState)
		}
	}
	open(t, s.Command("web")).get("", http.StatusOK, "The last verification failed")
}
