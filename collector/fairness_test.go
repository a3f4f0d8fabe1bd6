package collector_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"

	ct "github.com/tooltrail/tooltrail/internal/testenv/collectortest"

	"github.com/tooltrail/tooltrail/internal/api"
)

// pause starts a command whose output nobody reads.
func pause(t *testing.T, cmd *exec.Cmd) {
	_, err := cmd.StdoutPipe()
	must(t, errors.Join(err, cmd.Start()))
	t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
}

func TestPausedReadersHoldUpNobody(t *testing.T) {
	ct.NeedOtherUIDs(t)
	s := ct.Serve(t)
	var lines strings.Builder
	for n := range 12000 {
		lines.WriteString(ct.Bash(fmt.Sprint("noisy-", n), "toolu_1", "echo "+strings.Repeat("word ", 200)).Post("done") + "\n")
	}
	load := ct.As(s.Command("import", "-"), first)
	load.Stdin = strings.NewReader(lines.String())
	s.Output(load)
	s.Output(ct.As(s.HookCommand(post("quiet", 0)), second))
	s.Run("calls")
	for range 10 {
		for _, args := range [][]string{{"export", "--evidence", "--since", "1d"}, {"export"}, {"sessions", "-n", "0", "--format", "jsonl"}} {
			pause(t, ct.As(s.Command(args...), first))
		}
	}
	time.Sleep(3 * time.Second)
	if out := s.Output(ct.As(s.Command("calls"), second)); !strings.Contains(out, "make step-0") {
		t.Errorf("another user got %q", out)
	}
	// A query that is still open would keep the parts that an erasure replaces.
	if out := s.Run("erase", "--session", "quiet", "--reason", "a request", "--yes"); strings.Contains(out, "parts") {
		t.Errorf("erase says %s", out)
	}
	s.Run("verify")
	if peak := s.PeakMemory(); peak > 200e6 {
		t.Errorf("the collector took %d MB", peak/1e6)
	}
}

func TestAPausedReaderIsToldThatItWasCutOff(t *testing.T) {
	ct.NeedOtherUIDs(t)
	t.Parallel()
	s := ct.Serve(t)
	load := ct.As(s.Command("import", "-"), first)
	load.Stdin = strings.NewReader(strings.Join(oldPayloads(), "\n"))
	s.Output(load)
	var said bytes.Buffer
	oldest := ct.As(s.Command("export"), first)
	oldest.Stderr = &said
	out, err := oldest.StdoutPipe()
	must(t, errors.Join(err, oldest.Start()))
	_, err = out.Read(make([]byte, 1))
	must(t, err)
	time.Sleep(time.Second)
	pause(t, ct.As(s.Command("export"), first))
	time.Sleep(time.Second)
	s.Output(ct.As(s.Command("calls"), first))
	if _, _ = io.Copy(io.Discard, out); oldest.Wait() == nil || !strings.Contains(said.String(), "not complete") {
		t.Errorf("it said %q", &said)
	}
}

func TestEvidenceCostsLittle(t *testing.T) {
	ct.NeedOtherUIDs(t)
	t.Parallel()
	s := ct.Serve(t)
	s.Output(ct.As(s.HookCommand(post("mine", 0)), first))
	for range 8 {
		if out := s.Output(ct.As(s.Command("export", "--evidence", "--since", "1d"), first)); !strings.Contains(out, "make step-0") {
			t.Fatal(out)
		}
	}
	await(t, s, "SELECT toString(count()) AS v FROM events WHERE kind = 'tooltrail.checkpoint'", "2") // of the start, and of the first export
	err := api.NewClient(s.Places).Download(t.Context(), "/v1/evidence", map[string]string{"session": strings.Repeat("x", 20<<10)}, io.Discard)
	if err == nil || !strings.Contains(err.Error(), "over 16 KiB") {
		t.Errorf("got %v", err)
	}
}

func TestBudgetCountsAllThatIsStored(t *testing.T) {
	ct.NeedOtherUIDs(t)
	t.Parallel()
	s := ct.Serve(t, "limits:", "  user_budget: 64KiB")
	const events = 20
	for n := range events {
		command := "cd /" + strings.Repeat("folder/", 30) + " && cat"
		for file := range 100 {
			command += fmt.Sprint(" f", file)
		}
		s.Output(ct.As(s.HookCommand(ct.Bash("s", fmt.Sprint("toolu_", n), command).Post("done")), first))
	}
	awaitOnce(t, s, "s", events)
	await(t, s, "SELECT toString(sum(byteSize(input, files_read)) < 65536 + 20 * 4096 AND countIf(cut_bytes > 0) > 10) AS v FROM events WHERE session = 's'", "1")
	read := []string{"calls"}
	for n := range 16 {
		name := fmt.Sprint(n, strings.Repeat("x", 250))
		read = append(read, "--tool", name, "--host", name, "--mode", name)
	}
	for range 5 {
		s.Output(ct.As(s.Command(read...), second))
	}
	fails(t, ct.As(s.Command(read...), second), "limits.user_budget")
}
