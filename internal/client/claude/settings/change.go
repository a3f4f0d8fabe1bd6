package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/aymanbagabas/go-udiff"
	"github.com/google/renameio/v2"
)

// A Change is an edit of one settings file that has not been made yet.
type Change struct {
	Path          string
	scope         Scope
	before, after []byte // nil where there is no file
}

// Install plans the registration of h in a scope.
func (f Folders) Install(s Scope, h Hook) (Change, error) {
	return f.plan(s, func(text []byte) ([]byte, error) {
		if _, broken := Parse(text); s == Managed && broken != nil {
			text = nil // the drop-in is tooltrail's, and would keep every client from starting
		}
		return f.Register(text, s, h)
	})
}

// Register returns the settings of a scope with h in them.
func (f Folders) Register(text []byte, s Scope, h Hook) ([]byte, error) {
	before, _ := Parse(text) // Register reports what is wrong with it
	text, err := Register(text, h)
	if err != nil || s != Managed {
		return text, err
	}
	return f.setPolicy(text, h, before)
}

// Registered returns the hook that a scope has, if it has one.
func (f Folders) Registered(s Scope) (h Hook, found bool, err error) {
	_, err = f.plan(s, func(text []byte) ([]byte, error) {
		contents, err := Parse(text)
		h, found = contents.Hook()
		return text, err
	})
	return h, found, err
}

// Uninstall plans the removal of the hook from a scope.
func (f Folders) Uninstall(s Scope) (Change, error) {
	return f.plan(s, func(text []byte) ([]byte, error) {
		if s == Managed {
			return nil, nil
		}
		return Unregister(text)
	})
}

func (f Folders) plan(s Scope, edit func([]byte) ([]byte, error)) (c Change, err error) {
	c.scope = s
	if c.Path, err = f.Path(s); err != nil {
		return c, err
	}
	if c.before, err = readFile(c.Path); err == nil || errors.Is(err, fs.ErrNotExist) {
		c.after, err = edit(c.before)
	}
	if err != nil {
		return c, fmt.Errorf("%s: %w; correct it and try again (the file is untouched)", c.Path, err)
	}
	return c, nil
}

// Empty reports whether the file is already as wanted.
func (c Change) Empty() bool {
	return bytes.Equal(c.before, c.after) && (c.before == nil) == (c.after == nil)
}

// Diff returns the change as a unified diff.
func (c Change) Diff() string {
	return udiff.Unified(c.Path, c.Path, string(c.before), string(c.after))
}

// Apply replaces the file in one step, keeping its mode, its owner and any link to it.
// The new text has been parsed, so a client never meets a malformed or half-written file.
func (c Change) Apply() error {
	if c.Empty() {
		return nil
	}
	if c.after == nil {
		return os.Remove(c.Path)
	}
	target, err := follow(c.Path)
	if err != nil {
		return err
	}
	mode := fs.FileMode(0o644)
	if c.scope == Managed {
		defer syscall.Umask(syscall.Umask(0o022)) // every user's client must be able to read it
	} else if c.scope != Project {
		mode = 0o600 // people keep keys in these
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	pending, err := renameio.NewPendingFile(target, renameio.WithTempDir(filepath.Dir(target)), renameio.WithPermissions(mode))
	if err != nil {
		return fmt.Errorf("cannot replace %s: %w; 'tooltrail install --print' shows what to add by other means", c.Path, err)
	}
	defer pending.Cleanup() //nolint:errcheck // only a temporary file is left
	if old, err := os.Stat(target); err == nil && c.scope != Managed {
		owner := old.Sys().(*syscall.Stat_t)
		if err := errors.Join(pending.Chown(int(owner.Uid), int(owner.Gid)), pending.Chmod(old.Mode())); err != nil {
			return fmt.Errorf("cannot keep the owner and mode of %s: %w", c.Path, err)
		}
	}
	if _, err := pending.Write(c.after); err != nil {
		return err
	}
	if now, _ := os.ReadFile(target); !bytes.Equal(now, c.before) && !bytes.Equal(now, c.after) {
		return fmt.Errorf("another program has just changed %s; try again", c.Path)
	}
	return pending.CloseAtomicallyReplace()
}

// follow returns the file that path leads to, even if that does not exist yet.
func follow(path string) (string, error) {
	for range 40 {
		if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
			path = filepath.Join(dir, filepath.Base(path))
		}
		link, err := os.Readlink(path)
		if err != nil {
			return path, nil
		}
		if !filepath.IsAbs(link) {
			link = filepath.Join(filepath.Dir(path), link)
		}
		path = link
	}
	return "", fmt.Errorf("%s: %w", path, syscall.ELOOP)
}
