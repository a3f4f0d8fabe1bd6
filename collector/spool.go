package collector

import (
	"context"
	"time"

	"github.com/tooltrail/tooltrail/internal/event"
	"github.com/tooltrail/tooltrail/internal/identity"
	"github.com/tooltrail/tooltrail/internal/spool"
)

const spoolInterval = 200 * time.Millisecond

func (c *Collector) followSpool(ctx context.Context) {
	for failing := false; ctx.Err() == nil; {
		more, err := c.spoolRound(ctx)
		if err != nil && !failing {
			c.Log.Warn("cannot drain the spool", "error", err)
		}
		if failing = err != nil; !more {
			pause(ctx, spoolInterval)
		}
	}
}

// spoolRound gives each user's spool one turn, and reports whether there may be more.
func (c *Collector) spoolRound(ctx context.Context) (more bool, err error) {
	c.spooling.Lock()
	defer c.spooling.Unlock()
	b := batch{Collector: c}
	return c.drain.Round(func(found spool.Batch) error {
		for _, e := range found.Envelopes {
			if err := b.addEnvelope(ctx, e, identity.Owner(found.UID), event.RouteSpool); err != nil {
				return err
			}
		}
		for _, gap := range []event.GapNote{
			{Cause: event.GapSpoolFull, Count: found.Dropped, Detail: "a user's spool was at limits.spool, so only the journal can have these events"},
			{Cause: event.GapSpoolJunk, Count: found.Junk, Detail: "a user's spool held things that are no events"},
		} {
			if gap.UID = &found.UID; gap.Count > 0 {
				b.entries, b.route = append(b.entries, c.gapEntry(gap, event.ID{})), event.RouteSpool
			}
		}
		return b.commit()
	})
}
