package ledger

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/tooltrail/tooltrail/internal/proof"
	"github.com/tooltrail/tooltrail/internal/record"
)

const (
	tileHeight = 8
	tileWidth  = 1 << tileHeight
	// stretch is how many leaves are read or mended at once.
	stretch = 64 * tileWidth
)

// A Tree is one log's Merkle tree, which outlives its segments. It is safe for concurrent use.
//
// What gets signed is in memory: it starts as the last checkpoint, and grows by each record.
// The files are a cache for proofs, and whatever is read from them is checked against that.
type Tree struct {
	dir    string
	copies func(record.Range) []tlog.Hash // of leaves, from elsewhere; zeros where there is none

	mu      sync.Mutex
	leaves  hashFile    // hashes.0. A leaf that was lost together with its record is all zeros.
	roots   hashFile    // hashes.1, of each tile of leaves
	pending []tlog.Hash // the last leaves, which a full disk has kept from their file
	whole   proof.Run
	later   []tlog.Hash // the roots of the tiles since signed
	unknown record.Range

	signed  proof.Subtrees // the checkpoint that it started from
	loading sync.Mutex
	earlier []tlog.Hash // the roots of the tiles within signed, once they are needed
}

func openTree(dir string) (t *Tree, err error) {
	t = &Tree{dir: dir}
	if t.leaves, err = openHashes(filepath.Join(dir, "hashes.0")); err != nil {
		return nil, err
	}
	if t.roots, err = openHashes(filepath.Join(dir, "hashes.1")); err != nil {
		return nil, errors.Join(err, t.leaves.Close())
	}
	return t, nil
}

func (t *Tree) close() error { return errors.Join(t.leaves.Close(), t.roots.Close()) }

// begin starts from a checkpoint, or from nothing, and takes the leaves up to size from the files.
func (t *Tree) begin(signed proof.Run, size uint64) {
	t.whole, t.signed = signed, signed.Subtrees()
	for from := signed.Size(); from < size; from = t.whole.Size() {
		leaves := t.leaves.read(record.Range{From: from, To: min(size, from-from%tileWidth+tileWidth)})
		if slices.Contains(leaves, tlog.Hash{}) {
			root := t.roots.read(record.Range{From: from / tileWidth, To: from/tileWidth + 1})[0]
			if len(leaves) == tileWidth && root != (tlog.Hash{}) {
				t.whole.Add(proof.Subtree{From: from, Height: tileHeight, Hash: root}, t.made)
				continue
			}
		}
		for _, leaf := range leaves {
			seq := t.whole.Size()
			if leaf == (tlog.Hash{}) {
				if t.unknown.To == 0 {
					t.unknown.From = seq
				}
				t.unknown.To = seq + 1
			}
			t.whole.Add(proof.Subtree{From: seq, Hash: leaf}, t.made)
		}
	}
}

func (t *Tree) made(s proof.Subtree) {
	if s.Height == tileHeight {
		t.later = append(t.later, s.Hash)
		_ = t.roots.write(s.From/tileWidth, s.Hash) // it can be made again
	}
}

// Unknown spans the leaves since the last checkpoint that were lost together with their records. They
// count as zeros, which is false if the store has those records, so nothing is signed until Accept.
func (t *Tree) Unknown() record.Range {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.unknown
}

// Accept says that the store has none of the unknown records.
func (t *Tree) Accept() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unknown = record.Range{}
}

// Size returns the number of leaves.
func (t *Tree) Size() uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.whole.Size()
}

// add appends leaves whose records are durable. So a leaf with no record means
// damage, and not a torn write. A failed write is tried again by the next.
func (t *Tree) add(leaves ...tlog.Hash) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, leaf := range leaves {
		t.whole.Add(proof.Subtree{From: t.whole.Size(), Hash: leaf}, t.made)
	}
	t.pending = append(t.pending, leaves...)
	_ = t.writePending()
}

func (t *Tree) written() uint64 { return t.whole.Size() - uint64(len(t.pending)) }

func (t *Tree) writePending() error {
	err := t.leaves.write(t.written(), t.pending...)
	if err == nil {
		t.pending = t.pending[:0]
	}
	return err
}

func (t *Tree) sync() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return errors.Join(t.writePending(), t.leaves.Sync(), t.roots.Sync())
}

// Leaves returns the leaf hashes of a range of records. Those that are damaged, and cannot be mended, are zeros.
func (t *Tree) Leaves(r record.Range) ([]tlog.Hash, error) {
	if r.From > r.To || r.To > t.Size() {
		return nil, fmt.Errorf("the tree has no records %d to %d", r.From, r.To)
	}
	leaves, _ := t.mended(r)
	return leaves, nil
}

// ReadHashes implements tlog.HashReader. The hashes of a checkpoint of the whole tree need no file.
func (t *Tree) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	t.mu.Lock()
	size, known := t.whole.Size(), append(t.whole.Subtrees(), t.signed...)
	t.mu.Unlock()
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		height, n := tlog.SplitStoredHashIndex(index)
		r := record.Range{From: uint64(n) << height, To: uint64(n+1) << height}
		var below []tlog.Hash
		sound := true
		switch at := slices.IndexFunc(known, func(s proof.Subtree) bool { return s.From == r.From && s.Height == height }); {
		case r.To > size:
			return nil, fmt.Errorf("the tree of %d records has no hash %d", size, index)
		case at >= 0:
			below = []tlog.Hash{known[at].Hash}
		case height >= tileHeight:
			below, sound = t.tileRoots(r.From/tileWidth, r.To/tileWidth)
		default:
			below, sound = t.mended(r)
		}
		if !sound {
			return nil, fmt.Errorf("%w, and the store cannot make up for that near record %d; `tooltrail verify` checks the records without them", ErrHashes, r.From)
		}
		hashes[i] = fold(below)
	}
	return hashes, nil
}

// ErrHashes means that a proof cannot be made, which says nothing against the records.
var ErrHashes = errors.New("the ledger's files hashes.0 and hashes.1 are damaged")

// fold returns the root over a power of two of hashes.
func fold(hashes []tlog.Hash) tlog.Hash {
	if len(hashes) == 1 {
		return hashes[0]
	}
	return tlog.NodeHash(fold(hashes[:len(hashes)/2]), fold(hashes[len(hashes)/2:]))
}
