package transcript

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/record"
)

// store drops repeats as the collector does.
type store struct {
	entries  []Entry
	waiting  []Entry
	seen     map[record.ID]bool
	flushErr error
}

func (s *store) Send(e Entry) error {
	s.waiting = append(s.waiting, e)
	return nil
}

func (s *store) Flush() error {
	waiting := s.waiting
	if s.waiting = nil; s.flushErr != nil {
		return s.flushErr
	}
	if s.seen == nil {
		s.seen = map[record.ID]bool{}
	}
	for _, e := range waiting {
		if !s.seen[e.ID] {
			s.seen[e.ID], s.entries = true, append(s.entries, e)
		}
	}
	return nil
}

func (s *store) summary() string {
	var out []string
	for _, x := range s.entries {
		e := x.Event
		out = append(out, strings.Join(strings.Fields(fmt.Sprint(e.Session, " ", strings.TrimPrefix(e.Kind, "Transcript"), " ", e.ToolUseID, " ", e.Outcome)), " "))
	}
	return strings.Join(out, ", ")
}

type rig struct {
	t           testing.TB
	root, state string
	store
}

func newRig(t testing.TB) *rig { return &rig{t: t, root: t.TempDir(), state: t.TempDir()} }

func (r *rig) add(name string, text ...string) {
	path := filepath.Join(r.root, name)
	old, _ := os.ReadFile(path)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, append(old, strings.Join(text, "")...), 0o600)); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) run() Stats {
	r.t.Helper()
	paths, err := Find(r.root)
	if err != nil {
		r.t.Fatal(err)
	}
	stats, err := Importer{State: r.state, MaxInput: 1 << 20}.Run(r.t.Context(), paths, &r.store)
	if !errors.Is(err, r.flushErr) {
		r.t.Fatalf("Run returned %v, want %v", err, r.flushErr)
	}
	return stats
}

func (r *rig) want(summary string) {
	r.t.Helper()
	if got := r.summary(); got != summary {
		r.t.Fatalf("stored:\n%s\nwant:\n%s", got, summary)
	}
}

func rowOf(kind, session, uuid, content, more string) string {
	return fmt.Sprintf(`{"parentUuid":null,"message":{"content":%s},"type":%q,"uuid":%q,"timestamp":"2026-03-01T10:00:05.250Z","cwd":"/srv","sessionId":%q%s}`+"\n",
		content, kind, uuid, session, more)
}

func prompt(session, id string) string {
	return rowOf("user", session, id, `"fix it"`, `,"promptId":"`+id+`","permissionMode":"plan"`)
}

func use(session, id, command string) string {
	return rowOf("assistant", session, session+"u"+id, fmt.Sprintf(`[{"type":"tool_use","id":%q,"name":"Bash","input":{"command":%q}}]`, id, command), "")
}

func result(session, id string) string {
	return rowOf("user", session, session+"r"+id, `[{"type":"tool_result","tool_use_id":"`+id+`","content":"done"}]`, "")
}

func TestResultCarriesItsCall(t *testing.T) {
	r := newRig(t)
	r.add("p/s/subagents/agent-a1.meta.json", `{"agentType":"Explore"}`)
	r.add("p/s/subagents/agent-a1.jsonl", strings.ReplaceAll(prompt("s", "p1")+use("s", "t1", "cd sub")+
		strings.Replace(result("s", "t1"), `"/srv"`, `"/srv/sub","toolUseResult":{"backgroundTaskId":"b1"},"permissionDecision":{"decision":"accept","source":"user_temporary"}`, 1),
		`"parentUuid":null`, `"agentId":"a1"`))
	r.run()
	want := record.Event{
		Kind: record.TranscriptResult, Session: "s", PromptID: "p1", AgentID: "a1", AgentType: "Explore", ToolUseID: "t1", Tool: "Bash",
		PermissionMode: "plan", Cwd: "/srv", Outcome: record.OK, Background: true, Approval: "person",
		Input: []byte(`{"command":"cd sub"}`), InputBytes: 20, Text: "done", TextBytes: 4,
		Detail: []byte(`{"permissionDecision":{"decision":"accept","source":"user_temporary"},"background_task":"b1"}`),
	}
	got := r.entries[2]
	if !reflect.DeepEqual(got.Event, want) {
		t.Errorf("got  %+v\nwant %+v", got.Event, want)
	}
	at := time.Date(2026, 3, 1, 10, 0, 5, 250e6, time.UTC)
	if !got.Time.Equal(at) || int64(binary.BigEndian.Uint64(got.ID[:])>>16) != at.Unix()/60 {
		t.Errorf("time %v, id %x", got.Time, got.ID)
	}
	// Stored ids are compared with new ones for ever, so the hash must not change.
	if id := fmt.Sprintf("%x", got.ID[6:]); id != "1948738ab23115af2c8f" {
		t.Errorf("the id's hash is now %s", id)
	}
}

