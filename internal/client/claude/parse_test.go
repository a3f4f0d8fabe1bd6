package claude

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/tooltrail/tooltrail/internal/record"
)

var parser = Parser{MaxInput: 64 << 10, MaxDepth: 256}

func parseOne(t *testing.T, payload string) record.Event {
	t.Helper()
	events, _ := parser.Parse([]byte(payload), nil, 0)
	if len(events) != 1 {
		t.Fatalf("got %d events", len(events))
	}
	return events[0]
}

func TestParse(t *testing.T) {
	const call = `"tool_name":"Bash","tool_input":{"command":"make"},"tool_use_id":"t"`
	made := `"tool_use_id":"t","tool":"Bash"`
	batch := func(response string) string {
		return `{"hook_event_name":"PostToolBatch","tool_calls":[{` + call + `,"tool_response":` + response + `}]}`
	}
	for name, c := range map[string]struct{ payload, want string }{
		"output is only measured": {
			`{"hook_event_name":"PostToolUse",` + call + `,"tool_response":{"stdout":"private"},"duration_ms":7}`,
			`{"kind":"PostToolUse",` + made + `,"outcome":"ok","duration_ms":7,"input":{"command":"make"},"input_bytes":18,"text_bytes":20}`},
		"moved to the background": {
			`{"hook_event_name":"PostToolUse",` + call + `,"tool_response":{"backgroundTaskId":"b1"}}`,
			`{"kind":"PostToolUse",` + made + `,"outcome":"ok","background":true,"input":{"command":"make"},"detail":{"background_task":"b1"},"input_bytes":18,"text_bytes":25}`},
		"failure": {
			`{"hook_event_name":"PostToolUseFailure",` + call + `,"error":"Exit code 2\nno rule","is_interrupt":false}`,
			`{"kind":"PostToolUseFailure",` + made + `,"outcome":"failed","exit_code":2,"input":{"command":"make"},"error":"Exit code 2\nno rule","input_bytes":18}`},
		"batch output is not kept": {batch(`"private"`),
			`{"kind":"PostToolBatch",` + made + `,"input":{"command":"make"},"input_bytes":18,"text_bytes":9}`},
		"batch refusal": {batch(`"Permission to use Bash has been denied."`),
			`{"kind":"PostToolBatch",` + made + `,"outcome":"denied","input":{"command":"make"},"error":"Permission to use Bash has been denied.","input_bytes":18,"text_bytes":41}`},
		"batch rejection": {batch(`"<tool_use_error>No such tool"`),
			`{"kind":"PostToolBatch",` + made + `,"outcome":"invalid","input":{"command":"make"},"error":"<tool_use_error>No such tool","input_bytes":18,"text_bytes":30}`},
		"prompt is only measured": {`{"hook_event_name":"UserPromptSubmit","prompt":"private","session_title":"private"}`,
			`{"kind":"UserPromptSubmit","detail":{"session_title":{"bytes":9}},"text_bytes":9}`},
		"background exit": {
			`{"hook_event_name":"UserPromptSubmit","prompt":"<task-notification><tool-use-id>t</tool-use-id><status>failed</status><summary>failed with exit code 4</summary>"}`,
			`{"kind":"UserPromptSubmit","tool_use_id":"t","exit_code":4,"background":true,"detail":{"task_status":"failed"},"text_bytes":114}`},
		"rejection at the prompt": {`{"hook_event_name":"Interrupt","reason":"permission_denied"}`,
			`{"kind":"Interrupt","outcome":"denied","detail":{"reason":"permission_denied"}}`},
		"unknown event and fields": {`{"hook_event_name":"Future", "small": [1, 2], "large":"` + strings.Repeat("x", 3000) + `"}`,
			`{"kind":"Future","detail":{"small":[1,2],"large":{"bytes":3002}}}`},
		"another client's output and its user": {
			`{"hook_event_name":"postToolUse","conversation_id":"c1","cursor_version":"3.1","user_email":"a@b.example","tool_output":"private",` +
				`"new":{"private":1},"summary_id":"a private remark","file_path":"/srv/a b","duration":12,"sandbox":true}`,
			`{"kind":"postToolUse","detail":{"conversation_id":"c1","cursor_version":"3.1","user_email":{"bytes":13},"tool_output":{"bytes":9},` +
				`"new":{"bytes":13},"summary_id":{"bytes":18},"file_path":"/srv/a b","duration":12,"sandbox":true}}`},
		"an elicitation's answer": {`{"hook_event_name":"ElicitationResult","mcp_server_name":"db","action":"accept","content":{"pin":"private"}}`,
			`{"kind":"ElicitationResult","detail":{"mcp_server_name":"db","action":"accept","content":{"bytes":17}}}`},
		"a managed hook's echo of a failure": {`{"hook_event_name":"PostToolUse",` + call + `,"tool_response":"Error: Exit code 3\nno"}`,
			`{"kind":"PostToolUse",` + made + `,"outcome":"failed","exit_code":3,"input":{"command":"make"},"error":"Exit code 3\nno","input_bytes":18}`},
		"its echo of a denial": {`{"hook_event_name":"PostToolUse",` + call + `,"tool_response":"Error: Permission to use Bash has been denied."}`,
			`{"kind":"PostToolUse",` + made + `,"outcome":"denied","input":{"command":"make"},"error":"Permission to use Bash has been denied.","input_bytes":18}`},
		"and of an invalid call": {`{"hook_event_name":"PostToolUse",` + call + `,"tool_response":"InputValidationError: no"}`,
			`{"kind":"PostToolUse",` + made + `,"outcome":"invalid","input":{"command":"make"},"error":"InputValidationError: no","input_bytes":18}`},
		"an MCP tool's text that may be one": {`{"hook_event_name":"PostToolUse","tool_name":"mcp__a__b","tool_response":"Error: private"}`,
			`{"kind":"PostToolUse","tool":"mcp__a__b","outcome":"unknown","text_bytes":16}`},
		"wrong types": {`{"hook_event_name":"PreToolUse","session_id":5,"tool_input":"ls","duration_ms":"slow"}`,
			`{"kind":"PreToolUse","input":{"value":"ls"},"detail":{"session_id":5,"duration_ms":"slow"},"input_bytes":4}`},
		"repeated names": {`{"hook_event_name":"PreToolUse","tool_input":{"a":1,"a":2},"tool_input":{"b":3}}`,
			`{"kind":"PreToolUse","input":{"a":1,"repeated1_a":2},"detail":{"tool_input":{"b":3}},"input_bytes":13}`},
		"lone surrogate and invalid UTF-8": {"\xef\xbb\xbf" + `{"hook_event_name":"PreToolUse","tool_input":{"a":"x\ud800y` + "\xff\"}}\r\n",
			`{"kind":"PreToolUse","input":{"a":"x�y�"},"input_bytes":17}`},
		"needless escapes": {`{"hook_event_name":"PreToolUse","tool_input":{"\u0061":"a \u0026\u0026 b\/\u00e9\n"}}`,
			`{"kind":"PreToolUse","input":{"a":"a && b/é\n"},"input_bytes":39}`},
		"raw control character": {`{"hook_event_name":"PreToolUse","tool_input":{"a":"` + "\x1b\"}}",
			`{"kind":"malformed","input":{"a":"\u001b"},"error":"the payload is not a valid JSON object","detail":{"hook_event_name":"PreToolUse"},"input_bytes":9,"text_bytes":55}`},
		"cut": {`{"session_id":"s","tool_input":{"command":"rm -r`,
			`{"kind":"malformed","session":"s","input":{"command":"rm -r"},"error":"the payload is not a valid JSON object","input_bytes":17,"text_bytes":48}`},
		"not JSON": {`hello`, `{"kind":"malformed","error":"the payload is not a valid JSON object","text":"hello","text_bytes":5}`},
		"empty":    {``, `{"kind":"malformed","error":"the payload is empty"}`},
		"recipe line": {`{"time":"2026-05-01T10:00:00Z","session":"s","cwd":"/","tool":"Read","input":{}}`,
			`{"kind":"LoggerCall","session":"s","tool":"Read","cwd":"/","outcome":"ok","input":{},"input_bytes":2}`},
	} {
		t.Run(name, func(t *testing.T) {
			if got, err := json.Marshal(parseOne(t, c.payload)); err != nil || string(got) != c.want {
				t.Errorf("got  %s, %v\nwant %s", got, err, c.want)
			}
		})
	}
}

