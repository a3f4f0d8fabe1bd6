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

	"github.com/tooltrail/tooltrail/internal/capture/wire"
	"github.com/tooltrail/tooltrail/internal/host/places"
)

// exitTimeout is when the hook leaves the fallback to finish by itself.
const exitTimeout = 850 * time.Millisecond

type options struct {
	places.Choice
	journald, guard, strict bool
}

func main() {
	defer func() { _ = recover(); syscall.Exit(0) }()
	ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGPIPE)
	o := parseOptions(os.Args[1:])

	var random [16]byte // the runtime seeds its generator from the kernel
	binary.BigEndian.PutUint64(random[:], rand.Uint64())
	binary.BigEndian.PutUint64(random[8:], rand.Uint64())
	now := time.Now()
	h := wire.Header{Type: wire.Hook, ID: wire.NewID(now, [10]byte(random[:])), UnixMS: now.UnixMilli()}
	if o.guard {
		h.Flags = wire.Guard | wire.Confirms
	}
	if o.strict {
		h.Flags |= wire.Strict
	}
	frame := readFrame(&h)
	ended := time.Now()

	d := delivery{Header: h, frame: frame}
	p, err := o.Resolve()
	if err == nil && (!o.journald || o.guard) && d.send(p, ended.Add(h.Patience())) {
		return
	}
	d.giveUp()
	if err == nil {
		d.Append(frame[:0])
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
