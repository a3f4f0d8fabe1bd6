//go:build e2e

package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"
)

// sendCalls is a script that passes the hook count finished calls, and then says how many that was.
// With a count of 0, it goes on until /tmp/enough exists.
func sendCalls(session, hookFlags string, count int) string {
	return fmt.Sprintf(`n=0; until [ $n -gt 0 -a $n -eq %d ] || [ %[1]d -eq 0 -a -e /tmp/enough ]; do n=$((n+1))
		printf '{"hook_event_name":"PostToolUse","session_id":"%s","tool_name":"Bash","tool_use_id":"%[2]s-%%d","tool_input":{"command":"echo %%d"}}' $n $n |
			tooltrail-hook %s
		done; echo $n`, count, session, hookFlags)
}

// underLoad runs disturb while each user's script sends calls, and returns how many they sent.
func (m machine) underLoad(scripts map[string]string, disturb func()) (sent int) {
	m.t.Helper()
	m.run("root", "rm -f /tmp/enough")
	counts := make(chan string, len(scripts))
	for user, script := range scripts {
		go func() {
			output, _ := m.try(user, script)
			counts <- output
		}()
	}
	disturb()
	m.run("root", "touch /tmp/enough")
	for range scripts {
		for count := range strings.FieldsSeq(<-counts) {
			n, err := strconv.Atoi(count)
			must(m.t, err)
			sent += n
		}
	}
	return sent
}

// requireOnce waits for the store to hold sent calls of the sessions that match like, each once.
func (m machine) requireOnce(flags, like string, sent int) {
	m.t.Helper()
	from := " FROM events WHERE kind = 'PostToolUse' AND session LIKE '" + like + "'"
	m.await(fmt.Sprintf("all %d calls are stored", sent), func() bool { return m.number(flags, "SELECT uniqExact(tool_use_id)"+from) == sent })
	if stored := m.number(flags, "SELECT count()"+from); stored != sent {
		m.t.Errorf("%d calls are stored %d times", sent, stored)
	}
	m.t.Logf("%d calls are stored once each", sent)
}

