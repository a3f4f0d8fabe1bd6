package history

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tooltrail/tooltrail/internal/event"
	"github.com/tooltrail/tooltrail/internal/recent"
	"github.com/tooltrail/tooltrail/sinks/clickhouse"
)

// Follow passes take the last few calls, oldest first, and from then on each call
// as it ends, until ctx does. It calls idle whenever it has caught up.
func (c Client) Follow(ctx context.Context, f Filter, last int, take func(Call) error, idle func() error) error {
	_, err := stream(ctx, c, Question{Topic: topicTail, Filter: f, Page: Page{Limit: last}}, func(call *Call) error {
		if call == nil {
			return idle()
		}
		return take(*call)
	})
	return err
}

const (
	pollEvery = 250 * time.Millisecond
	// A batch's hook can overtake the one that says the call ran, and until that
	// one comes the call looks denied.
	overtaking = 2 * time.Second
)

// A follower finds the calls that end.
type follower struct {
	*Store
	*plan
	out     *answer
	started int64
	read    map[string]uint64             // how far each log has been read
	open    *recent.Map[string, []uint64] // by session, the calls that an interrupt would end
	shown   *recent.Map[uint64, bool]
	doubted map[uint64]doubt
}

type doubt struct {
	session string
	since   time.Time
}

func (s *Store) tail(ctx context.Context, q Question, out *answer) error {
	p, err := s.plan(ctx, q.Filter)
	if err != nil {
		return err
	}
	f := &follower{
		Store: s, plan: p, out: out, started: time.Now().UnixMilli(), read: map[string]uint64{},
		open: recent.New[string, []uint64](1 << 16), shown: recent.New[uint64, bool](1 << 16), doubted: map[uint64]doubt{},
	}
	if _, err := f.advance(ctx); err != nil {
		return err
	}
	var last []ref
	if q.Page.Limit > 0 {
		_, err = s.page(ctx, p, Page{Limit: q.Page.Limit}, func(refs []ref) error { last = append(last, refs...); return nil })
	}
	if slices.Reverse(last); err == nil {
		err = s.fetch(ctx, last, func(r ref, c *Call) error { f.note(r, c); return out.row(c) })
	}
	for err == nil {
		if err = out.row(nil); err == nil {
			err = out.flush()
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollEvery):
		}
		if err == nil {
			err = f.poll(ctx)
		}
	}
	return err
}

// advance returns the condition for the records stored since it was last called.
func (f *follower) advance(ctx context.Context) (fresh string, err error) {
	var log string
	var end uint64
	var ranges []string
	const hour = 3600 * 1000 // a host's records may reach a fleet's store late
	err = f.rows(ctx, "SELECT log, max(seq) + 1 FROM events"+where(f.whose, "received >= "+instant(f.started-hour))+"GROUP BY log", []any{&log, &end}, func() error {
		if end > f.read[log] {
			ranges = append(ranges, fmt.Sprintf("log = %s AND seq >= %d AND seq < %d", lit(log), f.read[log], end))
			f.read[log] = end
		}
		return nil
	})
	if len(ranges) > 0 {
		fresh = and(or(ranges...), "received >= "+instant(f.started-hour))
	}
	f.started = time.Now().UnixMilli()
	return fresh, err
}

// note remembers a call, and reports whether it has ended.
func (f *follower) note(r ref, c *Call) bool {
	if c.Outcome != event.Unfinished {
		f.shown.Put(r.key, true, 1)
		return true
	}
	open, _ := f.open.Get(r.session)
	f.open.Put(r.session, append(open[max(0, len(open)-64):], r.key), 1)
	return false
}

func (f *follower) poll(ctx context.Context) error {
	fresh, err := f.advance(ctx)
	if err != nil {
		return err
	}
	win := &window{from: f.since, to: f.until}
	if fresh != "" {
		if err := f.touched(ctx, fresh, win); err != nil {
			return err
		}
	}
	for key, d := range f.doubted {
		win.keys, win.sessions, win.ids = append(win.keys, key), append(win.sessions, d.session), nil
	}
	win.keys = slices.DeleteFunc(win.keys, func(key uint64) bool { shown, _ := f.shown.Get(key); return shown })
	if len(win.keys) == 0 {
		return nil
	}
	refs, err := f.refs(ctx, f.plan, win, true, 0)
	if err != nil {
		return err
	}
	doubted := f.doubted
	f.doubted = map[uint64]doubt{}
	return f.fetch(ctx, refs, func(r ref, c *Call) error {
		if c.Outcome == event.Denied && c.Error == "" {
			d, known := doubted[r.key]
			if !known {
				d = doubt{r.session, time.Now()}
			}
			if time.Since(d.since) < overtaking {
				f.doubted[r.key] = d
				return nil
			}
		}
		if !f.note(r, c) {
			return nil
		}
		return f.out.row(c)
	})
}

// touched finds the calls that fresh records tell of. History that is imported is no news.
func (f *follower) touched(ctx context.Context, fresh string, win *window) error {
	fresh = and(f.whose, fresh, "route != 'transcript'")
	if _, _, err := f.gather(ctx, &win.candidates, where(fresh, clickhouse.OfCall, "kind != 'UserPromptSubmit'")); err != nil {
		return err
	}
	if f.lead != "" && len(win.keys) > 0 {
		ctx, sessions, events, err := win.conditions(ctx)
		if win.candidates = (candidates{}); err == nil {
			_, _, err = f.gather(ctx, &win.candidates, where(f.whose, sessions, events, f.lead, clickhouse.OfCall))
		}
		if err != nil {
			return err
		}
	}
	var session string
	return f.rows(ctx, "SELECT DISTINCT session FROM events"+where(fresh, "kind = 'Interrupt'"), []any{&session}, func() error {
		open, _ := f.open.Get(session)
		win.keys, win.sessions, win.ids = append(win.keys, open...), append(win.sessions, session), nil
		return nil
	})
}
