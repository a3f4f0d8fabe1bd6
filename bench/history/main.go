// Command history times the commands that read, whole, on a year of history, beside
// jq. It needs tooltrail and jq on the PATH, and keeps the folder for the next run.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/tooltrail/tooltrail/internal/store/engine"

	"github.com/tooltrail/tooltrail/bench/workload"
)

var (
	dir      = flag.String("dir", filepath.Join(os.TempDir(), "tooltrail-history"), "keep the history in this `folder`; it is filled if it is missing")
	calls    = flag.Int("n", 10_000_000, "how many calls to fill it with")
	recorded = flag.String("calls", "", "draw calls from this gzipped `file` of {tool_name, tool_input} lines")
	runs     = flag.Int("runs", 5, "of each quick command; 0 only fills the folder")
	whole    = flag.Bool("whole", true, "also time the commands that read all of history")
)

func main() {
	engine.RunChild()
	flag.Parse()
	var err error
	if _, missing := os.Stat(*dir); missing != nil {
		if err = os.Mkdir(*dir, 0o755); err == nil {
			err = load(context.Background())
		}
	}
	if err == nil && *runs > 0 {
		err = serving(measure)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func samplePath() string { return filepath.Join(*dir, "sample.jsonl") }

func command(args ...string) *exec.Cmd {
	return exec.Command("tooltrail", append([]string{"--dir", *dir}, args...)...)
}

var collector int // its process id

// servers returns the processor time that the collector and its engine have had, and the sum of their peaks, which need not have come at once.
func servers() (cpu time.Duration, peakMB int) {
	cpu, peakMB = workload.Use(collector)
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", collector))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			pid, _ := strconv.Atoi(child)
			used, peak := workload.Use(pid)
			cpu, peakMB = cpu+used, peakMB+peak
		}
	}
	return cpu, peakMB
}

func serverUse() string {
	cpu, peak := servers()
	return fmt.Sprintf("collector and engine took %.0f CPU-seconds, and peaked at %d MB", cpu.Seconds(), peak)
}

// serving runs work while a collector serves the folder.
func serving(work func() error) error {
	serve := command("serve")
	if err := serve.Start(); err != nil {
		return err
	}
	collector = serve.Process.Pid
	defer func() { _ = serve.Process.Signal(syscall.SIGTERM); _ = serve.Wait() }()
	for deadline := time.Now().Add(time.Hour); command("calls", "-n", "1").Run() != nil; time.Sleep(time.Second) {
		if time.Now().After(deadline) {
			return errors.New("the collector did not start")
		}
	}
	return work()
}

// value returns the one value that a query gives.
func value(query string) string {
	out, err := command("sql", query, "--format", "csv").Output()
	if _, text, _ := strings.Cut(string(out), "\n"); err == nil {
		return strings.TrimSpace(text)
	}
	log.Fatalf("%s: %v", query, err)
	return ""
}

type lineCounter int

func (c *lineCounter) Write(b []byte) (int, error) {
	*c += lineCounter(bytes.Count(b, []byte("\n")))
	return len(b), nil
}

func measure() error {
	var events float64
	if _, err := fmt.Sscan(value("SELECT count() FROM events WHERE log = 'bench'"), &events); err != nil {
		return err
	}
	// jq reads every line whatever it is asked, so the sample's time is scaled up.
	peer := exec.Command("jq", "-c", `select(.session_id == "none")`, samplePath())
	if err := peer.Run(); err != nil {
		return err
	}
	jq := cpuOf(peer).Seconds() * events / (3 * sampleCalls)
	fmt.Printf("%.0f calls; jq would take %.0f CPU-seconds for each question\n%-58s %7s %9s %9s %9s %7s %9s\n",
		events/3, jq, "command", "lines", "first", "median", "CPU", "vs jq", "client")

	old := fmt.Sprintf(" FROM events WHERE log = 'bench' AND seq >= %.0f", events/3)
	session := value("SELECT session" + old + " LIMIT 1")
	word := value(`SELECT extract(input, ' ([0-9a-f]{8})"}') AS word` + old + " AND word != '' LIMIT 1")
	quick := [][]string{
		{"calls"}, {"calls", "--session", session[:8]}, {"show", session}, {"sessions"},
		{"calls", "--user", "user19"}, {"calls", "--user", "nobody"},
		{"calls", "--program", "psql"}, {"calls", "--program", "terraform"},
		{"calls", "--file", value("SELECT files_written[1]" + old + " AND notEmpty(files_written) LIMIT 1")}, {"calls", "--file", "*.pem"},
		{"calls", "--runs", "terraform destroy"}, {"calls", "--deleted", "/srv/shop/data/a.db"}, {"calls", "--commit", "4f1c2a9"},
		{"calls", "--package", "left-pad"}, {"changes"}, {"changes", "--session", session[:8]},
		{"calls", "--grep", word}, {"calls", "--grep", word[1:7]}, {"calls", "--grep", "docker compose"}, {"calls", "--grep", "git push --force"},
		{"calls", "--until", "200d", "--program", "git"}, {"findings"}, {"reads"}, {"records", "gap"},
		{"calls", "--since", "7d", "--group-by", "day,user"}, {"secrets", "--since", "7d"}, {"coverage", "--since", "7d"},
	}
	for _, args := range quick {
		if err := report(args, *runs, jq); err != nil {
			return err
		}
	}
	if *whole {
		flat := "SELECT tool, outcome, count() FROM call_rows GROUP BY ALL SETTINGS optimize_use_projections = 0" // a plain table with a row for each call
		for _, args := range [][]string{
			{"calls", "--group-by", "tool"}, {"sql", flat}, {"calls", "--group-by", "day,user"}, {"calls", "--group-by", "program"}, {"secrets"}, {"coverage"},
			{"calls", "--grep", "q;z"},
		} {
			if err := report(args, min(*runs, 3), jq); err != nil {
				return err
			}
		}
		for _, args := range [][]string{{"export", "--since", "30d"}, {"sql", "SELECT * FROM calls", "--limit", "0", "--format", "jsonl"}} {
			if err := report(args, 1, jq); err != nil {
				return err
			}
		}
	}
	fmt.Println(serverUse())
	return nil
}

func cpuOf(cmd *exec.Cmd) time.Duration {
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

// report prints a command's wall time, the mean CPU time of all three processes, and its own peak memory.
func report(args []string, runs int, jq float64) error {
	var times []time.Duration
	var lines lineCounter
	var peak int64
	before, _ := servers()
	cpu := -before
	for range runs {
		var stderr bytes.Buffer
		cmd, began := command(args...), time.Now()
		lines, cmd.Stdout, cmd.Stderr = 0, &lines, &stderr
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%v: %w: %s", args, err, &stderr)
		}
		cpu, peak = cpu+cpuOf(cmd), max(peak, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
		times = append(times, time.Since(began).Round(time.Millisecond))
	}
	first := times[0]
	after, _ := servers()
	cpu = ((cpu + after) / time.Duration(runs)).Round(time.Millisecond)
	slices.Sort(times)
	fmt.Printf("%-58.58s %7d %9v %9v %9v %6.0fx %6d MB\n", strings.Join(args, " "), lines, first, times[runs/2], cpu, jq/cpu.Seconds(), peak>>10)
	return nil
}