// TestShared runs the system service, from the .deb.
func TestShared(t *testing.T) {
	m := boot(t)
	m.installPackage()
	m.run("root", "tooltrail doctor; test -e /usr/share/man/man1/tooltrail-install.1.gz")

	t.Run("idle", func(t *testing.T) {
		m := m.in(t)
		m.run("alice", sendCalls("warm", "", 50))
		time.Sleep(10 * time.Second)
		const period = 30 * time.Second
		used := func() time.Duration {
			microseconds, err := strconv.Atoi(m.run("root", "sed -n 's/usage_usec //p' /sys/fs/cgroup/system.slice/tooltrail.service/cpu.stat"))
			must(t, err)
			return time.Duration(microseconds) * time.Microsecond
		}
		const lastPing = "systemctl show -P WatchdogTimestampMonotonic tooltrail"
		pinged, before := m.run("root", lastPing), used()
		time.Sleep(period)
		share := 100 * float64(used()-before) / float64(period)
		kB, err := strconv.Atoi(m.run("root", "ps -o rss= -p $(systemctl show -P MainPID tooltrail)"))
		must(t, err)
		t.Logf("the service uses %.2f%% of a core, and the collector %d kB:\n%s", share, kB,
			m.run("root", "for pid in $(pgrep -u tooltrail); do grep -E '^(Name|Rss[AF])' /proc/$pid/status; done"))
		if m.run("root", lastPing) == pinged {
			t.Error("the watchdog is not fed")
		}
		if share >= 1 || kB*1024 >= 50e6 {
			t.Error("that is over 1% or 50 MB")
		}
	})

	t.Run("the units are sound and hardened", func(t *testing.T) {
		m := m.in(t)
		m.run("root", "systemd-analyze verify --man=no /usr/lib/systemd/system/tooltrail*")
		t.Log(m.run("root", "set -o pipefail; systemd-analyze security --threshold=20 tooltrail.service | tail -n 1"))
	})

	t.Run("users cannot switch it off", func(t *testing.T) {
		m := m.in(t)
		m.claude("alice", "", "", bash("plain", "echo from alice"))
		m.claude("alice", "", "--bare", bash("bare", "true"))
		m.write("bob", ".claude/settings.json", `{"disableAllHooks": true}`)
		m.claude("bob", "", "", bash("disabled", "true"))
		m.claude("bob", "CLAUDE_CODE_SHELL_PREFIX=true", "", bash("prefix", "true"))
		calls := m.calls("root", "")
		for id, uid := range map[string]int{"plain": 1501, "bare": 1501, "disabled": 1502, "prefix": 1502} {
			hooked := m.number("", "SELECT count() FROM events WHERE route != 'transcript' AND kind = 'PostToolUse' AND tool_use_id = 'toolu_"+id+"'")
			if c := calls[id]; c.UID != uid || c.Outcome != "ok" || hooked != 1 {
				t.Errorf("%s: got %+v and %d events of the hook, want uid %d", id, c, hooked, uid)
			}
		}
	})

	t.Run("users see their own, and change nothing", func(t *testing.T) {
		m := m.in(t)
		for user, uid := range map[string]int{"alice": 1501, "bob": 1502} {
			calls := m.calls(user, "")
			for _, c := range calls {
				if c.UID != uid {
					t.Errorf("%s sees %+v", user, c)
				}
			}
			if len(calls) < 2 {
				t.Errorf("%s sees %d calls", user, len(calls))
			}
		}
		for script, want := range map[string]string{
			"tooltrail sql 'SELECT * FROM events'":                    "tooltrail-auditors",
			"tooltrail erase --user alice --reason x --yes":           "root",
			"tooltrail uninstall --scope managed":                     "root",
			"ls /var/lib/tooltrail":                                   "Permission denied",
			"ls /var/spool/tooltrail":                                 "Permission denied",
			"rm /run/tooltrail/events.sock":                           "Permission denied",
			"echo >/etc/tooltrail/config.yaml":                        "Permission denied",
			"echo >/etc/claude-code/managed-settings.d/99-mine.json":  "Permission denied",
			"cat /proc/$(pgrep -f '^tooltrail-engine')/cwd/users.xml": "Permission denied",
			"kill $(pgrep -u tooltrail)":                              "not permitted",
		} {
			m.refuse("bob", script, want)
		}
		if output, _ := m.try("bob", "journalctl -q -t claude-code -o cat"); strings.Contains(output, "from alice") {
			t.Errorf("bob reads %s", output)
		}

		engine := "pgrep -f '^tooltrail-engine'"
		before := m.run("root", engine)
		address := "127.0.0.1:" + m.run("root", "sed -n 's/.*<tcp_port>\\([0-9]*\\).*/\\1/p' /var/lib/tooltrail/clickhouse/config.xml")
		for account, want := range map[string]string{"default": "session count", "admin": "Authentication failed", "reader": "Authentication failed"} {
			m.refuse("bob", "tooltrail sql --dsn clickhouse://"+account+"@"+address+" 'SELECT 1'", want)
		}
		if after := m.run("root", engine); after != before {
			t.Error("a refused login ended the engine")
		}

		m.run("root", "usermod -aG tooltrail-auditors bob")
		if m.calls("bob", "")["plain"].User != "alice" {
			t.Error("an auditor does not see alice's call")
		}
	})

	t.Run("restarts and an upgrade lose nothing", func(t *testing.T) {
		m := m.in(t)
		sent := m.underLoad(map[string]string{"alice": sendCalls("load-a", "--system", 0), "bob": sendCalls("load-b", "--system", 0)}, func() {
			m.run("root", `sleep 1; systemctl restart tooltrail; sleep 1; systemctl reload tooltrail; dpkg -i /opt/dist/*_amd64.deb
				sleep 1; pkill -9 -u tooltrail -f '^tooltrail-engine'; sleep 1; systemctl kill -s KILL tooltrail; sleep 3`)
		})
		m.requireOnce("", "load-%", sent)
		m.run("root", "test -e /etc/claude-code/managed-settings.d/50-tooltrail.json")
	})

	t.Run("the timers' work", func(t *testing.T) {
		m := m.in(t)
		m.run("root", `systemctl is-active tooltrail-import.timer tooltrail-verify.timer
			systemctl start tooltrail-import.service tooltrail-verify.service`)
		for id, uid := range map[string]int{"plain": 1501, "prefix": 1502} {
			if got := m.number("", "SELECT max(uid) FROM events WHERE route = 'transcript' AND tool_use_id = 'toolu_"+id+"'"); got != uid {
				t.Errorf("the transcript of %s was imported as uid %d", id, got)
			}
		}
	})

	t.Run("removal unregisters the hook and keeps the records", func(t *testing.T) {
		m := m.in(t)
		m.run("root", `dpkg --purge tooltrail; test -z "$(ls /etc/claude-code/managed-settings.d)"; test ! -e /run/tooltrail
			test -z "$(pgrep -u tooltrail)$(find /etc/systemd -name 'tooltrail*')"`)
		m.claude("alice", "", "", bash("after", "true"))
		m.installPackage()
		if m.calls("root", "")["plain"].Input.Command != "echo from alice" {
			t.Error("a record is gone")
		}
		m.run("root", "tooltrail verify")
	})
}

// TestRPM runs the package's scripts as rpm calls them: to install, upgrade and remove.
func TestRPM(t *testing.T) {
	m := boot(t)
	m.run("root", "rpm -i --nodeps /opt/dist/*.x86_64.rpm; tooltrail install --scope managed; rpm -U --force --nodeps /opt/dist/*.x86_64.rpm; tooltrail doctor")
	m.run("root", `rpm -e tooltrail; test -z "$(ls /etc/claude-code/managed-settings.d)$(pgrep -u tooltrail)"; test -d /var/lib/tooltrail/clickhouse`)
}

// TestTarballAsService runs the system service where there is no package for the distribution.
func TestTarballAsService(t *testing.T) {
	m := boot(t)
	m.run("root", "cd /opt/dist; sha256sum -c SHA256SUMS; tar -xzf *-amd64.tar.gz -C /usr/local --strip-components=1")
	m.write("root", "/etc/tooltrail/config.yaml", "no-such: setting")
	m.refuse("root", "tooltrail install --scope managed", "not registered")
	m.run("root", "test ! -e /etc/claude-code; rm /etc/tooltrail/config.yaml; tooltrail install --scope managed")
	m.claude("bob", "", "", bash("tar", "true"))
	if c := m.calls("root", "")["tar"]; c.Outcome != "ok" || c.User != "bob" {
		t.Errorf("got %+v", c)
	}
}
