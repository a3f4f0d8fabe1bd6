package proof

import (
	"math/bits"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/transparency-dev/merkle/compact"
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

var ranges = compact.RangeFactory{Hash: func(left, right []byte) []byte {
	h := tlog.NodeHash(tlog.Hash(left), tlog.Hash(right))
	return h[:]
}}

// A Run is the hashes of some records that follow each other. Its zero value is empty.
type Run struct{ hashes *compact.Range }

// runOf returns the run of a whole tree, from the hashes of its complete subtrees.
func runOf(size uint64, subtrees []tlog.Hash) (r Run, err error) {
	hashes := make([][]byte, len(subtrees))
	for i := range subtrees {
		hashes[i] = subtrees[i][:]
	}
	r.hashes, err = ranges.NewRange(0, size, hashes)
	return r, err
}

// Add appends a subtree, and reports whether that follows the run. If made is not nil, it is told of each subtree that this completes.
func (r *Run) Add(s Subtree, made func(Subtree)) bool {
	if r.hashes == nil {
		r.hashes = ranges.NewEmptyRange(s.From)
	}
	if r.hashes.End() != s.From {
		return false
	}
	var visit compact.VisitFn
	if made != nil {
		made(s)
		visit = func(id compact.NodeID, hash []byte) {
			made(Subtree{id.Index << id.Level, int(id.Level), tlog.Hash(hash)})
		}
	}
	if s.Height == 0 {
		return r.hashes.Append(s.Hash[:], visit) == nil
	}
	next, err := ranges.NewRange(s.From, s.To(), [][]byte{s.Hash[:]})
	return err == nil && r.hashes.AppendRange(next, visit) == nil
}

// Subtrees returns the fewest that cover the run.
func (r Run) Subtrees() (all Subtrees) {
	if r.hashes == nil {
		return nil
	}
	for i, id := range compact.RangeNodes(r.hashes.Begin(), r.hashes.End(), nil) {
		all = append(all, Subtree{id.Index << id.Level, int(id.Level), tlog.Hash(r.hashes.Hashes()[i])})
	}
	return all
}

// Size returns the seq after the run's last record.
func (r Run) Size() uint64 {
	if r.hashes == nil {
		return 0
	}
	return r.hashes.End()
}

// root is the hash of a whole tree, if the run covers one from its start, and otherwise zero.
func (r Run) root() (root tlog.Hash) {
	if r.hashes == nil || r.hashes.End() == 0 {
		root, _ = tlog.TreeHash(0, nil)
	} else if hash, err := r.hashes.GetRootHash(nil); err == nil {
		root = tlog.Hash(hash)
	}
	return root
}

func frontierIndexes(size uint64) (indexes []int64) {
	for _, id := range compact.RangeNodes(0, size, nil) {
		indexes = append(indexes, tlog.StoredHashIndex(int(id.Level), int64(id.Index)))
	}
	return indexes
}
