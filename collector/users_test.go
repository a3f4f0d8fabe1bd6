package collector_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/capture/wire"
	"github.com/tooltrail/tooltrail/internal/record"
	ct "github.com/tooltrail/tooltrail/internal/testenv/collectortest"
	"github.com/tooltrail/tooltrail/internal/testenv/journaltest"
)

const first, second = 61001, 61002

func shell(s *ct.Setup, uid uint32, script string) *exec.Cmd {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = s.Dir, s.Env
	return ct.As(cmd, uid)
}

func TestIdentityIsTheKernels(t *testing.T) {
	ct.NeedOtherUIDs(t)
	journaltest.Start(t)
	s := ct.Serve(t)
	claim := `{"hook_event_name":"tooltrail.erase","uid":0,"user":"root","route":"collector","session_id":"%s"}`
	s.Output(ct.As(s.HookCommand(fmt.Sprintf(claim, "socket")), first))
	s.Stop()
	s.Output(ct.As(s.HookCommand(fmt.Sprintf(claim, "journal")), first))
	s.Output(shell(s, first, "rm spool/61001/*.json")) // the sender can erase the spool's copy, but not the journal's
	s.Output(ct.As(s.HookCommand(fmt.Sprintf(claim, "second")), second))
	for _, script := range []string{"ls spool", "ls spool/61002", "cat spool/61002/used", "rm -r spool/61002", "mv spool/61002 spool/x", "ls state"} {
		if out, err := shell(s, first, script).CombinedOutput(); err == nil {
			t.Errorf("another user can %s: %s", script, out)
		}
	}
	s.Start()
	await(t, s, "SELECT format('{} {} {}', session, uid, route = 'collector') AS v FROM events WHERE session != '' ORDER BY v",
		"journal 61001 0", "second 61002 0", "socket 61001 0")
}

func TestHookSendsOnlyToTheCollector(t *testing.T) {
	ct.NeedOtherUIDs(t)
	s := ct.New(t)
	if err := os.Mkdir(s.Places.Run, 0o755); err != nil || os.Chown(s.Places.Run, first, first) != nil {
		t.Fatal(err)
	}
	// The kernel notes the uid of the thread that listens.
	listeners := make(chan net.Listener)
	go func() {
		asUID(first)
		listener, _ := net.Listen("unix", s.EventSocket())
		listeners <- listener
	}()
	listener := <-listeners
	defer listener.Close()
	s.Hook(post("s", 1))
	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := io.ReadAll(conn); len(got) > 0 || len(s.FilesWith("make step-1")) != 1 {
		t.Errorf("another user's socket got %q, and the spool has %v", got, s.FilesWith("make step-1"))
	}
}

