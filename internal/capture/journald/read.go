package journald

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// A Query chooses entries.
type Query struct {
	Matches []string  // journalctl's, with + between alternatives
	Cursor  string    // start at this entry, or after it if it is gone; empty for the oldest
	Since   time.Time // without a cursor, start here
	Follow  bool
}

// Read calls each for the chosen entries until they end, each fails or ctx ends.
func Read(ctx context.Context, q Query, each func(Entry) error) error {
	// Without a start, following would show only this boot.
	args := []string{"--quiet", "--no-pager", "--output=export", "--all", "--no-tail", fmt.Sprint("--since=@", max(1, q.Since.Unix()))}
	if q.Cursor != "" {
		args[len(args)-1] = "--cursor=" + q.Cursor
	}
	if q.Follow {
		args = append(args, "--follow")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cmd := exec.CommandContext(ctx, "journalctl", append(args, q.Matches...)...)
	var complaint strings.Builder
	cmd.Stderr = &complaint
	// The signal comes when the starting thread ends, so that thread is kept.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	for r := bufio.NewReaderSize(out, 64<<10); err == nil; {
		var e Entry
		if e, err = ReadEntry(r); err == nil {
			err = each(e)
		}
	}
	if !errors.Is(err, io.EOF) {
		cancel()
		_ = cmd.Wait()
		return err
	}
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("journalctl: %w: %s", err, strings.TrimSpace(complaint.String()))
	}
	return nil
}
