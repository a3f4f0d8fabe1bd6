package proof

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/record"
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

	link     *record.LinkNote  // to its parent
	children []record.LinkNote // from the logs that continue it
	gaps     []record.GapNote
	blanked  [][2]uint64
	deleted  []deletion
	removals []string // their names
	removers []string // the other hosts that made some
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

func takeSurvey(ctx context.Context, source Source, host string) (*survey, error) {
	s := &survey{logs: map[string]*log{}, finished: map[string]bool{}}
	logs, err := source.Logs(ctx)
	if err != nil {
		return nil, err
	}
	for _, l := range logs {
		s.logs[l.Log] = &log{id: l.Log, host: l.Host, rows: l.Rows, last: l.Last, checkpoint: l.Checkpoint, key: l.Key, ofHost: slices.Contains(l.Hosts, host)}
	}
	return s, source.Notes(ctx, []string{record.Link, record.Gap, record.Erasure, record.Expiry, record.Removed}, func(r *record.Record) error {
		// Anybody who can insert could have written what no checkpoint covers.
		if l := s.logs[r.Log]; l != nil && (r.Seq < l.checkpoint || r.Kind == record.Gap) {
			s.addNote(l, r.Seq, r.Kind, []byte(r.Note))
		}
		return nil
	})
}

func (s *survey) addNote(l *log, seq uint64, kind string, text []byte) {
	switch kind {
	case record.Gap:
		var gap record.GapNote
		if json.Unmarshal(text, &gap) == nil && gap.To > gap.From {
			of := cmp.Or(s.logs[gap.Log], l)
			of.gaps = append(of.gaps, gap)
		}
	case record.Link:
		var link record.LinkNote
		if seq == 0 && json.Unmarshal(text, &link) == nil {
			parent := s.log(link.Parent)
			l.link, l.needs = &link, append(l.needs, parent.id)
			if parent.rows == 0 || parent.key == "" || parent.key == l.key {
				parent.children, parent.needs = append(parent.children, link), append(parent.needs, l.id)
			}
		}
	case record.Removed:
		var done RemovedNote
		if json.Unmarshal(text, &done) == nil {
			s.finished[done.Removal] = true
		}
	default:
		var removal RemovalNote
		if json.Unmarshal(text, &removal) != nil {
			return
		}
		// One host's key allows nothing in another's log, unless it says that that host had stopped.
		if target := s.logs[removal.Log]; target != nil && (target.key == l.key || removal.Stopped > 0) {
			s.removals++
			if target.removals = append(target.removals, removal.Removal); target.key != l.key && !slices.Contains(target.removers, l.host) {
				target.removers = append(target.removers, l.host)
			}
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
