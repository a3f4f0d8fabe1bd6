package erasure

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/tooltrail/tooltrail/internal/event"
	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/proof"
	"github.com/tooltrail/tooltrail/sinks/clickhouse"
)

const noteItems = 4096 // ranges or subtrees in one record

// Without these, a verifier could not tell a removal from tampering.
var neverExpire = []string{event.Link, event.Erasure, event.Expiry, event.Removed, event.Hold, event.Release}

// A job is an erasure or an expiry, from its order to its end. Every step is safe to repeat.
type job struct {
	Name      string      `json:"name"`
	Order     proof.Order `json:"order"`
	Selection Selection   `json:"selection,omitzero"` // of an erasure
	Before    time.Time   `json:"before,omitzero"`    // of an expiry: the limit on receipt
	Delete    bool        `json:"delete,omitzero"`    // whole records go, not just content

	// These fix the set of records, and are saved once it is sealed.
	Holds []Hold `json:"holds,omitempty"`
	Logs  []span `json:"logs,omitempty"`
}

// A span is a log as far as the store had it.
type span struct {
	Log        string `ch:"log" json:"log"`
	End        uint64 `ch:"next" json:"end"`
	Checkpoint uint64 `ch:"checkpoint" json:"checkpoint"` // its last, which must stay
}

func (j *job) kind() string {
	if j.Before.IsZero() {
		return event.Erasure
	}
	return event.Expiry
}

// wanted is what the job is about, before holds and what is already gone.
func (j *job) wanted(spans ...span) condition {
	var logs []condition
	for _, s := range spans {
		if log := is("log = ? AND seq < ?", s.Log, s.End); j.Delete {
			logs = append(logs, and(log, is("seq != ?", s.Checkpoint)))
		} else {
			logs = append(logs, log)
		}
	}
	old := is("received < fromUnixTimestamp64Milli(toInt64(?))", j.Before.UnixMilli())
	switch {
	case j.Before.IsZero():
		return and(or(logs...), j.Selection.condition(), is("route != 'collector' OR kind = ?", event.Read))
	case j.Delete:
		return and(or(logs...), old, not(is("route = 'collector' AND has(?, kind)", neverExpire)))
	}
	return and(or(logs...), old)
}

// doomed is the rows that the job has yet to change.
func (j *job) doomed(spans ...span) condition {
	c := and(j.wanted(spans...), not(heldCondition(j.Holds)))
	if !j.Delete {
		c = and(c, is("commitment = ''"))
	}
	return c
}

// picks is doomed, for the copies that are in files. Those are only ever blanked.
func (j *job) picks(r *event.Record) bool {
	own := r.Route == event.RouteCollector
	i := slices.IndexFunc(j.Logs, func(s span) bool { return s.Log == r.Log && r.Seq < s.End })
	switch {
	case i < 0 || r.Erased() || held(j.Holds, r):
		return false
	case j.Before.IsZero():
		return j.Selection.matches(r) && (!own || r.Kind == event.Read)
	case j.Delete && (r.Seq == j.Logs[i].Checkpoint || own && slices.Contains(neverExpire, r.Kind)):
		return false
	}
	return r.Received.UnixMilli() < j.Before.UnixMilli()
}

// idOf returns a record id that depends on its note alone, so that sealing it again adds nothing.
func idOf(kind string, note any) event.ID {
	text, _ := json.Marshal(note)
	sum := sha256.Sum256(append(text, kind...))
	return event.ID(sum[:])
}

// declare seals the records that say exactly what the job will remove.
func (r *Remover) declare(ctx context.Context, conn driver.Conn, j *job, aside []asideRecord) error {
	for _, s := range j.Logs {
		note := proof.RemovalNote{Removal: j.Name, Log: s.Log, Order: j.Order}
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
		var err error
		if j.Delete {
			err = r.eachLeaf(ctx, conn, j.doomed(s), func(seq uint64, leaf tlog.Hash) error {
				note.Deleted.Add(proof.Subtree{From: seq, Hash: leaf}, nil)
				note.Records++
				return flush(noteItems)
			})
		} else {
			err = eachSeq(ctx, conn, j.doomed(s), blank)
		}
		for _, a := range aside {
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

func eachSeq(ctx context.Context, conn driver.Conn, where condition, each func(uint64) error) error {
	rows, err := conn.Query(ctx, "SELECT seq FROM events WHERE "+where.sql+" ORDER BY log, seq", where.args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for seq := uint64(0); rows.Next(); {
		if err := errors.Join(rows.Scan(&seq), each(seq)); err != nil {
			return err
		}
	}
	return rows.Err()
}

// errTampered stops an expiry, which would destroy the evidence, or obey a forged date.
var errTampered = errors.New("is not what was sealed, so nothing expires; run `tooltrail verify`")

func (r *Remover) eachLeaf(ctx context.Context, conn driver.Conn, where condition, each func(uint64, tlog.Hash) error) error {
	head, tree := r.Ledger.Tree()
	var sealed []tlog.Hash
	var from uint64
	return clickhouse.ScanLeaves(ctx, conn, "WHERE "+where.sql+" ORDER BY log, seq", where.args, func(row *clickhouse.Row, _ bool) (err error) {
		leaf := tlog.Hash(row.Leaf())
		sound := event.LeafCheck(leaf) == row.Check
		if sound && row.Log == head.Log && row.Seq < head.Seq {
			if row.Seq-from >= uint64(len(sealed)) {
				if sealed, err = tree.Leaves(ledger.Range{From: row.Seq, To: min(row.Seq+1024, head.Seq)}); err != nil {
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

// An asideRecord is one that the store refused, and that waits in a file.
type asideRecord struct {
	event.Record
	path string
}

func (r *Remover) pickAside(j *job) (picked []asideRecord, err error) {
	entries, _ := os.ReadDir(r.AsideDir) // usually there is none
	for _, entry := range entries {
		a := asideRecord{path: filepath.Join(r.AsideDir, entry.Name())}
		body, err := os.ReadFile(a.path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		log, seq, _ := strings.Cut(entry.Name(), ".")
		a.Log = log
		if a.Seq, err = strconv.ParseUint(seq, 10, 64); err == nil && a.Decode(body) == nil && j.picks(&a.Record) {
			picked = append(picked, a)
		}
	}
	return picked, nil
}