func TestOutcomeAndApproval(t *testing.T) {
	const stop = "The user doesn't want to proceed with this tool use."
	for _, c := range []struct{ text, marks, want string }{
		{"Exit code 3\nerr", `"permissionDecision":{"decision":"accept","source":"user_permanent","reasonType":"rule"}`, "failed config 3"},
		{"Permission to x is missing", `"permissionDecision":{"decision":"accept","source":"config","reasonType":"mode"}`, "failed mode 0"},
		{"Exit code 137\nThis command was cut off: it was killed while Claude Code was shutting down", `"permissionDecision":{"decision":"accept","source":"user_permanent"}`, "interrupted person 137"},
		{stop, `"toolDenialKind":"user-rejected","toolCallEnded":"stopped_during_run"`, "interrupted  0"},
		{stop, `"toolDenialKind":"user-rejected","toolDenialBeforeRun":true,"toolDenialByPerson":true`, "denied person 0"},
		{stop, `"x":0`, "interrupted  0"},
		{stop + " To tell you how to proceed, the user said: no", `"x":0`, "denied  0"},
		{"<tool_use_error>no</tool_use_error>", `"permissionDecision":{"decision":"reject","source":"user_reject","reasonType":"rule"}`, "denied config 0"},
		{"no", `"toolDenialKind":"permission-rule","permissionDecision":{"decision":"reject","source":"hook"}`, "denied hook 0"},
		{"no", `"toolDenialKind":"automode-blocked"`, "denied classifier 0"},
		{"Claude requested permissions to use Bash", `"x":0`, "denied  0"},
		{"<tool_use_error>String to replace not found</tool_use_error>", `"x":0`, "invalid  0"},
		{"odd", `"toolInputInvalid":true`, "invalid  0"},
		{"File does not exist.", `"x":0`, "failed  0"},
	} {
		r := newRig(t)
		r.add("s.jsonl", use("s", "t", "x"), rowOf("user", "s", "r", fmt.Sprintf(`[{"type":"tool_result","tool_use_id":"t","is_error":true,"content":[{"type":"text","text":%q}]}]`, c.text), ","+c.marks))
		r.run()
		e := r.entries[1].Event
		if got := fmt.Sprint(e.Outcome, " ", e.Approval, " ", e.ExitCode); got != c.want || e.Error != c.text {
			t.Errorf("%q with %s: %q, error %q; want %q", c.text, c.marks, got, e.Error, c.want)
		}
	}
}

func TestShellCommand(t *testing.T) {
	r := newRig(t)
	r.add("s.jsonl", rowOf("user", "s", "1", `"<bash-input>ls > out</bash-input>"`, ""))
	r.run()
	r.add("s.jsonl", rowOf("user", "s", "2", `"<bash-stdout>a</bash-stdout><bash-stderr></bash-stderr>"`, ""),
		rowOf("user", "s", "3", `"<bash-input>not run</bash-input>"`, `,"promptSource":"typed"`))
	r.run()
	e := r.entries[1].Event
	r.want(fmt.Sprintf("s Shell %[1]s, s Shell %[1]s ok, s Prompt", e.ToolUseID))
	if string(e.Input) != `{"command":"ls > out"}` || e.Tool != "Bash" || e.Approval != "person" || e.Text != "a" {
		t.Errorf("got %+v", e)
	}
	r.add("s.jsonl", rowOf("user", "s", "4", `"<bash-input>ls x</bash-input>"`, ""),
		rowOf("user", "s", "5", `"<bash-stdout></bash-stdout><bash-stderr>&lt;x&gt; is missing</bash-stderr>"`, ""))
	r.run()
	if e := r.entries[3].Event; e.Outcome != record.Failed || e.Error != "<x> is missing" {
		t.Errorf("got %+v", e)
	}
}

