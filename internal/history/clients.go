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
	uses, _, err := collect[ClientUse](ctx, c, Question{Topic: OfClients, Filter: f})
	return uses, err
}
