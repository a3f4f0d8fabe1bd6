//go:build e2e

package e2e

import "testing"

// journald drops a noisy unit's messages in silence, and says so only later.
func TestJournalRateLimit(t *testing.T) {
	m := boot(t)
	m.installPackage()
	m.run("root", "tooltrail install --scope managed")
	// journald finds a message's unit in /proc, and tells of a drop with the unit's next message. So the logger must outlive both.
	m.write("root", "/usr/local/bin/noisy", "set -e; { seq 2000; sleep 13; echo again; sleep 2; } | logger -t noise &\nsleep 1\n"+sendCalls("limited", "--via journald", 10)+"\nwait\n")
	m.run("root", "systemd-run --wait --quiet --uid alice -p LogRateLimitIntervalSec=10 -p LogRateLimitBurst=10 sh /usr/local/bin/noisy")
	m.requireOnce("", "limited", 10)
	m.await("the gap is recorded", func() bool {
		return m.number("", "SELECT count() FROM events WHERE route = 'collector' AND JSONExtractString(note, 'cause') = 'journal_suppressed' AND JSONExtractUInt(note, 'count') > 1000") == 1
	})
}