func TestForks(t *testing.T) {
	original := prompt("z", "p") + use("z", "t1", "ls") + result("z", "t1")
	copied := strings.ReplaceAll(original, `"sessionId":"z"`, `"sessionId":"fork"`)
	own := use("fork", "t2", "ls")

	r := newRig(t)
	r.add("a/fork.jsonl", `{"type":"queue-operation","timestamp":"2026-03-02T00:00:00Z"}`+"\n", copied, own)
	r.add("b/z.jsonl", original)
	r.run()
	r.add("b/other.jsonl", use("other", "t1", "ls"))
	r.run()
	r.want("z Prompt, z Use t1, z Result t1 ok, fork Use t2, other Use t1")

	r = newRig(t) // the original has been deleted
	r.add("fork.jsonl", strings.Replace(copied, `"type":"assistant"`, `"type":"assistant","requestSessionId":"z"`, 1), own)
	r.run()
	r.want("fork Prompt, z Use t1, z Result t1 ok, fork Use t2")
}

// However the file's growth falls between runs, the same entries are sent once each.
func TestIncrementalAtAnyByte(t *testing.T) {
	const secret = "swordfish"
	text := "\ufeff" + strings.ReplaceAll(prompt("s", "p")+use("s", "a", "login "+secret)+"\n"+`{"type":"api-request","message":"tool_use"}`+"\n"+
		use("s", "b", "ls")+`{"type":"novel","cwd":7,"by":"user"}`+"\n"+result("s", "b")+result("s", "a"), "\n", "\r\n")
	whole := newRig(t)
	whole.add("s.jsonl", strings.TrimSpace(text))
	whole.run()
	whole.want("s Prompt, s Use a, s Use b, s Result b ok, s Result a ok")

	for _, step := range []int{7, 101, 333} {
		r, sent := newRig(t), 0
		for at := 0; at < len(text); at += step {
			r.add("s.jsonl", text[at:min(at+step, len(text))])
			stats := r.run()
			state, err := os.ReadFile(filepath.Join(r.state, progressName))
			if sent += stats.Entries; err != nil || stats.BadRows > 0 || bytes.Contains(state, []byte(secret)) {
				t.Fatalf("at byte %d: %+v, %v, progress %s", at, stats, err, state)
			}
		}
		if !reflect.DeepEqual(r.entries, whole.entries) || sent != len(whole.entries) || r.run().Files != 0 {
			t.Fatalf("in steps of %d, sent %d: %+v", step, sent, r.entries)
		}
	}
}

func TestNothingIsSkippedWithoutAnAck(t *testing.T) {
	r := newRig(t)
	r.add("s.jsonl", use("s", "a", "ls"))
	r.flushErr = errors.New("collector gone")
	r.run()
	r.flushErr = nil
	r.run()
	r.want("s Use a")
}

