package derive

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/call"
	"github.com/tooltrail/tooltrail/internal/proof"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/store"
)

// Check derives a log's calls and sessions again, and compares them with the tables. It is
// for a log whose records have been verified; end returns the seq after its last, as of now.
// Rows that are written while it runs are left to the next check.
func Check(ctx context.Context, d store.Derived, end func() (uint64, error), expired bool, progress func(next uint64)) (found proof.Findings, err error) {
	c := checker{Derived: d, expired: expired, open: map[call.Owner]*session{}}
	if c.upTo, err = d.End(ctx); err != nil {
		return found, err
	}
	if last, err := end(); err != nil || c.upTo > last {
		c.problem(proof.Changed, 0, "the table of sessions claims records that the log does not have")
		return c.Findings, err
	}
	c.claimed, c.starts = make(bits, c.upTo/64+1), make(bits, c.upTo/64+1)
	err = d.Events(ctx, record.Range{To: c.upTo}, func(events []record.Stored, seqs record.Range) error {
		if err := c.checkCalls(ctx, events, seqs); err != nil {
			return err
		}
		progress(seqs.To)
		return c.checkSessions(ctx, events, seqs)
	})
	if err == nil {
		err = c.checkRest(ctx)
	}
	if err == nil && c.newest.End() > c.upTo { // only a sender's record leads to a newer row
		var later record.Range
		_, later, err = d.DB.Span(ctx, record.All(record.Is("log", d.Log), record.Not(record.Below("seq", c.upTo)), record.Not(record.Is("route", record.RouteCollector))))
		if err == nil && c.newest.End() > max(later.To, c.upTo) {
			c.problem(proof.Changed, 0, "a row of the derived tables claims records that the log does not have")
		}
	}
	return c.Findings, err
}

type bits []uint64

func (b bits) has(i uint64) bool { return i/64 < uint64(len(b)) && b[i/64]&(1<<(i%64)) != 0 }

func (b bits) flip(i uint64) {
	if i/64 < uint64(len(b)) {
		b[i/64] ^= 1 << (i % 64)
	}
}

type checker struct {
	store.Derived
	proof.Findings
	expired bool          // some of the log's records have been deleted
	upTo    uint64        // the tables knew of the records before it when the check began
	newest  store.Version // of the rows that have been written since
	calls   uint64

	claimed bits // the records that a call's row names
	starts  bits // where the sessions that have been compared start
	open    map[call.Owner]*session
}

type session struct {
	derived store.SessionRow
	stored  *store.SessionRow
}

func (c *checker) problem(kind string, seq uint64, detail string) {
	c.Add(proof.Problem{Kind: kind, Log: c.Log, From: seq, To: seq + 1, Detail: detail + "; `tooltrail verify --rebuild` makes the derived tables anew"})
}

// later reports whether a row has been written since the check began.
func (c *checker) later(v store.Version) bool {
	c.newest = max(c.newest, v)
	return v.End() > c.upTo
}

// checkCalls takes each row's word for which events are its own, and makes sure that every event is named once.
func (c *checker) checkCalls(ctx context.Context, events []record.Stored, seqs record.Range) error {
	var jobs []*job
	sums, places := map[*job]uint64{}, map[uint64]bool{}
	err := c.CallsIn(ctx, seqs, func(row *store.CallRow) error {
		if places[row.Seq] {
			c.problem(proof.Added, row.Seq, "the table of calls has two rows here")
		}
		if places[row.Seq] = true; len(row.Seqs) == 0 && row.Hidden {
			return nil
		}
		twice := len(row.Seqs) > call.MostEvents
		for _, seq := range row.Seqs {
			if twice = twice || c.claimed.has(seq); !c.claimed.has(seq) {
				c.claimed.flip(seq)
			}
		}
		if twice {
			c.problem(proof.Added, row.Seq, "two rows of the table of calls name one record")
		} else if c.calls++; !c.later(row.Version) {
			j := &job{stored: &store.CallRow{Row: call.Row{Seq: row.Seq, Seqs: row.Seqs, InputBytes: row.InputBytes, Full: row.Full}}}
			jobs, sums[j] = append(jobs, j), row.Sum()
		}
		return nil
	})
	if err != nil {
		return err
	}
	for i := range events {
		if _, ofCall := call.KeyOf(&events[i].Record); ofCall && !c.claimed.has(events[i].Seq) {
			c.problem(proof.Missing, events[i].Seq, "the table of calls has no row for it")
		}
	}
	return maker{Derived: c.Derived, end: c.upTo, atHand: events}.make(ctx, jobs, func(jobs []*job) error {
		for _, j := range jobs {
			if j.row == nil || j.keys != 1 {
				c.problem(proof.Added, j.stored.Seq, "the table of calls has a row here that is no call of the records")
				continue
			}
			j.row.Full = j.row.Full || j.stored.Full && c.expired
			if derived := (store.CallRow{Row: *j.row}); derived.Sum() != sums[j] {
				c.problem(proof.Changed, j.stored.Seq, "its row in the table of calls is not what the records give")
			}
		}
		return nil
	})
}

// checkSessions holds a session only until its row says that it is over.
func (c *checker) checkSessions(ctx context.Context, events []record.Stored, seqs record.Range) error {
	stored, err := storedSessions(ctx, c.Derived, slices.DeleteFunc(ownersOf(events), func(o call.Owner) bool { return c.open[o] != nil }))
	if err != nil {
		return err
	}
	for i := range events {
		r := &events[i].Record
		s := c.open[ownerOf(r)]
		if s == nil {
			s = &session{stored: stored[ownerOf(r)]}
			c.open[call.Owner{UID: r.UID, Session: strings.Clone(r.Session)}] = s
		}
		s.derived.Add(r)
	}
	for owner, s := range c.open {
		switch {
		case s.stored == nil:
			c.problem(proof.Missing, s.derived.From, "the table of sessions has no row for its session")
		case s.stored.Until > seqs.To && seqs.To < c.upTo:
			continue
		case !c.later(s.stored.Version) && s.derived.Sum() != s.stored.Sum():
			c.problem(proof.Changed, s.derived.From, "its session's row is not what the records give")
		}
		if delete(c.open, owner); s.stored != nil && !c.starts.has(s.stored.From) {
			c.starts.flip(s.stored.From)
		}
	}
	return nil
}

// checkRest finds the rows that no record has led to.
func (c *checker) checkRest(ctx context.Context) error {
	err := c.CallsIn(ctx, record.Range{From: c.upTo, To: math.MaxUint64}, func(row *store.CallRow) error {
		if !c.later(row.Version) {
			c.problem(proof.Added, row.Seq, "the table of calls has a row here that is no call of the records")
		}
		return nil
	})
	if err != nil {
		return err
	}
	if seq, found, err := c.Split(ctx, c.calls); err != nil {
		return err
	} else if found {
		c.problem(proof.Added, seq, "the table of calls has two rows for its call")
	}
	return c.SessionStarts(ctx, func(from uint64, v store.Version) {
		if c.starts.has(from) {
			c.starts.flip(from)
		} else if !c.later(v) {
			c.problem(proof.Added, from, "the table of sessions has a row here that is no session of the records")
		}
	})
}
