package backup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/derive"
	"github.com/tooltrail/tooltrail/internal/host/identity"
	"github.com/tooltrail/tooltrail/internal/host/places"
	"github.com/tooltrail/tooltrail/internal/host/state"
	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/store"
	"github.com/tooltrail/tooltrail/internal/store/engine"
)

// ErrNotEmbedded refuses a backup of an outside server.
var ErrNotEmbedded = errors.New("backups are of the embedded store; with clickhouse.dsn, back the server up by its own means, and copy the state folder's keys and removals.json")

// Restore makes an empty state folder hold a backup, and returns the backup's manifest
// and its number of records. Records go on in a new log, which is linked to the old:
// the old one may have gone further, and its checkpoints must stay true. Root becomes the folder's owner for good.
func Restore(ctx context.Context, p places.Places, settings config.Config, in io.Reader) (m Manifest, records int, err error) {
	if settings.ClickHouse.DSN != "" {
		return m, 0, ErrNotEmbedded
	}
	source, err := Open(in)
	if err != nil {
		return m, 0, err
	}
	host, err := store.HostName(settings)
	if err != nil {
		return m, 0, err
	}
	if err := becomeOwner(p.State); err != nil {
		return m, 0, err
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(p.State), 0o755), os.MkdirAll(p.State, 0o700)); err != nil {
		return m, 0, err
	}
	lock, err := state.Lock(p)
	if err != nil {
		return m, 0, fmt.Errorf("%w; stop it first", err)
	}
	defer lock.Close()
	for _, name := range []string{"ledger", "clickhouse", "keys"} {
		if _, err := os.Stat(filepath.Join(p.State, name)); err == nil {
			return m, 0, fmt.Errorf("%s already has a history, which a restore never overwrites; move what is in it elsewhere, or choose another --dir", p.State)
		}
	}
	staged := p
	staged.State = filepath.Join(p.State, "restoring")
	defer os.RemoveAll(staged.State)
	options, err := engine.OptionsFor(staged.State, int64(settings.ClickHouse.Memory))
	if err := errors.Join(err, os.RemoveAll(staged.State), os.Mkdir(staged.State, 0o700)); err != nil {
		return m, 0, err
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	result := errors.New("interrupted; nothing was restored")
	err = engine.Supervise(running, options, func(e engine.Endpoint) {
		defer stop()
		records, result = unpack(running, source, host, staged.State, store.Embedded(e.Addr, e.AdminUser, e.AdminPassword))
	}, func() {})
	if err == nil {
		err = result
	}
	if err == nil {
		err = adopt(staged.State, p.State)
	}
	return source.Manifest, records, err
}

func unpack(ctx context.Context, source *Reader, host, folder string, target store.Target) (records int, err error) {
	var pool store.Pool
	if err := pool.Attach(ctx, target.Alone()); err != nil {
		return 0, err
	}
	defer pool.Detach(nil)
	conns, err := pool.Conns(ctx)
	if err != nil {
		return 0, err
	}
	err = source.Unpack(folder, func(log string, frames []ledger.Frame) error {
		records += len(frames)
		return conns.Own.Insert(ctx, log, frames, rand.Text())
	})
	if err != nil {
		return 0, err
	}
	dir := filepath.Join(folder, "ledger")
	l, _, err := ledger.Open(dir, 1<<30)
	if err != nil {
		return 0, err
	}
	unused := l.Head().Log
	err = l.Fork(0, ledger.Seal(identity.OwnRecord(host, record.Link, source.Link), nil), func(func(ledger.Key, error) bool) {})
	if err == nil { // the new ledger must know every event, so that an import repeats none
		_, err = l.Reindex(conns.Own.Keys(ctx, record.Cond{}))
	}
	if err == nil {
		err = derive.All(ctx, conns.Own, "", nil)
	}
	return records, errors.Join(err, l.Close(), os.RemoveAll(filepath.Join(dir, unused)))
}

// becomeOwner has root give up its rights for those of a folder's owner, who could otherwise
// lead it anywhere with a link. It lasts for the rest of the process.
func becomeOwner(folder string) error {
	info, err := os.Lstat(folder)
	if err != nil || os.Geteuid() != 0 {
		return nil //nolint:nilerr // a folder that is missing will be the caller's
	}
	if info.Sys().(*syscall.Stat_t).Uid == 0 { // root's own link may lead to the service's folder
		if info, err = os.Stat(folder); err != nil {
			return err
		}
	}
	owner := info.Sys().(*syscall.Stat_t)
	if owner.Uid == 0 {
		return nil
	}
	if err := errors.Join(syscall.Setgroups(nil), syscall.Setgid(int(owner.Gid)), syscall.Setuid(int(owner.Uid))); err != nil {
		return fmt.Errorf("cannot act as the owner of %s: %w", folder, err)
	}
	return nil
}

// adopt moves what is staged into the state folder.
func adopt(staged, folder string) error {
	entries, err := os.ReadDir(staged)
	for _, entry := range entries {
		err = errors.Join(err, os.Rename(filepath.Join(staged, entry.Name()), filepath.Join(folder, entry.Name())))
	}
	dir, opening := os.Open(folder)
	if opening != nil {
		return opening
	}
	return errors.Join(err, unix.Syncfs(int(dir.Fd())), dir.Close())
}
