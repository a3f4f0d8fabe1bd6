package ledger

import (
	"os"
	"slices"
	"unsafe"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/tooltrail/tooltrail/internal/proof"
	"github.com/tooltrail/tooltrail/internal/record"
)

// A hashFile is an array of hashes on disk.
type hashFile struct{ *os.File }

func openHashes(path string) (hashFile, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	return hashFile{file}, err
}

func bytesOf(hashes []tlog.Hash) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(hashes))), len(hashes)*tlog.HashSize)
}

// read gives zeros for what cannot be read.
func (f hashFile) read(r record.Range) []tlog.Hash {
	hashes := make([]tlog.Hash, r.To-r.From)
	n, _ := f.ReadAt(bytesOf(hashes), int64(r.From)*tlog.HashSize)
	clear(hashes[n/tlog.HashSize:])
	return hashes
}

func (f hashFile) write(at uint64, hashes ...tlog.Hash) error {
	_, err := f.WriteAt(bytesOf(hashes), int64(at)*tlog.HashSize)
	return err
}

// count leaves out the zeros that a power cut can leave at the end.
func (f hashFile) count() (uint64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	for n := uint64(info.Size() / tlog.HashSize); n > 0; n -= min(n, stretch) {
		from := n - min(n, stretch)
		for i, hash := range slices.Backward(f.read(record.Range{From: from, To: n})) {
			if hash != (tlog.Hash{}) {
				return from + uint64(i) + 1, nil
			}
		}
	}
	return 0, nil
}

// A tile is up to tileWidth leaves as they were read, and the subtrees that they should give.
type tile struct {
	from   uint64
	leaves []tlog.Hash
	want   proof.Subtrees // none if that cannot be known
}

func (t tile) sound() bool {
	return len(t.want) > 0 && !slices.ContainsFunc(t.want, func(s proof.Subtree) bool {
		return fold(t.leaves[s.From-t.from:s.To()-t.from]) != s.Hash
	})
}

// tiles reads the tiles that hold a range of leaves.
func (t *Tree) tiles(r record.Range) (tiles []tile) {
	t.mu.Lock()
	from, frontier := r.From-r.From%tileWidth, t.whole.Subtrees()
	to := min(t.whole.Size(), (r.To+tileWidth-1)/tileWidth*tileWidth)
	leaves := t.leaves.read(record.Range{From: from, To: to})
	if first := max(from, t.written()); first < to {
		copy(leaves[first-from:], t.pending[first-t.written():])
	}
	t.mu.Unlock()
	roots, known := t.tileRoots(from/tileWidth, to/tileWidth)
	for leaves := range slices.Chunk(leaves, tileWidth) {
		next := tile{from: from + uint64(len(tiles))*tileWidth, leaves: leaves}
		if len(leaves) < tileWidth {
			next.want = slices.DeleteFunc(frontier, func(s proof.Subtree) bool { return s.Height >= tileHeight })
		} else if known {
			next.want = proof.Subtrees{{From: next.from, Height: tileHeight, Hash: roots[len(tiles)]}}
		}
		tiles = append(tiles, next)
	}
	return tiles
}

// mended returns a range of leaves, and whether all are sound. A damaged tile is put right
// from copies if it can be. They need not be trusted, since the tile must give its root.
func (t *Tree) mended(r record.Range) (leaves []tlog.Hash, sound bool) {
	damaged := func(t tile) bool { return !t.sound() }
	tiles := t.tiles(r)
	if sound = !slices.ContainsFunc(tiles, damaged); !sound {
		around := t.tiles(record.Range{From: r.From - r.From%stretch, To: r.To - r.To%stretch + stretch})
		first, last := around[0], around[len(around)-1]
		copies := t.copies(record.Range{From: first.from, To: last.from + uint64(len(last.leaves))})
		for _, tile := range around {
			if tile.sound() {
				continue
			}
			if overlay(tile.leaves, copies[tile.from-first.from:]); tile.sound() {
				_ = t.leaves.write(tile.from, tile.leaves...) // or else it is mended again
			} else {
				clear(tile.leaves)
			}
		}
		tiles = around[(tiles[0].from-first.from)/tileWidth:][:len(tiles)]
		sound = !slices.ContainsFunc(tiles, damaged)
	}
	for _, tile := range tiles {
		leaves = append(leaves, tile.leaves...)
	}
	return leaves[r.From%tileWidth:][:r.To-r.From], sound
}

// overlay replaces the hashes for which there is another that is not zeros.
func overlay(hashes, others []tlog.Hash) {
	for i := range hashes {
		if others[i] != (tlog.Hash{}) {
			hashes[i] = others[i]
		}
	}
}

// tileRoots returns the roots of some full tiles, unless they can no longer be known.
func (t *Tree) tileRoots(from, to uint64) (roots []tlog.Hash, known bool) {
	t.mu.Lock()
	later, split := t.later, t.whole.Size()/tileWidth-uint64(len(t.later))
	t.mu.Unlock()
	if from < min(to, split) {
		earlier := t.earlierRoots(split)
		if earlier == nil {
			return nil, false
		}
		roots = slices.Clone(earlier[from:min(to, split)])
	}
	if to > split {
		roots = append(roots, later[max(from, split)-split:to-split]...)
	}
	return roots, true
}

// earlierRoots finds the roots that the checkpoint vouches for: in their file, or else
// from the leaves in theirs, or else with copies of the leaves too.
func (t *Tree) earlierRoots(count uint64) []tlog.Hash {
	t.loading.Lock()
	defer t.loading.Unlock()
	for try := 0; try < 3 && t.earlier == nil; try++ {
		roots := t.roots.read(record.Range{To: count})
		for from := uint64(0); try > 0 && from < count*tileWidth; from += stretch {
			r := record.Range{From: from, To: min(from+stretch, count*tileWidth)}
			leaves := t.leaves.read(r)
			if try == 2 {
				overlay(leaves, t.copies(r))
			}
			for i := from / tileWidth; len(leaves) > 0; i, leaves = i+1, leaves[tileWidth:] {
				if roots[i] == (tlog.Hash{}) || !slices.Contains(leaves[:tileWidth], tlog.Hash{}) {
					roots[i] = fold(leaves[:tileWidth])
				}
			}
		}
		if !slices.ContainsFunc(t.signed, func(s proof.Subtree) bool {
			return s.Height >= tileHeight && fold(roots[s.From/tileWidth:s.To()/tileWidth]) != s.Hash
		}) {
			if t.earlier = roots; try > 0 {
				_ = t.roots.write(0, roots...)
			}
		}
	}
	return t.earlier
}

// MendFrom names the store as a source of leaves. It passes take those that it has of a range of a log.
func (l *Ledger) MendFrom(stored func(log string, r record.Range, take func(seq uint64, leaf tlog.Hash))) {
	l.publish(func() { l.stored = stored })
}

// copiesOf returns a log's leaves as the store and the segments have them.
func (l *Ledger) copiesOf(log string, r record.Range) []tlog.Hash {
	leaves := make([]tlog.Hash, r.To-r.From)
	take := func(seq uint64, leaf tlog.Hash) {
		if r.From <= seq && seq < r.To {
			leaves[seq-r.From] = leaf
		}
	}
	l.mu.Lock()
	stored := l.stored
	l.mu.Unlock()
	if stored != nil {
		stored(log, r, take)
	}
	reader := l.NewReader(Position{log, r.From})
	defer reader.Close()
	_ = reader.Frames(Position{log, r.To}, func(f Frame) bool { take(f.Seq, f.Leaf); return reader.at.Log == log })
	return leaves
}
