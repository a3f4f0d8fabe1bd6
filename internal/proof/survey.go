package proof

import (
	"context"
	"maps"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/event"
)

// A log is what a walk must know before it starts. None of it is believed until
// the walks have checked the rows that it came from.
type log struct {
	id, host   string
	rows       uint64
	last       uint64 // its highest seq
	checkpoint uint64 // the seq of its last checkpoint, or 0
	key        string // which that checkpoint names
	ofHost     bool   // it has rows of Options.Host

	link     *event.LinkNote  // to its parent
	children []event.LinkNote // from the logs that continue it
	gaps     []event.GapNote
	blanked  [][2]uint64
	deleted  []deletion
	needs    []string // logs that vouch for some of this one, or that it continues
}

// A deletion is an expired subtree.
type deletion struct {
	Subtree
	removal string
}

// A survey holds every log that the store shows.
type survey struct {
	logs     map[string]*log
	finished map[string]bool // removals
	removals int
}

func (s *survey) log(id string) *log {
	if s.logs[id] == nil {
		s.logs[id] = &log{id: id}
	}
	return s.logs[id]
}

func takeSurvey(ctx context.Context, conn driver.Conn, host string) (*survey, error) {
	s := &survey{logs: map[string]*log{}, finished: map[string]bool{}}
	rows, err := conn.Query(ctx, `WITH route = 'collector' AND kind = $1 AS signs
		SELECT log, argMax(host, seq), count(), max(seq), maxIf(seq, signs), argMaxIf(note, seq, signs), countIf(host = $2) > 0
		FROM events GROUP BY log`, event.Checkpoint, host)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		l, text := &log{}, ""
		if err := rows.Scan(&l.id, &l.host, &l.rows, &l.last, &l.checkpoint, &text, &l.ofHost); err != nil {
			return nil, err
		}
		var note CheckpointNote
		_ = json.Unmarshal([]byte(text), &note) // the walk finds a bad one
		l.key, s.logs[l.id] = note.Key, l
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	return s, s.readNotes(ctx, conn)
}

func (s *survey) readNotes(ctx context.Context, conn driver.Conn) error {
	rows, err := conn.Query(ctx, "SELECT log, seq, kind, note FROM events WHERE route = 'collector' AND kind IN ?",
		[]string{event.Link, event.Gap, event.Erasure, event.Expiry, event.Removed})
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var id, kind string
		var seq uint64
		var text []byte
		if err := rows.Scan(&id, &seq, &kind, &text); err != nil {
			return err
		}
		// Anybody who can insert could have written what no checkpoint covers.
		if l := s.logs[id]; l != nil && (seq < l.checkpoint || kind == event.Gap) {
			s.addNote(l, seq, kind, text)
		}
	}
	return rows.Err()
}

func (s *survey) addNote(l *log, seq uint64, kind string, text []byte) {
	switch kind {
	case event.Gap:
		var gap event.GapNote
		if json.Unmarshal(text, &gap) == nil && gap.To > gap.From {
			l.gaps = append(l.gaps, gap)
		}
	case event.Link:
		var link event.LinkNote
		if seq == 0 && json.Unmarshal(text, &link) == nil {
			parent := s.log(link.Parent)
			l.link, l.needs = &link, append(l.needs, parent.id)
			if parent.rows == 0 || parent.key == "" || parent.key == l.key {
				parent.children, parent.needs = append(parent.children, link), append(parent.needs, l.id)
			}
		}
	case event.Removed:
		var done RemovedNote
		if json.Unmarshal(text, &done) == nil {
			s.finished[done.Removal] = true
		}
	default:
		var removal RemovalNote
		if json.Unmarshal(text, &removal) != nil {
			return
		}
		// One host's key allows nothing in another's log.
		if target := s.logs[removal.Log]; target != nil && target.key == l.key {
			s.removals++
			if target.blanked = append(target.blanked, removal.Blanked...); !slices.Contains(target.needs, l.id) {
				target.needs = append(target.needs, l.id)
			}
			for _, subtree := range removal.Deleted {
				if subtree.aligned() {
					target.deleted = append(target.deleted, deletion{subtree, removal.Removal})
				}
			}
		}
	}
}

// with returns the logs of these ids and all that they need, in order of id.
func (s *survey) with(ids []string) (logs []*log) {
	chosen := map[string]bool{}
	for len(ids) > 0 {
		if id := ids[0]; !chosen[id] {
			chosen[id], ids = true, append(ids, s.log(id).needs...)
		}
		ids = ids[1:]
	}
	for _, id := range slices.Sorted(maps.Keys(chosen)) {
		logs = append(logs, s.logs[id])
	}
	return logs
}
