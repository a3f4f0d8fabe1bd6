//go:build e2e

package e2e

import "testing"

// journald drops a noisy unit's messages in silence, and says so only later.
func TestJournalRateLimit(t *testing.T) {
	m := boot(t)
	m.installPackage()
	m.run("root", "tooltrail install --scope managed")
	m.write("root", "/usr/local/bin/noisy", "set -e; seq 2000 | logger -t noise\n"+sendCalls("limited", "--via journald", 10)+"\nsleep 11; logger -t noise again; sleep 1\n")
	m.run("root", "systemd-run --wait --quiet --uid alice -p LogRateLimitIntervalSec=10 -p LogRateLimitBurst=10 sh /usr/local/bin/noisy")
	m.requireOnce("", "limited", 10)
	m.await("the gap is recorded", func() bool {
		return m.number("", "SELECT count() FROM events WHERE route = 'collector' AND JSONExtractString(note, 'cause') = 'journal_suppressed' AND JSONExtractUInt(note, 'count') > 1000") == 1
	})
}
