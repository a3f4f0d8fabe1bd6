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
		path, err := rootsAlone(program)
		if err != nil {
			return err
		}
		for ; path != "/"; path = filepath.Dir(path) {
			if info, err := os.Stat(path); err != nil || info.Mode()&0o001 == 0 {
				return fmt.Errorf("other users cannot run %s, because %s is closed to them", program, path)
			}
		}
	}
	return nil
}

// rootsAlone returns the real path of a file, if only root can change what is there.
func rootsAlone(file string) (real string, err error) {
	if real, err = filepath.EvalSymlinks(file); err != nil {
		return "", err
	}
	for path := real; path != "/"; path = filepath.Dir(path) {
		info, err := os.Stat(path)
		if err != nil {
			return "", err
		}
		mode, owner := info.Mode(), info.Sys().(*syscall.Stat_t)
		writable := mode&0o002 != 0 || mode&0o020 != 0 && owner.Gid != 0
		// The sticky bit guards what is in a folder, not what may be added to it.
		if owner.Uid != 0 || writable && (mode&os.ModeSticky == 0 || path == real) {
			return "", fmt.Errorf("a user other than root could replace %s, through %s", file, path)
		}
	}
	return real, nil
}
