package collector_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	ct "github.com/tooltrail/tooltrail/internal/testenv/collectortest"
	"github.com/tooltrail/tooltrail/internal/testenv/journaltest"
)

type journalLine struct {
	Time    time.Time      `json:"time"`
	Session string         `json:"session"`
	User    string         `json:"user"`
	ID      string         `json:"tool_use_id"`
	Outcome string         `json:"outcome"`
	Input   jsontext.Value `json:"input"`
}

// awaitLines waits for the journal to have these ids and outcomes, and no others.
func awaitLines(t *testing.T, j *journaltest.Journald, want ...string) (lines []journalLine) {
	t.Helper()
	var got []string
	defer func() {
		if t.Failed() {
			t.Logf("journal lines: got %q, want %q", got, want)
		}
	}()
	ct.Eventually(t, "the journal's lines", func() bool {
		got, lines = nil, nil
		for _, text := range j.Journalctl("-t", "claude-code", "-o", "cat") {
			var line journalLine
			if err := json.Unmarshal([]byte(text), &line); err != nil || len(text) >= 4096 || line.Time.IsZero() || line.User == "" {
				t.Fatalf("a line of %d bytes: %v: %.200s", len(text), err, text)
			}
			got, lines = append(got, line.ID+" "+line.Outcome), append(lines, line)
		}
		slices.Sort(got)
		return slices.Equal(got, want)
	})
	return lines
}

func TestCallsInAnyOrder(t *testing.T) {
	call := func(id string) ct.Call { c := ct.Bash("s", id, "make "+id); c.Prompt = id; return c }
	failed, denied, invalid, stopped, killed := call("b"), call("c"), call("d"), call("e"), call("f")
	big := ct.Call{Session: "s", ID: "g", Tool: "Write", Input: map[string]string{"content": strings.Repeat("line é\n", 700_000), "file_path": "/srv/app/big"}}
	payloads := append(call("a").OK(),
		failed.Pre(), failed.Failure("Exit code 2\nno rule"), failed.Batch("Exit code 2\nno rule"),
		denied.Pre(), denied.Batch("Permission to use Bash with command make c has been denied."),
		invalid.Batch("<tool_use_error>InputValidationError: no</tool_use_error>"),
		stopped.Pre(), stopped.Interrupt("stop"), killed.Pre(), big.Post("written"))
	want := []string{"a ok", "b failed", "c denied", "d invalid", "e interrupted", "f unfinished", "g ok"}
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("order ", seed), func(t *testing.T) {
			j, s := journaltest.Start(t), ct.Serve(t)
			s.Hook(payloads...)
			await(t, s, "SELECT tool_use_id || ' ' || outcome AS v FROM calls ORDER BY v", want...)
			for _, line := range awaitLines(t, j, slices.Delete(slices.Clone(want), 5, 6)...) {
				if line.ID == "g" && !strings.Contains(string(line.Input), `"file_path":"/srv/app/big"`) {
					t.Errorf("the shortened input lost its path: %.100s", line.Input)
				}
			}
			// A stop writes the line that was waiting, and the next start repeats none.
			s.Hook(call("h").Batch("Permission to use Bash has been denied."))
			s.Stop()
			awaitLines(t, j, "a ok", "b failed", "c denied", "d invalid", "e interrupted", "g ok", "h denied")
			s.Start()
			time.Sleep(1200 * time.Millisecond)
			s.Hook(call("a").Batch("done"), call("i").Post(""))
			awaitLines(t, j, "a ok", "b failed", "c denied", "d invalid", "e interrupted", "g ok", "h denied", "i ok")
		})
		rand.New(rand.NewPCG(seed, 0)).Shuffle(len(payloads), func(a, b int) { payloads[a], payloads[b] = payloads[b], payloads[a] })
	}
}

func TestNoSecretAtRest(t *testing.T) {
	j, s := journaltest.Start(t), ct.New(t)
	secret, output := token(), "the whole of a private file"
	c := ct.Bash("s", "a", "curl -H 'Authorization: token "+secret+"' https://api.example/")
	payloads := []string{
		c.Pre(), c.Post(output), c.Batch(output), c.Failure("Exit code 1\n" + secret + " is revoked"),
		ct.Bash(secret, secret, "true").Post(""), c.Pre()[:len(c.Pre())-30], "not JSON: " + secret,
		`{"hook_event_name":"UserPromptSubmit","prompt":"` + output + `","` + secret + `":["` + secret + `"]}`,
	}
	check := func(when string) {
		t.Helper()
		journal := strings.Join(j.Journalctl("-o", "export", "--all"), "\n")
		for _, text := range []string{secret[4:20], output} {
			if files := s.FilesWith(text); len(files) > 0 || strings.Contains(journal, text) {
				t.Errorf("%s, %q is in %v or the journal", when, text, files)
			}
		}
	}
	s.Hook(payloads...)
	check("with no collector")
	s.Start()
	s.Hook(payloads...)
	s.Import(payloads...)
	await(t, s, "SELECT toString(count()) AS v FROM events WHERE route != 'collector'", fmt.Sprint(3*len(payloads)))
	check("with a collector")
	if all := s.Run("sql", "--format", "jsonl", "--limit", "0", "SELECT * EXCEPT salt FROM events"); strings.Contains(all, secret[4:20]) || strings.Contains(all, output) || !strings.Contains(all, "https://api.example/") {
		t.Errorf("the table holds %s", all)
	}
}

