package store

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/pace"
)

// coverageCode is the place in history.Coverages, from 1, of a call's coverage. Auditing began on a host with the first record of its first log.
func (p *plan) coverageCode() fragment {
	code := func(coverage string) fragment {
		return sql(strconv.Itoa(slices.Index(history.Coverages, coverage) + 1))
	}
	return sql(`multiIf(seen_by = 'hooks', ?, seen_by = 'both', ?, seen_by = 'shell', ?,
		outcome = 'unfinished' AND time > now() - INTERVAL 10 MINUTE, ?,
		stopped, ?,
		time >= (SELECT mapFromArrays(groupArray(host), groupArray(began)) FROM
			(SELECT toString(host) AS host, min(received) AS began FROM events WHERE seq = 0 GROUP BY host))[host], ?,
		cityHash64(toString(host), uid, toString(session)) GLOBAL IN (SELECT cityHash64(toString(host), uid, session) FROM session_rows ?), ?, ?)`,
		code(history.HooksOnly), code(history.Both), code(history.Shell), code(history.Waiting), code(history.Both), code(history.Missed),
		where(p.visible, sql("our_hook")), code(history.Missed), code(history.Backfill))
}

func coverageName(code fragment) fragment { return sql("arrayElement(?, ?)", history.Coverages, code) }

// settle lets hooks that are still on their way arrive, if a transcript has only
// just told of their calls. It returns the time up to which they have had their chance.
func (p *plan) settle(ctx context.Context) (until int64, err error) {
	const grace = 2 * time.Second
	now := time.Now()
	var newest int64
	err = p.DB.row(ctx, sql("SELECT toUnixTimestamp64Milli(max(time)) FROM call_rows FINAL ?",
		where(p.whose, during(now.Add(-grace).UnixMilli(), latest), sql("seen_by = 'transcript'"))), &newest)
	if err != nil || newest == 0 {
		return latest, err
	}
	if pace.Sleep(ctx, min(grace, time.Until(time.UnixMilli(newest).Add(grace)))) && p.Refresh != nil {
		p.Refresh(ctx)
	}
	return max(newest, now.UnixMilli()) + 1, ctx.Err()
}

func (p *plan) coverage(ctx context.Context, out *answer) error {
	until, err := p.settle(ctx)
	if err != nil {
		return err
	}
	if _, err := p.findSettled(ctx); err != nil {
		return err
	}
	is := func(coverage string) fragment { return sql("code = ?", slices.Index(history.Coverages, coverage)+1) }
	query := func(s source) fragment {
		return sql(`SELECT host, user, session, sum(calls), sumIf(calls, ?), sumIf(calls, ?), sumIf(calls, missed), sumIf(calls, ?), sumIf(calls, ?), max(latest) AS last_call,
				minIf(time, missed), maxIf(time, missed) AS last_missed, groupArraySortedIf(100)((time, unseen_id), missed).2
			FROM (SELECT host, user, session, time, unseen_id, ? AS calls, ? AS latest, ? AS code, ? AS missed FROM ?) WHERE NOT ?
			GROUP BY host, user, session ORDER BY last_missed DESC, last_call DESC, session, user`,
			is(history.Both), is(history.HooksOnly), is(history.Backfill), is(history.Shell),
			s.n, s.last, p.coverageCode(), is(history.Missed), s.from, and(is(history.Waiting)))
	}
	var row history.Coverage
	return p.summed(ctx, bySession, append([]string{"user", "unseen_id"}, coverageColumns...), min(p.until, until), query, fieldsOf(&row), func() error {
		if row.Missed == 0 {
			row.FirstMissed, row.LastMissed = time.Time{}, time.Time{}
		}
		return out.row(&row)
	})
}
