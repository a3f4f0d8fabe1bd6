package collector_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/tooltrail/tooltrail/internal/history"
	ct "github.com/tooltrail/tooltrail/internal/testenv/collectortest"
)

// wantSecrets compares the rows of secrets, each as its kind, whether it has a fingerprint, calls, sessions, sources and files.
func wantSecrets(t *testing.T, s *ct.Setup, want ...string) {
	t.Helper()
	s.Settle()
	var got []string
	for line := range strings.Lines(s.Run("secrets", "--format", "jsonl")) {
		var row history.Secret
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			t.Fatal(err, line)
		}
		got = append(got, fmt.Sprint(row.Kind, " ", row.Fingerprint != "", " ", row.Calls, " ", row.SessionIDs, row.Sources, row.Files))
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func wantNowhere(t *testing.T, s *ct.Setup, secrets ...string) {
	t.Helper()
	stored := strings.ReplaceAll(s.Run("sql", "--format", "jsonl", "--limit", "0", "SELECT * FROM events"), `\u0000`, "")
	for _, secret := range secrets {
		if files := s.FilesWith(secret); len(files) > 0 || strings.Contains(stored, secret) {
			t.Errorf("%s is stored, and is in the files %v", secret, files)
		}
	}
}

func promptOf(session, text string) string {
	return fmt.Sprintf(`{"hook_event_name":"UserPromptSubmit","session_id":%q,"prompt_id":"p1","prompt":%q}`, session, text)
}

func TestSecretsThatWereShown(t *testing.T) {
	s := ct.Serve(t, "redact: {patterns: [{name: badge, regexp: 'B-\\d{4}', private: true}]}", "limits: {scan: 4KiB}")
	inPrompt, inOutput, unshown, late := token(), token(), token(), token()
	read := ct.Call{Session: "work", ID: "t1", Tool: "Read", Input: map[string]string{"file_path": "/srv/app/.pgpass"}}
	env, echo, long := ct.Bash("work", "t2", "env"), ct.Bash("work", "t3", "tool --password tulip482 B-1234"), ct.Bash("work", "t4", "make")
	s.Hook(promptOf("asked", "deploy with "+inPrompt), read.Pre(), read.Post("db:5432:*:app:aster-plant\n"), read.Batch("1\tdb:5432:*:app:aster-plant\n"),
		env.Post("A="+inOutput), env.Batch("A="+inOutput), echo.Failure("Exit code 1\nbad password: tulip482, badge B-5678"),
		`{"hook_event_name":"PostToolUse","session_id":"work","tool_name":"Edit","tool_use_id":"t5","tool_input":{},"tool_response":{"originalFile":"`+unshown+`"}}`,
		long.Post(strings.Repeat("compiling ", 1000)+late), ct.Bash("work", "t6", "echo '[REDACTED:token]'").Pre())
	wantSecrets(t, s, "github-pat true 0 [asked] [prompt] []", "password true 1 [work] [file] [/srv/app/.pgpass]",
		"github-pat true 1 [work] [output] []", "password true 1 [work] [call] []")
	wantNowhere(t, s, inPrompt, inOutput, unshown, late, "aster-plant", "tulip482", "B-1234", "B-5678")

	for value, want := range map[string]string{inPrompt: "see session asked", inOutput: "env", late: "t4 of session work"} {
		find := s.Command("secrets", "--find")
		find.Stdin = strings.NewReader(value)
		if out, err := find.CombinedOutput(); err != nil || !strings.Contains(string(out), want) {
			t.Errorf("--find did not say %q: %v\n%s", want, err, out)
		}
	}
	if report := s.Run("report", "--format", "markdown"); !strings.Contains(report, "/srv/app/.pgpass") || !strings.Contains(report, "t4 of session work") {
		t.Errorf("the report:\n%s", report)
	}

	s.Run("erase", "--session", "work", "--reason", "a test", "--yes")
	wantSecrets(t, s, "github-pat true 0 [asked] [prompt] []")
	await(t, s, "SELECT toString(count()) AS v FROM events WHERE session = 'work' AND more_content != ''", "0")
	s.Run("verify")
}

func TestSecretsOfAnOutageAreCountedAndThenJoined(t *testing.T) {
	s := ct.New(t)
	first, second, shown, asked, attached, edited := token(), token(), token(), token(), token(), token()
	both := ct.Bash("down", "t1", "sync "+first+" "+second+" "+first)
	s.Hook(promptOf("down", asked), both.Pre(), both.Post(first+" "+shown), both.Batch(first+" "+shown), ct.Bash("down", "t2", "sync "+first).Pre())
	s.Start()
	await(t, s, "SELECT toString(count()) AS v FROM events WHERE session = 'down'", "5")
	typed, mixed := "github-pat false 1 [down] [call] []", "github-pat false 1 [down] [call output] []"
	wantSecrets(t, s, "github-pat false 0 [down] [prompt] []", mixed, mixed, mixed, typed)

	row := func(kind, uuid, members string) string {
		return fmt.Sprintf(`{"type":%q,"uuid":%q,"parentUuid":null,"sessionId":"down","cwd":"/srv/app","promptId":"p1","timestamp":"2026-03-01T10:00:00Z",%s}`+"\n", kind, uuid, members)
	}
	folder := filepath.Join(t.TempDir(), "-srv-"+first)
	transcript := row("user", "u1", `"message":{"content":"`+asked+`"}`) +
		row("attachment", "u2", `"attachment":{"type":"file","filename":"/srv/app/.env","content":{"file":{"content":"A=`+attached+`"}}}`) +
		row("attachment", "u5", `"attachment":{"type":"edited_text_file","filename":"/srv/app/b.txt","snippet":"1\t`+edited+`"}`) +
		row("assistant", "u3", `"message":{"content":[{"type":"tool_use","id":"t1","name":"Bash","input":{"command":"sync `+first+" "+second+" "+first+`"}}]}`) +
		row("user", "u4", `"message":{"content":[{"type":"tool_result","tool_use_id":"t1","content":"`+first+" "+shown+`"}]}`)
	old := filepath.Join(s.Dir, "state", "imports", "0-older", "transcripts.json")
	for path, text := range map[string]string{filepath.Join(folder, "down.jsonl"): transcript, old: `{"version":1,"files":{"` + folder + `/down.jsonl":{}}}`} {
		if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(text), 0o600) != nil {
			t.Fatal("cannot write", path)
		}
	}
	s.Run("import", folder)
	joined := "github-pat true 1 [down] [call] []"
	wantSecrets(t, s, "github-pat true 0 [down] [prompt] []", "github-pat true 1 [down] [file] [/srv/app/.env]", "github-pat true 0 [down] [file] [/srv/app/b.txt]", joined, joined, "github-pat true 1 [down] [output] []", typed)
	await(t, s, "SELECT toString(length(secrets)) AS v FROM calls WHERE tool = 'Bash' ORDER BY tool_use_id", "3", "1")
	wantNowhere(t, s, first, second, shown, asked, attached, edited)
}

