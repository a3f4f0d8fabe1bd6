package proof

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"io"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/tooltrail/tooltrail/internal/record"
)

const evidenceFormat = "tooltrail-evidence/1"

// An evidenceLine is a line of an evidence file. The first has Format and Of. For
// each log there is a Checkpoint and then its records. The last has Seal.
type evidenceLine struct {
	Format     string                    `json:"format,omitzero"`
	Of         string                    `json:"of,omitzero"`
	Checkpoint string                    `json:"checkpoint,omitzero"`
	Record     map[string]jsontext.Value `json:"record,omitzero"`
	Proof      []string                  `json:"proof,omitzero"`
	Seal       string                    `json:"seal,omitzero"`
}

// A manifest sums up a file, so that its seal shows a line that was dropped,
// repeated or moved, and content that was swapped for its commitment.
type manifest struct {
	hash.Hash
	records uint64
}

func newManifest(of string) *manifest {
	m := &manifest{Hash: sha256.New()}
	m.addText(of)
	return m
}

func (m *manifest) addText(s string) {
	sum := sha256.Sum256([]byte(s))
	m.Write(append(sum[:], 't'))
}

func (m *manifest) addRecord(leaf tlog.Hash, erased bool) {
	kind := byte('r')
	if m.records++; erased {
		kind = 'e'
	}
	m.Write(append(leaf[:], kind))
}

func (m *manifest) text(unsigned uint64) string {
	return fmt.Sprintf("%s\nrecords %d\nunsigned %d\n%s\n", evidenceFormat, m.records, unsigned, base64.StdEncoding.EncodeToString(m.Sum(nil)))
}

// An Export says what to write as evidence.
type Export struct {
	Of     string // the selection, for people
	Where  record.Cond
	Signer Signer
	Latest Checkpoint      // of the collector's own log; the store must hold what it covers
	Tree   tlog.HashReader // of that log
}

// ErrNoRecords means that an export selects nothing.
var ErrNoRecords = errors.New("no record matches; a session needs at least the first 8 characters of its id")

// WriteEvidence writes the records with their proofs. It writes nothing before
// ErrNoRecords, and no seal after any other error.
func WriteEvidence(ctx context.Context, source Source, out io.Writer, e Export) error {
	logs, err := source.LogNames(ctx, e.Where)
	if err != nil {
		return err
	} else if len(logs) == 0 {
		return ErrNoRecords
	}
	w := &evidenceWriter{Export: e, source: source, out: bufio.NewWriterSize(out, 64<<10), manifest: newManifest(e.Of)}
	w.line(evidenceLine{Format: evidenceFormat, Of: e.Of})
	for _, log := range logs {
		checkpoint, tree := e.Latest, hashCache{e.Tree, map[int64]tlog.Hash{}}
		if log != e.Latest.Log {
			var err error
			if checkpoint, tree.from, err = w.rebuild(ctx, log); err != nil {
				return err
			}
		}
		if err := w.records(ctx, checkpoint, tree); err != nil {
			return err
		}
	}
	seal, err := e.Signer.sign(w.manifest.text(w.unsigned))
	w.line(evidenceLine{Seal: seal})
	return errors.Join(err, w.out.Flush())
}

type evidenceWriter struct {
	Export
	source   Source
	out      *bufio.Writer // keeps its first error for Flush
	manifest *manifest
	unsigned uint64 // records left out, because no checkpoint will ever cover them
}

func (w *evidenceWriter) line(l evidenceLine) {
	b, _ := json.Marshal(l) // valid strings
	_, _ = w.out.Write(append(b, '\n'))
}

func (w *evidenceWriter) records(ctx context.Context, c Checkpoint, tree tlog.HashReader) error {
	w.line(evidenceLine{Checkpoint: c.Text})
	w.manifest.addText(c.Text)
	columns, b := record.Columns(), []byte(nil)
	return w.source.Records(ctx, c.Log, w.Where, func(r *record.Stored) error {
		if r.Seq >= c.Size {
			if c.Log != w.Latest.Log && r.Seq > c.Size {
				w.unsigned++
			}
			return nil
		}
		leaf := tlog.Hash(r.Leaf())
		path, err := tlog.ProveRecord(int64(c.Size), int64(r.Seq), tree)
		if err != nil || tlog.CheckRecord(path, int64(c.Size), c.Root, int64(r.Seq), leaf) != nil {
			return fmt.Errorf("record %d of log %s is not what was signed; `tooltrail verify` says more", r.Seq, c.Log)
		}
		b = append(appendRecord(append(b[:0], `{"record":`...), &r.Record, columns), `,"proof":[`...)
		for i, h := range path {
			if i > 0 {
				b = append(b, ',')
			}
			b = append(base64.StdEncoding.AppendEncode(append(b, '"'), h[:]), '"')
		}
		w.manifest.addRecord(leaf, r.Erased())
		_, err = w.out.Write(append(b, "]}\n"...))
		return err
	})
}

// rebuild walks an earlier log, whose tree the collector does not have. It
// returns its last checkpoint, and just the hashes that the proofs need.
func (w *evidenceWriter) rebuild(ctx context.Context, id string) (Checkpoint, tlog.HashReader, error) {
	s, err := takeSurvey(ctx, w.source, "")
	if err != nil {
		return Checkpoint{}, nil, err
	}
	var seqs []uint64
	err = w.source.Seqs(ctx, record.All(record.Is("log", id), w.Where), func(seq uint64) error { seqs = append(seqs, seq); return nil })
	if err != nil {
		return Checkpoint{}, nil, err
	}
	kept, walk := sparseTree{}, newWalk(s.log(id), s.finished, nil)
	walk.keys, walk.Key = []string{w.Signer.Key}, w.Signer.Key
	walk.made = func(s Subtree) { // it is in a proof if its parent holds a wanted record
		parent := Subtree{From: s.From &^ (2<<s.Height - 1), Height: s.Height + 1}
		if i, _ := slices.BinarySearch(seqs, parent.From); i < len(seqs) && seqs[i] < parent.To() {
			kept[s.index()] = s.Hash
		}
	}
	if err := walk.run(ctx, w.source, make([]slot, windowRows), func() {}); err != nil {
		return Checkpoint{}, nil, err
	} else if walk.latest.Text == "" {
		return Checkpoint{}, nil, fmt.Errorf("log %s has no checkpoint by this collector's key; `tooltrail verify` says more", plain(id))
	}
	for _, subtree := range walk.latestTree {
		kept[subtree.index()] = subtree.Hash
	}
	return walk.latest, kept, nil
}

type sparseTree map[int64]tlog.Hash

// ReadHashes gives zeros for a hash that it lacks, which no proof survives.
func (t sparseTree) ReadHashes(indexes []int64) (hashes []tlog.Hash, err error) {
	for _, index := range indexes {
		hashes = append(hashes, t[index])
	}
	return hashes, nil
}

// A hashCache remembers recent hashes, since neighbours' proofs are nearly the same.
type hashCache struct {
	from   tlog.HashReader
	recent map[int64]tlog.Hash
}

func (c hashCache) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	if len(c.recent) > 1<<14 {
		clear(c.recent)
	}
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		h, ok := c.recent[index]
		if !ok {
			read, err := c.from.ReadHashes(indexes[i : i+1])
			if err != nil {
				return nil, err
			}
			h, c.recent[index] = read[0], read[0]
		}
		hashes[i] = h
	}
	return hashes, nil
}
