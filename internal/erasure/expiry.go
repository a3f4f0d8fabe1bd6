package erasure

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/proof"
)

// A clock is the wall clock, less the jumps that it is too soon to believe.
type clock struct {
	Seen    time.Time `json:"seen"`
	Doubted int64     `json:"doubted_ms,omitzero"`
	Jumped  time.Time `json:"jumped,omitzero"`
}

// limit returns the time of receipt before which a record is older than keep. Once
// that long has passed since a jump, all from before it is old on any clock.
func (c clock) limit(keep config.Duration) time.Time {
	limit := c.Seen.Round(0).Add(-time.Duration(keep))
	if limit.After(c.Jumped) {
		return limit.UTC()
	}
	return time.UnixMilli(limit.UnixMilli() - c.Doubted).UTC()
}

// advance takes a new reading. A step beyond what the collector saw pass is a
// jump or a long stop, which cannot be told apart. Doubting either only keeps
// records longer.
func (c clock) advance(now time.Time, r config.Retention) clock {
	step := now.Round(0).Sub(c.Seen.Round(0))
	if c.Seen != c.Seen.Round(0) { // it was read in this run, so it has a monotonic part
		step -= now.Sub(c.Seen)
	}
	switch {
	case c.Seen.IsZero():
	case step > shortest(r)/4:
		c.Doubted, c.Jumped = c.Doubted+step.Milliseconds(), now.Round(0)
	case step < 0:
		c.Doubted = max(0, c.Doubted+step.Milliseconds())
	}
	if now.Sub(c.Jumped) > time.Duration(max(r.Content, r.Facts)) {
		c.Doubted = 0
	}
	c.Seen = now
	return c
}

func shortest(r config.Retention) time.Duration { return time.Duration(cmp.Or(r.Content, r.Facts)) }

// Interval returns how often to call Expire, or 0 if nothing expires. Each round
// rewrites parts and adds records that stay, so it is daily for real periods.
func Interval(r config.Retention) time.Duration {
	if shortest(r) == 0 {
		return 0
	}
	return min(max(shortest(r)/10, time.Second), 24*time.Hour)
}

// Expire removes what has outlived the retention settings.
func (r *Remover) Expire(ctx context.Context, retention config.Retention, now time.Time) error {
	if err := r.Book.change(func(p *pages) { p.Clock = p.Clock.advance(now, retention) }); err != nil {
		return err
	}
	for _, setting := range []struct {
		name   string
		keep   config.Duration
		delete bool
	}{{"retention.facts", retention.Facts, true}, {"retention.content", retention.Content, false}} {
		if setting.keep == 0 {
			continue
		}
		j := &job{Name: newName(), Before: r.Book.read().Clock.limit(setting.keep), Delete: setting.delete}
		j.Order = proof.Order{Reason: fmt.Sprintf("%s is %v", setting.name, setting.keep), Of: "records received before " + j.Before.Format(time.RFC3339)}
		db, err := r.plan(ctx, j)
		if err != nil {
			return err
		}
		due, _, err := db.Span(ctx, j.doomed(j.Logs...))
		if err == nil && due > 0 {
			if err = r.begin(ctx, db, j); err == nil {
				_, err = r.Finish(ctx)
			}
		}
		if err != nil {
			return fmt.Errorf("%s: %w", setting.name, err)
		}
	}
	return nil
}
