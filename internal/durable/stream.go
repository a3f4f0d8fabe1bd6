package durable

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

// Stream replaces a file with what write gives, for its owner alone. The file has no name until it is
// whole, so even a kill leaves nothing behind, unless the file system cannot do that, as NFS cannot.
func Stream(path string, write func(io.Writer) error) error {
	dir := filepath.Dir(path)
	file, err := os.OpenFile(dir, unix.O_TMPFILE|os.O_WRONLY, 0o600)
	if errors.Is(err, unix.EOPNOTSUPP) {
		return streamNamed(path, write)
	} else if err != nil {
		return err
	}
	defer file.Close()
	if err := write(file); err != nil {
		return err
	}
	whole := filepath.Join(dir, "."+filepath.Base(path)+"."+rand.Text())
	if err := cmp.Or(file.Sync(), unix.Linkat(unix.AT_FDCWD, fmt.Sprint("/proc/self/fd/", file.Fd()), unix.AT_FDCWD, whole, unix.AT_SYMLINK_FOLLOW)); err != nil {
		return errors.Join(err, os.RemoveAll(whole))
	}
	if err := os.Rename(whole, path); err != nil {
		return errors.Join(err, os.Remove(whole))
	}
	return SyncDir(dir)
}

func streamNamed(path string, write func(io.Writer) error) error {
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // after the rename it has nothing to do
	if err := write(file); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
