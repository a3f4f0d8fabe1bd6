package proof

import (
	"math/bits"

	"golang.org/x/mod/sumdb/tlog"
)

// A Subtree is the hash of the 2^Height records from From on. From is a multiple of their number.
type Subtree struct {
	From   uint64    `json:"from"`
	Height int       `json:"height"`
	Hash   tlog.Hash `json:"hash"`
}

// To returns the seq after the subtree's last.
func (s Subtree) To() uint64 { return s.From + 1<<s.Height }

func (s Subtree) aligned() bool {
	return s.Height >= 0 && s.Height < 62 && bits.TrailingZeros64(s.From) >= s.Height && s.From < 1<<62
}

func (s Subtree) index() int64 { return tlog.StoredHashIndex(s.Height, int64(s.From>>s.Height)) }

// Subtrees are the fewest that cover some records, in order.
type Subtrees []Subtree

// Add adds a subtree that comes after all the others, and joins what it completes.
// If joined is not nil, it is told of each pair.
func (f *Subtrees) Add(s Subtree, joined func(left, right Subtree)) {
	list := *f
	for n := len(list); n > 0; n-- {
		left := list[n-1]
		if left.Height != s.Height || left.To() != s.From || left.From>>s.Height&1 != 0 {
			break
		}
		if joined != nil {
			joined(left, s)
		}
		s, list = Subtree{left.From, s.Height + 1, tlog.NodeHash(left.Hash, s.Hash)}, list[:n-1]
	}
	*f = append(list, s)
}

// root is the hash of a whole tree, if the subtrees cover it from its start.
func (f Subtrees) root() tlog.Hash {
	hashes := make([]tlog.Hash, len(f))
	for i, s := range f {
		hashes[i] = s.Hash
	}
	return rootOf(hashes)
}

func rootOf(subtrees []tlog.Hash) (root tlog.Hash) {
	if len(subtrees) == 0 {
		root, _ = tlog.TreeHash(0, nil)
		return root
	}
	root = subtrees[len(subtrees)-1]
	for i := len(subtrees) - 2; i >= 0; i-- {
		root = tlog.NodeHash(subtrees[i], root)
	}
	return root
}

// frontier returns the complete subtrees of a tree, without their hashes.
func frontier(size uint64) (f Subtrees) {
	for from := uint64(0); from < size; from = f[len(f)-1].To() {
		f = append(f, Subtree{From: from, Height: bits.Len64(size-from) - 1})
	}
	return f
}

func frontierIndexes(size uint64) (indexes []int64) {
	for _, s := range frontier(size) {
		indexes = append(indexes, s.index())
	}
	return indexes
}
