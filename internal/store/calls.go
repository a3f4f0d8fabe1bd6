package store

import (
	"context"
	"fmt"
	"slices"

	"github.com/tooltrail/tooltrail/internal/call"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/refusal"

	"golang.org/x/sync/errgroup"
)

// A ref says where a call's row is. It never leaves the store's side, because
// record numbers would tell a user how busy the others are.
type ref struct {
	time int64
	place
	bytes uint64
}

type place struct {
	log string
	seq uint64
}

// A cursor is a place in a list: past skip rows of one time.
type cursor struct {
	time int64
	skip int
}

func parseCursor(text string) (c cursor, err error) {
	if text != "" {
		if _, err := fmt.Sscanf(text, "%d.%d", &c.time, &c.skip); err != nil || c.skip < 1 || c.skip > 1<<30 || c.time < earliest || c.time >= latest {
			return c, refusal.Invalid.Errorf("the cursor is not one that an earlier answer gave")
		}
	}
	return c, nil
}

func (c cursor) String() string { return fmt.Sprintf("%d.%d", c.time, c.skip) }

// mostRefs are listed by one query. Tests lower it.
var mostRefs = 100_000

// refs returns the first wanted calls of a stretch of time that come after another, if that is given.
func (p *plan) refs(ctx context.Context, a, b int64, forward bool, after *ref, limit int, more ...fragment) (refs []ref, err error) {
	order, past := "ORDER BY time DESC, log DESC, seq DESC", "<"
	if forward {
		order, past = "ORDER BY time, log, seq", ">"
	}
	if after != nil {
		more = append(more, sql("time != ? OR (log, seq) "+past+" (?, ?)", instant(after.time), after.log, after.seq))
	}
	var r ref
	err = p.DB.rows(ctx, sql("SELECT toUnixTimestamp64Milli(time), log, seq, input_bytes FROM ? "+order+" LIMIT ?", p.from(a, b, each(more, func(f fragment) fragment { return and(f) })...), limit),
		[]any{&r.time, &r.log, &r.seq, &r.bytes}, func() error { refs = append(refs, r); return nil })
	return refs, err
}

// page passes take the refs of one page, some at a time, and returns the cursor of the next if there is one.
func (p *plan) page(ctx context.Context, page history.Page, take func([]ref) error) (next string, err error) {
	at, err := parseCursor(page.Cursor)
	if err != nil {
		return "", err
	}
	w, skip, left := p.walk(page.OldestFirst), at.skip, page.Limit
	switch {
	case skip > 0 && w.forward:
		w.from = max(w.from, at.time)
	case skip > 0:
		w.to = min(w.to, at.time+1)
	case w.forward && !p.few:
		if err := p.DB.row(ctx, sql("SELECT toUnixTimestamp64Milli(min(time)) FROM call_rows ?", where(p.listed, p.whose, during(w.from, w.to))), &w.from); err != nil {
			return "", err
		}
		w.from = max(w.from, p.since)
	}
	for after := (*ref)(nil); w.from < w.to; {
		a, b := w.look()
		limit := mostRefs
		if page.Limit > 0 {
			limit = min(limit, skip+left+1)
		}
		refs, err := p.refs(ctx, a, b, w.forward, after, limit)
		if err != nil {
			return "", err
		}
		if after = nil; len(refs) < limit {
			w.pass(a, b, int64(min(24, 2*limit/(len(refs)+1))))
		} else if after = new(refs[len(refs)-1]); w.forward {
			w.from, w.span = after.time, 2*(after.time-a+1)
		} else {
			w.to, w.span = after.time+1, 2*(refs[0].time-after.time+1)
		}
		for ; skip > 0 && len(refs) > 0 && refs[0].time == at.time; skip-- {
			refs = refs[1:]
		}
		more := page.Limit > 0 && len(refs) > left
		if more {
			refs = refs[:left]
		}
		for _, r := range refs {
			if r.time != at.time {
				at, skip = cursor{time: r.time}, 0
			}
			at.skip++
		}
		left -= len(refs)
		if err := take(refs); err != nil || more {
			return at.String(), err
		}
	}
	return "", nil
}

func (p *plan) calls(ctx context.Context, out *answer) (err error) {
	out.Next, err = p.page(ctx, out.Page, func(refs []ref) error {
		return p.fetch(ctx, refs, func(c *CallRow) error { return out.row(&c.Call) })
	})
	return err
}

var shownColumns = callColumns.only(append(jsonNames[call.Call](), "log", "seq", "seqs", "parent_call", "certainty", "described")...)

// fetch reads whole calls in the order of their refs. No query waits for take.
func (p *plan) fetch(ctx context.Context, refs []ref, take func(*CallRow) error) error {
	return p.fetchSome(ctx, refs, func(rows []CallRow) (err error) {
		for i := 0; i < len(rows) && err == nil; i++ {
			err = take(&rows[i])
		}
		return err
	})
}

// fetchSome is fetch for a bounded number of bytes at a time. The next are read meanwhile, whether or not take gets on.
func (p *plan) fetchSome(ctx context.Context, refs []ref, take func([]CallRow) error) error {
	var group errgroup.Group
	ctx, cancel := context.WithCancel(ctx)
	defer func() { cancel(); _ = group.Wait() }()
	read := make(chan []CallRow)
	group.Go(func() error {
		defer close(read)
		var buffers [2][]CallRow
		for turn := 0; len(refs) > 0; turn = 1 - turn {
			n := 0
			for size := uint64(0); n < len(refs) && size < p.DB.window; n++ {
				size += min(refs[n].bytes, mostInput) + 2*rowOverhead
			}
			buffers[turn] = append(buffers[turn][:0], make([]CallRow, n)...)
			if err := p.readRows(ctx, refs[:n], buffers[turn]); err != nil {
				return err
			}
			select {
			case read <- slices.DeleteFunc(buffers[turn], func(row CallRow) bool { return row.Log == "" }): // it has just expired
				refs = refs[n:]
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
	for rows := range read {
		if err := take(rows); err != nil {
			return err
		}
	}
	return group.Wait()
}

// readRows reads the call of each ref into the row at the same index.
func (p *plan) readRows(ctx context.Context, refs []ref, rows []CallRow) error {
	index := make(map[place]int, len(refs))
	for i, r := range refs {
		index[r.place] = i
	}
	return unpack(ctx, p.DB, shownColumns, sql("call_rows FINAL ? ?", clause("PREWHERE", atRefs(refs)), where(p.listed, p.visible)), func(row *CallRow, _ int) error {
		row.Input = object(row.Input)
		rows[index[place{row.Log, row.Seq}]] = *row
		return nil
	})
}

// mostInput is the most that limits.input lets a record keep.
const mostInput = 8 << 20