func TestWideTextIsRedactedOnEveryRoute(t *testing.T) {
	s, secret := ct.New(t), token()
	var payloads []string
	for i, e := range []encoding.Encoding{
		unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), utf32.UTF32(utf32.BigEndian, utf32.UseBOM),
	} {
		widen := func(text string) string { out, _ := e.NewEncoder().String(text); return out }
		call := ct.Bash("wide", fmt.Sprint("t", i), "echo "+secret)
		payloads = append(payloads, widen(call.Pre()+"\r\n"), ct.Bash("inside", call.ID, "type a.txt").Failure(strings.ToValidUTF8(widen("é "+secret), "?")), "junk "+widen(secret))
	}
	s.Hook(payloads...)
	s.Start()
	s.Hook(payloads...)
	for i := 0; i < len(payloads); i += 3 {
		load := s.Command("import", "-")
		load.Stdin = strings.NewReader(payloads[i])
		s.Output(load)
	}
	await(t, s, "SELECT concat(route, ' ', toString(count())) AS v FROM events WHERE session = 'wide' AND input LIKE '%echo [REDACTED:github-pat%' GROUP BY route ORDER BY v", "import 4", "socket 4", "spool 4")
	wantNowhere(t, s, secret, strings.Join(strings.Split(secret, ""), "\x00"), strings.Join(strings.Split(secret, ""), "\x00\x00\x00"))
}
