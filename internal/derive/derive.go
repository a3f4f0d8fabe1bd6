// Package derive keeps the tables of calls and sessions in step with the records, which
// are the only truth. It holds nothing between steps: the tables say how far they have
// come, and a step that is cut short is safe to take again.
package derive

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/tooltrail/tooltrail/internal/call"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/store"
)

// CatchUp takes in a log's records before end. progress, which may be nil, is told how far that has come.
func CatchUp(ctx context.Context, d store.Derived, end uint64, progress func(next uint64)) error {
	from, err := d.End(ctx)
	if err != nil {
		return err
	}
	return d.Events(ctx, record.Range{From: from, To: end}, func(events []record.Stored, seqs record.Range) error {
		if len(events) > 0 {
			if err := step(ctx, d, events); err != nil {
				return err
			}
		}
		if progress != nil {
			progress(seqs.To)
		}
		return nil
	})
}

// All takes in whatever the tables lack of one host's logs, or of every log.
func All(ctx context.Context, db *store.DB, host string, progress func(done, total uint64)) error {
	backlogs, err := db.Backlogs(ctx, host)
	var done, total uint64
	for _, b := range backlogs {
		total += b.Seqs.To - b.Seqs.From
	}
	for _, b := range backlogs {
		report := func(next uint64) {
			if progress != nil {
				progress(done+max(next, b.Seqs.From)-b.Seqs.From, total)
			}
		}
		if report(0); err == nil {
			err = CatchUp(ctx, store.Derived{DB: db, Log: b.Log}, b.Seqs.To, report)
		}
		done += b.Seqs.To - b.Seqs.From
	}
	return err
}

// step takes in the next events of a log.
func step(ctx context.Context, d store.Derived, events []record.Stored) error {
	version := store.VersionAt(events[len(events)-1].Seq + 1)
	sessions, err := storedSessions(ctx, d, ownersOf(events))
	if err != nil {
		return err
	}
	if err := updateCalls(ctx, d, events, sessions, version); err != nil {
		return err
	}
	var changed []*store.SessionRow
	for i := range events {
		r := &events[i].Record
		s := sessions[ownerOf(r)]
		if s == nil {
			s = &store.SessionRow{}
			sessions[ownerOf(r)] = s
		}
		if s.Version < version {
			s.Version, changed = version, append(changed, s)
		}
		if r.Seq >= s.Until { // or another writer has been here
			s.Add(r)
		}
	}
	return d.PutSessions(ctx, changed)
}

func ownerOf(r *record.Record) call.Owner { return call.Owner{UID: r.UID, Session: r.Session} }

func ownersOf(events []record.Stored) []call.Owner {
	owners := map[call.Owner]bool{}
	for i := range events {
		owners[ownerOf(&events[i].Record)] = true
	}
	return slices.Collect(maps.Keys(owners))
}

func storedSessions(ctx context.Context, d store.Derived, owners []call.Owner) (map[call.Owner]*store.SessionRow, error) {
	rows := map[call.Owner]*store.SessionRow{}
	for _, o := range owners {
		rows[o] = nil
	}
	err := d.Sessions(ctx, owners, func(row *store.SessionRow) {
		if _, wanted := rows[row.Owner]; wanted {
			rows[row.Owner] = new(*row)
		}
	})
	maps.DeleteFunc(rows, func(_ call.Owner, row *store.SessionRow) bool { return row == nil })
	return rows, err
}

// updateCalls writes the row of each call that some events belong to or bear on. Only in
// the sessions that are given can there be earlier events.
func updateCalls(ctx context.Context, d store.Derived, events []record.Stored, sessions map[call.Owner]*store.SessionRow, version store.Version) error {
	stored, err := storedCalls(ctx, d, events, sessions)
	if err != nil {
		return err
	}
	var jobs []*job
	latest, taken := map[call.Key]*job{}, map[uint64]*job{}
	for _, head := range stored {
		j := &job{stored: head, size: len(head.Seqs)}
		if jobs = append(jobs, j); head.ToolUseID != "" && !head.Full {
			latest[call.Key{Owner: call.Owner{UID: head.UID, Session: head.Session}, ToolUseID: head.ToolUseID}] = j
		}
		for _, seq := range head.Seqs {
			taken[seq] = j
		}
	}
	for i := range events {
		r := &events[i].Record
		key, ok := call.KeyOf(r)
		if !ok || taken[r.Seq] != nil { // by a step that was cut short
			continue
		}
		j := latest[key]
		if j == nil || j.size >= call.MostEvents {
			j = &job{}
			jobs, latest[key] = append(jobs, j), j
		}
		j.size, j.events = j.size+1, append(j.events, r)
	}
	m := maker{Derived: d, end: version.End(), atHand: events, earlier: func(o call.Owner) (uint64, bool) {
		if s := sessions[o]; s != nil {
			return s.From, true
		}
		return 0, false
	}}
	return m.make(ctx, jobs, func(jobs []*job) error {
		rows := make([]store.CallRow, 0, len(jobs))
		for _, j := range jobs {
			v := version
			if j.stored != nil {
				v = max(v, j.stored.Version)
			}
			if j.row != nil {
				rows = append(rows, store.CallRow{Row: *j.row, Version: v})
			}
			if j.stored != nil && j.row != nil && j.row.Seq != j.stored.Seq { // an earlier event has come late
				rows = append(rows, cover(j.stored, v))
			}
		}
		return d.PutCalls(ctx, rows)
	})
}

// cover returns a row that hides a stored one.
func cover(head *store.CallRow, v store.Version) store.CallRow {
	row := store.CallRow{Row: head.Row, Version: v}
	row.Seqs, row.Hidden = nil, true
	return row
}

// storedCalls returns the heads of the rows that some events may change, in order.
func storedCalls(ctx context.Context, d store.Derived, events []record.Stored, sessions map[call.Owner]*store.SessionRow) (heads []*store.CallRow, err error) {
	keys, topics := map[call.Key]bool{}, map[call.Topic]bool{}
	var ids []string
	byID, byTopic, from := map[call.Owner]bool{}, map[call.Owner]bool{}, uint64(math.MaxUint64)
	for i := range events {
		r := &events[i].Record
		s := sessions[ownerOf(r)]
		if s == nil {
			continue
		}
		from = min(from, s.From)
		if key, ok := call.KeyOf(r); ok && key.ToolUseID != "" && !keys[key] {
			keys[key], byID[key.Owner], ids = true, true, append(ids, key.ToolUseID)
		}
		for _, topic := range call.TopicsOf(r) {
			topics[topic], byTopic[topic.Owner] = true, true
		}
	}
	found := map[uint64]*store.CallRow{}
	if len(ids) > 0 {
		err = d.CallsByID(ctx, slices.Collect(maps.Keys(byID)), from, ids, func(head *store.CallRow) {
			// A full row matters only if a step that was cut short has put these events into it.
			if keys[call.Key{Owner: call.Owner{UID: head.UID, Session: head.Session}, ToolUseID: head.ToolUseID}] && (!head.Full || head.Until > events[0].Seq) {
				found[head.Seq] = new(*head)
			}
		})
	}
	if len(topics) > 0 && err == nil {
		err = d.ContextualCalls(ctx, slices.Collect(maps.Keys(byTopic)), from, func(head *store.CallRow) {
			if slices.ContainsFunc(head.Topics(), func(t call.Topic) bool { return topics[t] }) {
				found[head.Seq] = new(*head)
			}
		})
	}
	return slices.SortedFunc(maps.Values(found), func(a, b *store.CallRow) int { return cmp.Compare(a.Seq, b.Seq) }), err
}
