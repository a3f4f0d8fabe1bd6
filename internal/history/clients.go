package history

import (
	"context"
	"time"
)

// A ClientUse says when a user's imported transcripts show one version of Claude Code.
type ClientUse struct {
	User    string    `json:"user"`
	Version string    `json:"version"`
	First   time.Time `json:"first"`
	Last    time.Time `json:"last"`
}

// Clients returns each user's eight latest versions. Of the filter it heeds the times, User and Host.
func (c Client) Clients(ctx context.Context, f Filter) ([]ClientUse, error) {
	uses, _, err := collect[ClientUse](ctx, c, Question{Topic: topicClients, Filter: f})
	return uses, err
}

func (s *Store) clients(ctx context.Context, q Question, out *answer) error {
	p, err := s.plan(ctx, q.Filter)
	if err != nil {
		return err
	}
	var row ClientUse
	return s.rows(ctx, "SELECT max(user), JSONExtractString(detail, 'client_version') AS version, min(time), max(time) AS last FROM events"+
		where(p.whose, during(p.since, p.until), "kind = 'TranscriptPrompt'", "version != ''")+"GROUP BY uid, version ORDER BY last DESC LIMIT 8 BY uid",
		[]any{&row.User, &row.Version, &row.First, &row.Last}, func() error { return out.row(row) })
}
