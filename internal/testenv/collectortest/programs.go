// Package collectortest runs the built programs as a user would, each set-up in
// a scratch folder with its own HOME.
package collectortest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tooltrail/tooltrail/internal/store/engine"
	"github.com/tooltrail/tooltrail/internal/testenv/journaltest"
)

// Bin is the folder of tooltrail and tooltrail-hook, which every uid may run.
var Bin string

// Main is the whole of a TestMain. It enters private namespaces (see
// journaltest.Enter), builds the programs and runs the tests.
func Main(m *testing.M) {
	engine.RunChild()
	journaltest.Enter()
	if Bin = os.Getenv("COLLECTORTEST_BIN"); Bin != "" { // a fuzzing worker, or programs built beforehand
		os.Exit(m.Run())
	}
	var err error
	if Bin, err = os.MkdirTemp("", "tooltrail-bin"); err == nil {
		err = build()
	}
	status := 1
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	} else {
		os.Setenv("COLLECTORTEST_BIN", Bin)
		status = m.Run()
	}
	os.RemoveAll(Bin)
	os.Exit(status)
}

func build() error {
	cmd := exec.Command("go", "build", "-ldflags=-s -w", "-o", Bin+string(filepath.Separator), "github.com/tooltrail/tooltrail/cmd/...")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building the programs: %w\n%s", err, out)
	}
	return os.Chmod(Bin, 0o755)
}

// NeedOtherUIDs skips a test that runs processes as other users, unless that is
// possible. In CI it fails instead.
func NeedOtherUIDs(t testing.TB) {
	t.Helper()
	if err := As(exec.Command("true"), 61000).Run(); err != nil && os.Getenv("CI") != "" {
		t.Fatal("this test needs root:", err)
	} else if err != nil {
		t.Skip("this test needs root")
	}
}

// StandIn writes a `claude` that only tells its version into dir, which is to come
// first on the PATH, so that no test runs a client that the machine has.
func StandIn(dir, version string) error {
	script := "#!/bin/sh\necho '" + version + " (Claude Code)'\n"
	return errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, "claude"), []byte(script), 0o755))
}
