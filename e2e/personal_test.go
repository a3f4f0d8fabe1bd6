//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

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
	m.ownHooks()
	m.asService("/home/alice/tt/bin")

	m.everyScenario(setup{
		owner: "alice", rules: ".config/tooltrail/rules.d",
		install: "tooltrail install", start: "XDG_RUNTIME_DIR=/run/user/1501 tooltrail install --service",
		stop: "XDG_RUNTIME_DIR=/run/user/1501 systemctl --user stop tooltrail", restart: "XDG_RUNTIME_DIR=/run/user/1501 systemctl --user restart tooltrail",
	})

	t.Run("uninstall stops the service", func(t *testing.T) {
		m := m.in(t)
		m.refuse("alice", "tooltrail uninstall", "may still record")
		said := m.run("alice", `export XDG_RUNTIME_DIR=/run/user/1501; tooltrail uninstall
			test -z "$(pgrep -u alice tooltrail)"; test "$(systemctl --user is-enabled tooltrail)" = disabled`)
		if !strings.Contains(said, "tooltrail uninstall --service") || !strings.Contains(said, "remain in /home/alice/.local/state/tooltrail") {
			t.Errorf("it said %s", said)
		}
	})

	t.Run("the plugin", func(t *testing.T) {
		m := m.in(t)
		m.run("alice", `XDG_RUNTIME_DIR=/run/user/1501 systemctl --user start tooltrail; cd tt/share/tooltrail; export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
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
