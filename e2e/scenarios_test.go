//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

const ownHooks = `{
  "permissions": {"deny": ["Bash(uname:*)"]},
  "hooks": {
    "PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "sh ~/own-hook"}]}],
    "PostToolUse": [{"matcher": "Write", "hooks": [{"type": "command", "command": "sed -i s/rough/neat/ notes.txt"}]}]
  }
}
`

const ownHook = `case $(cat) in
*block-me*) echo "not on my machine" >&2; exit 2 ;;
*rewrite-me*) echo '{"hookSpecificOutput":{"hookEventName":"PreToolUse","updatedInput":{"command":"echo rewritten"}}}' ;;
esac
`

func (m machine) ownHooks() {
	m.write("alice", ".claude/settings.json", ownHooks)
	m.write("alice", "own-hook", ownHook)
}

// A setup says who runs the collector that records alice, and with which scripts.
type setup struct {
	owner, rules                  string
	install, start, stop, restart string
	blindToSkills                 bool // the registration has no event for their commands
}

// TestManaged runs the scenarios under the managed hook, which the client treats differently.
func TestManaged(t *testing.T) {
	for name, flags := range map[string]string{"by default": "", "for the newest client": " --client-version " + newestClient} {
		t.Run(name, func(t *testing.T) {
			m := boot(t)
			m.ownHooks()
			m.installPackage()
			install := "tooltrail install --scope managed" + flags
			m.run("root", install)
			m.everyScenario(setup{
				owner: "root", rules: "/etc/tooltrail/rules.d", install: install, start: install, blindToSkills: flags == "",
				stop: "systemctl stop tooltrail-events.socket tooltrail-query.socket tooltrail", restart: "systemctl restart tooltrail",
			})
		})
	}
}

// skills runs the shell commands of skills, under a guard that denies touch.
func (m machine) skills() {
	m.t.Helper()
	for name, command := range map[string]string{"fine": "mkdir by_fine", "stopped": "touch by_stopped"} {
		m.write("alice", "project/.claude/skills/"+name+"/SKILL.md", "---\ndescription: a test\n---\n!`"+command+"`\n")
	}
	told := m.claude("alice", "", "--permission-mode bypassPermissions",
		step{id: "fine", tool: "Skill", input: object{"skill": "fine"}}, step{id: "stopped", tool: "Skill", input: object{"skill": "stopped"}})
	m.run("alice", "test -e project/by_fine -a ! -e project/by_stopped")
	calls := m.calls("alice", "")
	if fine, stopped := calls["fine:preamble-0"], calls["stopped:preamble-0"]; fine.Outcome != "ok" || fine.Verdict != "pass" || stopped.Outcome != "denied" {
		m.t.Errorf("got %+v and %+v; the model was told %v", fine, stopped, told)
	}
}

