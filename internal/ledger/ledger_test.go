package ledger

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/tooltrail/tooltrail/internal/record"
)

func numbered(uid uint32, from, to int) (entries []Entry) {
	for n := from; n < to; n++ {
		r := record.Record{UID: uid, Event: record.Event{DurationMS: uint32(n), Error: strings.Repeat("x", 200)}}
		r.ID[5] = byte(n % 3)
		binary.BigEndian.PutUint64(r.ID[6:], uint64(n)*0x9e3779b97f4a7c15)
		entries = append(entries, Seal(&r, nil))
	}
	return entries
}

func opened(t *testing.T, dir string, maxBytes int64) (*Ledger, Recovery) {
	t.Helper()
	l, recovery, err := Open(dir, maxBytes)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	l.WaiveIndex()
	return l, recovery
}

func release(l *Ledger, held Position, tight bool) error {
	spare, err := l.Spare(held, tight)
	return errors.Join(err, l.Release(Position{held.Log, spare.To}))
}

func mustAdd(t *testing.T, l *Ledger, entries []Entry, want int) {
	t.Helper()
	total := 0
	for chunk := range slices.Chunk(entries, 200) {
		added, err := l.Append(chunk...)
		if total += added; err != nil {
			t.Fatal(err)
		}
	}
	if total != want {
		t.Fatalf("added %d, want %d", total, want)
	}
}

// numbersIn reads the whole log, and checks each record against the tree.
func numbersIn(t *testing.T, l *Ledger) (numbers []int, lost []record.Range) {
	t.Helper()
	head, tree := l.Tree()
	reader := l.NewReader(Position{Log: head.Log})
	defer reader.Close()
	for {
		f, ok, err := reader.Next()
		if err != nil {
			t.Fatal(err)
		} else if !ok {
			return numbers, reader.Lost()
		}
		r := record.Record{Log: head.Log, Seq: f.Seq}
		leaves, err := tree.Leaves(record.Range{From: f.Seq, To: f.Seq + 1})
		if err := errors.Join(err, r.Decode(f.Body)); err != nil || r.Leaf() != f.Leaf || leaves[0] != f.Leaf {
			t.Fatalf("record %d does not match its leaf: %v", f.Seq, err)
		}
		numbers = append(numbers, int(r.DurationMS))
	}
}

func TestConcurrentRepeatsAreStoredOnce(t *testing.T) {
	l, _ := opened(t, t.TempDir(), 1<<20)
	var senders sync.WaitGroup
	for range 8 {
		senders.Go(func() {
			for _, e := range numbered(1, 0, 500) {
				if _, err := l.Append(e); err != nil {
					t.Error(err)
				}
			}
		})
	}
	senders.Wait()
	if numbers, lost := numbersIn(t, l); len(numbers) != 500 || !slices.IsSorted(numbers) || lost != nil {
		t.Errorf("got %d records, lost %v", len(numbers), lost)
	}
	mustAdd(t, l, numbered(2, 0, 10), 10) // one user cannot suppress another's ids
}

func TestRepeatsAreKnownAfterTheirSegmentsAreGone(t *testing.T) {
	dir := t.TempDir()
	l, _ := opened(t, dir, 1<<20)
	for n := 0; n < 20000; n += 1000 {
		mustAdd(t, l, numbered(1, n, n+1000), 1000)
		if err := release(l, l.Head(), false); err != nil {
			t.Fatal(err)
		}
	}
	if _, lost := numbersIn(t, l); len(lost) != 1 || lost[0].To < 15000 {
		t.Fatalf("segments were not deleted: %v", lost)
	}
	l.Close()
	l, recovery := opened(t, dir, 1<<20)
	mustAdd(t, l, numbered(1, 0, 20001), 1)
	if recovery != (Recovery{}) {
		t.Errorf("got %+v", recovery)
	}
}

func TestFullUntilReleased(t *testing.T) {
	l, _ := opened(t, t.TempDir(), 1<<20)
	var err error
	n := 0
	for ; err == nil; n += 100 {
		_, err = l.Append(numbered(1, n, n+100)...)
	}
	if !errors.Is(err, ErrFull) || release(l, Position{Log: l.Head().Log}, true) != nil || l.Bytes() < 1<<20 {
		t.Fatalf("got %v with %d bytes", err, l.Bytes())
	}
	if err := release(l, l.Head(), false); err != nil {
		t.Fatal(err)
	}
	mustAdd(t, l, numbered(1, n-100, n), 100)
}

