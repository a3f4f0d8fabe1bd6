package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/coreos/go-systemd/v22/journal"
	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"
)

const (
	diskLow, diskOut = 1 << 30, 64 << 20
	tolerableSkew    = time.Minute
)

func (e *exam) checkSpool() {
	spool := e.Places.Spool
	remedy := "remove or repair it; " + e.command("serve") + " makes it anew"
	if e.Places.IsSystem() {
		remedy = "run: sudo systemd-tmpfiles --create tooltrail.conf"
	}
	info, err := os.Stat(spool)
	if errors.Is(err, fs.ErrNotExist) && !e.Places.IsSystem() {
		e.ok("spool", "not needed so far")
		return
	}
	if err == nil {
		err = unix.Access(spool, unix.W_OK|unix.X_OK)
	}
	const shared = fs.ModeDir | fs.ModeSticky | fs.ModeSetgid | 0o733
	if err == nil && (!info.IsDir() || e.Places.IsSystem() && info.Mode() != shared) {
		err = fmt.Errorf("its mode is %v", info.Mode())
	}
	if err != nil {
		e.fail("spool", "spool-unusable", fmt.Sprintf("hooks cannot keep events in %s while the collector is away: %v", spool, err), remedy)
		return
	}
	folder := "*"
	if unix.Access(spool, unix.R_OK) != nil {
		folder = strconv.Itoa(os.Geteuid())
	}
	waiting, _ := fs.Glob(os.DirFS(spool), folder+"/*.json")
	stale := slices.ContainsFunc(waiting, func(name string) bool {
		info, err := os.Lstat(filepath.Join(spool, name))
		return err == nil && time.Since(info.ModTime()) > tolerableLag
	})
	if stale && e.status != nil && time.Since(e.status.Started) > tolerableLag {
		e.fail("spool", "spool-stuck", fmt.Sprintf("%d events wait in %s, and the collector does not take them", len(waiting), spool), "see "+e.collectorLog())
		return
	}
	e.ok("spool", "%d events wait in %s", len(waiting), spool)
}

func (e *exam) checkJournal() {
	switch {
	case !journal.Enabled() && e.hook != nil && e.hook.journald:
		e.fail("journal", "no-journal", "the hook sends by way of journald, which is not running", "run: "+e.scoped("install", e.hook.file.Scope)+" (without --via)")
	case !journal.Enabled():
		e.warn("journal", "no-journal", "journald is not running, so journalctl shows no calls; they are still recorded", "use: "+e.command("tail"))
	case e.status != nil && e.status.Shared && !readsJournal():
		e.ok("journal", "calls are logged, but journalctl shows them only to root and the groups adm and systemd-journal; you have '%s'", e.command("tail"))
	default:
		e.ok("journal", "read it with: journalctl -t claude-code -o cat")
	}
}

func readsJournal() bool {
	groups, _ := os.Getgroups()
	return os.Geteuid() == 0 || slices.ContainsFunc(groups, func(gid int) bool {
		group, err := user.LookupGroupId(strconv.Itoa(gid))
		return err == nil && slices.Contains([]string{"adm", "systemd-journal", "wheel"}, group.Name)
	})
}

func (e *exam) checkDisk() {
	var disk unix.Statfs_t
	for dir := e.Places.State; unix.Statfs(dir, &disk) != nil && dir != "/"; {
		dir = filepath.Dir(dir)
	}
	free := disk.Bavail * uint64(disk.Bsize)
	detail, remedy := humanize.IBytes(free)+" free for "+e.Places.State, "free some space, or set retention"
	switch s := e.status; {
	case free < diskOut:
		e.fail("disk", "disk-full", "only "+detail, remedy)
	case free < diskLow:
		e.warn("disk", "disk-low", "only "+detail, remedy)
	case s != nil && s.LedgerBytes > s.LedgerLimit/4*3:
		e.warn("disk", "ledger-filling", fmt.Sprintf("the ledger holds %s of its %s", humanize.IBytes(uint64(s.LedgerBytes)), humanize.IBytes(uint64(s.LedgerLimit))),
			"bring ClickHouse back, or raise limits.ledger")
	default:
		e.ok("disk", "%s", detail)
	}
}

func (e *exam) checkClock() {
	const remedy = "run: sudo timedatectl set-ntp true"
	var newest time.Time
	if e.status != nil {
		newest = e.status.Started
	}
	if info, err := os.Stat(e.Places.Run); err == nil && info.ModTime().After(newest) {
		newest = info.ModTime()
	}
	state, err := unix.Adjtimex(&unix.Timex{})
	switch ahead := time.Until(newest); {
	case ahead > tolerableSkew:
		e.fail("clock", "clock-went-back", fmt.Sprintf("the clock has gone back by %v or more since the collector started, so records are dated wrongly", ahead.Round(time.Second)),
			remedy+", then restart the collector")
	case err == nil && state == unix.TIME_ERROR:
		e.warn("clock", "clock-unsynchronised", "the clock is not synchronised, so the times on records may drift", remedy)
	default:
		e.ok("clock", "%s", time.Now().Format(time.RFC3339))
	}
}
