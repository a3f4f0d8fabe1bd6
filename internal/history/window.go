package history

import (
	"context"
	"fmt"
	"slices"
	"time"

	ch "github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/ext"
	"github.com/ClickHouse/clickhouse-go/v2/lib/column"
	"golang.org/x/sync/semaphore"

	"github.com/tooltrail/tooltrail/sinks/clickhouse"
)

// callKey stands for the call of an event. It only picks candidates: calls are
// grouped by their real keys.
const callKey = "cityHash64(uid, cityHash64(session), tool_use_id, if(tool_use_id = '', seq, 0))"

// mostEvents lead to the candidates of one window. Tests lower it.
var mostEvents uint64 = 300_000

// Past this many ids, their index no longer tells granules apart.
const fewIDs = 400

// Candidates are calls that may be wanted.
type candidates struct {
	events   uint64 // how many led to them
	sessions []string
	keys     []uint64
	ids      []string // all of them, unless there are more than fewIDs
}

// A window holds, among its candidates, every wanted call from one time up to another.
type window struct {
	from, to int64
	candidates
}

// gather adds the calls of the events that a query selects, and returns their times' range.
func (s *Store) gather(ctx context.Context, c *candidates, from string) (first, last int64, err error) {
	var found candidates
	err = s.row(ctx, fmt.Sprintf(`SELECT count(), groupUniqArray(session), groupUniqArray(%s), groupUniqArray(%d)(tool_use_id),
		toUnixTimestamp64Milli(min(time)), toUnixTimestamp64Milli(max(time))
		FROM (SELECT time, uid, session, tool_use_id, seq FROM events %s)`, callKey, fewIDs+1, from),
		&found.events, &found.sessions, &found.keys, &found.ids, &first, &last)
	c.events += found.events
	c.sessions, c.keys, c.ids = append(c.sessions, found.sessions...), append(c.keys, found.keys...), append(c.ids, found.ids...)
	return first, last, err
}

// A walk cuts a plan's time into windows, from its end or from its start.
type walk struct {
	*Store
	*plan
	forward  bool
	from, to int64  // what is left
	span     int64  // how far the next look reaches
	size     uint64 // how many events the next window takes
}

// walk starts with windows sized for some number of calls, or for all if that is 0.
func (s *Store) walk(ctx context.Context, p *plan, forward bool, calls int) (*walk, error) {
	w := &walk{Store: s, plan: p, forward: forward, from: p.since, to: p.until, span: (12 * time.Hour).Milliseconds(), size: mostEvents}
	if calls > 0 {
		w.size = min(4*uint64(calls)+16, mostEvents)
	}
	if p.few {
		w.span = latest - earliest
	} else if forward && w.from == earliest {
		// A call starts with its first event, so none starts before this.
		return w, s.row(ctx, "SELECT toUnixTimestamp64Milli(min(time)) FROM events"+where(p.whose), &w.from)
	}
	return w, nil
}

// look returns the stretch of time to search next.
func (w *walk) look() (a, b int64) {
	const year = 365 * 24 * 3600 * 1000
	now := time.Now().UnixMilli()
	switch {
	case w.span > year, w.forward && w.from+w.span > now:
		return w.from, w.to
	case w.forward:
		return w.from, min(w.to, w.from+w.span)
	}
	return max(w.from, min(w.to, now)-w.span), w.to
}

// next returns the next window that has candidates, or nil at the end.
func (w *walk) next(ctx context.Context) (*window, error) {
	for w.from < w.to {
		win, err := w.cut(ctx)
		if err == nil && w.lead != "" && win.to < latest {
			err = w.addLate(ctx, win)
		}
		if err != nil || len(win.keys) > 0 {
			return win, err
		}
	}
	return nil, nil
}

func (w *walk) cut(ctx context.Context) (*window, error) {
	win, order := &window{from: w.from, to: w.to}, "DESC"
	if w.forward {
		order = "ASC"
	}
	for w.from < w.to && win.events <= w.size*3/4 {
		a, b := w.look()
		room, before := w.size-win.events, win.events
		first, last, err := w.gather(ctx, &win.candidates, where(w.whose, during(a, b), w.lead, clickhouse.OfCall)+
			fmt.Sprintf("ORDER BY time %s LIMIT %d WITH TIES", order, room))
		if err != nil {
			return nil, err
		}
		switch found := win.events - before; {
		case found < room:
			w.span = min(latest-earliest, w.span*int64(min(32, w.size/(found+1)+1)))
		case w.forward:
			b, w.span = last+1, last+1-a
		default:
			a, w.span = first, max(1, min(b, time.Now().UnixMilli())-first)
		}
		if w.forward {
			w.from, win.to = b, b
		} else {
			w.to, win.from = a, a
		}
	}
	if grown := min(4*w.size, mostEvents); grown > w.size {
		w.size, w.span = grown, min(latest-earliest, 4*w.span)
	}
	return win, nil
}

