package erasure

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/tooltrail/tooltrail/internal/proof"
	"github.com/tooltrail/tooltrail/internal/record"

	"github.com/tooltrail/tooltrail/internal/store"
)

const noteItems = 4096 // ranges or subtrees in one record

// Without these, a verifier could not tell a removal from tampering.
var neverExpire = []string{record.Link, record.Erasure, record.Expiry, record.Removed, record.Hold, record.Release}

// A job is an erasure or an expiry, from its order to its end. Every step is safe to repeat.
type job struct {
	Name      string      `json:"name"`
	Order     proof.Order `json:"order"`
	Selection Selection   `json:"selection,omitzero"` // of an erasure
	Before    time.Time   `json:"before,omitzero"`    // of an expiry: the limit on receipt
	Delete    bool        `json:"delete,omitzero"`    // whole records go, not just content

	Host string `json:"host,omitzero"` // another host, which has stopped, whose records these are

	// These fix the set of records, and are saved once it is sealed.
	Holds []Hold `json:"holds,omitempty"`
	Logs  []span `json:"logs,omitempty"`
}

// A span is a log as far as the store had it.
type span struct {
	Log        string `json:"log"`
	End        uint64 `json:"end"`
	Checkpoint uint64 `json:"checkpoint"` // its last, which must stay
	// Doomed spans the records that the job changes. It is nil in a job that 0.1.0 began.
	Doomed *record.Range `json:"doomed,omitzero"`
}

func (j *job) kind() string {
	if j.Before.IsZero() {
		return record.Erasure
	}
	return record.Expiry
}

// wanted is what the job is about, before holds and what is already gone.
func (j *job) wanted(spans ...span) record.Cond {
	var logs []record.Cond
	for _, s := range spans {
		log := record.All(record.Is("log", s.Log), record.Below("seq", s.End))
		if j.Delete {
			log = record.All(log, record.Not(record.Is("seq", s.Checkpoint)))
		}
		logs = append(logs, log)
	}
	own, old := record.Is("route", record.RouteCollector), record.Below("received", j.Before)
	switch {
	case j.Before.IsZero():
		return record.All(record.Any(logs...), j.Selection.Cond(), record.Any(record.Not(own), record.Is("kind", record.Read)))
	case j.Delete:
		return record.All(record.Any(logs...), old, record.Not(record.All(own, record.Is("kind", neverExpire...))))
	}
	return record.All(record.Any(logs...), old)
}

var hasContent = record.Is("commitment", "")

// doomed is the rows that the job has yet to change.
func (j *job) doomed(spans ...span) record.Cond {
	c := record.All(j.wanted(spans...), record.Not(held(j.Holds)))
	if !j.Delete {
		c = record.All(c, hasContent)
	}
	return c
}

// inFiles is doomed, for the copies that are in files. Those are only ever blanked.
func (j *job) inFiles() record.Cond { return record.All(j.doomed(j.Logs...), hasContent) }

func (j *job) right() string {
	if j.Delete {
		return store.MayDelete
	}
	return store.MayBlank
}

// idOf returns a record id that depends on its note alone, so that sealing it again adds nothing.
func idOf(kind string, note any) record.ID {
	text, _ := json.Marshal(note)
	sum := sha256.Sum256(append(text, kind...))
	return record.ID(sum[:])
}

// declare seals the records that say exactly what the job will remove.
func (r *Remover) declare(ctx context.Context, db *store.DB, j *job, quarantined []quarantinedRecord) error {
	for i, s := range j.Logs {
		_, doomed, err := db.Span(ctx, j.doomed(s))
		if j.Logs[i].Doomed = &doomed; err != nil {
			return err
		}
		note := proof.RemovalNote{Removal: j.Name, Log: s.Log, Order: j.Order}
		if j.Host != "" {
			note.Stopped = s.End
		}
		flush := func(atLeast int) error {
			if len(note.Blanked)+len(note.Deleted) < atLeast {
				return nil
			}
			err := r.Seal(j.kind(), idOf(j.kind(), note), note)
			note.Records, note.Blanked, note.Deleted = 0, nil, nil
			return err
		}
		blank := func(seq uint64) error {
			if n := len(note.Blanked) - 1; n >= 0 && note.Blanked[n][1] == seq {
				note.Blanked[n][1]++
			} else {
				note.Blanked = append(note.Blanked, [2]uint64{seq, seq + 1})
			}
			note.Records++
			return flush(noteItems)
		}
		if j.Delete {
			var run proof.Run
			err = r.eachLeaf(ctx, db, j.doomed(s), func(seq uint64, leaf tlog.Hash) (err error) {
				if next := (proof.Subtree{From: seq, Hash: leaf}); !run.Add(next, nil) {
					note.Deleted, run = append(note.Deleted, run.Subtrees()...), proof.Run{}
					err = flush(noteItems)
					run.Add(next, nil)
				}
				note.Records++
				return err
			})
			note.Deleted = append(note.Deleted, run.Subtrees()...)
		} else {
			err = db.Seqs(ctx, j.doomed(s), blank)
		}
		for _, a := range quarantined {
			if err == nil && a.Log == s.Log {
				err = blank(a.Seq)
			}
		}
		if err == nil {
			err = flush(1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// errTampered stops an expiry, which would destroy the evidence, or obey a forged date.
var errTampered = errors.New("is not what was sealed, so nothing expires; run `tooltrail verify`")

func (r *Remover) eachLeaf(ctx context.Context, db *store.DB, where record.Cond, each func(uint64, tlog.Hash) error) error {
	head, tree := r.Ledger.Tree()
	var sealed []tlog.Hash
	var from uint64
	return db.Leaves(ctx, where, true, func(row *record.Stored, _ bool) (err error) {
		leaf := tlog.Hash(row.Leaf())
		sound := record.LeafCheck(leaf) == row.Check
		if sound && row.Log == head.Log && row.Seq < head.Seq {
			if row.Seq-from >= uint64(len(sealed)) {
				if sealed, err = tree.Leaves(record.Range{From: row.Seq, To: min(row.Seq+1024, head.Seq)}); err != nil {
					return err
				}
				from = row.Seq
			}
			sound = sealed[row.Seq-from] == leaf || sealed[row.Seq-from] == tlog.Hash{}
		}
		if !sound {
			return fmt.Errorf("record %d of log %q %w", row.Seq, row.Log, errTampered)
		}
		return each(row.Seq, leaf)
	})
}

// An quarantinedRecord is one that the store refused, and that waits in a file.
type quarantinedRecord struct {
	record.Record
	path string
}

func (r *Remover) pickQuarantined(j *job) (picked []quarantinedRecord, err error) {
	doomed := j.inFiles()
	entries, _ := os.ReadDir(r.QuarantineDir) // usually there is none
	for _, entry := range entries {
		a := quarantinedRecord{path: filepath.Join(r.QuarantineDir, entry.Name())}
		body, err := os.ReadFile(a.path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		log, seq, _ := strings.Cut(entry.Name(), ".")
		a.Log = log
		if a.Seq, err = strconv.ParseUint(seq, 10, 64); err == nil && a.Decode(body) == nil && doomed.Holds(&a.Record) {
			picked = append(picked, a)
		}
	}
	return picked, nil
}