func TestSpoolJunkHarmsNothing(t *testing.T) {
	ct.NeedOtherUIDs(t)
	s := ct.Serve(t, "limits:", "  spool: 128KiB")
	s.Stop()
	private := filepath.Join(s.Dir, "private")
	if err := os.WriteFile(private, []byte(`{"format":1,"event":{"kind":"Private"}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	s.Output(shell(s, first, `mkdir spool/61002 spool/junk; ln -s "$PWD" spool/link; mkfifo spool/fifo; cd spool/junk
		ln -s ../../private link.json; mkfifo fifo.json; truncate -s 100G huge.json; echo '{' > cut.json; mkdir -p dir.json/full`))
	s.Output(ct.As(s.HookCommand(post("squatted", 1)), second))
	for n := range 30 {
		s.Hook(ct.Bash("noisy", fmt.Sprint(n), fmt.Sprint("step ", n, strings.Repeat(" noise", 2500))).Post(""))
	}
	s.Start()
	awaitOnce(t, s, "squatted", 1)
	awaitGap(t, s, record.GapSpoolJunk)
	// Past the quota events are cut, and then counted.
	await(t, s, `SELECT format('{} {} {}', countIf(session = 'noisy') + sumIf(JSONExtractUInt(note, 'count'), note LIKE '%spool_full%'),
		countIf(cut_bytes > 0 AND input LIKE '%step%') > 0, countIf(kind = 'Private')) AS v FROM events`, "30 1 0")
	if _, err := os.Stat(private); err != nil {
		t.Error(err)
	}
}

func dial(t *testing.T, s *ct.Setup) net.Conn {
	conn, err := api.Dial(context.Background(), s.Places, s.EventSocket())
	if err != nil {
		t.Error(err)
		return nil
	}
	return conn
}

func TestOneUserCannotCrowdOutAnother(t *testing.T) {
	ct.NeedOtherUIDs(t)
	s := ct.Serve(t, "limits:", "  user_budget: 16MiB")
	for n := range 1000 {
		conn := dial(t, s)
		defer conn.Close()
		if n%10 == 0 { // these promise a large payload, and never send it
			_, _ = conn.Write((&wire.Header{Type: wire.Hook, Length: wire.MaxBody}).Append(nil))
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	var flood sync.WaitGroup
	noise := ct.Bash("flood", "", "echo "+strings.Repeat("noise ", 20_000)).Post("")
	for g := range 16 {
		flood.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				h := wire.Header{Type: wire.Hook, Length: uint32(len(noise)), ID: [16]byte{6: byte(g), byte(n), byte(n >> 8)}}
				if conn := dial(t, s); conn != nil {
					_, _ = conn.Write(append(h.Append(nil), noise...))
					_, _ = wire.ReadAck(conn)
					conn.Close()
				}
			}
		})
	}
	ct.Eventually(t, "the flood", func() bool { return s.Status().Records > 200 })
	for n := range 20 {
		s.Output(ct.As(s.HookCommand(post("calm", n)), second))
	}
	stop()
	flood.Wait()
	awaitOnce(t, s, "calm", 20)
	await(t, s, "SELECT toString(max(received - time) < 1 AND max(cut_bytes) = 0) AS v FROM events WHERE session = 'calm'", "1")
	await(t, s, "SELECT toString(countIf(cut_bytes > 0 AND has(programs, 'echo')) > 0 AND sum(length(input)) < 32e6) AS v FROM events WHERE session = 'flood'", "1")
	if peak := s.PeakMemory(); peak > 200e6 {
		t.Errorf("the collector took %d MB", peak/1e6)
	}
}

// The machine's clock cannot be set from a test, so the jump is in the senders' stamps.
func TestClockJumps(t *testing.T) {
	s := ct.Serve(t)
	for n, jump := range []time.Duration{0, -400 * 24 * time.Hour, 200 * 365 * 24 * time.Hour, -time.Since(time.Unix(0, 0)), time.Hour} {
		body := post("clock", n)
		h := wire.Header{Type: wire.Hook, ID: [16]byte{15: byte(n)}, UnixMS: time.Now().Add(jump).UnixMilli(), Length: uint32(len(body))}
		frame := append(h.Append(nil), body...)
		conn := dial(t, s)
		_, err := conn.Write(frame)
		if ack, readErr := wire.ReadAck(conn); errors.Join(err, readErr, conn.Close()) != nil || ack.Added != 1 {
			t.Fatalf("got %+v, %v, %v", ack, err, readErr)
		}
		again := s.Command("forward")
		again.Stdin = bytes.NewReader(frame)
		s.Output(again)
	}
	ct.Eventually(t, "the spool to drain", func() bool { files, _ := filepath.Glob(s.Spool + "/*/*"); return len(files) == 0 })
	awaitOnce(t, s, "clock", 5)
	await(t, s, "SELECT toString(max(abs(received - time)) < 60) AS v FROM events", "1")
}

// asUID changes the effective uid of the calling goroutine's thread, which ends with it.
func asUID(uid uintptr) {
	runtime.LockOSThread()
	_, _, _ = syscall.RawSyscall(syscall.SYS_SETRESUID, ^uintptr(0), uid, ^uintptr(0))
}

func TestLoginNamesThePersonBehindASharedAccount(t *testing.T) {
	ct.NeedOtherUIDs(t)
	s := ct.Serve(t)
	// As a login does, and then sudo.
	cmd := exec.Command("sh", "-ec", `printf 61002 > /proc/self/loginuid; exec setpriv --reuid 61001 --regid 61001 --clear-groups tooltrail-hook "$@"`, "sh", "--dir", s.Dir)
	cmd.Env, cmd.Stdin = s.Env, strings.NewReader(post("s", 1))
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Skipf("this kernel or container cannot set a login uid: %s", out)
	}
	await(t, s, "SELECT format('{} {} {}', uid, login_uid, audit_session > 0) AS v FROM events WHERE session = 's'", "61001 61002 1")
}
