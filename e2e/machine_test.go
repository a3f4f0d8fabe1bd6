//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// A machine is a booted Debian with the users alice and bob, the newest client in
// /opt/claude, each client in /opt/VERSION and the packages in /opt/dist. It is gone when its test ends.
type machine struct {
	t   *testing.T
	pid int // of its systemd
}

// in returns the same machine for a subtest.
func (m machine) in(t *testing.T) machine { return machine{t, m.pid} }

// bootScript runs as process 1 of the new namespaces, with the root folder as $1.
const bootScript = `mount -n --rbind "$1" "$1"; cd "$1"
mount -n -t proc proc proc
mount -n -t sysfs -o ro sysfs sys
mount -n -t cgroup2 cgroup2 sys/fs/cgroup
mount -n -t tmpfs -o mode=755 tmpfs dev
for device in null zero full random urandom tty; do touch dev/$device; mount -n --bind /dev/$device dev/$device; done
mkdir dev/shm dev/pts; ln -s pts/ptmx dev/ptmx
mount -n -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
pivot_root . mnt; cd /; umount -n -l mnt; mount -n --make-rshared /
echo vps >etc/hostname
exec env -i container=e2e /usr/lib/systemd/systemd --unit=multi-user.target systemd.firstboot=off systemd.mask=console-getty.service`

const guestPath = "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/opt/claude"

func boot(t *testing.T) machine {
	t.Helper()
	dir, err := os.MkdirTemp("", "tooltrail-machine") // t.TempDir is closed to the machine's root
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	must(t, os.Chmod(dir, 0o711))

	var log bytes.Buffer
	ids := []syscall.SysProcIDMap{{HostID: firstUID, Size: 1 << 16}}
	first := exec.Command("sh", "-ec", bootScript, "sh", filepath.Join(dir, "root"))
	first.Dir, first.Env, first.Stdout, first.Stderr = "/", []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}, &log, &log
	first.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
			unix.CLONE_NEWUTS | unix.CLONE_NEWIPC | unix.CLONE_NEWCGROUP,
		UidMappings: ids, GidMappings: ids, GidMappingsEnableSetgroups: true, Credential: &syscall.Credential{},
		UseCgroupFD: true, CgroupFD: newCgroup(t, filepath.Base(dir)), Setsid: true, Pdeathsig: syscall.SIGKILL,
	}
	started, ended := make(chan error), make(chan struct{})
	go func() {
		defer close(ended)
		runtime.LockOSThread() // for good: the thread ends, with its mounts, when the machine does
		err := mountRoot(dir)
		if err == nil {
			err = first.Start()
		}
		if started <- err; err == nil {
			_ = first.Wait()
		}
	}()
	must(t, <-started)
	m := machine{t, first.Process.Pid}
	t.Cleanup(func() {
		if t.Failed() {
			journal, _ := m.try("root", "journalctl -t tooltrail -t systemd -n 60 -o short-precise | grep -v -e ^\\  -e tooltrail/log/ | cut -c1-300")
			t.Log("the machine's journal:\n" + journal)
		}
		_ = first.Process.Kill() // and so everything in its pid namespace
		<-ended
	})
	m.await("systemd has started", func() bool {
		select {
		case <-ended:
			t.Fatalf("the machine did not boot:\n%s", &log)
		default:
		}
		// Until systemd runs, a command would see the host's files.
		name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", m.pid))
		if string(name) != "systemd\n" {
			return false
		}
		state, _ := m.try("root", "systemctl is-system-running")
		return strings.HasPrefix(state, "running") || strings.HasPrefix(state, "degraded")
	})
	m.run("root", "useradd -m -u 1501 -s /bin/bash alice; useradd -m -u 1502 -s /bin/bash bob")
	return m
}

// mountRoot lays a writable copy of the root folder at dir/root, for this thread alone.
func mountRoot(dir string) error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return err
	}
	err := host(dir, `mount -n --make-rprivate /; mkdir upper work root; chown "$4:$4" upper
		mount -n -t overlay -o "lowerdir=$1,upperdir=upper,workdir=work" overlay root
		mkdir root/opt/claude root/opt/dist
		mount -n --bind -o ro "$2" root/opt/claude; mount -n --bind -o ro "$3" root/opt/dist`, rootfs, clients[newestClient], dist, strconv.Itoa(firstUID))
	for version, folder := range clients {
		err = errors.Join(err, host(dir, `mkdir "root/opt/$1"; mount -n --bind -o ro "$2" "root/opt/$1"`, version, folder))
	}
	return err
}

// newCgroup makes a cgroup below the test's own, for a machine's root to manage.
func newCgroup(t *testing.T, name string) (fd int) {
	mount, err := exec.Command("findmnt", "-n", "-f", "-t", "cgroup2", "-o", "TARGET").Output()
	must(t, err)
	own, err := os.ReadFile("/proc/self/cgroup")
	must(t, err)
	_, path, _ := strings.Cut(string(own), "0::")
	dir := filepath.Join(strings.TrimSpace(string(mount)), strings.TrimSpace(path), name)
	must(t, host("/", `mkdir "$1"; cd "$1"; chown "$2:$2" . cgroup.procs cgroup.threads cgroup.subtree_control`, dir, strconv.Itoa(firstUID)))
	fd, err = unix.Open(dir, unix.O_PATH|unix.O_CLOEXEC, 0)
	must(t, err)
	t.Cleanup(func() {
		unix.Close(fd)
		must(t, host("/", `find "$1" -depth -type d -exec rmdir {} +`, dir))
	})
	return fd
}

