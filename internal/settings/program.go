package settings

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// OwnHook returns the path of the hook that lies beside this program.
func OwnHook() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	path := filepath.Join(filepath.Dir(self), HookName)
	if err := unix.Access(path, unix.X_OK); err != nil {
		return "", fmt.Errorf("cannot run %s: %w; keep both of tooltrail's programs in one folder", path, err)
	}
	return path, nil
}

// FitForAll returns an error unless every user can run the hook and its sibling, and only
// root can replace them. Whoever could would run code as each user of Claude Code.
func FitForAll(hook string) error {
	for _, program := range []string{hook, filepath.Join(filepath.Dir(hook), "tooltrail")} {
		path, err := filepath.EvalSymlinks(program)
		if err != nil {
			return err
		}
		for ; path != "/"; path = filepath.Dir(path) {
			info, err := os.Stat(path)
			if err != nil {
				return err
			}
			mode, owner := info.Mode(), info.Sys().(*syscall.Stat_t)
			writable := mode&0o002 != 0 || mode&0o020 != 0 && owner.Gid != 0
			switch {
			case mode&0o001 == 0:
				return fmt.Errorf("other users cannot run %s, because %s is closed to them", program, path)
			case owner.Uid != 0 || writable && mode&os.ModeSticky == 0:
				return fmt.Errorf("a user other than root could replace %s, through %s", program, path)
			}
		}
	}
	return nil
}
