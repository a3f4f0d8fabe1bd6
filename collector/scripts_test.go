package collector_test

import (
	"testing"

	ct "github.com/tooltrail/tooltrail/internal/testenv/collectortest"
)

func TestAScriptIsRememberedAcrossARestart(t *testing.T) {
	s := ct.Serve(t)
	s.Hook(ct.Bash("s", "write", "echo 'DROP TABLE orders;' > fix.sql").OK()...)
	s.Kill()
	s.Start()
	requireVerdict(t, "another session", guarded(s, "--guard", ct.Bash("other", "elsewhere", "psql -f fix.sql").Pre()))
	requireVerdict(t, "the run", guarded(s, "--guard", ct.Bash("s", "run", "psql -f fix.sql").Pre()), `"deny"`, "drop-data")
	await(t, s, "SELECT format('{} {}', tool_use_id, written_by[1]) AS v FROM calls WHERE notEmpty(rules)", "run write")
}
