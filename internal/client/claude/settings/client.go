package settings

import (
	"bytes"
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

var (
	// ErrNoClient means that there is no client on the PATH.
	ErrNoClient = errors.New("claude is not on the PATH")
	// ErrUntrustedClient means that there is one, which root may not run.
	ErrUntrustedClient = errors.New("root does not run the claude on the PATH")
)

// AskClient runs the `claude --version` that is on the PATH. As root it runs no
// program that another user could have written, nor lets the client find one.
func AskClient(ctx context.Context) (Version, error) {
	found, err := exec.LookPath("claude")
	if err != nil {
		return Version{}, ErrNoClient
	}
	program, env := found, os.Environ()
	if os.Geteuid() == 0 {
		folders := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
			_, err := rootsAlone(dir)
			return err != nil || !filepath.IsAbs(dir)
		})
		if program, err = fitForRoot(found, folders, 0); err != nil {
			return Version{}, fmt.Errorf("%w: %w", ErrUntrustedClient, err)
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
// Only given raises a registration, which may have been kept low on purpose.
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
	case s.Shared() && err != nil:
		return oldest, nil
	case s.Shared():
		return oldest, choice.check()
	case errors.Is(err, ErrNoClient) && !registered.IsZero():
		choice = Choice{registered, "as before"}
	case errors.Is(err, ErrNoClient):
		choice = Choice{Oldest, "the oldest supported, since " + err.Error()}
	case err != nil:
		return choice, fmt.Errorf("cannot tell which events the client knows: %w; pass --client-version", err)
	}
	if used := f.oldestInUse(err != nil); !used.IsZero() && used.Before(choice.Version) {
		choice = Choice{used, "your transcripts show " + used.String() + " in use"}
	}
	if !registered.IsZero() && registered.Before(choice.Version) {
		choice = Choice{registered, "as before"}
	}
	return choice, choice.check()
}

func (c Choice) check() error {
	if err := c.Version.Check(); err != nil {
		return fmt.Errorf("%w (%s). Upgrade it, or if that client will not read these settings, pass --client-version", err, c.Why)
	}
	return nil
}

// ClientsWithin is how long a transcript says something of the clients in use. Claude Code keeps them as long.
const ClientsWithin = 30 * 24 * time.Hour

// oldestInUse returns the oldest version in the user's recent transcripts, or zero. It passes over
// one that was last used before any newer one was. With anyAge, the latest counts however old it is.
func (f Folders) oldestInUse(anyAge bool) (oldest Version) {
	const recent = 10
	uses := transcript.Versions(filepath.Join(f.User, "projects"), recent)
	var newest Version // so far
	for i, use := range slices.Backward(uses) {
		v, ok := ParseVersion(use.Version)
		if !ok || time.Since(use.At) > ClientsWithin && (i > 0 || !anyAge) {
			continue
		}
		if inUse := v.Before(newest) || i == 0; inUse && (oldest.IsZero() || v.Before(oldest)) {
			oldest = v
		}
		if newest.Before(v) {
			newest = v
		}
	}
	return oldest
}
