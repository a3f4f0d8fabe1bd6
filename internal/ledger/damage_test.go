package ledger

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/tooltrail/tooltrail/internal/testenv/damagetest"

	"github.com/tooltrail/tooltrail/internal/proof"
	"github.com/tooltrail/tooltrail/internal/record"
)

func keysOf(entries []Entry) iter.Seq2[Key, error] {
	return func(yield func(Key, error) bool) {
		for _, e := range entries {
			if !yield(e.Key, nil) {
				return
			}
		}
	}
}

// A history is a ledger, and a stand-in for the store that has all that it ever took.
type history struct {
	*testing.T
	dir     string
	signer  proof.Signer
	entries []Entry
	leaves  []tlog.Hash
	l       *Ledger
}

func (h *history) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *history) open() {
	if h.l != nil {
		h.l.Close()
	}
	h.l, _ = opened(h.T, h.dir, 1<<20)
	h.l.MendFrom(func(_ string, r record.Range, take func(uint64, tlog.Hash)) {
		for seq := r.From; seq < r.To; seq++ {
			take(seq, h.leaves[seq])
		}
	})
}

// retrying does what a collector does about each error.
func (h *history) retrying(try func() error) {
	h.Helper()
	err := try()
	for range 3 {
		switch {
		case errors.Is(err, ErrBroken):
			h.open()
		case errors.Is(err, ErrIndexing):
			_, err = h.l.Reindex(keysOf(h.entries))
			h.must(err)
		default:
			h.must(err)
			return
		}
		err = try()
	}
	h.must(err)
}

func (h *history) took(e Entry) {
	h.leaves, h.entries = append(h.leaves, e.Leaf(h.l.Head().Log, uint64(len(h.leaves)))), append(h.entries, e)
}

// add sends events, of which only those from fresh on may count as new.
func (h *history) add(from, fresh, to int) {
	h.Helper()
	for ; from < to; from += 100 {
		entries, added := numbered(1, from, from+100), 0
		h.retrying(func() (err error) { added, err = h.l.Append(entries...); return err })
		if from < fresh && added != 0 || from >= fresh && added != 100 {
			h.Fatalf("of the events from %d, %d were taken as new", from, added)
		}
		for _, e := range entries[:added] {
			h.took(e)
		}
	}
}

func (h *history) root() tlog.Hash {
	var stored []tlog.Hash
	reader := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, i := range indexes {
			hashes = append(hashes, stored[i])
		}
		return hashes, nil
	})
	for n, leaf := range h.leaves {
		hashes, _ := tlog.StoredHashesForRecordHash(int64(n), leaf, reader)
		stored = append(stored, hashes...)
	}
	root, _ := tlog.TreeHash(int64(len(h.leaves)), reader)
	return root
}

// sign makes a checkpoint, which must be that of all that was ever taken.
func (h *history) sign() (signed proof.Checkpoint) {
	h.Helper()
	var entry Entry
	h.retrying(func() error {
		return h.l.AppendAtHead(func(head Position, tree *Tree) (_ Entry, err error) {
			var note proof.CheckpointNote
			signed, note, err = h.signer.Sign(head.Log, head.Seq, tree, time.Now())
			text, _ := json.Marshal(note)
			r := record.Record{Route: record.RouteCollector, Note: string(text), Event: record.Event{Kind: record.Checkpoint}}
			rand.Read(r.ID[:])
			entry = Seal(&r, nil)
			return entry, err
		})
	})
	if signed.Size != uint64(len(h.leaves)) || signed.Root != h.root() {
		h.Fatalf("a false checkpoint of %d records, where there are %d", signed.Size, len(h.leaves))
	}
	h.took(entry)
	return signed
}

func newHistory(t *testing.T) *history {
	h := &history{T: t, dir: t.TempDir()}
	h.signer, _, _ = proof.NewSigner(rand.Reader, "host")
	h.open()
	for n := 0; n < 3000; n += 1000 {
		h.add(n, n, n+1000)
		h.sign()
		h.must(release(h.l, h.l.Head(), false))
	}
	_, err := h.l.Reindex(keysOf(nil))
	h.must(err)
	h.add(3000, 3000, 3100)
	return h
}

