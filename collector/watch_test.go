package collector_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	ct "github.com/tooltrail/tooltrail/internal/testenv/collectortest"
	"github.com/tooltrail/tooltrail/internal/testenv/enginetest"
)

func TestMissedCallsSilentHostsAndTheDigestAreToldOnce(t *testing.T) {
	server, dir := enginetest.Outside(t), t.TempDir()
	received, transcript := filepath.Join(dir, "received"), filepath.Join(dir, "s.jsonl")
	common := "heartbeat: 1s\nclickhouse:\n  dsn: " + server.DSN()
	other, watcher := ct.Serve(t, common, "host: quiet"), ct.Serve(t, common)
	other.Settle()
	watcher.Hook(ct.Bash("s", "seen", "git push --force").OK()...)
	row := `{"type":"%s","uuid":"%[1]s","sessionId":"s","timestamp":%q,"message":{"content":[%s]}}` + "\n"
	now := time.Now().Format(time.RFC3339)
	rows := fmt.Sprintf(row, "assistant", now, `{"type":"tool_use","id":"unseen","name":"Bash","input":{"command":"ls"}}`) +
		fmt.Sprintf(row, "user", now, `{"type":"tool_result","tool_use_id":"unseen","content":""}`)
	if err := os.WriteFile(transcript, []byte(rows), 0o600); err != nil {
		t.Fatal(err)
	}
	watcher.Stop()
	watcher.Configure(common, "alerts:", "  digest: 00:00", "  fleet_dsn: "+server.DSN(), "  command: cat >> "+received)
	watcher.Start()
	told := func(want ...string) {
		t.Helper()
		var b []byte
		for _, text := range want {
			ct.Eventually(t, text, func() bool { b, _ = os.ReadFile(received); return strings.Contains(string(b), text) })
		}
		time.Sleep(2500 * time.Millisecond)
		b, _ = os.ReadFile(received)
		if n := strings.Count(string(b), `"kind":"pipeline"`); n != len(want) {
			t.Errorf("%d alerts on the pipeline, want %d: %s", n, len(want), b)
		}
	}
	const digest = "Calls: 1 (0 failed, 0 denied). Sessions: 1. By user: root 1. Flagged: high 1. By rule: force-push 1."
	told(digest)
	watcher.Run("import", transcript)
	other.Kill()
	told(digest, "hooks missed 1 call in 1 session", `nothing from the host \"quiet\"`)
}
