package ledger

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/tooltrail/tooltrail/internal/durable"
	"github.com/tooltrail/tooltrail/internal/proof"
	"github.com/tooltrail/tooltrail/internal/record"
)

// Recovery says what opening the ledger had to mend.
type Recovery struct {
	TornBytes    int64  // cut from the end: a write that was never acknowledged, or damage
	DamagedBytes int64  // passed over, before the end
	LostLog      string // the log that was current, if nothing is left of it
}

type current struct {
	Format int    `json:"format"`
	Log    string `json:"log"`
}

// Open opens the ledger in dir, or starts one. It holds at most maxBytes.
func Open(dir string, maxBytes int64) (*Ledger, Recovery, error) {
	l := &Ledger{
		dir: dir, maxBytes: maxBytes,
		requests: make(chan *request, 256), done: make(chan struct{}), changed: make(chan struct{}),
	}
	recovery, err := l.open()
	if err != nil {
		_ = l.closeFiles()
		return nil, recovery, fmt.Errorf("ledger in %s: %w", dir, err)
	}
	go l.commitLoop()
	return l, recovery, nil
}

func (l *Ledger) open() (found Recovery, err error) {
	if err := os.MkdirAll(filepath.Join(l.dir, "cursors"), 0o700); err != nil {
		return found, err
	}
	saved, log, err := l.findLog()
	if err != nil {
		return found, err
	}
	if l.seen, err = openSeen(filepath.Join(l.dir, "seen.db")); err != nil {
		return found, err
	}
	if log == "" && (saved.Log != "" || l.seen.Through.Log != "") {
		found.LostLog = cmp.Or(saved.Log, l.seen.Through.Log)
		err = l.seen.replace() // it may know of events that are now nowhere, and would keep them out
	}
	if log == "" && found.LostLog == "" {
		l.seen.State = IndexNew
		err = l.seen.flush(Position{})
	}
	if log = cmp.Or(log, newLogID()); err == nil {
		found.TornBytes, found.DamagedBytes, err = l.openLog(log)
	}
	if err == nil && saved != (current{Format, log}) { // an earlier release refuses a later format
		err = l.setCurrent(log)
	}
	return found, err
}

// findLog returns what the file "current" says, and the log to go on with, if any. Without
// the file, that is the one with segments: a log that is left loses them.
func (l *Ledger) findLog() (saved current, log string, err error) {
	path := filepath.Join(l.dir, "current")
	b, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return saved, "", err
	}
	if json.Unmarshal(b, &saved) != nil {
		saved = current{}
	}
	if saved.Format > Format {
		return saved, "", fmt.Errorf("it has format %d and this tooltrail reads format %d; upgrade tooltrail", saved.Format, Format)
	}
	segments, _ := fs.Glob(os.DirFS(l.dir), "*/*.seg")
	var logs []string
	for _, segment := range segments {
		logs = append(logs, filepath.Dir(segment))
	}
	logs = slices.Compact(logs)
	hashes, _ := os.Stat(filepath.Join(l.dir, saved.Log, "hashes.0"))
	switch {
	case slices.Contains(logs, saved.Log) || hashes != nil && hashes.Size() > 0:
		return saved, saved.Log, nil
	case len(logs) > 1:
		return saved, "", fmt.Errorf(`%s is damaged, and several logs have records: %s; write {"format":%d,"log":"LOG"} into it, with the one that was last written to`,
			path, strings.Join(logs, ", "), Format)
	}
	return saved, cmp.Or(logs...), nil
}

func newLogID() string {
	var id [8]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

func (l *Ledger) setCurrent(log string) error {
	b, err := json.Marshal(current{Format, log})
	if err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(l.dir, "current"), b, 0o600)
}

// openLog makes log the current one. It replays the segments since the last checkpoint
// into the tree, and those since the index was last saved into that.
func (l *Ledger) openLog(log string) (torn, damaged int64, err error) {
	dir := filepath.Join(l.dir, log)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return 0, 0, err
	}
	tree, err := openTree(dir)
	if err != nil {
		return 0, 0, err
	}
	defer func() {
		if err != nil {
			_ = tree.close()
		}
	}()
	tree.copies = func(r record.Range) []tlog.Hash { return l.copiesOf(log, r) }
	r := replay{tree: tree, seen: l.seen}
	if r.size, err = tree.leaves.count(); err != nil {
		return 0, 0, err
	}
	segments, err := listSegments(dir, r.size)
	if err != nil {
		return 0, 0, err
	}
	last := &segments[len(segments)-1]
	switch l.seen.Through.Log {
	case log:
		r.indexed = l.seen.Through.Seq
	case "": // 0.1.0 saved it with each segment
		r.indexed = last.first
	}
	if err := r.run(segments); err != nil {
		return 0, 0, err
	}
	head := Position{log, tree.Size()}
	if r.indexed != head.Seq-r.keys { // records are missing here, and the store may have them
		l.seen.State = IndexLost
		if err := l.seen.flush(head); err != nil {
			return 0, 0, err
		}
	}
	last.bytes -= r.torn
	active, err := os.OpenFile(last.path, os.O_WRONLY, 0)
	if err != nil {
		return 0, 0, err
	}
	// The last run may have died before its fsync, and followers must see only what is durable.
	if err := errors.Join(active.Truncate(last.bytes), active.Sync()); err != nil {
		return 0, 0, errors.Join(err, active.Close())
	}
	l.active.Close()
	l.active = active
	l.publish(func() { l.head, l.liveEnd, l.tree, l.segments, l.index = head, head.Seq, tree, segments, l.seen.State })
	return r.torn, r.damaged, nil
}

// A replay puts the records of the last segments back into the tree and the index.
type replay struct {
	tree    *Tree
	seen    *seenIndex
	indexed uint64 // the index has the records before it

	size, keys    uint64 // of the log, and how many keys it added
	torn, damaged int64
}

func (r *replay) run(segments []segment) error {
	signed, err := lastCheckpoint(segments)
	if err != nil {
		return err
	}
	for i, s := range segments {
		if i+1 < len(segments) && segments[i+1].first <= min(signed.Size(), r.indexed) {
			continue
		}
		var decoded record.Record
		var whole int64
		end, err := s.each(func(f Frame) error {
			whole, r.size = whole+int64(frameStart+frameFixed+len(f.Body)), max(r.size, f.Seq+1)
			if f.Seq >= r.indexed && decoded.Decode(f.Body) == nil {
				r.seen.fresh[Key{decoded.UID, decoded.ID}] = struct{}{}
				r.keys++
			}
			if r.tree.leaves.read(record.Range{From: f.Seq, To: f.Seq + 1})[0] == f.Leaf {
				return nil
			}
			return r.tree.leaves.write(f.Seq, f.Leaf)
		})
		if err != nil {
			return err
		}
		r.size, r.torn, r.damaged = max(r.size, s.first), s.bytes-end, r.damaged+end-whole
	}
	r.tree.begin(signed, r.size)
	return nil
}

// lastCheckpoint returns the tree that was last signed, or an empty one if no segment says.
func lastCheckpoint(segments []segment) (signed proof.Run, err error) {
	for i := len(segments) - 1; i >= 0 && signed.Size() == 0 && err == nil; i-- {
		_, err = segments[i].each(func(f Frame) error {
			var r record.Record
			var note proof.CheckpointNote
			if record.Own(f.Body) && r.Decode(f.Body) == nil && r.Kind == record.Checkpoint && json.Unmarshal([]byte(r.Note), &note) == nil {
				if run, err := note.Signed(f.Seq); err == nil {
					signed = run
				}
			}
			return nil
		})
	}
	return signed, err
}
