package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/tooltrail/tooltrail/internal/capture/wire"
	"github.com/tooltrail/tooltrail/internal/host/places"
)

// A socket is a blocking descriptor with one deadline. Package net would cost
// the hook its start-up and a poller.
type socket struct {
	fd       int
	deadline time.Time
}

// do runs a system call that the given timeout option bounds.
func (s socket) do(option int, call func() (int, error)) (int, error) {
	for {
		left := time.Until(s.deadline)
		if left < time.Millisecond {
			return 0, syscall.ETIMEDOUT
		}
		timeout := syscall.NsecToTimeval(left.Nanoseconds())
		if err := syscall.SetsockoptTimeval(s.fd, syscall.SOL_SOCKET, option, &timeout); err != nil {
			return 0, err
		}
		if n, err := call(); !errors.Is(err, syscall.EINTR) {
			return max(n, 0), err
		}
	}
}

func (s socket) Read(b []byte) (int, error) {
	n, err := s.do(syscall.SO_RCVTIMEO, func() (int, error) { return syscall.Read(s.fd, b) })
	if n == 0 && err == nil {
		err = io.EOF
	}
	return n, err
}

func (s socket) write(b []byte) error {
	for len(b) > 0 {
		// The timeout starts anew for each buffer of a write, so writes are kept short.
		n, err := s.do(syscall.SO_SNDTIMEO, func() (int, error) { return syscall.Write(s.fd, b[:min(len(b), 128<<10)]) })
		if err != nil {
			return err
		}
		b = b[n:]
	}
	return nil
}

// A delivery is one frame on its way, and what a guard has told the client of it.
type delivery struct {
	wire.Header
	frame    []byte
	answered bool
}

// send passes the frame to the collector, and reports whether it was stored.
func (d *delivery) send(p places.Places, deadline time.Time) bool {
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(fd)
	s := socket{fd, deadline}
	err = places.WithSocketPath(p.EventSocket(), func(name string) error {
		_, err := s.do(syscall.SO_SNDTIMEO, func() (int, error) { return 0, syscall.Connect(fd, &syscall.SockaddrUnix{Name: name}) })
		return err
	})
	if err != nil || !p.HeldByCollector(fd) || s.write(d.frame) != nil {
		return false
	}
	ack, err := wire.ReadAck(s)
	switch {
	case d.Flags&wire.Guard == 0:
		return ack.Stored
	case ack.Stored: // from a collector that has not been restarted since an upgrade, with any verdict
		d.tell(0, ack.Text)
		return true
	case err != nil || ack.Verdict == 0:
		d.giveUp()
	default:
		d.tell(ack.Verdict, ack.Text)
	}
	// This byte has no deadline: it must follow what was printed.
	_ = syscall.Sendto(fd, []byte{byte(d.Told)}, syscall.MSG_DONTWAIT, nil)
	if ack.Verdict != 0 {
		ack, _ = wire.ReadAck(s)
	}
	return ack.Stored
}

// handOff gives the frame to `tooltrail forward`, which redacts it and writes it
// to the spool and the journal. The child has its own session, an empty
// environment and none of our output, so it outlives the hook if it must.
func handOff(p places.Places, frame []byte, deadline time.Time) {
	self, err := os.Executable()
	if err != nil {
		return
	}
	sibling := filepath.Join(filepath.Dir(self), "tooltrail")
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return
	}
	r, w, err := os.Pipe()
	if err != nil {
		return
	}
	child, err := os.StartProcess(sibling, append([]string{sibling, "forward"}, p.Args()...), &os.ProcAttr{
		Dir: "/", Env: []string{}, Files: []*os.File{r, null, null}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return
	}
	r.Close()
	// The write has no deadline: giving up half-way would lose the event.
	const setPipeSize = 1031 // F_SETPIPE_SZ
	_, _, _ = syscall.Syscall(syscall.SYS_FCNTL, w.Fd(), setPipeSize, uintptr(min(len(frame), 1<<20)))
	_, _ = w.Write(frame)
	w.Close()
	time.AfterFunc(time.Until(deadline), func() { syscall.Exit(0) })
	_, _ = child.Wait()
}
