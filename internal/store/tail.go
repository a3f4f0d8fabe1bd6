package store

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/call"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/pace"
	"github.com/tooltrail/tooltrail/internal/recent"
)

const pollEvery = 250 * time.Millisecond

// A follower finds the calls that end.
type follower struct {
	*plan
	out     *answer
	read    map[string]uint64 // the highest version seen of each log
	shown   *recent.Map[place, bool]
	waiting map[place]pending // for a better witness
}

type pending struct {
	ref
	certainty call.Certainty
	due       time.Time
}

func (p *plan) tail(ctx context.Context, out *answer) (err error) {
	f := &follower{plan: p, out: out, read: map[string]uint64{}, shown: recent.New[place, bool](1 << 16), waiting: map[place]pending{}}
	if _, err := f.advance(ctx); err != nil {
		return err
	}
	var last []ref
	if out.Page.Limit > 0 {
		_, err = p.page(ctx, history.Page{Limit: out.Page.Limit}, func(refs []ref) error { last = append(last, refs...); return nil })
	}
	if slices.Reverse(last); err == nil {
		err = p.fetch(ctx, last, f.show)
	}
	for err == nil {
		pause := func() { pace.Sleep(ctx, pollEvery) }
		if err = out.row(nil); err == nil && p.Idle != nil {
			err = p.Idle(ctx, pause)
		} else if err == nil {
			pause()
		}
		if err == nil {
			err = f.poll(ctx)
		}
	}
	return err
}

func (f *follower) show(c *CallRow) error {
	at := place{strings.Clone(c.Log), c.Seq}
	if delete(f.waiting, at); c.Certainty != call.Open {
		f.shown.Put(at, true, 1)
	}
	return f.out.row(&c.Call)
}

// advance returns the condition for the rows written since it was last called, but for those that are only made again.
func (f *follower) advance(ctx context.Context) (fresh fragment, err error) {
	var log string
	var version uint64
	var ranges []fragment
	err = f.DB.rows(ctx, sql("SELECT log, max(version) FROM session_rows ? GROUP BY log", where(f.visible)), []any{&log, &version}, func() error {
		if version > f.read[log] {
			ranges = append(ranges, sql("log = ? AND version > ? AND version <= ?", log, f.read[log], version))
			f.read[log] = version
		}
		return nil
	})
	if len(ranges) > 0 {
		fresh = and(or(ranges...), sql("version % ? = 0", uint64(VersionAt(1))))
	}
	return fresh, err
}

func (f *follower) poll(ctx context.Context) error {
	fresh, err := f.advance(ctx)
	var refs []ref
	if err == nil && !fresh.empty() {
		// History that is imported is no news, and nor is a transcript's word on a call that hooks have ended.
		var r ref
		err = f.DB.rows(ctx, sql("SELECT toUnixTimestamp64Milli(time), log, seq, input_bytes FROM ? ORDER BY time, log, seq",
			f.from(f.since, f.until, fresh, sql("certainty > 0 AND (seen_by = 'hooks' OR seen_by = 'both' AND time > now() - 60)"))), []any{&r.time, &r.log, &r.seq, &r.bytes}, func() error {
			if shown, _ := f.shown.Get(r.place); !shown {
				refs = append(refs, r)
			}
			return nil
		})
	}
	now := time.Now()
	for _, w := range f.waiting {
		if !w.due.After(now) && !slices.ContainsFunc(refs, func(r ref) bool { return r.place == w.place }) {
			refs = append(refs, w.ref)
		}
	}
	if err != nil {
		return err
	}
	return f.fetch(ctx, refs, func(c *CallRow) error {
		at := place{strings.Clone(c.Log), c.Seq}
		w, known := f.waiting[at]
		if !known || w.certainty != c.Certainty {
			w = pending{ref{place: at, bytes: uint64(len(c.Input))}, c.Certainty, now.Add(c.Certainty.Wait())}
		}
		if w.due.After(now) {
			f.waiting[at] = w
			return nil
		}
		return f.show(c)
	})
}
