package derive

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sort"

	"github.com/tooltrail/tooltrail/internal/call"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/store"
)

// A job is one call to derive: from the events that its stored row names, if it has one, and some more.
type job struct {
	stored *store.CallRow
	events []*record.Record
	size   int

	witnesses *call.Witnesses
	keys      int // how many calls its events are of, which is 1 unless the row was altered
	key       call.Key
	row       *call.Row // nil if it has no events left
}

func (j *job) add(r *record.Record) {
	if key, ok := call.KeyOf(r); !ok {
		j.keys += 2
	} else if j.keys == 0 || key != j.key {
		j.keys, j.key = j.keys+1, key
	}
	j.witnesses.Add(r)
}

// A maker derives rows of calls.
type maker struct {
	store.Derived
	end    uint64          // records from here on bear on no call's context
	atHand []record.Stored // in order; they need not be read
	// earlier says from where a session may have records that are not at hand. Nil is from anywhere.
	earlier func(call.Owner) (from uint64, some bool)
}

// The most jobs, and bytes of stored inputs, that are in memory at once.
const (
	mostJobs  = 8192
	mostBytes = 24 << 20
)

// make does the jobs, and passes them to done a bounded number at a time.
func (m maker) make(ctx context.Context, jobs []*job, done func([]*job) error) error {
	for len(jobs) > 0 {
		n := 0
		for size := uint64(0); n < min(len(jobs), mostJobs) && size < mostBytes; n++ {
			if jobs[n].stored != nil {
				size += min(jobs[n].stored.InputBytes, mostBytes/2)
			}
		}
		if err := errors.Join(m.gather(ctx, jobs[:n]), ctx.Err()); err != nil {
			return err
		}
		if err := m.settle(ctx, jobs[:n]); err != nil {
			return err
		}
		if err := done(jobs[:n]); err != nil {
			return err
		}
		for _, j := range jobs[:n] {
			j.witnesses, j.row = nil, nil
		}
		jobs = jobs[n:]
	}
	return nil
}

func (m maker) gather(ctx context.Context, jobs []*job) error {
	wanted, witnesses := map[uint64]*job{}, make([]call.Witnesses, len(jobs))
	for i, j := range jobs {
		j.witnesses = &witnesses[i]
		for _, r := range j.events {
			j.add(r)
		}
		if j.stored == nil {
			continue
		}
		for _, seq := range j.stored.Seqs {
			at := sort.Search(len(m.atHand), func(i int) bool { return m.atHand[i].Seq >= seq })
			if at < len(m.atHand) && m.atHand[at].Seq == seq {
				j.add(&m.atHand[at].Record)
			} else {
				wanted[seq] = j
			}
		}
	}
	return m.EventsAt(ctx, slices.Collect(maps.Keys(wanted)), func(r *record.Record) { wanted[r.Seq].add(r) })
}

// settle gives each job its row. The few that other events can change get it again, with what those say.
func (m maker) settle(ctx context.Context, jobs []*job) error {
	var open []*job
	topics, owners, rows := map[call.Topic]bool{}, map[call.Owner]bool{}, make([]call.Row, len(jobs))
	var skills, results bool
	seqs := record.Range{From: m.end, To: m.end}
	for i, j := range jobs {
		if j.witnesses.Len() == 0 {
			continue
		}
		rows[i], j.row = j.witnesses.Row(nil), &rows[i]
		if !j.row.Contextual {
			continue
		}
		open = append(open, j)
		for _, topic := range j.row.Topics() {
			topics[topic] = true
		}
		owner, from, some := call.Owner{UID: j.row.UID, Session: j.row.Session}, uint64(0), true
		if m.earlier != nil {
			from, some = m.earlier(owner)
		}
		if some {
			owners[owner], seqs.From = true, min(seqs.From, from)
			skills, results = skills || j.row.Outcome == record.Unknown, results || j.row.ToolUseID == ""
		}
	}
	clues := call.Context{}
	learn := func(r *record.Record) {
		for _, topic := range call.TopicsOf(r) {
			if topics[topic] {
				clues.Add(topic, r)
			}
		}
	}
	for i := 0; i < len(m.atHand) && len(open) > 0; i++ {
		learn(&m.atHand[i].Record)
	}
	if len(owners) > 0 {
		if err := m.Clues(ctx, slices.Collect(maps.Keys(owners)), seqs, skills, results, learn); err != nil {
			return err
		}
	}
	for _, j := range open {
		*j.row = j.witnesses.Row(clues)
	}
	return nil
}
