// Package journaltest runs tests beside a real journald of their own, in private
// namespaces, so that they neither read nor write the machine's journal.
package journaltest

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const insideVariable = "JOURNALTEST_INSIDE"

// Enter runs this test binary again in a private mount namespace, with its own
// /run, /var/log and /dev, and exits with its status. In that second process it
// returns. Call it in TestMain. For a plain user it needs user namespaces, in
// which the tests run as the only uid, 0.
func Enter() {
	if os.Getenv(insideVariable) == "ready" {
		return
	}
	if os.Getenv(insideVariable) == "new" {
		if err := furnish(); err != nil {
			fmt.Fprintln(os.Stderr, "journaltest:", err)
			os.Exit(1)
		}
		os.Setenv(insideVariable, "ready")
		return
	}
	cmd := exec.Command("/proc/self/exe")
	cmd.Args, cmd.Env = os.Args, append(os.Environ(), insideVariable+"=new")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if os.Getuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	}
	if err := cmd.Run(); cmd.ProcessState == nil {
		fmt.Fprintln(os.Stderr, "journaltest: these tests need root or unprivileged user namespaces:", err)
		os.Exit(1)
	}
	os.Exit(cmd.ProcessState.ExitCode())
}

func furnish() error {
	if err := syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""); err != nil {
		return err
	}
	tmpfs := func(dir, mode string) error {
		return errors.Join(os.MkdirAll(dir, 0o755), syscall.Mount("tmpfs", dir, "tmpfs", 0, "mode="+mode))
	}
	bind := func(from, to string) error { return syscall.Mount(from, to, "", syscall.MS_BIND|syscall.MS_REC, "") }
	if err := errors.Join(tmpfs("/run", "755"), tmpfs("/var/log", "755"), tmpfs("/run/dev", "755"), tmpfs("/run/dev/shm", "1777")); err != nil {
		return err
	}
	var err error
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		err = errors.Join(err, os.WriteFile("/run/dev/"+name, nil, 0o666), bind("/dev/"+name, "/run/dev/"+name))
	}
	for name, target := range map[string]string{
		"fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2", "ptmx": "pts/ptmx", "log": "/run/systemd/journal/dev-log",
	} {
		err = errors.Join(err, os.Symlink(target, "/run/dev/"+name))
	}
	var id [16]byte
	rand.Read(id[:])
	err = errors.Join(err,
		os.Mkdir("/run/dev/pts", 0o755), syscall.Mount("devpts", "/run/dev/pts", "devpts", 0, "newinstance,ptmxmode=666"),
		bind("/run/dev", "/dev"), os.WriteFile("/run/machine-id", fmt.Appendf(nil, "%x\n", id), 0o644))
	if _, missing := os.Stat("/etc/claude-code"); missing == nil {
		err = errors.Join(err, tmpfs("/etc/claude-code", "755")) // no test may see the machine's own
	}
	if _, missing := os.Stat("/etc/machine-id"); missing == nil {
		err = errors.Join(err, bind("/run/machine-id", "/etc/machine-id"))
	}
	return err
}

// A Journald is the namespace's one journald, so its tests cannot be parallel
// with others that start one.
type Journald struct {
	t   testing.TB
	cmd *exec.Cmd
}

// Start runs a journald with an empty journal until the test ends. Each of
// config is a line for the [Journal] section.
func Start(t testing.TB, config ...string) *Journald {
	t.Helper()
	if os.Getenv(insideVariable) != "ready" {
		t.Fatal("journaltest.Enter was not called in TestMain")
	}
	if program() == "" && os.Getenv("CI") == "" {
		t.Skip("systemd-journald is not installed")
	}
	j := &Journald{t: t}
	conf := "[Journal]\nStorage=persistent\nReadKMsg=no\nAudit=\nForwardToSyslog=no\nForwardToWall=no\n" + strings.Join(config, "\n")
	j.must(errors.Join(
		os.MkdirAll("/run/systemd/journal", 0o755), os.MkdirAll("/run/systemd/journald.conf.d", 0o755), os.MkdirAll("/var/log/journal", 0o755),
		os.WriteFile("/run/systemd/journald.conf.d/test.conf", []byte(conf), 0o644), os.WriteFile("/run/systemd/journal/flushed", nil, 0o644),
	))
	t.Cleanup(func() {
		j.Kill()
		j.must(errors.Join(os.RemoveAll("/run/systemd/journal"), os.RemoveAll("/var/log/journal"), os.RemoveAll("/run/log")))
	})
	j.Restart()
	return j
}

func program() string {
	found, _ := filepath.Glob("/usr/lib/systemd/systemd-journald")
	if len(found) == 0 {
		found, _ = filepath.Glob("/lib/systemd/systemd-journald")
	}
	return strings.Join(found, "")
}

func (j *Journald) must(err error) {
	j.t.Helper()
	if err != nil {
		j.t.Fatal("journald:", err)
	}
}

// Restart starts journald anew, and returns when it writes.
func (j *Journald) Restart() {
	j.t.Helper()
	j.Kill()
	j.cmd = exec.Command(program())
	j.cmd.Env, j.cmd.SysProcAttr = []string{"SYSTEMD_LOG_TARGET=null"}, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	j.must(j.cmd.Start())
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		if out, _ := exec.Command("journalctl", "-q", "-n1", fmt.Sprint("_PID=", j.cmd.Process.Pid)).Output(); len(out) > 0 {
			return
		} else if time.Now().After(deadline) {
			j.t.Fatal("journald did not start")
		}
	}
}

// Kill ends journald, and leaves its socket behind.
func (j *Journald) Kill() {
	if j.cmd != nil {
		_ = j.cmd.Process.Kill()
		_ = j.cmd.Wait()
		j.cmd = nil
	}
}

// Signal sends journald a signal, such as SIGSTOP and SIGCONT.
func (j *Journald) Signal(s syscall.Signal) { j.t.Helper(); j.must(j.cmd.Process.Signal(s)) }

// Journalctl runs journalctl and returns the lines it prints.
func (j *Journald) Journalctl(args ...string) []string {
	j.t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command("journalctl", append([]string{"-q", "--no-pager"}, args...)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		j.t.Fatalf("journalctl %v: %v: %s", args, err, &stderr)
	}
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == '\n' })
}
