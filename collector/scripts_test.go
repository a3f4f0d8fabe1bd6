package collector_test

import (
	"strings"
	"testing"

	ct "github.com/tooltrail/tooltrail/internal/testenv/collectortest"
	"github.com/tooltrail/tooltrail/internal/testenv/journaltest"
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

func TestAPatchKeepsOutOfAJournalWithoutContent(t *testing.T) {
	j, s := journaltest.Start(t), ct.Serve(t, "journal:", "  input: false")
	s.Stop()
	s.Hook(`{"hook_event_name":"PostToolUse","session_id":"s","tool_use_id":"w","tool_name":"Write","tool_input":{"file_path":"/a"},
		"tool_response":{"type":"update","filePath":"/a","structuredPatch":[{"lines":["-the old words"]}]}}`)
	awaitLines(t, j, "w ok")
	if text := strings.Join(j.Journalctl("--all", "-o", "verbose"), "\n"); strings.Contains(text, "the old words") || !strings.Contains(text, "lines_removed") {
		t.Errorf("the journal has %s", text)
	}
	s.Start()
	await(t, s, "SELECT JSONExtractString(more_content, 'patch', 'edits', 1, 'old_string') AS v FROM events WHERE tool != ''", "the old words\n")
}

func TestAnErasedScriptIsNotFollowed(t *testing.T) {
	s := ct.Serve(t)
	for _, session := range []string{"erased", "kept"} {
		s.Hook(ct.Bash(session, "write-"+session, "echo private-tool > go.sh").OK()...)
	}
	s.Run("erase", "--event", "write-erased", "--reason", "a request", "--yes")
	for _, session := range []string{"erased", "kept"} {
		s.Hook(ct.Bash(session, "run-"+session, "sh go.sh").OK()...)
	}
	await(t, s, "SELECT arrayStringConcat(arraySort(groupArray(concat(session, toString(programs))))) AS v FROM calls WHERE tool_use_id LIKE 'run-%'",
		"erased['sh']kept['sh','private-tool']")
}
