//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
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

// asService registers alice's hook and starts her collector, from the programs in bin.
func (m machine) asService(bin string) {
	m.t.Helper()
	m.run("root", "loginctl enable-linger alice; systemctl start user@1501; ln -s "+bin+"/* /usr/local/bin")
	m.run("alice", "XDG_RUNTIME_DIR=/run/user/1501 tooltrail install --service")
}

// TestPersonal runs one user's set-up, from the tarball unpacked in her home.
func TestPersonal(t *testing.T) {
	m := boot(t)
	m.run("alice", "mkdir tt; tar -xzf /opt/dist/*-amd64.tar.gz -C tt --strip-components=1")
	m.write("alice", ".claude/settings.json", ownHooks)
	m.write("alice", "own-hook", ownHook)
	m.asService("/home/alice/tt/bin")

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
			if c := calls[id]; c.Outcome != outcome || c.UID != 1501 || c.User != "alice" || (c.Agent != "") != (id == "sub") {
				t.Errorf("%s: got %+v, want %s; the model was told %s", id, c, outcome, told[id])
			}
		}
		if len(calls) != len(want) || calls["rewritten"].Input.Command != "echo rewritten" || !strings.Contains(told["by_hook"], "not on my machine") {
			t.Errorf("got the calls %+v, and the model was told %v", calls, told)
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
		if got := m.run("alice", `tooltrail sql --format csv "SELECT count() FROM events WHERE kind = 'PostToolUse' AND tool_use_id LIKE 'toolu_last%'" | tail -n 1`); got != fmt.Sprint(runs) {
			t.Errorf("%s of %d arrived", got, runs)
		}
	})

	t.Run("the guard", func(t *testing.T) {
		m := m.in(t)
		m.write("alice", ".config/tooltrail/rules.d/site.yaml",
			"- {id: no-touch, severity: high, reason: touching is not allowed here, when: '\"touch\" in programs'}\n")
		m.run("alice", "XDG_RUNTIME_DIR=/run/user/1501 systemctl --user restart tooltrail")
		ran := func(id, flags string) (bool, string) {
			told := m.claude("alice", "", flags, bash(id, "touch "+id), bash(id+"_other", "mkdir "+id+"_other"))
			_, err := m.try("alice", "test -e project/"+id)
			return err == nil, told[id]
		}
		if ok, told := ran("unguarded", ""); !ok {
			t.Errorf("blocked without the guard: %s", told)
		}
		m.run("alice", "tooltrail install --guard")
		for id, flags := range map[string]string{"manual": "", "bypass": "--permission-mode bypassPermissions"} {
			if ok, told := ran(id, flags); ok || !strings.Contains(told, "touching is not allowed here") {
				t.Errorf("%s: ran is %v, and the model was told %s", id, ok, told)
			}
			if calls := m.calls("alice", ""); calls[id].Outcome != "denied" || calls[id+"_other"].Outcome != "ok" {
				t.Errorf("%s: stored as %+v and %+v", id, calls[id], calls[id+"_other"])
			}
			m.run("alice", "tooltrail findings --format jsonl | grep '\"toolu_"+id+"\"' | grep no-touch")
		}

		m.run("alice", "XDG_RUNTIME_DIR=/run/user/1501 systemctl --user stop tooltrail")
		if ok, told := ran("open", ""); !ok {
			t.Errorf("blocked with the collector down: %s", told)
		}
		m.run("alice", "tooltrail install --guard=strict")
		if ok, told := ran("strict", ""); ok || !strings.Contains(told, "strict") {
			t.Errorf("strict: ran is %v, and the model was told %s", ok, told)
		}
		m.run("alice", "XDG_RUNTIME_DIR=/run/user/1501 tooltrail install --service")
		m.await("the spool is read", func() bool {
			calls := m.calls("alice", "")
			return calls["open"].Outcome == "ok" && calls["strict"].Outcome == "denied"
		})
	})

	t.Run("by journald, with no collector", func(t *testing.T) {
		m := m.in(t)
		m.run("alice", "XDG_RUNTIME_DIR=/run/user/1501 systemctl --user stop tooltrail; tooltrail install --via journald --sync")
		m.claude("alice", "", "", bash("journaled", "true"))
		m.run("alice", "tooltrail doctor >report; grep 'hook to the journal' report; journalctl -t claude-code -o cat | grep toolu_journaled")
		m.run("alice", "XDG_RUNTIME_DIR=/run/user/1501 tooltrail install --service")
		m.await("a later collector has it", func() bool { return m.calls("alice", "")["journaled"].Outcome == "ok" })
	})

	t.Run("the plugin", func(t *testing.T) {
		m := m.in(t)
		m.run("alice", `tooltrail uninstall; cd tt/share/tooltrail; export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
			claude plugin validate --strict plugin; claude plugin validate --strict .`)
		if settings := m.run("alice", "cat .claude/settings.json"); settings != strings.TrimSpace(ownHooks) {
			t.Errorf("uninstall left %s", settings)
		}
		m.run("alice", `export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
			claude plugin marketplace add ~/tt/share/tooltrail; claude plugin install tooltrail@tooltrail`)
		m.claude("alice", "", "", bash("plugin", "true"))
		m.run("alice", `tooltrail sql "SELECT tool_use_id FROM events WHERE route = 'socket'" --limit 0 | grep toolu_plugin; tooltrail doctor`)
	})

	m.run("alice", "XDG_RUNTIME_DIR=/run/user/1501 tooltrail uninstall --service; ! pgrep -u alice tooltrail")
}

// TestClone builds a clone of the committed tree, and runs it where there is no checkout.
func TestClone(t *testing.T) {
	source, err := filepath.Abs("..")
	must(t, err)
	clone := t.TempDir()
	must(t, host(clone, `git clone -q "file://$1" .; make build`, source))
	m := boot(t)
	for _, program := range []string{"tooltrail", "tooltrail-hook"} {
		built, err := os.ReadFile(filepath.Join(clone, "bin", program))
		must(t, err)
		m.write("alice", ".local/bin/"+program, string(built))
	}
	m.run("alice", "chmod +x .local/bin/*; .local/bin/tooltrail engine install --from /opt/dist/*-amd64.tar.gz")
	m.asService("/home/alice/.local/bin")
	m.claude("alice", "", "", bash("cloned", "echo hello"))
	if c := m.calls("alice", "")["cloned"]; c.Outcome != "ok" || c.Input.Command != "echo hello" {
		t.Errorf("got %+v", c)
	}
}