// command returns a shell script to be run by a user in their home, with a bare environment.
func (m machine) command(ctx context.Context, user, script string) *exec.Cmd {
	home := "/home/" + user
	if user == "root" {
		home = "/root"
	}
	cmd := exec.CommandContext(ctx, "nsenter", "-t", strconv.Itoa(m.pid), "-a", "-r", "-w",
		"setpriv", "--reuid", user, "--regid", user, "--init-groups",
		"env", "-C", home, guestPath, "HOME="+home, "USER="+user, "SHELL=/bin/bash", "LANG=C.UTF-8", "bash", "-ec", script)
	cmd.Env, cmd.WaitDelay = []string{"PATH=/usr/bin:/bin"}, time.Second
	return cmd
}

// try runs a script, and returns what it printed, followed by its errors if it failed.
func (m machine) try(user, script string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	output, err := m.command(ctx, user, script).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		output = append(output, exit.Stderr...)
	}
	return string(output), err
}

func (m machine) run(user, script string) string {
	m.t.Helper()
	output, err := m.try(user, script)
	if err != nil {
		m.t.Fatalf("%s$ %s\n%s%v", user, script, output, err)
	}
	return strings.TrimSpace(output)
}

// refuse runs a script that must fail, saying want.
func (m machine) refuse(user, script, want string) {
	m.t.Helper()
	if output, err := m.try(user, script); err == nil || !strings.Contains(output, want) {
		m.t.Errorf("%s$ %s\n%s\ngot %v, want a failure that says %q", user, script, output, err, want)
	}
}

func (m machine) write(user, path, text string) {
	m.t.Helper()
	cmd := m.command(m.t.Context(), user, fmt.Sprintf("mkdir -p %s; cat >%s", filepath.Dir(path), path))
	cmd.Stdin = strings.NewReader(text)
	if output, err := cmd.CombinedOutput(); err != nil {
		m.t.Fatalf("writing %s: %v\n%s", path, err, output)
	}
}

// listen opens a port on the machine's loopback; 0 picks a free one.
func (m machine) listen(port int) (listener net.Listener) {
	m.t.Helper()
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, since it changes namespace
		namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", m.pid))
		if err == nil {
			defer namespace.Close()
			err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)
		}
		if err == nil {
			listener, err = net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
		}
		done <- err
	}()
	must(m.t, <-done)
	m.t.Cleanup(func() { listener.Close() })
	return listener
}

// forward returns an address in the machine that leads to one on the host's loopback.
func (m machine) forward(to string) string {
	listener := m.listen(0)
	go func() {
		for {
			inside, err := listener.Accept()
			if err != nil {
				return
			}
			outside, err := net.Dial("tcp", to)
			if err != nil {
				inside.Close()
				continue
			}
			for _, way := range [][2]net.Conn{{inside, outside}, {outside, inside}} {
				go func() { _, _ = io.Copy(way[0], way[1]); way[0].Close() }()
			}
		}
	}()
	return listener.Addr().String()
}

func (m machine) await(what string, done func() bool) {
	m.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			m.t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// installPackage does all that an admin has to.
func (m machine) installPackage() {
	m.t.Helper()
	m.run("root", "dpkg -i /opt/dist/*_amd64.deb; tooltrail install --scope managed")
}

// A call is a row of 'tooltrail calls'.
type call struct {
	Host, User, Session, Tool, Outcome, Error string
	Verdict                                   string
	Disputed                                  bool
	ExitCode                                  int `json:"exit_code"`
	UID                                       int
	ID                                        string `json:"tool_use_id"`
	Agent                                     string `json:"agent_id"`
	Input                                     struct{ Command string }
}

// calls returns what a user may see, by tool_use_id without its prefix.
func (m machine) calls(user, flags string) map[string]call {
	m.t.Helper()
	calls := map[string]call{}
	for _, c := range rows[call](m.t, m.run(user, "tooltrail calls --format jsonl --limit 0 "+flags)) {
		id := strings.TrimPrefix(c.ID, "toolu_")
		if _, twice := calls[id]; twice {
			m.t.Errorf("%s is listed twice", id)
		}
		calls[id] = c
	}
	return calls
}

// number returns the one value of a query, asked by root.
func (m machine) number(flags, query string) int {
	m.t.Helper()
	output := m.run("root", fmt.Sprintf(`tooltrail sql %s --format csv "%s" | tail -n 1`, flags, query))
	n, err := strconv.Atoi(output)
	if err != nil {
		m.t.Fatalf("%s: got %q", query, output)
	}
	return n
}

func rows[T any](t *testing.T, lines string) (all []T) {
	t.Helper()
	for line := range strings.Lines(lines) {
		var row T
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			t.Fatalf("%v in %q", err, line)
		}
		all = append(all, row)
	}
	return all
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
