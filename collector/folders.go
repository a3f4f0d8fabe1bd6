package collector

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/coreos/go-systemd/v22/activation"
	"github.com/google/renameio/v2"

	"github.com/tooltrail/tooltrail/internal/places"
	"github.com/tooltrail/tooltrail/internal/spool"
)

// prepareFolders makes the folders and takes the lock, which lasts until the file is closed.
func (c *Collector) prepareFolders() (*os.File, error) {
	p := c.Places
	if err := errors.Join(os.MkdirAll(filepath.Dir(p.State), 0o755), os.MkdirAll(p.State, 0o700)); err != nil {
		return nil, err
	}
	lock, err := lockState(p)
	if err != nil {
		return nil, err
	}
	err = errors.Join(os.Chmod(p.State, 0o700), os.MkdirAll(p.Run, 0o755))
	// The package makes the system's folders, with modes that the service may not set.
	if _, missing := os.Stat(p.Spool); err == nil && (!p.IsSystem() || missing != nil) {
		mode := fs.FileMode(0o700)
		if c.shared {
			mode = 0o755
		}
		err = errors.Join(os.Chmod(p.Run, mode), spool.Prepare(p.Spool, c.shared))
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

func lockState(p places.Places) (*os.File, error) {
	lock, err := os.OpenFile(filepath.Join(p.State, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if errors.Is(err, fs.ErrPermission) && p.IsSystem() {
		return nil, fmt.Errorf("the system service is installed and owns %s; see `systemctl status tooltrail`, or pass --dir for a collector of your own", p.State)
	} else if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		err = fmt.Errorf("another collector is already running on %s (it holds the lock)", p.State)
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// listen takes the sockets that systemd passed, or makes them.
func (c *Collector) listen() (events, queries *net.UnixListener, err error) {
	passed, err := activation.ListenersWithNames()
	if err != nil {
		return nil, nil, err
	}
	open := func(name, path string) (listener *net.UnixListener, err error) {
		for _, l := range passed[name] {
			if listener, ok := l.(*net.UnixListener); ok {
				return listener, nil
			}
		}
		_ = os.Remove(path) // the lock shows that it is stale
		err = places.WithSocketPath(path, func(name string) (err error) {
			listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: name, Net: "unix"})
			return err
		})
		if err != nil {
			return nil, err
		}
		listener.SetUnlinkOnClose(listener.Addr().String() == path)
		return listener, os.Chmod(path, 0o666) // its folder and the peer's uid decide who is served
	}
	if events, err = open("events", c.Places.EventSocket()); err != nil {
		return nil, nil, err
	}
	queries, err = open("query", c.Places.QuerySocket())
	return events, queries, err
}

type keys struct {
	fingerprint []byte // of secrets; a fleet may share it
	id          []byte // of imported events, whose ids would otherwise be hashes of unredacted text
}

func loadKeys(dir string) (k keys, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return k, err
	}
	if k.fingerprint, err = loadKey(filepath.Join(dir, "fingerprint")); err != nil {
		return k, err
	}
	k.id, err = loadKey(filepath.Join(dir, "id"))
	return k, err
}

func loadKey(path string) ([]byte, error) {
	key := make([]byte, 32)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		rand.Read(key)
		return key, renameio.WriteFile(path, fmt.Appendf(nil, "%x\n", key), 0o600, renameio.WithTempDir(filepath.Dir(path)))
	} else if err != nil {
		return nil, err
	}
	if key, err = hex.DecodeString(strings.Trim(string(text), " \r\n\ufeff")); err != nil || len(key) != 32 {
		return nil, fmt.Errorf("%s must hold 64 hexadecimal digits; restore it from a backup, or remove it to get a new key", path)
	}
	return key, nil
}
