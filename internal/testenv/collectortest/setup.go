package collectortest

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/host/places"
	"github.com/tooltrail/tooltrail/internal/testenv/enginetest"
)

// A Setup is one --dir and the collector that may be running on it.
type Setup struct {
	places.Places
	Env []string // of every process; the test's own environment is not passed on
	Log string   // the file with the collector's log

	t       testing.TB
	serving *exec.Cmd
	exited  chan struct{}
}

// New makes a set-up whose config file has the given lines, and starts nothing.
func New(t testing.TB, config ...string) *Setup {
	t.Helper()
	root, err := os.MkdirTemp("", "tooltrail")
	s := &Setup{t: t, Places: places.Under(filepath.Join(root, "dir")), Log: filepath.Join(root, "serve.log")}
	s.must(err)
	t.Cleanup(func() {
		s.Kill()
		if log, _ := os.ReadFile(s.Log); t.Failed() {
			t.Logf("the collector's log:\n%s", log[max(0, len(log)-8<<10):])
		}
		Eventually(t, "the folder to go", func() bool { return os.RemoveAll(root) == nil }) // the engine dies a moment later
	})
	s.Env = []string{
		"PATH=" + Bin + ":" + filepath.Join(root, "client") + ":" + os.Getenv("PATH"), "TZ=UTC", "TOOLTRAIL_ENGINE=" + enginetest.Library(t),
		"HOME=" + filepath.Join(root, "home"), "CLAUDE_CONFIG_DIR=" + filepath.Join(root, "home", ".claude"),
	}
	s.must(os.Chmod(root, 0o755))
	s.must(os.Mkdir(s.Dir, 0o755))
	s.must(StandIn(filepath.Join(root, "client"), "2.1.358"))
	s.Configure(config...)
	return s
}

// Serve makes a set-up and starts its collector.
func Serve(t testing.TB, config ...string) *Setup {
	t.Helper()
	s := New(t, config...)
	s.Start()
	return s
}

func (s *Setup) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// Configure replaces the config file.
func (s *Setup) Configure(lines ...string) {
	s.t.Helper()
	s.must(os.WriteFile(s.Config, []byte(strings.Join(lines, "\n")+"\n"), 0o644))
}

// UseSystem switches to the system's folders, which the test must have made private.
func (s *Setup) UseSystem() {
	config := s.Config
	s.Places = places.System()
	s.Config = config
}

// Command returns `tooltrail --dir DIR args...`.
func (s *Setup) Command(args ...string) *exec.Cmd { return s.command("tooltrail", args) }

// HookCommand returns `tooltrail-hook --dir DIR args...` with the payload as its input.
func (s *Setup) HookCommand(payload string, args ...string) *exec.Cmd {
	cmd := s.command("tooltrail-hook", args)
	cmd.Stdin = strings.NewReader(payload)
	return cmd
}

func (s *Setup) command(program string, args []string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(Bin, program), append(s.Args(), args...)...)
	cmd.Env, cmd.Dir = s.Env, "/"
	return cmd
}

// As makes cmd run as uid, in the group of that number and the others given.
func As(cmd *exec.Cmd, uid uint32, groups ...uint32) *exec.Cmd {
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid, Groups: groups}}
	return cmd
}

// Output runs cmd and returns its standard output. It fails the test if cmd fails.
func (s *Setup) Output(cmd *exec.Cmd) string {
	s.t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("%v: %v\n%s%s", cmd.Args, err, out, &stderr)
	}
	return string(out)
}

// Run runs a tooltrail command that must succeed, and returns its output.
func (s *Setup) Run(args ...string) string { s.t.Helper(); return s.Output(s.Command(args...)) }

// Hook runs the hook for each payload in turn.
func (s *Setup) Hook(payloads ...string) {
	s.t.Helper()
	for _, payload := range payloads {
		s.Output(s.HookCommand(payload))
	}
}

// Import sends payloads in bulk.
func (s *Setup) Import(payloads ...string) string {
	s.t.Helper()
	cmd := s.Command("import", "-")
	cmd.Stdin = strings.NewReader(strings.Join(payloads, "\n"))
	return s.Output(cmd)
}

