package ingest

import (
	"context"
	"errors"
	"time"

	"github.com/tooltrail/tooltrail/internal/capture/spool"
	"github.com/tooltrail/tooltrail/internal/host/identity"
	"github.com/tooltrail/tooltrail/internal/record"

	"github.com/tooltrail/tooltrail/internal/pace"
)

const spoolInterval = 200 * time.Millisecond

// FollowSpool drains the spool until ctx ends.
func (c *Ingest) FollowSpool(ctx context.Context) {
	for failing := false; ctx.Err() == nil; {
		more, err := c.spoolRound(ctx)
		if err != nil && !failing {
			c.Log.Warn("cannot drain the spool", "error", err)
		}
		if failing = err != nil; !more {
			pace.Sleep(ctx, spoolInterval)
		}
	}
}

// spoolRound gives each user's spool one turn, and reports whether there may be more.
func (c *Ingest) spoolRound(ctx context.Context) (more bool, err error) {
	c.spooling.Lock()
	defer c.spooling.Unlock()
	b := batch{Ingest: c}
	return c.drain.Round(func(found spool.Batch) error {
		for _, e := range found.Envelopes {
			if err := b.addEnvelope(ctx, e, identity.Owner(found.UID), record.RouteSpool); err != nil {
				return err
			}
		}
		for _, gap := range []record.GapNote{
			{Cause: record.GapSpoolFull, Count: found.Dropped, Detail: "a user's spool was at limits.spool, so only the journal can have these events"},
			{Cause: record.GapSpoolJunk, Count: found.Junk, Detail: "a user's spool held things that are no events"},
		} {
			if gap.UID = &found.UID; gap.Count > 0 {
				b.entries, b.route = append(b.entries, c.Logbook.GapEntry(gap, record.ID{})), record.RouteSpool
			}
		}
		return b.commit()
	})
}

// DrainSpool takes in what waits there, unless it grows as fast as it is read.
func (c *Ingest) DrainSpool(ctx context.Context) (err error) {
	for more, end := true, time.Now().Add(time.Minute); more && err == nil; more, err = c.spoolRound(ctx) {
		if time.Now().After(end) {
			return errors.New("the spool has a backlog; try again when it is drained")
		}
	}
	return err
}