func TestCapture(t *testing.T) {
	p := Parser{Capture: record.Capture{Output: true, Prompts: true}, MaxInput: 1024, MaxDepth: 8}
	for payload, want := range map[string]string{
		`{"hook_event_name":"PostToolUse","tool_response":{"stdout": "a"}}`: `{"stdout":"a"}`,
		`{"hook_event_name":"UserPromptSubmit","prompt":"fix\nit"}`:         "fix\nit",
	} {
		if events, _ := p.Parse([]byte(payload), nil, 0); events[0].Text != want {
			t.Errorf("%s: captured %q", payload, events[0].Text)
		}
	}
}

func TestAnUnknownTextNeedsBothCaptures(t *testing.T) {
	for capture, want := range map[record.Capture]string{
		{Output: true}:                `{"tool_output":"a","title":{"bytes":3},"new":{"bytes":3}}`,
		{Prompts: true}:               `{"tool_output":{"bytes":3},"title":"b","new":{"bytes":3}}`,
		{Output: true, Prompts: true}: `{"tool_output":"a","title":"b","new":"c"}`,
	} {
		events, _ := Parser{Capture: capture, MaxDepth: 8}.Parse([]byte(`{"hook_event_name":"X","tool_output":"a","title":"b","new":"c"}`), nil, 0)
		if got := string(events[0].Detail); got != want {
			t.Errorf("%+v: got %s, want %s", capture, got, want)
		}
	}
}

