//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/internal/testenv/collectortest"
	"github.com/tooltrail/tooltrail/internal/testenv/enginetest"

	"github.com/tooltrail/tooltrail/internal/store"
)

// TestFleet has three collectors share a ClickHouse: the system service, which
// begins with an embedded history, and two more under --dir.
func TestFleet(t *testing.T) {
	for shards, layout := range map[int]store.Layout{1: {}, 2: {Shards: enginetest.ClusterName}} {
		t.Run(fmt.Sprint(shards, " shards"), func(t *testing.T) {
			m, servers, roles := boot(t), enginetest.Cluster(t, shards), layout.FleetRoles(store.Database)
			m.installPackage()
			m.run("alice", sendCalls("fleet-early", "--system", 200))
			m.run("root", "tooltrail verify")

			accounts := []enginetest.Account{collectortest.Account("auditor", roles[1])}
			for _, host := range []string{"vps", "web2", "web3"} {
				accounts = append(accounts, collectortest.Account(store.HostAccountPrefix+host, roles[0]))
			}
			eraser := collectortest.Account("eraser", roles[2])
			accounts = append(accounts, eraser)
			var addresses []string
			for _, s := range servers {
				s.SetAccounts(accounts...)
				addresses = append(addresses, m.forward(s.Addr))
				m.run("root", fmt.Sprintf("tooltrail migrate --shards '%s' --dsn clickhouse://admin:%s@%s", layout.Shards, s.AdminPassword, addresses[len(addresses)-1]))
			}
			all := strings.Join(addresses, ",")
			as := func(a enginetest.Account) string {
				return "--dsn clickhouse://" + a.Name + ":" + a.Password + "@" + all
			}
			config := func(a enginetest.Account) string {
				return "clickhouse:\n  dsn: clickhouse://" + a.Name + "@" + all + "\n"
			}

			m.write("root", "/etc/tooltrail/config.yaml", config(accounts[1]))
			m.write("root", "/etc/tooltrail/password", accounts[1].Password+"\n")
			m.write("root", "/etc/systemd/system/tooltrail.service.d/password.conf", "[Service]\nLoadCredential=clickhouse-password:/etc/tooltrail/password\n")
			m.run("root", `chmod 600 /etc/tooltrail/password; systemctl daemon-reload
				systemctl stop tooltrail-events.socket tooltrail-query.socket tooltrail
				systemd-run --quiet --wait --pipe --uid tooltrail -p LoadCredential=clickhouse-password:/etc/tooltrail/password tooltrail migrate history
				systemctl start tooltrail`)
			for i, dir := range []string{"/srv/web2", "/srv/web3"} {
				m.write("root", dir+"/password", accounts[i+2].Password)
				m.write("root", dir+"/config.yaml", config(accounts[i+2])+"  password_file: "+dir+"/password\n")
				m.run("root", fmt.Sprintf("systemd-run --quiet -p Type=notify --unit tooltrail-%d tooltrail serve --dir %s", i, dir))
			}

			sent := 200 + m.underLoad(map[string]string{
				"root":  sendCalls("fleet-1", "--system", 0),
				"alice": sendCalls("fleet-2", "--dir /srv/web2", 0),
				"bob":   sendCalls("fleet-3", "--dir /srv/web3", 0),
			}, func() {
				for _, s := range servers {
					time.Sleep(2 * time.Second)
					s.Kill()
					time.Sleep(3 * time.Second)
					s.Restart()
				}
				time.Sleep(2 * time.Second)
			})
			auditor := as(accounts[0])
			m.requireOnce(auditor, "fleet-%", sent)
			if hosts := m.number(auditor, "SELECT uniqExact(host) FROM calls"); hosts != 3 {
				t.Errorf("the auditor sees %d hosts", hosts)
			}
			const erase = "tooltrail erase --session fleet-early --reason test --yes "
			m.refuse("root", erase, "tooltrail_eraser")
			m.run("root", erase+as(eraser))
			if erased := m.number(auditor, "SELECT count() FROM events WHERE session = 'fleet-early' AND input = ''"); erased != 200 {
				t.Errorf("%d of 200 records are erased", erased)
			}
			m.run("root", "tooltrail verify; tooltrail verify --dir /srv/web2; tooltrail verify --dir /srv/web3; tooltrail doctor")
			if report := m.run("alice", "tooltrail verify "+auditor); !strings.Contains(report, "in 3 logs") {
				t.Errorf("the fleet's verification says %s", report)
			}

			// Each question must work on the layout, through a host's collector and directly.
			for _, question := range []string{"calls --program echo", "calls --grep 12 --outcome ok", "sessions", "show fleet-1", "findings", "secrets", "coverage", "tail", "export"} {
				for _, flags := range []string{"", auditor} {
					if output, err := m.try("root", "tooltrail "+question+" "+flags+" >/dev/null"); err != nil {
						t.Errorf("%s, directly: %v: %s", question, flags != "", output)
					}
				}
			}
			for _, c := range m.calls("alice", as(accounts[2])) {
				if c.Host != "web2" {
					t.Fatalf("the account of web2 reads %+v", c)
				}
			}
			if output := m.run("root", "journalctl -o export"); strings.Contains(output, accounts[1].Password) || strings.Contains(output, accounts[2].Password) {
				t.Error("a password is in the journal")
			}
		})
	}
}