func TestOddInputIsRecorded(t *testing.T) {
	const start, end = `{"hook_event_name":"PostToolUse","session_id":"odd","tool_name":"Bash",`, `,"tool_use_id":"%s"}`
	odd := func(id, middle string) string { return start + middle + fmt.Sprintf(end, id) }
	payloads := []string{
		"", "null", start + `"tool_input":{"command":"cu`, start + `"tool_input":{"command":"no id"}}`,
		odd("control", "\"tool_input\":{\"command\":\"a\x00\x1b\n\"}"),
		odd("surrogate", `"tool_input":{"command":"\udc00"}`),
		odd("utf8", "\"tool_input\":{\"command\":\"\xff\xc3\"}"),
		odd("repeated", `"tool_input":{"command":"a","command":"b"},"tool_name":"Read"`),
		odd("types", `"tool_input":[1],"duration_ms":{},"cwd":7,"error":false`),
		odd("deep", `"tool_input":{"a":`+strings.Repeat("[", 1e6)+strings.Repeat("]", 1e6)+`}`),
		odd("late", `"tool_input":{"command":"ls"},"tool_response":"`+strings.Repeat("x", 50e6)+`"`),
		odd("huge", `"tool_input":{"command":"ls","content":"`+strings.Repeat("some text ", 9e6)+`"}`),
	}
	for _, via := range []string{"socket", "journald"} {
		t.Run(via, func(t *testing.T) {
			journaltest.Start(t)
			s := ct.Serve(t)
			for _, payload := range payloads {
				s.Output(s.HookCommand(payload, "--via", via))
			}
			await(t, s, `SELECT format('{} {} {} {}', kind, tool_use_id, isValidJSON(input), cut_bytes > 0) AS v FROM events WHERE route != 'collector' ORDER BY v`,
				"PostToolUse  1 0", "PostToolUse deep 1 1", "PostToolUse huge 1 1", "PostToolUse late 1 0", "PostToolUse repeated 1 0",
				"PostToolUse surrogate 1 0", "PostToolUse types 1 0", "PostToolUse utf8 1 0",
				"malformed  0 0", "malformed  0 0", "malformed  1 0", "malformed control 1 0")
			// The journal's copy of this one is shortened, and the spool's is not.
			await(t, s, "SELECT toString(length(input) > 1000000) AS v FROM events WHERE tool_use_id = 'huge'", "1")
			if peak := s.PeakMemory(); peak > 200e6 {
				t.Errorf("the collector took %d MB", peak/1e6)
			}
		})
	}
}

func TestHookNeedsNothingAroundIt(t *testing.T) {
	j, s := journaltest.Start(t), ct.New(t, "journal:", "  input: false")
	gone := filepath.Join(t.TempDir(), "gone")
	if err := os.Mkdir(gone, 0o755); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("/bin/sh", "-c", `rmdir "$PWD" && exec /usr/bin/env -i "$@"`, "sh", filepath.Join(ct.Bin, "tooltrail-hook"), "--dir", s.Dir, "--unknown")
	cmd.Dir, cmd.Stdin = gone, strings.NewReader(post("s", 1))
	quietly(t, cmd)

	// It outlives SIGTERM, which the client sends to pending hooks.
	cmd = s.HookCommand("")
	cmd.Stdin = nil
	stdin, _ := cmd.StdinPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	fmt.Fprint(stdin, strings.Repeat(" ", 1<<20)) // more than a pipe holds, so the hook has started
	_ = cmd.Process.Signal(syscall.SIGTERM)
	fmt.Fprint(stdin, post("s", 2))
	if stdin.Close(); cmd.Wait() != nil {
		t.Error("the hook gave", cmd.ProcessState)
	}
	awaitLines(t, j, "toolu_1 ok", "toolu_2 ok")
	if all := strings.Join(j.Journalctl("-o", "export", "--all"), "\n"); strings.Contains(all, "make step") {
		t.Errorf("journal.input is off, and the journal has %s", all)
	}
	other := ct.Serve(t)
	s.Start()
	await(t, s, "SELECT JSONExtractString(input, 'command') AS v FROM calls ORDER BY v", "make step-1", "make step-2")
	await(t, other, "SELECT tool AS v FROM calls")
}