func TestBatchGivesAnEventForEachCall(t *testing.T) {
	events, _ := parser.Parse([]byte(`{"tool_calls":[{"tool_use_id":"a"},{"tool_use_id":"b"}],"session_id":"s","hook_event_name":"PostToolBatch"}`), nil, 0)
	if len(events) != 2 || events[0].ToolUseID != "a" || events[1].ToolUseID != "b" || events[1].Session != "s" {
		t.Errorf("got %+v", events)
	}
}

func TestTimesThatPeopleLog(t *testing.T) {
	want := time.Date(2026, 5, 1, 10, 0, 0, 0, time.UTC)
	for _, text := range []string{`"2026-05-01T10:00:00Z"`, `"2026-05-01 12:00:00+02:00"`, `"2026-05-01T12:00:00+0200"`, `1777629600`, `1777629600000`} {
		if _, got := parser.Parse([]byte(`{"timestamp":`+text+`}`), nil, 0); !got.Equal(want) {
			t.Errorf("%s: got %v", text, got)
		}
	}
}

func TestPastTheLimitsTheFactsStay(t *testing.T) {
	const start, end = `{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"noise":`, `,"command":"reboot"},"tool_use_id":"t"}`
	for name, noise := range map[string]string{
		"long":   `"` + strings.Repeat("é", 1<<20) + `"`,
		"deep":   strings.Repeat("[", 1<<20) + strings.Repeat("]", 1<<20),
		"wide":   "[" + strings.Repeat(`"abc",`, 1<<18) + "1]",
		"digits": strings.Repeat("1", 1<<20),
	} {
		e := parseOne(t, start+noise+end)
		if e.Kind != record.PreToolUse || e.ToolUseID != "t" || e.CutBytes < 1<<19 || len(e.Input) > parser.MaxInput+record.Margin || !bytes.HasSuffix(e.Input, []byte(`"command":"reboot"}`)) {
			t.Errorf("%s: kind %s, id %q, %d cut, %d kept, ending %s", name, e.Kind, e.ToolUseID, e.CutBytes, len(e.Input), record.Tail(string(e.Input), 60))
		}
	}
	events, _ := parser.Parse([]byte(start+`"xxxx`), []byte(`xxxx"`+end), 1000)
	if e := events[0]; e.Kind != record.PreToolUse || e.ToolUseID != "t" || e.CutBytes < 1000 {
		t.Errorf("a payload that lost its middle: %+v", e)
	}
}

func checkEvents(t interface{ Fatalf(string, ...any) }, payload []byte) {
	events, _ := Parser{MaxInput: 256, MaxDepth: 4, Capture: record.Capture{Output: true, Prompts: true}}.Parse(payload, nil, 0)
	if len(events) == 0 {
		t.Fatalf("no event for %q", payload)
	}
	for _, e := range events {
		e.Trim(256)
		if _, err := json.Marshal(e); err != nil || len(e.Input) > 256 || len(e.Input) > 0 && e.Input[0] != '{' || e.Kind == "" {
			t.Fatalf("%q gave %+v: %v", payload, e, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"hook_event_name":"PostToolBatch","tool_calls":[{"tool_input":{"a":["\ud83d\ude00\\",1e3,null]},"tool_response":"Exit code 1"}],"x":{}}`))
	f.Add([]byte(`{"hook_event_name":"UserPromptSubmit","prompt":"<task-notification><status>x</status>","error":"\u00"}`))
	f.Fuzz(func(t *testing.T, payload []byte) { checkEvents(t, payload) })
}

func TestAnyStartOfAValueGivesAnEvent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		whole, _ := json.Marshal(rapid.MapOf(rapid.String(), rapid.SliceOf(rapid.MapOf(rapid.String(), rapid.String()))).Draw(t, "value"))
		checkEvents(t, whole[:rapid.IntRange(0, len(whole)).Draw(t, "end")])
	})
}
