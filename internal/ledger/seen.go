package ledger

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"sort"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/go-json-experiment/json"
)

const (
	prefixBytes = 4 + 6 // the uid, and the part of an id that neighbours share
	suffixBytes = 10
)

var (
	seenBucket = []byte("seen.1")
	// In a bucket of its own, under the same name, is the index's summary.
	summaryName = []byte("summary")
)

// A seenIndex holds the key of every record there has been: those of the active
// segment in memory, the rest on disk at about ten bytes each. There, a prefix
// and a run number lead to a sorted run of suffixes. A prefix's runs halve in
// size, so however many ids share it, each is rewritten only log n times.
type seenIndex struct {
	path  string
	db    *bbolt.DB
	fresh map[Key]struct{}
	summary
	file    fs.FileInfo // as this process left it
	damaged bool
}

// A summary is saved with each change of the keys.
type summary struct {
	Sum     uint64     `json:"sum"`     // over the keys on disk, since bbolt checks no page but its first two
	Through Position   `json:"through"` // they include those of the records before it
	State   IndexState `json:"state"`
}

var errIndexDamaged = errors.New("the index of seen events is damaged")

// guarded turns bbolt's panics, and faults in a file that was cut, into an error.
func (s *seenIndex) guarded(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			s.damaged, err = true, errIndexDamaged
		}
	}()
	return f()
}

// openSeen reads the whole index, and replaces one that is damaged with an empty one.
func openSeen(path string) (*seenIndex, error) {
	s := &seenIndex{path: path, fresh: map[Key]struct{}{}}
	err := s.guarded(s.load)
	if _, system := errors.AsType[syscall.Errno](err); err != nil && !system && !errors.Is(err, bolterrors.ErrTimeout) {
		err = s.replace()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), s.close())
	}
	return s, nil
}

func (s *seenIndex) open() (err error) {
	if s.db, err = bbolt.Open(s.path, 0o600, &bbolt.Options{Timeout: time.Second, FreelistType: bbolt.FreelistMapType}); err == nil {
		s.db.AllocSize = 256 << 10
		s.file, err = os.Stat(s.path)
	}
	return err
}

func (s *seenIndex) load() error {
	if err := s.open(); err != nil {
		return err
	}
	return s.db.View(func(tx *bbolt.Tx) error {
		bucket, sum, read := tx.Bucket(seenBucket), uint64(0), 0
		if bucket == nil || tx.Size() > s.file.Size() {
			return errIndexDamaged
		}
		cursor := bucket.Cursor()
		for k, run := cursor.First(); k != nil; k, run = cursor.Next() {
			sum += sumOf(k[:prefixBytes], run)
			if read += len(k) + len(run); read > 4<<20 {
				read = 0
				s.unmap(tx)
			}
		}
		s.unmap(tx)
		saved := tx.Bucket(summaryName)
		if saved == nil { // as 0.1.0 wrote it
			s.Sum = sum
		} else if json.Unmarshal(saved.Get(summaryName), &s.summary) != nil || s.Sum != sum {
			return errIndexDamaged
		}
		return nil
	})
}

// unmap lets go of the mapped pages, so that resident memory does not grow with history.
func (s *seenIndex) unmap(tx *bbolt.Tx) {
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, s.db.Info().Data, uintptr(tx.Size()), syscall.MADV_DONTNEED)
}

// sumOf adds up a checksum of each key of a run, so that it does not matter how they are grouped.
func sumOf(prefix, run []byte) (sum uint64) {
	start := crc32.Checksum(prefix, castagnoli)
	for suffix := range slices.Chunk(run, suffixBytes) {
		sum += uint64(crc32.Update(start, castagnoli, suffix))
	}
	return sum
}

// replace starts an empty file.
func (s *seenIndex) replace() error {
	_ = s.close()
	s.summary, s.damaged = summary{State: IndexLost}, false
	if err := unlessGone(os.Remove(s.path)); err != nil {
		return err
	}
	if err := s.open(); err != nil {
		return err
	}
	return s.flush(Position{})
}

func (s *seenIndex) close() error {
	db := s.db
	if s.db = nil; db == nil || s.damaged { // after a panic it may hold its own locks
		return nil
	}
	return db.Close()
}

// changed reports whether the file is damaged, or something else has written to it.
func (s *seenIndex) changed() bool {
	now, _ := os.Stat(s.path)
	return s.damaged || !os.SameFile(now, s.file) || now.Size() != s.file.Size() || !now.ModTime().Equal(s.file.ModTime())
}

