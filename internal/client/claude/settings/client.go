package settings

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/client/claude/transcript"
)

// ErrNoClient means that there is no client on the PATH that may be run.
var ErrNoClient = errors.New("no client was asked for its version")

// AskClient runs the `claude --version` that is on the PATH. As root it runs no
// program that another user could have written, nor lets the client find one.
func AskClient(ctx context.Context) (Version, error) {
	found, err := exec.LookPath("claude")
	if err != nil {
		return Version{}, fmt.Errorf("%w: claude is not on the PATH", ErrNoClient)
	}
	program, env := found, os.Environ()
	if os.Geteuid() == 0 {
		folders := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
			_, err := rootsAlone(dir)
			return err != nil || !filepath.IsAbs(dir)
		})
		if program, err = fitForRoot(found, folders, 0); err != nil {
			return Version{}, fmt.Errorf("%w: %w", ErrNoClient, err)
		}
		env = []string{"PATH=" + strings.Join(append(folders, "/usr/bin"), ":")}
		if home, err := rootsAlone(os.Getenv("HOME")); err == nil {
			env = append(env, "HOME="+home)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, "--version")
	cmd.Args[0], cmd.Dir, cmd.Env, cmd.WaitDelay = found, "/", env, time.Second // a shim goes by its name
	output, err := cmd.Output()
	if v, ok := ParseVersion(string(output)); ok {
		return v, nil
	} else if err != nil {
		return v, fmt.Errorf("%s --version: %w", found, err)
	}
	return Version{}, fmt.Errorf("%s --version printed %.60q, which is no version", found, output)
}

// fitForRoot returns a program's real path, if it and its interpreters are root's alone.
func fitForRoot(program string, folders []string, depth int) (string, error) {
	real, err := rootsAlone(program)
	if err != nil {
		return "", err
	}
	file, err := os.Open(real)
	if err != nil {
		return "", err
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, 256)) // as much as the kernel reads
	line, _, _ := bytes.Cut(start, []byte("\n"))
	command, script := strings.CutPrefix(string(line), "#!")
	if err != nil || !script {
		return real, err
	}
	if depth > 4 {
		return "", fmt.Errorf("%s has too many interpreters", program)
	}
	words := strings.Fields(command)
	for i, word := range words {
		if i > 0 && (filepath.Base(words[0]) != "env" || strings.HasPrefix(word, "-")) {
			continue
		}
		if !filepath.IsAbs(word) {
			at := slices.IndexFunc(folders, func(dir string) bool { _, err := exec.LookPath(filepath.Join(dir, word)); return err == nil })
			if at < 0 {
				return "", fmt.Errorf("%s needs %s, which is in no folder of the PATH that is root's alone", program, word)
			}
			word = filepath.Join(folders[at], word)
		}
		if _, err := fitForRoot(word, folders, depth+1); err != nil {
			return "", err
		}
	}
	return real, nil
}

// A Choice is the client that a registration is written for, and the reason.
type Choice struct {
	Version Version
	Why     string
}

// ChooseVersion returns the client to register for in a scope, such that no supported
// client that reads it is harmed, or why the client in use cannot be served. given is
// the user's word, and registered is what a refresh finds; either may be zero.
func (f Folders) ChooseVersion(ctx context.Context, s Scope, given, registered Version, refresh bool) (Choice, error) {
	oldest := Choice{Oldest, "the oldest supported, since other people's clients read these settings"}
	switch {
	case !given.IsZero():
		return Choice{given, "by --client-version"}, given.Check()
	case s.Shared() && !registered.IsZero():
		return Choice{registered, "as before"}, nil
	case s.Shared() && refresh:
		return oldest, nil
	}
	v, err := AskClient(ctx)
	choice := Choice{v, "the claude on the PATH is " + v.String()}
	switch {
	case errors.Is(err, ErrNoClient):
		// A client that has been used here can still show itself too old.
		choice = Choice{Oldest, "the oldest supported, since " + err.Error()}
		if v = Oldest; !s.Shared() {
			v = cmp.Or(f.lastUsed(), v)
		}
	case err != nil && !s.Shared():
		return choice, fmt.Errorf("cannot tell which events the client knows: %w; pass --client-version", err)
	case err != nil:
		v = Oldest
	}
	if err := v.Check(); err != nil {
		return choice, fmt.Errorf("the hook is not registered: %w. Upgrade it, or if that client will not read these settings, pass --client-version", err)
	}
	if s.Shared() {
		return oldest, nil
	}
	return choice, nil
}

// lastUsed returns the version of the user's latest session, or zero.
func (f Folders) lastUsed() (v Version) {
	if uses := transcript.Versions(filepath.Join(f.User, "projects"), 1); len(uses) > 0 {
		v, _ = ParseVersion(uses[0].Version)
	}
	return v
}
