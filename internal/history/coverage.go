package history

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"
)

// How a call's two witnesses compare.
const (
	Both      = "both"
	HooksOnly = "hooks"    // its transcript has not been imported, or is gone
	Missed    = "missed"   // by the transcript alone: hooks were off
	Backfill  = "backfill" // by the transcript alone, from before auditing began
	Shell     = "shell"    // a person's ! command, which no hook ever sees
	Waiting   = "waiting"  // asked for minutes ago and not ended, so perhaps not yet begun
)

// coverageOf returns the coverage of a call in the sessions that meet a condition.
// Auditing began on a host with the first record of its first log.
func coverageOf(sessions string) string {
	return `multiIf(seen_by != 'transcript', seen_by,
		outcome = 'unfinished' AND time > now() - INTERVAL 10 MINUTE, 'waiting',
		outcome IN ('denied', 'interrupted') AND (host, uid, session, prompt_id) IN
			(SELECT host, uid, session, prompt_id FROM events` + where(sessions, "kind = 'Interrupt'", "route != 'transcript'") + `), 'both',
		(host, uid, session) IN (SELECT host, uid, session FROM events` + where(sessions, "route != 'transcript'", "kind NOT IN ('LoggerCall', 'LoggerEcho')") + `GROUP BY host, uid, session), 'missed',
		time >= (SELECT mapFromArrays(groupArray(host), groupArray(began)) FROM
			(SELECT toString(host) AS host, min(received) AS began FROM events` + where("seq = 0") + `GROUP BY host))[host], 'missed',
		'backfill')`
}

// A Coverage counts the calls of a user's session by how their witnesses compare.
type Coverage struct {
	Host        string    `json:"host"`
	User        string    `json:"user"`
	Session     string    `json:"session"`
	Calls       uint64    `json:"calls"`
	Both        uint64    `json:"both"`
	HooksOnly   uint64    `json:"hooks_only"`
	Missed      uint64    `json:"missed"`
	Backfill    uint64    `json:"backfill"`
	Shell       uint64    `json:"shell"`
	Last        time.Time `json:"last"`         // call
	FirstMissed time.Time `json:"first_missed"` // zero if none was
	LastMissed  time.Time `json:"last_missed"`
	MissedCalls []string  `json:"missed_calls"` // the ids of the first hundred
}

// Add adds another session's counts, but not its ids.
func (c *Coverage) Add(other Coverage) {
	c.Calls += other.Calls
	c.Both += other.Both
	c.HooksOnly += other.HooksOnly
	c.Missed += other.Missed
	c.Backfill += other.Backfill
	c.Shell += other.Shell
	if other.Last.After(c.Last) {
		c.Last = other.Last
	}
	if other.LastMissed.After(c.LastMissed) {
		c.LastMissed = other.LastMissed
	}
	if other.Missed > 0 && (c.FirstMissed.IsZero() || other.FirstMissed.Before(c.FirstMissed)) {
		c.FirstMissed = other.FirstMissed
	}
}

// Coverage returns a row for each user's session: those with missed calls first,
// and then the latest. A filter with Coverage set to Missed finds the calls themselves.
func (c Client) Coverage(ctx context.Context, f Filter) ([]Coverage, End, error) {
	return collect[Coverage](ctx, c, Question{Topic: topicCoverage, Filter: f})
}

// ByUser adds up the sessions of each user on each host, in their order.
func ByUser(sessions []Coverage) (users []Coverage) {
	index := map[[2]string]int{}
	for _, session := range sessions {
		key := [2]string{session.Host, session.User}
		if _, ok := index[key]; !ok {
			index[key], users = len(users), append(users, Coverage{Host: session.Host, User: session.User})
		}
		users[index[key]].Add(session)
	}
	return users
}

// settle lets hooks that are still on their way arrive, if a transcript has only
// just told of their calls. It returns the time up to which they have had their chance.
func (s *Store) settle(ctx context.Context, p *plan) (until int64, err error) {
	const grace = 2 * time.Second
	now := time.Now()
	var newest int64
	err = s.row(ctx, "SELECT toUnixTimestamp64Milli(max(time)) FROM events"+
		where(p.whose, during(now.Add(-grace).UnixMilli(), latest), "route = 'transcript' AND NOT repeated"), &newest)
	if err != nil || newest == 0 {
		return latest, err
	}
	select {
	case <-time.After(min(grace, time.Until(time.UnixMilli(newest).Add(grace)))):
	case <-ctx.Done():
	}
	if s.Refresh != nil {
		s.Refresh(ctx)
	}
	return max(newest, now.UnixMilli()) + 1, ctx.Err()
}

func (s *Store) coverage(ctx context.Context, q Question, out *answer) error {
	p, err := s.plan(ctx, q.Filter)
	if err != nil {
		return err
	}
	until, err := s.settle(ctx, p)
	if err != nil {
		return err
	}
	p.until, p.coverage = min(p.until, until), true
	sessions := map[[3]string]*Coverage{}
	var row Coverage
	var ids []string
	err = s.scan(ctx, p, query{`SELECT host, user, session, count(), countIf(coverage = 'both'), countIf(coverage = 'hooks'),
				countIf(coverage = 'missed' AS missed), countIf(coverage = 'backfill'), countIf(coverage = 'shell'), max(time),
				minIf(time, missed), maxIf(time, missed), groupArraySortedIf(100)((time, tool_use_id), missed).2`,
		"AND coverage != 'waiting' GROUP BY host, user, session"},
		[]any{&row.Host, &row.User, &row.Session, &row.Calls, &row.Both, &row.HooksOnly, &row.Missed, &row.Backfill, &row.Shell,
			&row.Last, &row.FirstMissed, &row.LastMissed, &ids},
		func() error {
			key := [3]string{row.Host, row.User, row.Session}
			if sessions[key] == nil {
				sessions[key] = &Coverage{Host: row.Host, User: row.User, Session: row.Session}
			}
			c := sessions[key]
			if row.Missed == 0 {
				row.LastMissed = time.Time{}
			}
			c.Add(row)
			c.MissedCalls = slices.Concat(ids, c.MissedCalls) // windows come latest first
			c.MissedCalls = c.MissedCalls[:min(len(c.MissedCalls), 100)]
			return nil
		})
	if err != nil {
		return err
	}
	for _, c := range slices.SortedFunc(maps.Values(sessions), func(a, b *Coverage) int {
		return cmp.Or(b.LastMissed.Compare(a.LastMissed), b.Last.Compare(a.Last), cmp.Compare(a.Session, b.Session), cmp.Compare(a.User, b.User))
	}) {
		if err := out.row(c); err != nil {
			return err
		}
	}
	return nil
}
