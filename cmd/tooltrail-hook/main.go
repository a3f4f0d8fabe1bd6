// Command tooltrail-hook passes a Claude Code hook payload from stdin to the
// collector, or failing that to its sibling tooltrail. It parses no JSON, prints
// nothing but a guard's verdict, and exits 0 whatever happens.
//
//	tooltrail-hook [--dir DIR | --system] [--config FILE] [--via journald] [--guard[=strict]]
package main

import (
	"encoding/binary"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"github.com/tooltrail/tooltrail/internal/places"
	"github.com/tooltrail/tooltrail/internal/wire"
)

const (
	// The client kills hooks 1.5 s after it exits, and the second route needs some of that.
	ackTimeout = 300 * time.Millisecond
	// A large payload is given longer, at this many bytes a millisecond.
	bytesPerMS  = 256 << 10
	exitTimeout = 850 * time.Millisecond

	strictDenial = `{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny",` +
		`"permissionDecisionReason":"tooltrail guard: the collector does not answer, and the guard is strict"}}`
)

type options struct {
	places.Choice
	journald, guard, strict bool
}

func main() {
	defer func() { _ = recover(); syscall.Exit(0) }()
	ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGPIPE)
	o := parseOptions(os.Args[1:])

	now := time.Now()
	h := wire.Header{Type: wire.Hook, UnixMS: now.UnixMilli()}
	binary.BigEndian.PutUint64(h.ID[:], uint64(now.Unix()/60)<<16|rand.Uint64()>>48)
	binary.BigEndian.PutUint64(h.ID[8:], rand.Uint64()) // the runtime seeds this from the kernel
	if o.guard {
		h.Flags = wire.Guard
	}
	frame := readFrame(&h)
	ended := time.Now()

	p, err := o.Resolve()
	if err == nil && (!o.journald || o.guard) {
		deadline := ended.Add(ackTimeout + time.Duration(h.Length/bytesPerMS)*time.Millisecond)
		if ack, err := send(p, frame, deadline); err == nil && ack.Stored {
			if o.guard && ack.Text != "" {
				_, _ = syscall.Write(1, []byte(ack.Text))
			}
			return
		}
	}
	if o.strict {
		h.Flags |= wire.Blocked
		h.Append(frame[:0])
		_, _ = syscall.Write(1, []byte(strictDenial))
	}
	if err == nil {
		handOff(p, frame, ended.Add(exitTimeout))
	}
}

// parseOptions passes over what it does not know: refusing would lose the event.
func parseOptions(args []string) (o options) {
	for i := 0; i < len(args); i++ {
		name, value, joined := strings.Cut(args[i], "=")
		if !joined && i+1 < len(args) && (name == "--dir" || name == "--config" || name == "--via") {
			i++
			value = args[i]
		}
		switch name {
		case "--dir":
			o.Dir = value
		case "--config":
			o.Config = value
		case "--system":
			o.System = true
		case "--via":
			o.journald = value == "journald"
		case "--guard":
			o.guard, o.strict = true, value == "strict"
		}
	}
	return o
}

// ignore asks the kernel directly, because os/signal would start a thread.
func ignore(signals ...syscall.Signal) {
	action := [4]uintptr{1} // struct sigaction with SIG_IGN
	for _, s := range signals {
		_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(s), uintptr(unsafe.Pointer(&action)), 0, 8, 0, 0)
	}
}
