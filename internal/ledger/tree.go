package ledger

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/tooltrail/tooltrail/internal/record"
)

const tileHeight = 8

// A Tree holds the hashes of one log's Merkle tree, which outlive its segments.
// The file hashes.0 has the leaves; hashes.1 and hashes.2 have the roots of each
// 256 and 65,536 of them, and are made when they are first needed. A leaf that
// was lost together with its record is all zeros. It is safe for concurrent use.
type Tree struct {
	dir     string
	mu      sync.Mutex
	files   [3]*os.File
	counts  [3]uint64
	pending []byte // leaves that a full disk kept from hashes.0
}

// OpenTree opens the tree in a log's folder.
func OpenTree(dir string) (*Tree, error) {
	t := &Tree{dir: dir}
	for level := range t.files {
		file, err := os.OpenFile(filepath.Join(dir, fmt.Sprintf("hashes.%d", level)), os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return nil, errors.Join(err, t.Close())
		}
		t.files[level] = file
		info, err := file.Stat()
		if err != nil {
			return nil, errors.Join(err, t.Close())
		}
		// A power cut can leave zeros at the end.
		for t.counts[level] = uint64(info.Size() / tlog.HashSize); t.counts[level] > 0; t.counts[level]-- {
			if last, err := t.read(level, t.counts[level]-1, 1); err != nil || last[0] != (tlog.Hash{}) {
				break
			}
		}
	}
	return t, nil
}

// Close closes the tree's files.
func (t *Tree) Close() (err error) {
	for _, file := range t.files {
		if file != nil {
			err = errors.Join(err, file.Close())
		}
	}
	return err
}

// Size returns the number of leaves.
func (t *Tree) Size() uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[0] + uint64(len(t.pending)/tlog.HashSize)
}

// add appends leaves whose records are durable. So a leaf with no record means
// damage, and not a torn write. A failed write is tried again by the next.
func (t *Tree) add(leaves ...tlog.Hash) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range leaves {
		t.pending = append(t.pending, leaves[i][:]...)
	}
	_ = t.writePending()
}

func (t *Tree) writePending() error {
	if _, err := t.files[0].WriteAt(t.pending, int64(t.counts[0])*tlog.HashSize); err != nil {
		return err
	}
	t.counts[0] += uint64(len(t.pending) / tlog.HashSize)
	t.pending = t.pending[:0]
	return nil
}

// restore makes sure of one leaf, while the ledger is opened.
func (t *Tree) restore(seq uint64, leaf tlog.Hash) error {
	if have, err := t.read(0, seq, 1); err != nil || have[0] != leaf {
		if _, err := t.files[0].WriteAt(leaf[:], int64(seq)*tlog.HashSize); err != nil {
			return err
		}
	}
	t.counts[0] = max(t.counts[0], seq+1)
	return nil
}

// fillTo makes the tree at least size long, while the ledger is opened.
func (t *Tree) fillTo(size uint64) error {
	if size <= t.counts[0] {
		return nil
	}
	return t.restore(size-1, tlog.Hash{})
}

func (t *Tree) sync() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return errors.Join(t.writePending(), t.files[0].Sync())
}

func (t *Tree) read(level int, from, n uint64) ([]tlog.Hash, error) {
	hashes, b := make([]tlog.Hash, n), make([]byte, n*tlog.HashSize)
	written := n
	if level == 0 && len(t.pending) > 0 && from+n > t.counts[0] {
		written = t.counts[0] - min(from, t.counts[0])
		copy(b[written*tlog.HashSize:], t.pending[(from+written-t.counts[0])*tlog.HashSize:])
	}
	if _, err := t.files[level].ReadAt(b[:written*tlog.HashSize], int64(from)*tlog.HashSize); err != nil {
		return nil, fmt.Errorf("reading the tree's hashes: %w", err)
	}
	for i := range hashes {
		hashes[i] = tlog.Hash(b[i*tlog.HashSize:])
	}
	return hashes, nil
}

// Leaves returns the leaf hashes of a range of records.
func (t *Tree) Leaves(r record.Range) ([]tlog.Hash, error) {
	if r.From > r.To || r.To > t.Size() {
		return nil, fmt.Errorf("the tree has no records %d to %d", r.From, r.To)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.read(0, r.From, r.To-r.From)
}

// ReadHashes implements tlog.HashReader.
func (t *Tree) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	size, hashes := t.Size(), make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		height, n := tlog.SplitStoredHashIndex(index)
		if uint64(n+1)<<height > size {
			return nil, fmt.Errorf("the tree of %d records has no hash %d", size, index)
		}
		var err error
		if hashes[i], err = t.subtree(height, uint64(n)); err != nil {
			return nil, err
		}
	}
	return hashes, nil
}

// subtree returns the root of the nth complete subtree of the given height.
func (t *Tree) subtree(height int, n uint64) (tlog.Hash, error) {
	level := min(height/tileHeight, len(t.files)-1)
	width := uint64(1) << (height - level*tileHeight)
	for {
		// The lock is let go between steps, so that catching up holds no commit back.
		t.mu.Lock()
		if level == 0 || t.counts[level] >= (n+1)*width {
			defer t.mu.Unlock()
			hashes, err := t.read(level, n*width, width)
			return fold(hashes), err
		}
		err := t.extend(level)
		t.mu.Unlock()
		if err != nil {
			return tlog.Hash{}, err
		}
	}
}

// extend adds one hash to a level, or to the one below if that is short.
func (t *Tree) extend(level int) error {
	const width = 1 << tileHeight
	n := t.counts[level]
	if level > 1 && t.counts[level-1] < (n+1)*width {
		return t.extend(level - 1)
	}
	hashes, err := t.read(level-1, n*width, width)
	if err != nil {
		return err
	}
	root := fold(hashes)
	if _, err := t.files[level].WriteAt(root[:], int64(n)*tlog.HashSize); err != nil {
		return err
	}
	t.counts[level]++
	return nil
}

// fold returns the root over a power of two of hashes, which it overwrites.
func fold(hashes []tlog.Hash) tlog.Hash {
	if len(hashes) == 0 {
		return tlog.Hash{}
	}
	for n := len(hashes) / 2; n > 0; n /= 2 {
		for i := range n {
			hashes[i] = tlog.NodeHash(hashes[2*i], hashes[2*i+1])
		}
	}
	return hashes[0]
}