func (k Key) bytes() (b [prefixBytes + suffixBytes]byte) {
	binary.BigEndian.PutUint32(b[:], k.UID)
	copy(b[4:], k.ID[:])
	return b
}

// runs returns the runs under a prefix, the largest first.
func runs(c *bbolt.Cursor, prefix []byte, into [][]byte) [][]byte {
	for k, v := c.Seek(prefix); bytes.HasPrefix(k, prefix); k, v = c.Next() {
		into = append(into, v)
	}
	return into
}

// view calls f with a function that adds a key and reports whether it is new.
func (s *seenIndex) view(f func(add func(Key) bool)) error {
	look := func(tx *bbolt.Tx) error {
		cursor := tx.Bucket(seenBucket).Cursor()
		var prefix []byte
		var found [][]byte
		f(func(k Key) bool {
			if _, ok := s.fresh[k]; ok {
				return false
			}
			b := k.bytes()
			if !bytes.Equal(prefix, b[:prefixBytes]) {
				prefix = append(prefix[:0], b[:prefixBytes]...)
				found = runs(cursor, prefix, found[:0])
			}
			for _, run := range found {
				if _, ok := sort.Find(len(run)/suffixBytes, func(i int) int {
					return bytes.Compare(b[prefixBytes:], run[i*suffixBytes:][:suffixBytes])
				}); ok {
					return false
				}
			}
			s.fresh[k] = struct{}{}
			return true
		})
		return nil
	}
	return s.guarded(func() error { return s.db.View(look) })
}

func (s *seenIndex) forget(keys []Key) {
	for _, k := range keys {
		delete(s.fresh, k)
	}
}

// flush moves the keys in memory to disk. They include those of the records before through.
func (s *seenIndex) flush(through Position) error {
	if s.changed() {
		return errIndexDamaged
	}
	keys := make([][prefixBytes + suffixBytes]byte, 0, len(s.fresh))
	for k := range maps.Keys(s.fresh) {
		keys = append(keys, k.bytes())
	}
	slices.SortFunc(keys, func(a, b [prefixBytes + suffixBytes]byte) int {
		if x, y := binary.BigEndian.Uint64(a[:]), binary.BigEndian.Uint64(b[:]); x != y {
			return cmp.Compare(x, y)
		} else if x, y := binary.BigEndian.Uint64(a[8:]), binary.BigEndian.Uint64(b[8:]); x != y {
			return cmp.Compare(x, y)
		}
		return cmp.Compare(binary.BigEndian.Uint32(a[16:]), binary.BigEndian.Uint32(b[16:]))
	})
	next := summary{s.Sum, through, s.State}
	put := func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists(seenBucket)
		for len(keys) > 0 && err == nil {
			prefix := keys[0][:prefixBytes]
			var run []byte
			for ; len(keys) > 0 && bytes.HasPrefix(keys[0][:], prefix); keys = keys[1:] {
				run = append(run, keys[0][prefixBytes:]...)
			}
			next.Sum += sumOf(prefix, run)
			err = addRun(bucket, prefix, run)
		}
		if err == nil {
			bucket, err = tx.CreateBucketIfNotExists(summaryName)
		}
		if err != nil {
			return err
		}
		text, _ := json.Marshal(next)
		return bucket.Put(summaryName, text)
	}
	err := s.guarded(func() error { return s.db.Update(put) })
	if s.file, _ = os.Stat(s.path); err != nil {
		return err
	}
	clear(s.fresh)
	s.summary = next
	return s.guarded(func() error { return s.db.View(func(tx *bbolt.Tx) error { s.unmap(tx); return nil }) })
}

func addRun(bucket *bbolt.Bucket, prefix, run []byte) error {
	have := runs(bucket.Cursor(), prefix, nil)
	key := func(n int) []byte { return append(slices.Clip(prefix), byte(n)) }
	n := len(have)
	for ; n > 0 && len(have[n-1]) <= 2*len(run); n-- {
		run = mergeRuns(have[n-1], run)
		if err := bucket.Delete(key(n - 1)); err != nil {
			return err
		}
	}
	return bucket.Put(key(n), run)
}

func mergeRuns(a, b []byte) []byte {
	merged := make([]byte, 0, len(a)+len(b))
	for len(a) > 0 && len(b) > 0 {
		if bytes.Compare(a[:suffixBytes], b[:suffixBytes]) > 0 {
			a, b = b, a
		}
		merged, a = append(merged, a[:suffixBytes]...), a[suffixBytes:]
	}
	return append(append(merged, a...), b...)
}
