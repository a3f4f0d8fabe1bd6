package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tooltrail/tooltrail/internal/testenv/collectortest"
	"github.com/tooltrail/tooltrail/internal/testenv/enginetest"
)

func TestMain(m *testing.M) { collectortest.Main(m) }

// TestScripts runs testdata/script with the built programs and a throwaway HOME.
// Beside testscript's own commands there are:
//
//	serve [CONFIG-FILE]  start a collector for the rest of the script, and set $DIR
//	hook FILE            pass each line of FILE to tooltrail-hook
//	client VERSION       make the stand-in for claude tell that version
//	exits N PROGRAM ...  run a program that must exit with status N
func TestScripts(t *testing.T) {
	library := enginetest.Library(t)
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join("testdata", "script"),
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			home := filepath.Join(env.WorkDir, "home")
			env.Setenv("PATH", collectortest.Bin+":"+filepath.Join(env.WorkDir, "client")+":"+env.Getenv("PATH"))
			env.Setenv("BIN", collectortest.Bin)
			env.Setenv("HOME", home)
			env.Setenv("CLAUDE_CONFIG_DIR", filepath.Join(home, ".claude"))
			env.Setenv("TOOLTRAIL_ENGINE", library)
			env.Setenv("TZ", "UTC")
			env.Values["t"] = env.T()
			return errors.Join(os.MkdirAll(home, 0o755), collectortest.StandIn(filepath.Join(env.WorkDir, "client"), "2.1.358"))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"serve": func(ts *testscript.TestScript, _ bool, args []string) {
				var config []string
				for _, file := range args {
					config = append(config, ts.ReadFile(file))
				}
				s := collectortest.Serve(ts.Value("t").(testing.TB), config...)
				s.Settle()
				ts.Setenv("DIR", s.Dir)
			},
			"hook": func(ts *testscript.TestScript, _ bool, args []string) {
				for line := range strings.Lines(ts.ReadFile(args[0])) {
					ts.Check(ts.Exec("sh", "-c", `printf %s "$1" | tooltrail-hook --dir "$DIR"`, "sh", line))
				}
			},
			"client": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(collectortest.StandIn(ts.MkAbs("client"), args[0]))
			},
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				if err := ts.Exec(args[1], args[2:]...); fmt.Sprint(err) != "exit status "+args[0] {
					ts.Fatalf("got %v, want exit status %s", err, args[0])
				}
			},
		},
	})
}
