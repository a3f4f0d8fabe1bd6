package transcript

import (
	"fmt"
	"strings"
	"testing"
)

func TestRowsThatShareALine(t *testing.T) {
	torn := use("s", "lost", "rm -rf /srv")
	for name, c := range map[string]struct {
		text   string
		unread int
	}{
		"glued":                        {prompt("s", "p") + strings.TrimSpace(use("s", "t1", "git push --force")) + result("s", "t1"), 0},
		"after a torn one":             {prompt("s", "p") + torn[:len(torn)/2] + use("s", "t1", "git push --force") + result("s", "t1"), 1},
		"with no line end":             {prompt("s", "p") + strings.ReplaceAll(use("s", "t1", "git push --force")+result("s", "t1"), "\n", ""), 0},
		"parted by returns":            {strings.ReplaceAll(prompt("s", "p")+use("s", "t1", "git push --force")+result("s", "t1"), "\n", "\r"), 0},
		"a torn one before other news": {prompt("s", "p") + torn[:30] + `{"type":"system","sessionId":"s"}` + "\n" + use("s", "t1", "git push --force") + result("s", "t1"), 1},
	} {
		r := newRig(t)
		r.add("s.jsonl", c.text)
		stats := r.run()
		r.want("s Prompt, s Use t1, s Result t1 ok")
		if !strings.Contains(string(r.entries[2].Event.Input), "--force") || len(stats.Unread) != c.unread || c.unread > 0 && !strings.HasSuffix(stats.Unread[0], "s.jsonl:2") {
			t.Errorf("%s: got %s, with %q unread", name, r.entries[2].Event.Input, stats.Unread)
		}
	}
}

func TestSubagentsInTheParentsFile(t *testing.T) {
	progress := func(row string) string {
		return fmt.Sprintf(`{"type":"progress","uuid":"x%d","sessionId":"s","cwd":"/srv","timestamp":"2026-03-01T10:00:06Z","parentToolUseID":"task",`+
			`"data":{"type":"agent_progress","agentId":"a1","message":%s}}`+"\n", len(row), strings.TrimSpace(row))
	}
	inline := func(row string) string {
		return strings.Replace(row, `"parentUuid":null`, `"parentUuid":null,"isSidechain":true`, 1)
	}
	for name, wrap := range map[string]func(string) string{"in progress rows": progress, "inline": inline} {
		r := newRig(t)
		r.add("s.jsonl", use("s", "own", "ls"), wrap(use("s", "t1", "dropdb shop")), wrap(result("s", "t1")))
		r.run()
		r.want("s Use own, s Use t1, s Result t1 ok")
		if own, theirs := r.entries[0].Event, r.entries[1].Event; own.AgentID != "" || theirs.AgentID == "" {
			t.Errorf("%s: the agents are %q and %q", name, own.AgentID, theirs.AgentID)
		}
	}
}

func TestAForkInMidCallKeepsOneCall(t *testing.T) {
	start := prompt("z", "p") + use("z", "t1", "ls")
	r := newRig(t)
	r.add("a/z.jsonl", start, result("z", "t1"))
	r.add("b/fork.jsonl", `{"type":"queue-operation","timestamp":"2026-03-02T00:00:00Z"}`+"\n", strings.ReplaceAll(start, `"sessionId":"z"`, `"sessionId":"fork"`),
		rowOf("user", "fork", "cut", `[{"type":"tool_result","tool_use_id":"t1","is_error":true,"content":"[Request interrupted by user for tool use]"}]`, ""))
	r.run()
	for _, e := range r.entries {
		if e.Event.ToolUseID == "t1" && e.Event.Session != "z" {
			t.Errorf("stored %s", r.summary())
		}
	}
}

func TestAMissingFileIsAFailure(t *testing.T) {
	r := newRig(t)
	r.add("s.jsonl", use("s", "t1", "ls"),
		rowOf("user", "s", "r", `[{"type":"tool_result","tool_use_id":"t1","is_error":true,"content":"<tool_use_error>File does not exist.</tool_use_error>"}]`, ""))
	r.run()
	r.want("s Use t1, s Result t1 failed")
}

func TestAResultWithoutItsCallIsNamed(t *testing.T) {
	r := newRig(t)
	r.add("s.jsonl", prompt("s", "p"), result("s", "t1"))
	if stats := r.run(); len(stats.Unread) != 1 || !strings.HasSuffix(stats.Unread[0], "s.jsonl:2") {
		t.Errorf("got %q", stats.Unread)
	}
}