// Start starts the collector, and returns when it answers. Its store may still be starting.
func (s *Setup) Start() {
	s.t.Helper()
	if !s.TryStart() {
		s.t.Fatal("the collector exited:", s.serving.ProcessState)
	}
}

// TryStart is Start for a collector that may refuse to. It reports whether it answers.
func (s *Setup) TryStart() bool {
	s.t.Helper()
	log, err := os.OpenFile(s.Log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	s.must(err)
	defer log.Close()
	cmd, exited := s.Command("serve"), make(chan struct{})
	cmd.Stdout, cmd.Stderr = log, log
	s.must(cmd.Start())
	go func() { _ = cmd.Wait(); close(exited) }()
	s.serving, s.exited = cmd, exited
	Eventually(s.t, "the collector to answer", func() bool {
		_, err := s.status()
		return err == nil || s.Exited()
	})
	return !s.Exited()
}

// Exited reports whether the collector that was last started has ended.
func (s *Setup) Exited() bool {
	select {
	case <-s.exited:
		return true
	default:
		return false
	}
}

func (s *Setup) status() (status api.Status, err error) {
	client := api.NewClient(s.Places)
	defer client.Close()
	err = client.Get(context.Background(), "/v1/status", nil, &status)
	return status, err
}

// Status returns the collector's status.
func (s *Setup) Status() api.Status {
	s.t.Helper()
	status, err := s.status()
	s.must(err)
	return status
}

// Settle returns when the store has everything that has been acknowledged.
func (s *Setup) Settle() {
	s.t.Helper()
	want := s.Status()
	Eventually(s.t, "the store to catch up", func() bool {
		now := s.Status()
		return now.StoreError == "" && (now.Waiting == 0 || now.Log == want.Log && now.Records-now.Waiting >= want.Records)
	})
}

// PID returns the collector's process id.
func (s *Setup) PID() int { return s.serving.Process.Pid }

// Signal sends the collector a signal.
func (s *Setup) Signal(signal syscall.Signal) { s.t.Helper(); s.must(s.serving.Process.Signal(signal)) }

// Stop stops the collector with SIGTERM, and fails the test unless it exits 0.
func (s *Setup) Stop() {
	s.t.Helper()
	s.Signal(syscall.SIGTERM)
	if <-s.exited; !s.serving.ProcessState.Success() {
		s.t.Fatal("the collector exited:", s.serving.ProcessState)
	}
	s.serving = nil
}

// Kill ends the collector, if it runs, as kill -9 does.
func (s *Setup) Kill() {
	if s.serving != nil {
		_ = s.serving.Process.Kill()
		<-s.exited
		s.serving = nil
	}
}

// EnginePID returns the process id of the collector's embedded engine, or 0.
func (s *Setup) EnginePID() int {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", s.PID()))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for _, child := range strings.Fields(string(children)) {
			if maps, _ := os.ReadFile("/proc/" + child + "/maps"); bytes.Contains(maps, []byte("libchdb")) {
				pid, _ := strconv.Atoi(child)
				return pid
			}
		}
	}
	return 0
}

// PeakMemory returns the most resident memory that the collector has had, in bytes.
func (s *Setup) PeakMemory() (size int64) {
	s.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.PID()))
	s.must(err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(rest, &size)
	s.must(err)
	return size << 10
}

// FilesWith returns the files of the set-up, its log included, that hold text.
func (s *Setup) FilesWith(text string) (paths []string) {
	_ = filepath.WalkDir(filepath.Dir(s.Log), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if b, _ := os.ReadFile(path); bytes.Contains(b, []byte(text)) {
				paths = append(paths, path)
			}
		}
		return nil
	})
	return paths
}

// Eventually waits for a condition, and fails the test if a minute passes first.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for wait, deadline := 5*time.Millisecond, time.Now().Add(time.Minute); !holds(); wait = min(2*wait, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting for", what)
		}
		time.Sleep(wait)
	}
}
