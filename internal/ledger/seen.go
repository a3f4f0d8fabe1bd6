package ledger

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"maps"
	"os"
	"slices"
	"sort"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	prefixBytes = 4 + 6 // the uid, and the part of an id that neighbours share
	suffixBytes = 10
)

var seenBucket = []byte("seen.1")

// A seenIndex holds the key of every record there has been: those of the active
// segment in memory, the rest on disk at about ten bytes each. There, a prefix
// and a run number lead to a sorted run of suffixes. A prefix's runs halve in
// size, so however many ids share it, each is rewritten only log n times.
type seenIndex struct {
	db    *bbolt.DB
	fresh map[Key]struct{}
}

// openSeen also reports whether the index is new. One that is damaged is replaced.
func openSeen(path string) (s *seenIndex, isNew bool, err error) {
	options := &bbolt.Options{Timeout: time.Second, FreelistType: bbolt.FreelistMapType}
	db, err := bbolt.Open(path, 0o600, options)
	if errors.Is(err, bolterrors.ErrInvalid) || errors.Is(err, bolterrors.ErrChecksum) {
		if err = os.Remove(path); err == nil {
			db, err = bbolt.Open(path, 0o600, options)
		}
	}
	if err != nil {
		return nil, false, err
	}
	db.AllocSize = 256 << 10
	s = &seenIndex{db: db, fresh: map[Key]struct{}{}}
	err = db.View(func(tx *bbolt.Tx) error {
		isNew = tx.Bucket(seenBucket) == nil
		return nil
	})
	if err == nil && isNew {
		err = s.flush()
	}
	return s, isNew, err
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
	return s.db.View(func(tx *bbolt.Tx) error {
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
	})
}

func (s *seenIndex) forget(keys []Key) {
	for _, k := range keys {
		delete(s.fresh, k)
	}
}

// flush moves the keys in memory to disk.
func (s *seenIndex) flush() error {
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
	err := s.db.Update(func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists(seenBucket)
		for len(keys) > 0 && err == nil {
			prefix := keys[0][:prefixBytes]
			var run []byte
			for ; len(keys) > 0 && bytes.HasPrefix(keys[0][:], prefix); keys = keys[1:] {
				run = append(run, keys[0][prefixBytes:]...)
			}
			err = addRun(bucket, prefix, run)
		}
		return err
	})
	if err != nil {
		return err
	}
	clear(s.fresh)
	// Let go of the mapped pages, so that resident memory does not grow with history.
	return s.db.View(func(tx *bbolt.Tx) error {
		_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, s.db.Info().Data, uintptr(tx.Size()), syscall.MADV_DONTNEED)
		return nil
	})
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
