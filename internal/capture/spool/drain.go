package spool

import (
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tooltrail/tooltrail/internal/recent"
)

const (
	maxFile = 24 << 20 // an event with input and output at their largest limits
	// One user's turn, after which the others get theirs.
	turnFiles = 512
	turnBytes = 2 << 20
	abandoned = time.Minute
)

// A Batch is what one user's turn found.
type Batch struct {
	UID       uint32
	Envelopes []Envelope
	Dropped   uint64 // events that the quota refused
	Junk      uint64 // links, FIFOs, huge files and other things that are no event
}

// A Drain empties a spool. It follows no link and opens nothing but regular
// files. It is for one goroutine.
type Drain struct {
	dir     string
	folders map[string]*folder             // being listed
	stuck   *recent.Map[version, struct{}] // junk that cannot be removed, and events of a later format
}

// A version names a file as it is now. An inode's number alone would not do, since a new file may get it.
type version struct {
	inode   uint64
	changed unix.Timespec
	name    string
}

func versionOf(name string, stat *unix.Stat_t) version {
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR { // never an event, whatever goes on in it
		return version{inode: stat.Ino, name: name}
	}
	return version{stat.Ino, stat.Ctim, name}
}

// A folder is read a turn at a time, so that a backlog takes no memory.
type folder struct {
	file *os.File
	uid  uint32
}

// NewDrain returns a drain of the spool in dir.
func NewDrain(dir string) *Drain {
	return &Drain{dir: dir, folders: map[string]*folder{}, stuck: recent.New[version, struct{}](1 << 15)}
}

// Close releases the folders that are being listed.
func (d *Drain) Close() {
	for name, f := range d.folders {
		f.file.Close()
		delete(d.folders, name)
	}
}

// Round gives each user a turn, and reports whether there may be more. Files
// are removed only after take returns nil.
func (d *Drain) Round(take func(Batch) error) (more bool, err error) {
	root, err := os.Open(d.dir)
	if err != nil {
		return false, err
	}
	defer root.Close()
	spent := map[uint32]int{}
	for {
		names, err := root.Readdirnames(1024)
		if err == io.EOF {
			return more, nil
		} else if err != nil {
			return false, err
		}
		for _, name := range names {
			var stat unix.Stat_t
			if unix.Fstatat(int(root.Fd()), name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
				continue
			}
			if _, stuck := d.stuck.Get(versionOf(name, &stat)); stuck && stat.Mode&unix.S_IFMT != unix.S_IFDIR {
				continue
			}
			// A user with many folders gets no more time than one with a single one.
			if spent[stat.Uid] >= turnFiles {
				more = true
				continue
			}
			files, unfinished, err := d.turn(root, name, &stat, take)
			if err != nil {
				return false, err
			}
			spent[stat.Uid] += files
			more = more || unfinished
		}
	}
}

func (d *Drain) turn(root *os.File, name string, stat *unix.Stat_t, take func(Batch) error) (files int, more bool, err error) {
	t := turn{Drain: d, Batch: Batch{UID: stat.Uid}, dir: int(root.Fd())}
	f := d.folders[name]
	if f == nil {
		fd, err := unix.Openat(t.dir, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err != nil {
			t.read(name)
			return len(t.done), false, t.finish(take)
		}
		if err := unix.Fstat(fd, stat); err != nil {
			return 0, false, errors.Join(err, unix.Close(fd))
		}
		f = &folder{os.NewFile(uintptr(fd), name), stat.Uid}
		d.folders[name] = f
	}
	t.UID, t.dir, more = f.uid, int(f.file.Fd()), true
	for ; more && files < turnFiles && t.bytes < turnBytes; files++ {
		names, _ := f.file.Readdirnames(1)
		if more = len(names) == 1; more && names[0] != usedTally {
			t.read(names[0])
		}
	}
	err = t.finish(take)
	if more && err == nil {
		return files, true, nil
	}
	if err == nil {
		_ = unix.Unlinkat(t.dir, usedTally, 0)
	}
	f.file.Close()
	delete(d.folders, name)
	if name != strconv.FormatUint(uint64(f.uid), 10) && stale(stat) {
		_ = unix.Unlinkat(int(root.Fd()), name, unix.AT_REMOVEDIR) // only if it is empty
	}
	return len(t.done), false, err
}

func stale(stat *unix.Stat_t) bool { return time.Since(time.Unix(stat.Mtim.Unix())).Abs() > abandoned }

type turn struct {
	*Drain
	Batch
	dir   int
	bytes int64
	done  []version // to remove
}

func (t *turn) read(name string) {
	var stat unix.Stat_t
	if unix.Fstatat(t.dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil || strings.HasSuffix(name, tempSuffix) && !stale(&stat) {
		return
	}
	if _, stuck := t.stuck.Get(versionOf(name, &stat)); stuck {
		return
	}
	if name == droppedTally && stat.Mode&unix.S_IFMT == unix.S_IFREG {
		t.Dropped = uint64(stat.Size)
	} else if e, err := t.envelope(name, &stat); err == nil {
		t.Envelopes = append(t.Envelopes, e)
	} else if errors.Is(err, ErrNewerFormat) {
		t.stuck.Put(versionOf(name, &stat), struct{}{}, 1) // it waits for the upgraded collector
		return
	} else if errors.Is(err, ErrNotEnvelope) {
		t.Junk++
	} else {
		return // out of descriptors or memory, perhaps: it is tried again
	}
	t.done = append(t.done, versionOf(name, &stat))
}

func (t *turn) envelope(name string, stat *unix.Stat_t) (Envelope, error) {
	acceptable := func() bool {
		return stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Uid == t.UID && stat.Size <= maxFile
	}
	if !acceptable() {
		return Envelope{}, ErrNotEnvelope
	}
	fd, err := unix.Openat(t.dir, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err == unix.EACCES || err == unix.ELOOP {
		return Envelope{}, ErrNotEnvelope
	} else if err != nil {
		return Envelope{}, err
	}
	defer unix.Close(fd)
	if unix.Fstat(fd, stat) != nil || !acceptable() {
		return Envelope{}, ErrNotEnvelope
	}
	b := make([]byte, stat.Size)
	n, err := unix.Read(fd, b)
	if err != nil {
		return Envelope{}, err
	}
	t.bytes += stat.Size
	return Decode(b[:n])
}

func (t *turn) finish(take func(Batch) error) error {
	if len(t.done) == 0 {
		return nil
	}
	slices.SortFunc(t.Envelopes, func(a, b Envelope) int { return int(a.UnixMS - b.UnixMS) })
	if err := take(t.Batch); err != nil {
		return err
	}
	for _, file := range t.done {
		err := unix.Unlinkat(t.dir, file.name, 0)
		if err == unix.EISDIR {
			err = unix.Unlinkat(t.dir, file.name, unix.AT_REMOVEDIR)
		}
		if err != nil && err != unix.ENOENT {
			t.stuck.Put(file, struct{}{}, 1)
		}
	}
	return nil
}
