package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"golang.org/x/sys/cpu"

	"github.com/tooltrail/tooltrail/internal/pace"
)

const (
	lockTimeout  = 30 * time.Second
	startTimeout = 5 * time.Minute // a slow disk must load the library and every part
	stopTimeout  = 10 * time.Second

	// ownQueries keep the engine listening until the last of them is killed.
	ownQueries = "SYSTEM START LISTEN TCP; SELECT sleepEachRow(0.5) FROM zeros() SETTINGS max_block_size=1, interactive_delay=10000000 FORMAT Null"
)

// A Listener says where one run of the engine listens, and whom it lets in.
type Listener struct {
	Port                                   int // on 127.0.0.1
	AdminPassword, ReaderPassword          string
	ExtraConfig, ExtraUsers, ExtraProfiles string // more XML elements for the server's config, its users and their profiles
}

// A Process is one run of the engine.
type Process struct {
	Endpoint Endpoint

	cmd  *exec.Cmd
	done chan struct{}
	err  error // why it ended; set before done is closed
}

// Start runs the engine once, and returns when it answers. The engine is killed
// when the calling process ends, however it ends.
func Start(ctx context.Context, o Options, l Listener) (*Process, error) {
	if runtime.GOARCH == "amd64" && !cpu.X86.HasAVX2 {
		return nil, errors.New("the embedded ClickHouse needs a processor with AVX2: let this virtual machine see its host's, or set clickhouse.dsn")
	}
	library, err := filepath.Abs(o.Library)
	if err != nil {
		return nil, err
	}
	if err := checkWhole(library); err != nil {
		return nil, err
	}
	if o.Dir, err = filepath.Abs(o.Dir); err != nil {
		return nil, err
	}
	lock, err := lockFolder(ctx, o.Dir)
	if err != nil {
		return nil, err
	}
	defer lock.Close() // the child's copy keeps the lock
	if err := writeConfig(o, l); err != nil {
		return nil, fmt.Errorf("cannot configure the engine: %w", err)
	}
	if err := restoreDefinitions(o.Dir); err != nil {
		return nil, fmt.Errorf("cannot mend the engine's tables: %w", err)
	}
	stderr := &headWriter{}
	p := &Process{
		Endpoint: Endpoint{
			Addr:      net.JoinHostPort("127.0.0.1", strconv.Itoa(l.Port)),
			AdminUser: "admin", AdminPassword: l.AdminPassword,
			ReaderUser: "reader", ReaderPassword: l.ReaderPassword,
		},
		cmd: &exec.Cmd{
			Path:        "/proc/self/exe", // still this program after an upgrade has replaced its file
			Args:        []string{childName, library, "--path=" + filepath.Join(o.Dir, "data"), "--config-file=config.xml", "--query=" + ownQueries},
			Env:         []string{"TZ=UTC"},
			Dir:         o.Dir,
			Stderr:      stderr,
			ExtraFiles:  []*os.File{lock},
			SysProcAttr: &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL},
		},
		done: make(chan struct{}),
	}
	p.Endpoint.Kill = p.Kill
	started := make(chan error)
	go func() {
		// Pdeathsig fires when the starting thread ends, so this one lives as long as the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.cmd.Start()
		if started <- err; err != nil {
			return
		}
		p.err = fmt.Errorf("%w%s", p.cmd.Wait(), stderr.summary())
		close(p.done)
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("cannot start the engine: %w", err)
	}
	if err := p.awaitAnswer(ctx); err != nil {
		p.Kill()
		if strings.Contains(err.Error(), "Cannot attach table") && forgetMutations(o.Dir) {
			lock.Close()
			return Start(ctx, o, l)
		}
		return nil, fmt.Errorf("the engine did not start: %w%s", err, remedy(err, library, o.Dir))
	}
	return p, nil
}

// remedy says what to do about a start that has failed by itself.
func remedy(err error, library, dir string) string {
	switch text := err.Error(); {
	case strings.Contains(text, "Exception"):
		return fmt.Sprintf("; if a file under %s is damaged, restore a backup, or move that folder away to go on with the records that the ledger still has", dir)
	case strings.Contains(text, "SIG") || strings.Contains(text, "signal:") && !killed(err):
		return fmt.Sprintf("; %s may be damaged: remove it, and run 'tooltrail engine install'", library)
	}
	return ""
}

// lockFolder makes dir private and waits for any earlier engine to let go of it.
func lockFolder(ctx context.Context, dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if err := os.Chmod(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(filepath.Join(dir, "lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	if err := awaitLock(ctx, lock); err != nil {
		lock.Close()
		return nil, fmt.Errorf("cannot lock %s: %w; stop the other %s process", dir, err, childName)
	}
	return lock, nil
}

func awaitLock(ctx context.Context, file *os.File) error {
	for {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) || !pace.Sleep(ctx, 10*time.Millisecond) {
			return err
		}
	}
}

func (p *Process) awaitAnswer(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		// The engine is ready, and can be stopped, once its last query runs.
		var running uint64
		err := p.asAdmin(func(conn clickhouse.Conn) error {
			return conn.QueryRow(ctx, "SELECT count() FROM system.processes WHERE startsWith(query, 'SELECT sleepEachRow')").Scan(&running)
		})
		if running > 0 {
			return nil
		}
		select {
		case <-p.done:
			return p.err
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (p *Process) asAdmin(use func(clickhouse.Conn) error) error {
	conn, err := clickhouse.Open(p.Endpoint.Admin())
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(conn)
}

// PID returns the engine's process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stop asks the engine to end, kills it if it does not, and returns when it is gone.
func (p *Process) Stop() {
	defer p.Kill()
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, p.Kill)()
	err := p.asAdmin(func(conn clickhouse.Conn) error {
		return conn.Exec(ctx, "KILL QUERY WHERE query_id != queryID() ASYNC")
	})
	if err == nil {
		<-p.done
	}
}

// Kill ends the engine at once, and returns when it is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if it is gone already
	<-p.done
}

// A headWriter keeps the start of what the engine prints, which names a failure's cause.
type headWriter struct{ head bytes.Buffer }

func (w *headWriter) Write(b []byte) (int, error) {
	w.head.Write(b[:min(len(b), 1024-w.head.Len())])
	return len(b), nil
}

func (w *headWriter) summary() string {
	line, _, _ := strings.Cut(strings.TrimSpace(w.head.String()), "\n")
	line, _, _ = strings.Cut(line, " from query ")
	if line == "" {
		return ""
	}
	return ": " + regexp.MustCompile(`(\x00|\\0)+`).ReplaceAllString(line, `\0`)
}
