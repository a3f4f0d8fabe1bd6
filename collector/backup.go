package collector

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/uuid"
	"golang.org/x/mod/sumdb/tlog"
	"golang.org/x/sys/unix"

	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/backup"
	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/engine"
	"github.com/tooltrail/tooltrail/internal/event"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/places"
	"github.com/tooltrail/tooltrail/sinks/clickhouse"
)

var errNotEmbedded = errors.New("backups are of the embedded store; with clickhouse.dsn, back the server up by its own means, and copy the state folder's keys and removals.json")

func (c *Collector) backup(w http.ResponseWriter, r *http.Request, caller api.Caller) error {
	if c.scope() != "" {
		return api.Errorf(http.StatusBadRequest, "%v", errNotEmbedded)
	}
	if err := c.recordRead(caller, history.ReadNote{Topic: "backup", Auditor: true}, nil); err != nil {
		return err
	}
	c.removing.RLock()
	defer c.removing.RUnlock()
	// The files come first, so that the journal's cursor is no later than the records.
	files := map[string][]byte{}
	state := os.DirFS(c.Places.State)
	for _, pattern := range []string{"keys/*", bookFile, "journal.json", "refused/*"} {
		names, _ := fs.Glob(state, pattern)
		for _, name := range names {
			content, err := fs.ReadFile(state, name)
			if files[name] = content; err != nil {
				return err
			}
		}
	}
	fresh, err := c.signStored(r.Context())
	if err != nil {
		return err
	}
	_, tree := c.ledger.Tree()
	root, err := tlog.TreeHash(int64(fresh.Size+1), tree)
	if err != nil {
		return err
	}
	conns, err := c.conns(r.Context())
	if err != nil {
		return err
	}
	manifest := backup.Manifest{Host: c.host, Time: fresh.Time, Link: event.LinkNote{Parent: fresh.Log, Agreed: fresh.Size + 1, Root: root[:]}}
	return stream(w, func(out io.Writer) error { return backup.Write(r.Context(), out, manifest, files, conns.Own) })
}

// Restore makes an empty state folder hold a backup, and returns the backup's manifest
// and its number of records. Records go on in a new log, which is linked to the old:
// the old one may have gone further, and its checkpoints must stay true.
func Restore(ctx context.Context, p places.Places, settings config.Config, in io.Reader) (m backup.Manifest, records int, err error) {
	if settings.ClickHouse.DSN != "" {
		return m, 0, errNotEmbedded
	}
	source, err := backup.Open(in)
	if err != nil {
		return m, 0, err
	}
	c := &Collector{Options: Options{Places: p}, uid: uint32(os.Getuid())}
	if c.host, err = hostName(settings); err != nil {
		return m, 0, err
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(p.State), 0o755), os.MkdirAll(p.State, 0o700)); err != nil {
		return m, 0, err
	}
	lock, err := lockState(p)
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
	options, err := engineOptions(staged, settings.ClickHouse)
	if err := errors.Join(err, os.RemoveAll(staged.State), os.Mkdir(staged.State, 0o700)); err != nil {
		return m, 0, err
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	result := errors.New("interrupted; nothing was restored")
	err = engine.Supervise(running, options, func(e engine.Endpoint) {
		defer stop()
		records, result = c.unpack(running, source, staged.State, clickhouse.Embedded(e.Addr, e.AdminUser, e.AdminPassword))
	}, func() {})
	if err == nil {
		err = result
	}
	if err == nil {
		err = adopt(staged.State, p.State)
	}
	return source.Manifest, records, err
}

func (c *Collector) unpack(ctx context.Context, source *backup.Reader, state string, target clickhouse.Target) (records int, err error) {
	if err := c.store.Attach(ctx, target, target); err != nil {
		return 0, err
	}
	defer c.store.Detach(nil)
	conns, err := c.store.Conns(ctx)
	if err != nil {
		return 0, err
	}
	err = source.Unpack(state, func(log string, frames []ledger.Frame) error {
		records += len(frames)
		return clickhouse.Insert(ctx, conns.Own, log, frames, rand.Text())
	})
	if err != nil {
		return 0, err
	}
	dir := filepath.Join(state, "ledger")
	l, _, err := ledger.Open(dir, 1<<30)
	if err != nil {
		return 0, err
	}
	unused := l.Head().Log
	// The new ledger must know every event, so that an import repeats none.
	err = l.Fork(0, ledger.Seal(c.own(event.Link, source.Link), nil), func(yield func(ledger.Key, error) bool) {
		rows, err := conns.Own.Query(ctx, "SELECT uid, id FROM events")
		if err != nil {
			yield(ledger.Key{}, err)
			return
		}
		defer rows.Close()
		for key := (ledger.Key{}); rows.Next(); {
			if err := rows.Scan(&key.UID, (*uuid.UUID)(&key.ID)); !yield(key, err) {
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(ledger.Key{}, err)
		}
	})
	return records, errors.Join(err, l.Close(), os.RemoveAll(filepath.Join(dir, unused)))
}

// adopt moves what is staged into the state folder, and gives it to that folder's owner.
func adopt(staged, state string) error {
	info, err := os.Stat(state)
	if err != nil {
		return err
	}
	if owner := info.Sys().(*syscall.Stat_t); int(owner.Uid) != os.Geteuid() {
		err = filepath.WalkDir(state, func(path string, _ fs.DirEntry, err error) error {
			return errors.Join(err, os.Lchown(path, int(owner.Uid), int(owner.Gid)))
		})
	}
	entries, listing := os.ReadDir(staged)
	if err := errors.Join(err, listing); err != nil {
		return err
	}
	for _, entry := range entries {
		err = errors.Join(err, os.Rename(filepath.Join(staged, entry.Name()), filepath.Join(state, entry.Name())))
	}
	dir, opening := os.Open(state)
	if opening != nil {
		return opening
	}
	return errors.Join(err, unix.Syncfs(int(dir.Fd())), dir.Close())
}
