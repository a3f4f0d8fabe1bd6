package ledger

import "errors"

// AppendAtHead adds the entry that build makes, at exactly the position that it
// is told: the tree then has as many leaves as that position's Seq.
func (l *Ledger) AppendAtHead(build func(Position, *Tree) (Entry, error)) error {
	return l.exclusively(func() error {
		if l.tree.Unknown().To > 0 {
			return errors.New("some records and their hashes are damaged, so the store must first say whether it has them")
		}
		entry, err := build(l.head, l.tree)
		if err != nil {
			return err
		}
		return l.commit([]*request{{entries: []Entry{entry}}})
	})
}
