package collector_test

import (
	"bytes"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/tooltrail/tooltrail/internal/capture/wire"
	ct "github.com/tooltrail/tooltrail/internal/testenv/collectortest"
	"github.com/tooltrail/tooltrail/internal/testenv/journaltest"
)

const (
	forcePush = "git push --force"
	verdicts  = "SELECT format('{} {} {} {}', tool_use_id, verdict, outcome, note) AS v FROM events WHERE session = 's' ORDER BY v"
)

func guarded(s *ct.Setup, flag, payload string) string { return s.Output(s.HookCommand(payload, flag)) }

func requireVerdict(t *testing.T, what, out string, want ...string) {
	t.Helper()
	for _, text := range want {
		if !strings.Contains(out, text) {
			t.Errorf("%s: the guard said %q, want %s", what, out, text)
		}
	}
	if len(want) == 0 && out != "" {
		t.Errorf("%s: the guard said %q, want nothing", what, out)
	}
}

func TestALateVerdictIsNotRecorded(t *testing.T) {
	j, s := journaltest.Start(t), ct.Serve(t)
	ran := ct.Bash("s", "ran", forcePush)
	s.Signal(syscall.SIGSTOP)
	requireVerdict(t, "ran", guarded(s, "--guard", ran.Pre()))
	requireVerdict(t, "blocked", guarded(s, "--guard=strict", ct.Bash("s", "blocked", "ls").Pre()), `"deny"`)
	// Without the fallback's copies, the collector has only what waits in its socket.
	if err := os.RemoveAll(s.Spool); err != nil {
		t.Fatal(err)
	}
	s.Signal(syscall.SIGCONT)
	await(t, s, verdicts, "blocked deny denied ", `ran   {"guard":"unanswered"}`)
	s.Hook(ran.Post("pushed"))
	await(t, s, "SELECT format('{} {} {}', tool_use_id, outcome, disputed) AS v FROM calls ORDER BY v", "blocked denied false", "ran ok false")
	awaitLines(t, j, "blocked denied", "ran ok")
}

// A verdict that arrives and whose ack does not is recorded by the fallback.
func TestAVerdictWithoutItsAck(t *testing.T) {
	j, s := journaltest.Start(t), ct.Serve(t)
	s.Stop()
	listener, err := net.Listen("unix", s.EventSocket())
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			h, _ := wire.ReadHeader(conn)
			body, _ := io.ReadAll(io.LimitReader(conn, int64(h.Length)))
			reply := wire.Ack{Verdict: wire.Pass}
			if bytes.Contains(body, []byte(forcePush)) {
				reply = wire.Ack{Verdict: wire.Deny, Text: "no"}
			}
			_, _ = conn.Write(reply.Append(nil))
			conn.Close()
		}
	}()
	requireVerdict(t, "denied", guarded(s, "--guard", ct.Bash("s", "denied", forcePush).Pre()), "no")
	requireVerdict(t, "passed", guarded(s, "--guard=strict", ct.Bash("s", "passed", "ls").Pre()))
	listener.Close()
	s.Start()
	await(t, s, verdicts, "denied deny denied ", "passed pass  ")
	await(t, s, "SELECT splitByString(': ', error)[2] AS v FROM events WHERE tool_use_id = 'denied'", "force-push")
	awaitLines(t, j, "denied denied")
}

func TestWhatIsNotReadIsNotPassed(t *testing.T) {
	s := ct.Serve(t)
	heredoc := "cat > big <<'EOF'\n" + strings.Repeat("a line of text that is data\n", 45000) + "EOF\n"
	nested := "echo " + strings.Repeat("$(echo ", 1000) + "x" + strings.Repeat(")", 1000) + "; "
	pre := func(id, command string) string { return ct.Bash("s", id, command).Pre() }
	requireVerdict(t, "a heredoc", guarded(s, "--guard=strict", pre("a", heredoc+"ls")))
	requireVerdict(t, "after a heredoc", guarded(s, "--guard", pre("b", heredoc+forcePush)), `"deny"`, "force-push")
	requireVerdict(t, "nested, strict", guarded(s, "--guard=strict", pre("c", nested+"ls")), `"deny"`, "not-understood")
	requireVerdict(t, "nested", guarded(s, "--guard", pre("d", nested+"ls")), `"ask"`, "not-understood")
	requireVerdict(t, "a torn payload", guarded(s, "--guard=strict", strings.TrimSuffix(pre("e", "ls"), "}")), `"deny"`, `"PreToolUse"`)
	await(t, s, verdicts, "a pass  ", "b deny denied ", "c deny denied ", "d ask  ", "e deny denied ")
}

func TestASkillsCommandIsGuarded(t *testing.T) {
	s := ct.Serve(t)
	skill := func(id, command string) string {
		return strings.Replace(ct.Bash("s", id, command).Pre(), "PreToolUse", "PreSkillShellCommand", 1)
	}
	const named = `"hookEventName":"PreSkillShellCommand"`
	requireVerdict(t, "harmless", guarded(s, "--guard", skill("a", "git status")))
	requireVerdict(t, "denied", guarded(s, "--guard", skill("b", forcePush)), named, `"deny"`)
	requireVerdict(t, "asked", guarded(s, "--guard", skill("c", "git reset --hard")), named, `"ask"`)
	s.Stop()
	requireVerdict(t, "with no collector", guarded(s, "--guard=strict", skill("d", "ls")), named, `"deny"`)
	s.Start()
	await(t, s, "SELECT format('{} {} {}', tool_use_id, verdict, outcome) AS v FROM calls ORDER BY v", "a pass unknown", "b deny denied", "c ask denied", "d deny denied")
}