func TestDamage(t *testing.T) {
	for name, c := range map[string]struct {
		damage       func([]byte) []byte
		hashes       bool // the tree's leaves survive
		torn, middle bool
		records      int
		lost         []record.Range
	}{
		"torn write":          {damage: func(b []byte) []byte { return append(b, b[:100]...) }, hashes: true, torn: true, records: 11},
		"zeros at the end":    {damage: func(b []byte) []byte { return append(b, make([]byte, 4096)...) }, torn: true, records: 11},
		"acknowledged end":    {damage: func(b []byte) []byte { return b[:len(b)-1] }, hashes: true, torn: true, records: 10, lost: []record.Range{{From: 9, To: 10}}},
		"a bit in the middle": {damage: func(b []byte) []byte { b[len(b)/2+20] ^= 1; return b }, hashes: true, middle: true, records: 10, lost: []record.Range{{From: 5, To: 6}}},
		"a length":            {damage: func(b []byte) []byte { b[5] ^= 1; return b }, middle: true, records: 10, lost: []record.Range{{From: 0, To: 1}}},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			l, _ := opened(t, dir, 1<<30)
			mustAdd(t, l, numbered(1, 0, 10), 10)
			l.Close()
			path := l.segments[0].path
			b, _ := os.ReadFile(path)
			if err := os.WriteFile(path, c.damage(b), 0o600); err != nil {
				t.Fatal(err)
			}
			if !c.hashes {
				os.Remove(filepath.Join(filepath.Dir(path), "hashes.0"))
			}
			l, found := opened(t, dir, 1<<30)
			if _, err := l.Reindex(keysOf(nil)); err != nil {
				t.Fatal(err)
			}
			mustAdd(t, l, numbered(1, 10, 11), 1)
			numbers, lost := numbersIn(t, l)
			if len(numbers) != c.records || !slices.Equal(lost, c.lost) || found.TornBytes > 0 != c.torn || found.DamagedBytes > 0 != c.middle {
				t.Errorf("read %v, lost %v, found %+v", numbers, lost, found)
			}
		})
	}
}

func TestTreeAgreesWithTlog(t *testing.T) {
	tree, err := openTree(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer tree.close()
	var stored []tlog.Hash
	plain := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, i := range indexes {
			hashes = append(hashes, stored[i])
		}
		return hashes, nil
	})
	for n := int64(0); n < 1<<17+3; n++ {
		leaf := tlog.RecordHash(binary.AppendVarint(nil, n))
		hashes, _ := tlog.StoredHashesForRecordHash(n, leaf, plain)
		stored = append(stored, hashes...)
		if tree.add(leaf); n%9973 == 0 || n >= 1<<17-1 {
			want, _ := tlog.TreeHash(n+1, plain)
			if got, err := tlog.TreeHash(n+1, tree); got != want || err != nil {
				t.Fatalf("size %d: got %v, %v, want %v", n+1, got, err, want)
			}
			if path, err := tlog.ProveRecord(n+1, n, tree); err != nil || tlog.CheckRecord(path, n+1, want, n, leaf) != nil {
				t.Fatalf("size %d: no proof: %v", n+1, err)
			}
		}
	}
}

func TestForkCarriesWhatTheStoreLacks(t *testing.T) {
	dir := t.TempDir()
	l, _ := opened(t, dir, 1<<30)
	mustAdd(t, l, numbered(1, 0, 10), 10)
	parent := l.Head().Log
	err := l.Fork(6, numbered(0, 99, 100)[0], func(yield func(Key, error) bool) {
		_ = yield(numbered(1, 7, 8)[0].Key, nil) && yield(numbered(1, 50, 51)[0].Key, nil)
	})
	if err != nil {
		t.Fatal(err)
	}
	l.Close()
	l, _ = opened(t, dir, 1<<30)
	mustAdd(t, l, append(numbered(1, 0, 11), numbered(1, 50, 51)...), 1)
	if numbers, _ := numbersIn(t, l); l.Head().Log == parent || !slices.Equal(numbers, []int{99, 6, 8, 9, 10}) {
		t.Errorf("log %s holds %v", l.Head().Log, numbers)
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "current"), []byte(`{"format":3,"log":"a"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, _, err := Open(dir, 1<<20); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}

// Whatever comes before a whole frame, the scanner finds it.
func FuzzFrames(f *testing.F) {
	f.Add([]byte(marker + "\x00\x00\x00\x30"))
	f.Add(appendFrame(nil, Frame{Seq: 1, Body: []byte("earlier")}))
	f.Fuzz(func(t *testing.T, junk []byte) {
		file := appendFrame(bytes.Clone(junk), Frame{Seq: 7, Body: []byte("the last")})
		scanner := frameScanner{file: bytes.NewReader(file)}
		var last Frame
		for frame, ok, _ := scanner.next(int64(len(file))); ok; frame, ok, _ = scanner.next(int64(len(file))) {
			last = frame
		}
		if last.Seq != 7 || string(last.Body) != "the last" {
			t.Fatalf("after %x the last frame is %+v", junk, last)
		}
	})
}

// The files of format 1 as a release wrote them. They are never regenerated.
func TestFormat1StillOpens(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/format-1")); err != nil {
		t.Fatal(err)
	}
	l, found := opened(t, dir, 1<<30)
	mustAdd(t, l, numbered(1, 0, 6), 1) // two are known from seen.db alone, and three from the segment
	if numbers, _ := numbersIn(t, l); !slices.Equal(numbers, []int{2, 3, 4, 5}) || l.Head().Seq != 6 || found != (Recovery{}) {
		t.Errorf("read %v up to %v, found %+v", numbers, l.Head(), found)
	}
}
