package engine

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/ebitengine/purego"
)

// childName is argv[0] of the child, and its name in ps and top.
const childName = "tooltrail-engine"

// entryName is the library's function that runs "clickhouse local".
const entryName = "chdb_query_cmdline"

// RunChild turns this process into the engine if Start started it, and then never
// returns. In any other process it returns at once. Call it first in main and in
// every TestMain that starts an engine.
func RunChild() {
	if len(os.Args) < 2 || os.Args[0] != childName {
		return
	}
	fmt.Fprintln(os.Stderr, runLibrary(os.Args[1], os.Args[2:]))
	os.Exit(1)
}

// runLibrary runs "clickhouse local" with args, and returns why it ended.
func runLibrary(path string, args []string) error {
	// The parent decides when to stop: it has a last batch to write first.
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	syscall.Umask(0o077)
	_ = os.WriteFile("/proc/self/comm", []byte(childName), 0) // cosmetic

	runtime.LockOSThread()
	library, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return fmt.Errorf("cannot load the engine: %w; run 'tooltrail engine install'", err)
	}
	var (
		setSignalHandlers func(enabled int32)
		run               func(argc int32, argv **byte) uintptr
		resultError       func(result uintptr) string
	)
	for name, function := range map[string]any{
		"chdb_set_signal_handlers_enabled": &setSignalHandlers,
		entryName:                          &run,
		"chdb_result_error":                &resultError,
	} {
		symbol, err := purego.Dlsym(library, name)
		if err != nil {
			return fmt.Errorf("%s is not the engine: %w; run 'tooltrail engine install'", path, err)
		}
		purego.RegisterFunc(function, symbol)
	}
	entry, _ := purego.Dlsym(library, entryName) // found just above
	if err := disarm(path, entryName, entry); err != nil {
		return fmt.Errorf("cannot use %s: %w; run 'tooltrail engine install'", path, err)
	}
	if err := confine(path); err != nil {
		return fmt.Errorf("cannot confine the engine to its folder: %w", err)
	}
	argv, err := syscall.SlicePtrFromStrings(append([]string{"clickhouse"}, args...))
	if err != nil {
		return err
	}
	setSignalHandlers(0)
	result := run(int32(len(argv)-1), &argv[0])
	runtime.KeepAlive(argv)
	return fmt.Errorf("the engine ended: %s", resultError(result))
}