func TestEngineGoesWithTheCollector(t *testing.T) {
	s := ct.Serve(t)
	s.Settle()
	engine := s.EnginePID()
	s.Kill()
	ct.Eventually(t, "the engine to go", func() bool {
		maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", engine))
		return engine != 0 && len(maps) == 0
	})
	if log, _ := os.ReadFile(s.Log); strings.Count(string(log), "has no journald") != 1 {
		t.Errorf("the log: %s", log)
	}
}

func TestReloadAndGuard(t *testing.T) {
	s := ct.Serve(t, "heartbeat: 1s")
	guarded := func(id, command string) string {
		return s.Output(s.HookCommand(ct.Bash("s", id, command).Pre(), "--guard"))
	}
	rule := func(text string) {
		t.Helper()
		dir := filepath.Join(s.Dir, "rules.d")
		if os.MkdirAll(dir, 0o755) != nil || os.WriteFile(filepath.Join(dir, "site.yaml"), []byte(text), 0o644) != nil {
			t.Fatal("cannot write the rule")
		}
		s.Signal(syscall.SIGHUP)
	}
	if out := guarded("before", "fortune"); out != "" {
		t.Errorf("a harmless call got %s", out)
	}
	s.Configure("heartbeat: 1s", "capture:", "  output: true")
	rule(fortuneRule)
	await(t, s, "SELECT note AS v FROM events WHERE kind = 'tooltrail.config'", `{"changed":["capture.output"]}`)
	rule("rules: [")
	await(t, s, "SELECT JSONExtractString(note, 'name') AS v FROM events WHERE kind = 'tooltrail.alert'", "reload")
	if out := guarded("after", "sudo fortune -a"); !strings.Contains(out, `"permissionDecision":"deny"`) || !strings.Contains(out, "no-fortune") {
		t.Errorf("the guard said %q", out)
	}
	quietly(t, s.HookCommand(ct.Bash("s", "unguarded", "fortune").Pre()))
	s.Hook(ct.Bash("s", "before", "fortune").Post("kept"))
	await(t, s, "SELECT DISTINCT kind AS v FROM events WHERE kind = 'tooltrail.heartbeat'", "tooltrail.heartbeat")
	rule(fortuneRule)
	s.Stop()
	quietly(t, s.HookCommand(ct.Bash("s", "down", "fortune").Pre(), "--guard"))
	if out := s.Output(s.HookCommand(ct.Bash("s", "strict", "ls").Pre(), "--guard=strict")); !strings.Contains(out, `"permissionDecision":"deny"`) {
		t.Errorf("the strict guard said %q", out)
	}
	s.Start()
	await(t, s, "SELECT format('{} {} {} {}', tool_use_id, verdict, outcome, text) AS v FROM events WHERE session = 's' ORDER BY v",
		"after deny denied ", `before  ok {"stdout":"kept"}`, "before pass  ", "down   ", "strict deny denied ", "unguarded   ")
}

const fortuneRule = `
rules:
  - id: no-fortune
    severity: high
    guard: deny
    reason: Work, not play.
    when: '"fortune" in programs'
`

func TestTheOldRecipe(t *testing.T) {
	journaltest.Start(t)
	s, secret := ct.New(t), token()
	recipe := func(n int) {
		cmd := exec.Command("sh", "-c", `jq -c '{time: now|todate, session: .session_id, cwd: .cwd, tool: .tool_name, input: .tool_input}' | logger -t claude-code -p local0.info`)
		cmd.Stdin = strings.NewReader(ct.Bash("recipe", "", fmt.Sprintf("TOKEN=%s echo %d%sé.", secret, n, strings.Repeat("é   ", 700+n))).Post(""))
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("the recipe: %v: %s", err, out)
		}
	}
	inParallel(6, 6, recipe)
	// A collector under --dir would take none of these, so this one has the system's folders.
	for _, dir := range []string{"/var/lib", "/var/spool"} {
		if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "mode=755"); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
	}
	t.Cleanup(func() { s.Kill(); os.RemoveAll("/run/tooltrail") })
	s.UseSystem()
	s.Start()
	inParallel(6, 6, func(n int) { recipe(6 + n) })
	const whole = `SELECT toString(countIf(match(c, '^TOKEN=\\[REDACTED') AND countSubstrings(c, 'é   ') = 700 + toUInt8(extract(c, 'echo (\\d+)')))) AS v
		FROM (SELECT JSONExtractString(input, 'command') AS c FROM calls)`
	await(t, s, whole, "6")
	if out := s.Run("import", "--journal"); !strings.Contains(out, "6 new events; 6 already") || !strings.Contains(out, "12 entries held secrets") {
		t.Errorf("the import said %s", out)
	}
	await(t, s, whole, "12")
}
