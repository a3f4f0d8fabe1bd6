package history

import (
	"context"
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
	return collect[Coverage](ctx, c, Question{Topic: OfCoverage, Filter: f})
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