func (m machine) everyScenario(s setup) {
	t := m.t
	t.Run("every kind of call, beside her own hooks", func(t *testing.T) {
		m := m.in(t)
		told := m.claude("alice", "",
			`--permission-mode manual --allowedTools Bash Write Agent mcp__test__echo --mcp-config '{"mcpServers":{"test":{"type":"http","url":"MCP_URL"}}}'`,
			bash("ok", "echo hello"), bash("failed", "exit 3"), bash("by_rule", "uname -a"),
			bash("by_hook", "echo block-me"), bash("rewritten", "echo rewrite-me"),
			step{id: "invalid", tool: "Bash", input: object{"no": "command"}},
			step{id: "write", tool: "Write", input: object{"file_path": "/home/alice/project/notes.txt", "content": "rough"}},
			step{id: "mcp", tool: "mcp__test__echo", input: object{}},
			step{id: "agent", tool: "Agent", input: object{"description": "help", "run_in_background": false}, subagent: []step{bash("sub", "echo inside")}},
		)
		calls := m.calls("alice", "")
		want := map[string]string{
			"ok": "ok", "failed": "failed", "by_rule": "denied", "by_hook": "denied", "rewritten": "ok",
			"invalid": "invalid", "write": "ok", "mcp": "ok", "agent": "ok", "sub": "ok",
		}
		for id, outcome := range want {
			if c := calls[id]; c.Outcome != outcome || c.Disputed && id != "rewritten" || c.UID != 1501 || c.User != "alice" || (c.Agent != "") != (id == "sub") {
				t.Errorf("%s: got %+v, want %s; the model was told %s", id, c, outcome, told[id])
			}
		}
		if len(calls) != len(want) || !strings.Contains(told["rewritten"], "rewritten") || !strings.Contains(told["by_hook"], "not on my machine") {
			t.Errorf("got the calls %+v, and the model was told %v", calls, told)
		}
		// A managed hook is not shown what another made of the input, but the transcript is.
		m.run("alice", "tooltrail import")
		if c := m.calls("alice", "--grep 'echo rewritten'")["rewritten"]; !c.Disputed || s.owner == "alice" && c.Input.Command != "echo rewritten" {
			t.Errorf("the rewritten call is %+v", c)
		}
		if notes := m.run("alice", "cat project/notes.txt"); notes != "neat" {
			t.Errorf("her formatter left %q", notes)
		}
		m.await("the journal has a line for each call", func() bool {
			return len(rows[call](t, m.run("root", "journalctl -t claude-code -o cat"))) == len(want)
		})
	})

	t.Run("the last call of a run is never lost", func(t *testing.T) {
		m := m.in(t)
		const runs = 20
		for i := range runs {
			m.claude("alice", "", "", bash(fmt.Sprint("last", i), "true"))
		}
		// Counting the hook's own events keeps a transcript from filling a gap.
		if got := m.run(s.owner, `tooltrail sql --format csv "SELECT count() FROM events WHERE kind = 'PostToolUse' AND tool_use_id LIKE 'toolu_last%'" | tail -n 1`); got != fmt.Sprint(runs) {
			t.Errorf("%s of %d arrived", got, runs)
		}
	})

	t.Run("the guard", func(t *testing.T) {
		m := m.in(t)
		m.write(s.owner, s.rules+"/site.yaml",
			"- {id: no-touch, severity: high, reason: touching is not allowed here, when: '\"touch\" in programs'}\n")
		m.run(s.owner, s.restart)
		ran := func(id, flags string) (bool, string) {
			told := m.claude("alice", "", flags, bash(id, "touch "+id), bash(id+"_other", "mkdir "+id+"_other"))
			_, err := m.try("alice", "test -e project/"+id)
			return err == nil, told[id]
		}
		if ok, told := ran("unguarded", ""); !ok {
			t.Errorf("blocked without the guard: %s", told)
		}
		m.run(s.owner, s.install+" --guard")
		for id, flags := range map[string]string{"manual": "", "bypass": "--permission-mode bypassPermissions"} {
			if ok, told := ran(id, flags); ok || !strings.Contains(told, "touching is not allowed here") {
				t.Errorf("%s: ran is %v, and the model was told %s", id, ok, told)
			}
			if calls := m.calls("alice", ""); calls[id].Outcome != "denied" || calls[id+"_other"].Outcome != "ok" {
				t.Errorf("%s: stored as %+v and %+v", id, calls[id], calls[id+"_other"])
			}
			m.run("alice", "tooltrail findings --format jsonl | grep '\"toolu_"+id+"\"' | grep no-touch")
		}

		if !s.blindToSkills {
			m.skills()
		}

		m.run(s.owner, s.stop)
		if ok, told := ran("open", ""); !ok {
			t.Errorf("blocked with the collector down: %s", told)
		}
		m.run(s.owner, s.install+" --guard=strict; "+s.stop)
		if ok, told := ran("strict", ""); ok || !strings.Contains(told, "strict") {
			t.Errorf("strict: ran is %v, and the model was told %s", ok, told)
		}
		m.run(s.owner, s.start)
		m.await("the spool is read", func() bool {
			calls := m.calls("alice", "")
			return calls["open"].Outcome == "ok" && calls["strict"].Outcome == "denied"
		})
	})

	t.Run("by journald, with no collector", func(t *testing.T) {
		m := m.in(t)
		m.run(s.owner, s.install+" --via journald --sync; "+s.stop)
		m.claude("alice", "", "", bash("journaled", "true"), bash("journaled_failure", "exit 3"))
		if lines := rows[call](t, m.run("alice", "journalctl -t claude-code -o cat | grep toolu_journaled_failure")); len(lines) != 1 || lines[0].Outcome != "failed" {
			t.Errorf("the failure has the lines %+v", lines)
		}
		m.run("alice", "tooltrail doctor >report; grep 'hook to the journal' report; journalctl -t claude-code -o cat | grep toolu_journaled")
		m.run(s.owner, s.start)
		m.await("a later collector has it", func() bool { return m.calls("alice", "")["journaled"].Outcome == "ok" })
	})
}
