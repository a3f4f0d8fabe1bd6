// Command demo feeds a recorded session and a synthetic month of history through
// the real pipeline in a scratch folder, and shows the result. It only ever
// sends descriptions of commands: it runs none of them.
package main

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/host/places"
)

// What Claude Code 2.1.358 gave its hooks in a short scripted session.
//
//go:embed session.jsonl
var session string

type demo struct {
	places.Places
	bin string
}

func main() {
	bin := flag.String("bin", "bin", "the `folder` of the built programs")
	flag.Parse()
	log.SetFlags(0)
	dir, err := os.MkdirTemp("", "tooltrail-demo-")
	if err != nil {
		log.Fatal(err)
	}
	d := demo{Places: places.Under(dir)}
	if d.bin, err = filepath.Abs(*bin); err == nil {
		err = d.run(context.Background())
	}
	if err != nil {
		log.Fatalf("demo: %v (the collector's log is in %s)", err, dir)
	}
	fmt.Printf("\nTo open the console on this history (then choose 30d):\n\n  %[1]s serve --dir %[2]s & sleep 2; %[1]s web --dir %[2]s\n\nEverything is under %[2]s; remove it when you are done.\n",
		filepath.Join(d.bin, "tooltrail"), dir)
}

func (d demo) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(d.bin, program), append(args, d.Args()...)...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd
}

func (d demo) run(ctx context.Context) (err error) {
	serve, err := d.serve(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, serve.Process.Signal(syscall.SIGTERM), serve.Wait()) }()
	if err := d.sendMonth(ctx); err != nil {
		return err
	}
	for payload := range strings.Lines(strings.ReplaceAll(session, "SECRET_MADE_AT_RUN_TIME", rand.Text())) {
		hook := d.command("tooltrail-hook")
		if hook.Stdin = strings.NewReader(payload); hook.Run() != nil {
			return errors.New("the hook did not run; is it built?")
		}
	}
	id := strings.TrimPrefix(session, `{"session_id":"`)[:8]
	for _, args := range [][]string{{"show", id}, {"calls", "--group-by", "user"}, {"findings", "--severity", "high", "--limit", "5"}, {"verify"}} {
		fmt.Printf("\n$ tooltrail %s\n", strings.Join(args, " "))
		if err := d.command("tooltrail", args...).Run(); err != nil {
			return err
		}
	}
	return nil
}

// serve starts a collector. The synthetic users have no accounts, so a getent of
// the demo's own stands in for the directory that would name them.
func (d demo) serve(ctx context.Context) (*exec.Cmd, error) {
	getent := "#!/bin/sh\ncase $2 in\n"
	for _, u := range users {
		getent += fmt.Sprintf("%d) echo %s:x:%[1]d: ;;\n", u.uid, u.name)
	}
	logFile, err := os.Create(filepath.Join(d.Dir, "serve.log"))
	err = errors.Join(err, os.WriteFile(filepath.Join(d.Dir, "getent"), []byte(getent+"esac\n"), 0o755),
		os.WriteFile(d.Config, []byte("host: demo-vps\ncapture:\n  prompts: true\n"), 0o644))
	if err != nil {
		return nil, err
	}
	defer logFile.Close()
	serve := d.command("tooltrail", "serve")
	serve.Env, serve.Stderr = append(os.Environ(), "PATH="+d.Dir+":"+os.Getenv("PATH")), logFile
	if err := serve.Start(); err != nil {
		return nil, err
	}
	_, err = backoff.Retry(ctx, func() (status api.Status, err error) {
		return status, api.NewClient(d.Places).Get(ctx, "/v1/status", nil, &status)
	}, backoff.WithBackOff(backoff.NewConstantBackOff(50*time.Millisecond)), backoff.WithMaxElapsedTime(20*time.Second))
	if err != nil {
		return nil, errors.Join(err, serve.Process.Kill())
	}
	return serve, nil
}
