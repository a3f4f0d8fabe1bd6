// Package engine runs the embedded ClickHouse: a shared library, loaded by a child
// of this program, that speaks the native protocol on loopback.
//
// Every user of the machine can reach loopback. So each start has new passwords,
// of which only hashes are written down, and a port that no other user can bind.
package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"golang.org/x/sys/unix"

	"github.com/tooltrail/tooltrail/internal/pace"
)

// Options say what to run and where.
type Options struct {
	Library     string       // from Find
	Dir         string       // holds the data; made if missing, and closed to other users
	MemoryBytes int64        // zero means DefaultMemory
	Log         *slog.Logger // nil logs nothing
}

// UsersAccount is like the reader, and has its password, but with limits that leave room for everybody else.
const UsersAccount = "users"

// An Endpoint reaches one run of the engine. The admin may do everything. The reader
// may only SELECT from the database tooltrail, within limits that it cannot raise.
type Endpoint struct {
	Addr                       string
	AdminUser, AdminPassword   string
	ReaderUser, ReaderPassword string
	Kill                       func() // ends the run at once
}

// Admin returns the options that connect as the admin.
func (e Endpoint) Admin() *clickhouse.Options { return e.as(e.AdminUser, e.AdminPassword) }

// Reader returns the options that connect as the reader.
func (e Endpoint) Reader() *clickhouse.Options { return e.as(e.ReaderUser, e.ReaderPassword) }

func (e Endpoint) as(user, password string) *clickhouse.Options {
	return &clickhouse.Options{Addr: []string{e.Addr}, Auth: clickhouse.Auth{Username: user, Password: password}}
}

// String leaves the passwords out, so that an Endpoint is safe to log.
func (e Endpoint) String() string { return e.Addr }

const (
	firstPause, longestPause = 50 * time.Millisecond, 30 * time.Second
	steadyAfter              = 30 * time.Second // a run this long resets the pause
	portGrace                = 2 * time.Minute  // how long a dead engine's port stays reserved
)

// Supervise keeps the engine running until ctx ends, then stops it and returns nil.
// It calls up each time the engine answers, and down as soon as that run is over;
// the calls alternate, on the caller's goroutine. Only a first start that fails by
// itself is returned: one that is killed, and later ones, are logged and retried.
func Supervise(ctx context.Context, o Options, up func(Endpoint), down func()) error {
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
	pause := pace.Doubling(firstPause, longestPause)
	for first := true; ; first = false {
		began := time.Now()
		answered, err := runOnce(ctx, o, up, down)
		if ctx.Err() != nil {
			return nil
		}
		if first && !answered && !killed(err) {
			return err
		}
		if time.Since(began) > steadyAfter {
			pause.Reset()
		}
		o.Log.Error("the engine is down; starting it again", "cause", err)
		if !pause.Wait(ctx) {
			return nil
		}
	}
}

func runOnce(ctx context.Context, o Options, up func(Endpoint), down func()) (answered bool, err error) {
	port, reservation, err := ReservePort()
	if err != nil {
		return false, err
	}
	// A client that is slow to hear of the engine's end must find nobody at its address.
	defer func() { time.AfterFunc(portGrace, func() { reservation.Close() }) }()

	p, err := Start(ctx, o, Listener{Port: port, AdminPassword: rand.Text(), ReaderPassword: rand.Text()})
	if err != nil {
		return false, err
	}
	o.Log.Info("the engine is up", "pid", p.PID(), "addr", p.Endpoint.Addr)
	up(p.Endpoint)
	select {
	case <-ctx.Done():
		down()
		p.Stop()
	case <-p.done:
		down()
	}
	return true, p.err
}

// ReservePort binds a free loopback port, without listening, until the file is closed.
// With SO_REUSEPORT and no SO_REUSEADDR, the kernel lets only this uid share it.
func ReservePort() (port int, reservation *os.File, err error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, nil, fmt.Errorf("cannot reserve a port for the engine: %w", err)
	}
	var bound unix.Sockaddr
	if err = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1); err == nil {
		if err = unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err == nil {
			bound, err = unix.Getsockname(fd)
		}
	}
	if err != nil {
		unix.Close(fd)
		return 0, nil, fmt.Errorf("cannot reserve a port for the engine on 127.0.0.1: %w", err)
	}
	return bound.(*unix.SockaddrInet4).Port, os.NewFile(uintptr(fd), "reserved port"), nil
}

// killed reports whether err tells of a process that got SIGKILL, as when memory runs out.
func killed(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL
}

// OptionsFor returns the options of the engine of a state folder.
func OptionsFor(state string, memory int64) (Options, error) {
	library, err := Find()
	return Options{Library: library, Dir: Dir(state), MemoryBytes: memory}, err
}

// Dir returns the engine's folder in a state folder.
func Dir(state string) string { return filepath.Join(state, "clickhouse") }