// addLate adds the calls that start in a window and meet the lead only after it.
func (w *walk) addLate(ctx context.Context, win *window) error {
	inWindow := and(w.whose, during(win.from, win.to))
	var late candidates
	_, _, err := w.gather(ctx, &late, where(w.whose, during(win.to, latest), "session IN (SELECT session FROM events"+where(inWindow)+")", w.lead, clickhouse.OfCall)+
		fmt.Sprintf("LIMIT %d", mostEvents))
	if err != nil || late.events == 0 {
		return err
	}
	ctx, sessions, events, err := late.conditions(ctx)
	if err != nil {
		return err
	}
	if late.events == mostEvents { // too many to list: leave them in the server
		sessions, events = "", callKey+" IN (SELECT "+callKey+" FROM events"+where(w.whose, during(win.to, latest), w.lead)+")"
	}
	_, _, err = w.gather(ctx, &win.candidates, where(inWindow, sessions, events, clickhouse.OfCall))
	return err
}

// conditions returns what holds for the candidates' sessions and what for their
// events, in a query that runs with the returned context.
func (c *candidates) conditions(ctx context.Context) (_ context.Context, sessions, events string, err error) {
	slices.Sort(c.sessions)
	c.sessions = slices.Compact(c.sessions)
	sessionTable, err := tableOf("wanted_sessions", "String", c.sessions)
	if err != nil {
		return nil, "", "", err
	}
	keyTable, err := tableOf("wanted_keys", "UInt64", c.keys)
	if err != nil {
		return nil, "", "", err
	}
	if events = callKey + " IN wanted_keys"; len(c.ids) <= fewIDs {
		events = and(oneOf("tool_use_id", c.ids), events)
	}
	return ch.Context(ctx, ch.WithExternalTable(sessionTable, keyTable)), "session IN wanted_sessions", events, nil
}

// tableOf returns a list that travels beside a query, since it may be too long to stand in it.
func tableOf[T any](name, kind string, values []T) (*ext.Table, error) {
	t, err := ext.NewTable(name, ext.Column("value", column.Type(kind)))
	if err == nil {
		_, err = t.Block().Columns[0].Append(values)
	}
	return t, err
}

// A query reads calls: its text is head, then FROM and WHERE, then tail.
type query struct{ head, tail string }

// over returns the query's text for a window's wanted calls, and the context to run it with.
func (q query) over(ctx context.Context, p *plan, win *window) (context.Context, string, error) {
	ctx, sessions, events, err := win.conditions(ctx)
	sessions = and(p.visible, sessions)
	wanted, coverage := where(during(win.from, win.to), p.rest), ""
	if p.coverage {
		coverage = coverageOf(sessions)
	}
	calls := clickhouse.Narrowing{Sessions: sessions, Events: and(sessions, events)}.Calls("time", q.head, coverage, wanted, q.tail)
	if p.coverage {
		calls = "SELECT *, " + coverage + " AS coverage FROM (" + calls + ")"
	}
	return ctx, q.head + " FROM (" + calls + ")" + wanted + q.tail, err
}

// joining counts the calls that the store is asked to hold in memory at once: a
// full window's, however many questions there are. Small ones go side by side.
var joining = semaphore.NewWeighted(joinedCalls)

const joinedCalls = 120_000

// join runs a query on a window's wanted calls, as rows does. took must not wait for the asker.
func (s *Store) join(ctx context.Context, p *plan, win *window, q query, into []any, took func() error) error {
	ctx, text, err := q.over(ctx, p, win)
	if err != nil {
		return err
	}
	calls := min(int64(len(win.keys)), joinedCalls)
	if err := joining.Acquire(ctx, calls); err != nil {
		return err
	}
	defer joining.Release(calls)
	return s.rows(ctx, text, into, took)
}

// scan runs a query on each window, the latest first, as rows does.
func (s *Store) scan(ctx context.Context, p *plan, q query, into []any, took func() error) error {
	w, err := s.walk(ctx, p, false, 0)
	for err == nil {
		var win *window
		if win, err = w.next(ctx); win == nil || err != nil {
			break
		}
		err = s.join(ctx, p, win, q, into, took)
	}
	return err
}