func TestReplacedFileIsReread(t *testing.T) {
	r := newRig(t)
	for _, text := range []string{use("s", "a", "ls"), use("s", "b", "longer"), use("s", "c", "")} {
		if err := os.WriteFile(filepath.Join(r.root, "s.jsonl"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		r.run()
	}
	r.want("s Use a, s Use b, s Use c")
	if err := os.WriteFile(filepath.Join(r.state, progressName), []byte("{broken"), 0o600); err != nil {
		t.Fatal(err)
	}
	if stats := r.run(); stats.Entries != 1 {
		t.Errorf("with damaged progress: %+v", stats)
	}
}

func TestBadAndHugeRows(t *testing.T) {
	r := newRig(t)
	command := strings.Repeat("x", 300<<10)
	r.add("s.jsonl", "garbage\n", use("s", "z", "ls")[:70]+"\n", use("s", "a", command),
		strings.Replace(result("s", "a"), `"cwd"`, `"toolUseResult":"`+strings.Repeat("y", maxRow)+`","cwd"`, 1),
		strings.Replace(use("s", "b", "HALF"), "HALF", `\ud83d`, 1))
	if stats := r.run(); stats.BadRows != 2 {
		t.Errorf("%+v", stats)
	}
	r.want("s Use a, s Result a ok, s Use b")
	if !bytes.Contains(r.entries[1].Event.Input, []byte(command)) {
		t.Error("the result lacks its large input")
	}
}

func TestSniff(t *testing.T) {
	for text, want := range map[string]Format{
		"\ufeff\r\n" + prompt("s", "p"):                       Rows,
		`{"type":"summary","leafUuid":"u"}`:                   Rows,
		`{"session_id":"s","hook_event_name":"SessionStart"}`: Payloads,
		`{"time":"t","session":"s","tool":"Bash","input":{}}`: Payloads,
		`{"type":"us`: Unknown,
		"":            Unknown,
	} {
		if got := Sniff(strings.NewReader(text)); got != want {
			t.Errorf("%q: %v, want %v", text, got, want)
		}
	}
}

func FuzzRows(f *testing.F) {
	f.Add(prompt("s", "p") + use("s", "a", "ls") + result("s", "a"))
	f.Add(rowOf("user", "s", "1", `"<bash-input>ls</bash-input><bash-stdout></bash-stdout><bash-exit-code>2</bash-exit-code>"`, ""))
	f.Fuzz(func(t *testing.T, text string) {
		s, l := session{file: strings.NewReader(text), maxInput: 1024}, lines{}
		l.reset(strings.NewReader(text), 0)
		for ln, err := l.next(); err == nil; ln, err = l.next() {
			if len(ln.text) > 0 {
				s.read(ln)
			}
		}
		s.finish()
		for _, entry := range s.out {
			if _, err := json.Marshal(entry.Event); err != nil {
				t.Fatal(err)
			}
		}
	})
}

type discard struct{}

func (discard) Send(Entry) error { return nil }
func (discard) Flush() error     { return nil }

func BenchmarkImport(b *testing.B) {
	r := newRig(b)
	text := strings.Repeat(use("s", "a", "go test ./...")+strings.Replace(result("s", "a"), "done", strings.Repeat(`ok  \t0.1s\n`, 200), 1), 2000)
	r.add("s.jsonl", text)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		if _, err := (Importer{MaxInput: 4 << 20}).Run(b.Context(), []string{filepath.Join(r.root, "s.jsonl")}, discard{}); err != nil {
			b.Fatal(err)
		}
	}
}

func TestProgressHoldsNoPath(t *testing.T) {
	r := newRig(t)
	r.add("-srv-tulip482/s.jsonl", prompt("s", "p"), use("s", "t", "make"))
	r.run()
	r.add("-srv-aster771/f.jsonl", prompt("f", "p"), use("f", "t", "make"), result("f", "t"))
	// The fork's original is found though this run does not name it.
	if _, err := (Importer{State: r.state, MaxInput: 1 << 20}).Run(t.Context(), []string{filepath.Join(r.root, "-srv-aster771/f.jsonl")}, &r.store); err != nil {
		t.Fatal(err)
	}
	if got := r.summary(); !strings.HasSuffix(got, "s Result t ok") {
		t.Errorf("stored: %s", got)
	}
	DropOldProgress(r.state)
	state, err := os.ReadFile(filepath.Join(r.state, progressName))
	if err != nil || bytes.Contains(state, []byte("-srv-")) || r.run().Files != 0 {
		t.Errorf("%v, progress %s", err, state)
	}
}
