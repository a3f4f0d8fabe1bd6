package pipeline

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	ct "github.com/tooltrail/tooltrail/internal/testenv/collectortest"
	"github.com/tooltrail/tooltrail/internal/testenv/journaltest"
)

const recipe = `jq -c '{time: now|todate, session: .session_id, cwd: .cwd, tool: .tool_name, input: .tool_input}' | logger -t claude-code -p local0.info`

type timing struct{ median, p99 float64 } // in milliseconds

// race runs each command on each payload, taking turns so that noise falls on all alike.
func race(b *testing.B, payloads [][]byte, commands ...[]string) []timing {
	times := make([][]float64, len(commands))
	for n, payload := range payloads {
		for turn := range commands {
			i := (n + turn) % len(commands)
			cmd := exec.Command(commands[i][0], commands[i][1:]...)
			cmd.Stdin = bytes.NewReader(payload)
			started := time.Now()
			must(b, cmd.Run())
			times[i] = append(times[i], time.Since(started).Seconds()*1000)
		}
	}
	timings := make([]timing, len(commands))
	for i, t := range times {
		slices.Sort(t)
		timings[i] = timing{t[len(t)/2], t[len(t)*99/100]}
	}
	return timings
}

func hookSetUp(b *testing.B) (s *ct.Setup, hook []string) {
	journaltest.Start(b)
	s = ct.Serve(b)
	s.Settle()
	return s, slices.Clip(append([]string{filepath.Join(ct.Bin, "tooltrail-hook")}, s.Args()...))
}

func BenchmarkHookSmall(b *testing.B) {
	s, hook := hookSetUp(b)
	payloads := slices.Collect(generator(b).Events(300))
	t := race(b, payloads, hook, []string{peer(b, "minimal"), bareServer(b)}, []string{"sh", "-c", recipe})
	arrived(b, s, len(payloads))
	report(b, map[string]float64{
		"ms": t[0].median, "p99/median": t[0].p99 / t[0].median, "minimal-ms": t[1].median, "recipe-ms": t[2].median,
		"time/minimal": t[0].median / t[1].median, "x-recipe": t[2].median / t[0].median,
	})
}

func BenchmarkHookGuard(b *testing.B) {
	s, hook := hookSetUp(b)
	var payloads [][]byte
	for payload := range generator(b).Events(1000) {
		if bytes.Contains(payload, []byte(`"PreToolUse"`)) {
			payloads = append(payloads, payload)
		}
	}
	t := race(b, payloads, append(hook, "--guard"), hook)
	arrived(b, s, 2*len(payloads))
	report(b, map[string]float64{"ms": t[0].median, "added-ms": t[0].median - t[1].median})
}

// The 5 MB are the original file that an Edit's response carries.
func BenchmarkHook5MB(b *testing.B) {
	s, hook := hookSetUp(b)
	edit := ct.Call{Session: "s", Tool: "Edit", Input: map[string]string{"file_path": "/srv/app/big.go", "old_string": "a", "new_string": "b"}}
	payloads := slices.Repeat([][]byte{[]byte(edit.Post(strings.Repeat("\tif err := run(\"step\"); err != nil {\n", 125_000)))}, 60)
	t := race(b, payloads, hook, []string{"sh", "-c", recipe})
	arrived(b, s, len(payloads))
	report(b, map[string]float64{"ms": t[0].median, "recipe-ms": t[1].median, "x-recipe": t[1].median / t[0].median})
}

func BenchmarkHookJournald(b *testing.B) {
	s, hook := hookSetUp(b)
	payloads := slices.Collect(generator(b).Events(100))
	t := race(b, payloads, append(hook, "--via", "journald"), []string{"sh", "-c", recipe})
	arrived(b, s, len(payloads))
	report(b, map[string]float64{"ms": t[0].median, "recipe-ms": t[1].median, "x-recipe": t[1].median / t[0].median})
}

// From starting the hook until a query has its event.
func BenchmarkQueryable(b *testing.B) {
	s, _ := hookSetUp(b)
	var slowest time.Duration
	n := 0
	for payload := range generator(b).Events(10) {
		started := time.Now()
		s.Hook(string(payload))
		n++
		arrived(b, s, n)
		slowest = max(slowest, time.Since(started))
	}
	report(b, map[string]float64{"slowest-ms": slowest.Seconds() * 1000})
}
