package history

import (
	"context"
	"time"
)

// A Session is one user's session, whole, whatever filter found it. Its JSON
// names are columns of the sessions view.
type Session struct {
	Session    string    `json:"session"`
	Host       string    `json:"host"`
	UID        uint32    `json:"uid"`
	User       string    `json:"user"`
	LoginUser  string    `json:"login_user"`
	Started    time.Time `json:"started"`
	Last       time.Time `json:"last"`
	Ended      bool      `json:"ended"`
	Cwd        string    `json:"cwd"`
	Modes      []string  `json:"modes"`
	Prompts    uint64    `json:"prompts"`
	Subagents  uint64    `json:"subagents"`
	Hooked     bool      `json:"hooked"` // false if only its transcript tells of it
	Calls      uint64    `json:"calls"`
	Failed     uint64    `json:"failed"`
	Denied     uint64    `json:"denied"`
	Unfinished uint64    `json:"unfinished"`
	Flagged    uint64    `json:"flagged"`
}

// Sessions returns up to limit sessions (0 for all) with a call that the filter
// picks, the latest first. A filter of times, users, hosts and sessions alone also
// picks sessions that made no call.
func (c Client) Sessions(ctx context.Context, f Filter, limit int) ([]Session, End, error) {
	return collect[Session](ctx, c, Question{Topic: OfSessions, Filter: f, Page: Page{Limit: limit}})
}
