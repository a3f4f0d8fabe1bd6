//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"
)

// causes returns the causes of the checks that fail for alice.
func (m machine) causes() (causes []string) {
	m.t.Helper()
	output, err := m.try("alice", "mkdir -p project; cd project; tooltrail doctor --format jsonl")
	for _, finding := range rows[struct{ Status, Cause, Remedy string }](m.t, output) {
		if finding.Status == "fail" {
			if causes = append(causes, finding.Cause); finding.Remedy == "" {
				m.t.Errorf("%s has no remedy", finding.Cause)
			}
		}
	}
	if (err != nil) != (len(causes) > 0) {
		m.t.Errorf("doctor ended with %v after\n%s", err, output)
	}
	return causes
}

func TestDoctor(t *testing.T) {
	m := boot(t)
	m.installPackage()
	const (
		asUser    = "rm " + dropIn + "; runuser -l alice -c 'tooltrail install'; "
		project   = "mkdir -p /home/alice/project/.claude; cd /home/alice/project/.claude; "
		stop      = "systemctl stop tooltrail-events.socket tooltrail-query.socket tooltrail; "
		configure = " >/etc/tooltrail/config.yaml; "
	)
	for _, c := range []struct {
		want, breakIt, mendIt string
		then                  func(machine)
	}{
		{want: "hook-missing", breakIt: "tooltrail uninstall --scope managed"},
		{want: "bad-settings", breakIt: "echo , >>" + dropIn},
		{want: "hook-doubled", breakIt: "runuser -l alice -c 'tooltrail install'"},
		{want: "hooks-disabled", breakIt: asUser + project + `echo '{"disableAllHooks":true}' >settings.local.json`},
		{want: "managed-hooks-only", breakIt: asUser + `echo '{"allowManagedHooksOnly":true}' >/etc/claude-code/managed-settings.json`},
		{want: "plugin-hooks-only", breakIt: asUser + `echo '{"strictPluginOnlyCustomization":["hooks"]}' >/etc/claude-code/managed-settings.json`},
		{want: "wrong-path", breakIt: "sed -i s,/usr/bin/,/opt/old/, " + dropIn},
		{want: "wrong-collector", breakIt: "sed -i s,--system,--dir=/srv/old, " + dropIn},
		{want: "events-missing", breakIt: "sed -i s/PostToolBatch/Stop/ " + dropIn},
		{want: "hook-crashes", breakIt: project + `echo '{"env":{"GOMEMLIMIT":"lots"}}' >settings.json`},
		{want: "probe-lost", breakIt: "cd /usr/bin; mv tooltrail-hook kept; cp true tooltrail-hook", mendIt: "mv /usr/bin/kept /usr/bin/tooltrail-hook"},
		{want: "hook-never-runs", breakIt: asUser, then: func(m machine) {
			m.claude("alice", "", "--setting-sources project", bash("unseen", "true"))
		}},
		{want: "collector-down", breakIt: stop},
		{want: "collector-stuck", breakIt: "systemctl kill --kill-whom=main -s STOP tooltrail", mendIt: "systemctl kill -s CONT tooltrail"},
		{want: "socket-unusable", breakIt: "chmod 600 /run/tooltrail/events.sock", mendIt: "chmod 666 /run/tooltrail/events.sock"},
		{want: "bad-config", breakIt: "echo 'journal: {inptu: false}'" + configure, mendIt: ":" + configure},
		{want: "collector-down engine-missing", breakIt: stop + "cd /usr/lib/tooltrail; mv libchdb.so kept", mendIt: "cd /usr/lib/tooltrail; mv kept libchdb.so"},
		{want: "store-down", breakIt: "echo 'clickhouse: {dsn: \"clickhouse://127.0.0.1:9\"}'" + configure + "systemctl restart tooltrail", mendIt: ":" + configure + stop},
		{want: "spool-unusable", breakIt: "chmod 700 /var/spool/tooltrail"},
		{want: "clock-went-back", breakIt: "touch -d '1 hour' /run/tooltrail", mendIt: "touch /run/tooltrail"},
	} {
		t.Run(c.want, func(t *testing.T) {
			m := m.in(t)
			if m.run("root", c.breakIt); c.then != nil {
				c.then(m)
			}
			if got := m.causes(); !slices.Equal(got, strings.Fields(c.want)) {
				t.Errorf("got the causes %v", got)
			}
			m.run("root", c.mendIt+"\nrm -rf /home/alice/{,project/}.claude /etc/claude-code; tooltrail install --scope managed")
			if got := m.causes(); got != nil {
				t.Errorf("once mended, got the causes %v", got)
			}
		})
	}
	m.claude("alice", "", "", bash("seen", "true"))
	t.Log(m.run("alice", "set -o pipefail; tooltrail doctor | tee /tmp/report; grep -q 'ran in each' /tmp/report"))

	// An admin learns of another user's silent hook from that user's imported transcripts.
	m.claude("bob", "GOMEMLIMIT=lots", "", bash("hidden", "true"))
	m.refuse("root", "systemctl start tooltrail-import; tooltrail doctor", "missed 1 of the 1 calls of bob")
}
