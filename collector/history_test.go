package collector_test

import (
	"strings"
	"testing"

	ct "github.com/tooltrail/tooltrail/internal/testenv/collectortest"
)

// What one user is told must not change by a byte with what another does.
func TestAUserLearnsNothingOfAnother(t *testing.T) {
	ct.NeedOtherUIDs(t)
	const user, other = 61001, 61002
	s := ct.Serve(t)
	work := func(uid uint32, word string) {
		for _, session := range []string{"shared", "only-" + word} {
			for _, payload := range ct.Bash(session, "toolu_1", "PGPASSWORD=x9"+word+"Q7zz psql -f /srv/"+word).OK() {
				s.Output(ct.As(s.HookCommand(payload), uid))
			}
		}
	}
	ask := func() string {
		var all strings.Builder
		for _, command := range []string{
			"calls --format jsonl", "calls -n 1", "calls --user 61002", "calls --grep theirs", "calls --file /srv/theirs", "calls --group-by user,secret",
			"sessions --format csv", "show shared", "show only-", "show only-theirs", "secrets", "findings", "coverage", "export", "tail",
			"reads", "records", "sql SELECT(1)", "secrets --find",
		} {
			cmd := ct.As(s.Command(strings.Fields(command)...), user)
			cmd.Stdin = strings.NewReader("guess")
			out, _ := cmd.CombinedOutput()
			all.WriteString("$ " + command + "\n" + string(out))
		}
		return all.String()
	}
	work(user, "mine")
	s.Settle()
	before := ask()
	work(other, "theirs")
	s.Output(ct.As(s.HookCommand(ct.Bash("shared", "", "").Interrupt("stop")), other))
	if after := ask(); after != before || !strings.Contains(before, "/srv/mine") || strings.Count(before, "only root and the group") != 4 || strings.Contains(before, "seq") {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
	if got := s.Run("calls"); !strings.Contains(got, "/srv/mine") || !strings.Contains(got, "/srv/theirs") {
		t.Errorf("an auditor sees:\n%s", got)
	}
	reads := s.Run("reads", "--user", "61001", "--limit", "0")
	if strings.Count(reads, "topic=") != 2*19 || strings.Count(reads, "refused=true") != 2*4 {
		t.Errorf("the reads on record:\n%s", reads)
	}
}
