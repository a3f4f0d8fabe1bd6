// Package state prepares a collector's folders, lock, sockets and keys.
package state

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

	"github.com/tooltrail/tooltrail/internal/capture/spool"
	"github.com/tooltrail/tooltrail/internal/durable"
	"github.com/tooltrail/tooltrail/internal/host/places"
)

// BookFile and JournalFile are files of the state folder that a backup holds too.
const (
	BookFile    = "removals.json"
	JournalFile = "journal.json"
)

// Prepare makes the folders and takes the lock, which lasts until the file is closed.
func Prepare(p places.Places, shared bool) (*os.File, error) {
	if err := errors.Join(os.MkdirAll(filepath.Dir(p.State), 0o755), os.MkdirAll(p.State, 0o700)); err != nil {
		return nil, err
	}
	lock, err := Lock(p)
	if err != nil {
		return nil, err
	}
	err = errors.Join(os.Chmod(p.State, 0o700), os.MkdirAll(p.Run, 0o755))
	// The package makes the system's folders, with modes that the service may not set.
	if _, missing := os.Stat(p.Spool); err == nil && (!p.IsSystem() || missing != nil) {
		mode := fs.FileMode(0o700)
		if shared {
			mode = 0o755
		}
		err = errors.Join(os.Chmod(p.Run, mode), spool.Prepare(p.Spool, shared))
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// Lock takes the state folder for this process, until the file is closed.
func Lock(p places.Places) (*os.File, error) {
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

// Keys are a collector's secrets, but for the one that signs.
type Keys struct {
	Fingerprint []byte // of secrets; a fleet may share it
	ID          []byte // of imported events, whose ids would otherwise be hashes of unredacted text
}

// KeyFiles are the state folder's keys, each with what follows if it is lost.
var KeyFiles = [][2]string{
	{"keys/checkpoint", "`verify` needs the old public key, with --key, for what that signed"},
	{"keys/fingerprint", "a secret that is seen again gets another fingerprint"},
	{"keys/id", "importing a file of payloads again would repeat its events"},
}

// Lost tells of each key that a state folder lacks.
func Lost(p places.Places) (details []string) {
	for _, key := range KeyFiles {
		if _, err := os.Stat(filepath.Join(p.State, key[0])); errors.Is(err, fs.ErrNotExist) {
			details = append(details, fmt.Sprintf("%s was gone, and a new one is made: %s", key[0], key[1]))
		}
	}
	return details
}

// LoadKeys reads the keys, or makes them.
func LoadKeys(p places.Places) (k Keys, err error) {
	dir := filepath.Join(p.State, "keys")
	if k.Fingerprint, err = loadKey(filepath.Join(dir, "fingerprint")); err != nil {
		return k, err
	}
	k.ID, err = loadKey(filepath.Join(dir, "id"))
	return k, err
}

func loadKey(path string) ([]byte, error) {
	key := make([]byte, 32)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		rand.Read(key)
		return key, durable.WriteFile(path, fmt.Appendf(nil, "%x\n", key), 0o600)
	} else if err != nil {
		return nil, err
	}
	if key, err = hex.DecodeString(strings.Trim(string(text), " \r\n\ufeff")); err != nil || len(key) != 32 {
		return nil, fmt.Errorf("%s must hold 64 hexadecimal digits; restore it from a backup, or remove it to get a new key", path)
	}
	return key, nil
}

// Listen takes the sockets that systemd passed, or makes them.
func Listen(p places.Places) (events, queries *net.UnixListener, err error) {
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
	if events, err = open("events", p.EventSocket()); err != nil {
		return nil, nil, err
	}
	queries, err = open("query", p.QuerySocket())
	return events, queries, err
}