func (h *history) prove(c proof.Checkpoint) {
	h.Helper()
	_, tree := h.l.Tree()
	for seq := int64(0); seq < int64(c.Size); seq += 61 {
		path, err := tlog.ProveRecord(int64(c.Size), seq, tree)
		h.must(cmp.Or(err, tlog.CheckRecord(path, int64(c.Size), c.Root, seq, h.leaves[seq])))
	}
}

// Whichever file is damaged, and however, checkpoints stay true, proofs hold, and no event is taken twice.
func TestEveryFileDamaged(t *testing.T) {
	random := mathrand.New(mathrand.NewPCG(16, 1))
	for i, name := range damagetest.Files(newHistory(t).dir) {
		for _, damage := range damagetest.Kinds {
			for _, running := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s %s running=%v", filepath.Base(name), damage.Name, running), func(t *testing.T) {
					h := newHistory(t)
					if h.open(); !running {
						h.l.Close()
					}
					files := damagetest.Files(h.dir)
					h.must(damage.Do(filepath.Join(h.dir, files[slices.IndexFunc(files, func(f string) bool { return filepath.Base(f) == filepath.Base(name) })]), random))
					if !running {
						h.open()
					}
					h.add(0, 3100, 3300+100*(i%3))
					h.prove(h.sign())
					h.open()
					h.add(0, 3300+100*(i%3), 3700)
					h.prove(h.sign())
				})
			}
		}
	}
}

func TestBothFilesOfHashesLost(t *testing.T) {
	h := newHistory(t)
	h.l.Close()
	h.must(errors.Join(os.Remove(h.l.tree.leaves.Name()), os.Remove(h.l.tree.roots.Name())))
	h.l, _ = opened(t, h.dir, 1<<20) // with the store away
	signed := h.sign()
	if _, err := tlog.ProveRecord(int64(signed.Size), 0, h.l.tree); !errors.Is(err, ErrHashes) {
		t.Errorf("got %v", err)
	}
	h.open()
	h.prove(signed)
}

func TestNothingIsSignedOverUnknownLeaves(t *testing.T) {
	h := newHistory(t)
	h.l.Close()
	seq, segment := uint64(len(h.leaves)-50), h.l.segments[len(h.l.segments)-1].path
	b, err := os.ReadFile(segment)
	h.must(errors.Join(err, os.WriteFile(segment, bytes.Replace(b, h.leaves[seq][:], make([]byte, tlog.HashSize), 1), 0o600), os.Remove(h.l.tree.leaves.Name())))
	h.open()
	err = h.l.AppendAtHead(func(Position, *Tree) (Entry, error) { return numbered(9, 0, 1)[0], nil })
	if unknown := h.l.tree.Unknown(); err == nil || unknown != (record.Range{From: seq, To: seq + 1}) {
		t.Fatalf("got %v, with %v unknown", err, unknown)
	}
	h.l.tree.Accept()
	h.leaves[seq] = tlog.Hash{}
	h.sign()
}

func TestNoAckOnceTheFolderHasMoved(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "ledger")
	l, _ := opened(t, dir, 1<<20)
	mustAdd(t, l, numbered(1, 0, 1), 1)
	if err := os.Rename(dir, dir+".old"); err != nil {
		t.Fatal(err)
	}
	for _, e := range numbered(1, 0, 2) { // a repeat's ack is a promise too
		if _, err := l.Append(e); !errors.Is(err, ErrBroken) || !strings.Contains(err.Error(), ".seg") {
			t.Errorf("got %v", err)
		}
	}
}

func TestLostLogIsNotContinued(t *testing.T) {
	h := newHistory(t)
	log := h.l.Head().Log
	h.l.Close()
	h.must(os.RemoveAll(filepath.Join(h.dir, log)))
	if l, found := opened(t, h.dir, 1<<20); found.LostLog != log || l.Head().Log == log || l.Index() != IndexLost {
		t.Errorf("found %+v, and went on at %v", found, l.Head())
	}
}
