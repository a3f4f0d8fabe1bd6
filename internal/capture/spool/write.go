package spool

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

const (
	suffix     = ".json"
	tempSuffix = ".tmp"
	// A tally is a file whose size is a count, since an append is atomic and
	// summing a long backlog for each event would be slow.
	usedTally    = "used"    // blocks written since the folder was last empty
	droppedTally = "dropped" // events refused
	blockBytes   = 4096

	shortInput = 2 << 10
)

// ErrQuota means that the user's part of the spool is full.
var ErrQuota = errors.New("the spool is at its limit (limits.spool)")

// Prepare makes the spool. A shared one lets anybody add a folder, but not list
// or remove the others', and passes its group on so that the collector can read.
func Prepare(dir string, shared bool) error {
	mode := fs.FileMode(0o700)
	if shared {
		mode = 0o733 | fs.ModeSticky | fs.ModeSetgid
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(dir), 0o755), os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	if info, err := os.Stat(dir); err != nil || info.Mode()&^fs.ModeDir == mode {
		return err
	}
	return os.Chmod(dir, mode)
}

// Write stores an event durably under the caller's uid, and reports whether it
// is whole. Past half of the quota it is shortened, so that noise cannot hide
// the next command; past all of it, it is only counted. The umask must let the
// group through.
func Write(dir string, e Envelope, quota int64) (whole bool, err error) {
	folder, err := ownFolder(dir)
	if err != nil {
		return false, err
	}
	defer folder.Close()
	var used int64
	if info, err := folder.Stat(usedTally); err == nil {
		used = info.Size() * blockBytes
	}
	b, err := e.Encode()
	if err == nil && used+int64(len(b)) > quota/2 {
		e = e.Shorten(shortInput)
		b, err = e.Encode()
	}
	switch {
	case err != nil:
		return false, err
	case used+int64(len(b)) > quota:
		return false, errors.Join(ErrQuota, addToTally(folder, droppedTally, 1))
	}
	name := fmt.Sprintf("%013d-%x", e.UnixMS, e.ID)
	if err := writeDurably(folder, name, b); err != nil {
		_ = folder.Remove(name + tempSuffix)
		return false, err
	}
	_ = addToTally(folder, usedTally, (len(b)+blockBytes-1)/blockBytes) // the event is safe either way
	return !e.Shortened, nil
}

// ownFolder opens the folder named for the caller's uid. If another user took
// that name first, it makes one that nobody can foresee.
func ownFolder(dir string) (*os.Root, error) {
	uid := os.Getuid()
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		if err := Prepare(dir, uid == 0); err != nil {
			return nil, err
		}
	}
	path := filepath.Join(dir, strconv.Itoa(uid))
	info, err := os.Lstat(path)
	if err != nil {
		_ = os.Mkdir(path, 0o770)
		info, err = os.Lstat(path)
	}
	if err != nil || !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != uid || info.Mode().Perm() != 0o770 {
		path += "." + rand.Text()
		if err := os.Mkdir(path, 0o770); err != nil {
			return nil, err
		}
	}
	return os.OpenRoot(path)
}

func writeDurably(folder *os.Root, name string, b []byte) error {
	file, err := folder.OpenFile(name+tempSuffix, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o640)
	if err != nil {
		return err
	}
	_, err = file.Write(b)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	// The rename needs no fsync: a temporary file that a power cut leaves is read too.
	return folder.Rename(name+tempSuffix, name+suffix)
}

func addToTally(folder *os.Root, name string, n int) error {
	file, err := folder.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_NONBLOCK, 0o640)
	if err != nil {
		return err
	}
	_, err = file.Write(make([]byte, n))
	return errors.Join(err, file.Close())
}
