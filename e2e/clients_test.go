//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"
)

const dropIn = "/etc/claude-code/managed-settings.d/50-tooltrail.json"

func onPath(version string) string { return "PATH=/opt/" + version + ":$PATH" }

func warns(screen string) bool {
	return slices.ContainsFunc([]string{"warning", "error", "invalid", "failed", "settings issue"}, func(word string) bool {
		return strings.Contains(strings.ToLower(screen), word)
	})
}

// TestClients runs each supported age of the client under each kind of registration.
func TestClients(t *testing.T) {
	m := boot(t)
	m.installPackage()
	const quiet = "export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1; "
	for _, scope := range []struct{ name, user, install, uninstall string }{
		{"managed", "root", "tooltrail install --scope managed", "tooltrail uninstall --scope managed"},
		{"user", "alice", "tooltrail install", "tooltrail uninstall"},
		{"plugin", "alice", quiet + "claude plugin marketplace add /usr/share/tooltrail; claude plugin install tooltrail@tooltrail", "true"},
	} {
		for _, version := range []string{oldestClient, middleClient, newestClient} {
			t.Run(scope.name+" "+version, func(t *testing.T) {
				m, env, id := m.in(t), onPath(version), scope.name+strings.ReplaceAll(version, ".", "_")
				m.run("alice", "rm -rf .claude .claude.json .onboarded project")
				m.write("alice", ".claude/settings.json", `{"permissions": {"deny": ["Bash(mkdir:*)"]}}`)
				if scope.user == "root" {
					m.run("root", scope.install) // whose own client is the newest
				} else {
					m.run("alice", env+"; "+scope.install)
				}
				if screen := m.screen("alice", env); !strings.Contains(screen, "v"+version) || warns(screen) {
					t.Errorf("the client showed: %s", screen)
				}
				told := m.claude("alice", env, "", bash(id+"_ok", "echo hello"), bash(id+"_failed", "exit 3"), bash(id+"_denied", "mkdir forbidden"))
				m.run("alice", "test ! -e project/forbidden")
				calls := m.calls("alice", "--coverage hooks,both")
				for _, outcome := range []string{"ok", "failed", "denied"} {
					if c := calls[id+"_"+outcome]; c.Outcome != outcome || c.Disputed || (c.ExitCode == 3) != (outcome == "failed") {
						t.Errorf("want %s, got %+v; the model was told %s", outcome, c, told[id+"_"+outcome])
					}
				}
				m.run("alice", env+"; cd project; tooltrail doctor")
				m.run(scope.user, scope.uninstall)
			})
		}
	}
}

// TestDropIn checks what the managed file does to a client, besides running the hook.
func TestDropIn(t *testing.T) {
	m := boot(t)
	m.installPackage()
	hostDenies := func(m machine, version string) bool {
		m.run("alice", "rm -rf project")
		m.claude("alice", onPath(version), `--managed-settings '{"permissions":{"deny":["Bash(mkdir:*)"]}}'`, bash("host", "mkdir forbidden"))
		_, err := m.try("alice", "test -e project/forbidden")
		return err != nil
	}

	t.Run("a host's policy holds", func(t *testing.T) {
		m := m.in(t)
		for _, version := range []string{oldestClient, middleClient, newestClient} {
			if !hostDenies(m, version) {
				t.Errorf("%s ran what the host denied", version)
			}
		}
	})

	t.Run("unless the admin has chosen otherwise", func(t *testing.T) {
		m := m.in(t)
		m.write("root", "/etc/claude-code/managed-settings.json", `{"parentSettingsBehavior": "first-wins"}`)
		m.refuse("root", "tooltrail doctor", "do not ask for")
		m.run("root", "tooltrail install --scope managed --refresh; tooltrail doctor")
		if hostDenies(m, newestClient) {
			t.Error("the admin's choice is overridden")
		}
		m.refuse("root", "rm /etc/claude-code/managed-settings.json; tooltrail doctor", "displaces the policy")
	})

	t.Run("an upgrade mends what 0.1.0 wrote", func(t *testing.T) {
		m := m.in(t)
		m.run("root", "tooltrail install --scope managed --guard --print | sed -e s/ElicitationResult/Interrupt/ -e s/Elicitation/PreSkillShellCommand/ "+
			`-e 's/"parentSettingsBehavior": "merge"/"env": {}/' >/tmp/old; cp /tmp/old `+dropIn)
		if screen := m.screen("alice", onPath(middleClient)); !warns(screen) {
			t.Errorf("before the upgrade, the client showed: %s", screen)
		}
		m.claude("alice", onPath(middleClient), "", bash("old", "true"))
		m.refuse("root", "systemctl start tooltrail-import; tooltrail doctor", middleClient+" (in the transcripts of alice) does not know")
		m.run("root", "dpkg -i /opt/dist/*_amd64.deb; grep -e '\"--guard\"' "+dropIn)
		if screen := m.screen("alice", onPath(middleClient)); warns(screen) || !hostDenies(m, middleClient) {
			t.Errorf("after the upgrade, the client showed %s, or ran what the host denied", screen)
		}
	})

	t.Run("a strict guard lets no skill run a command unchecked", func(t *testing.T) {
		m := m.in(t)
		m.run("root", "tooltrail install --scope managed --guard=strict")
		m.write("alice", "project/.claude/skills/make/SKILL.md", "---\ndescription: a test\n---\n!`mkdir by_skill`\n")
		for _, version := range []string{oldestClient, newestClient} {
			told := m.claude("alice", onPath(version), "--permission-mode bypassPermissions", step{id: "skill", tool: "Skill", input: object{"skill": "make"}})
			if _, err := m.try("alice", "test -e project/by_skill"); err == nil || !strings.Contains(told["skill"], "Launching") {
				t.Errorf("%s ran the command, or not the skill: %v", version, told)
			}
		}
		for file, want := range map[string]string{"managed-settings.json": "that overrides", "managed-settings.d/90-site.json": "they still run"} {
			m.write("root", "/etc/claude-code/"+file, `{"disableSkillShellExecution": false}`)
			if said := m.run("root", "tooltrail install --scope managed --refresh; rm /etc/claude-code/"+file); !strings.Contains(said, want) {
				t.Errorf("beside %s, it said %s", file, said)
			}
		}
	})

	t.Run("root hears of a user's jq | logger hook", func(t *testing.T) {
		m := m.in(t)
		m.run("bob", `echo '{"tool":"Bash","input":{}}' | logger -t claude-code`)
		m.await("doctor names bob", func() bool {
			said, _ := m.try("root", "tooltrail doctor")
			return strings.Contains(said, "a jq | logger hook of bob")
		})
	})
}
