package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/sinks/clickhouse"
)

// A Secret is a value that was redacted, and so was seen by an agent.
type Secret struct {
	// Fingerprint is empty for markers that were made without the key, such as on
	// the hook's second route. Those of one kind share a row.
	Fingerprint string    `json:"fingerprint"`
	Kind        string    `json:"kind"`
	Users       []string  `json:"users"`
	Hosts       []string  `json:"hosts"`
	Sessions    uint64    `json:"sessions"`
	Calls       uint64    `json:"calls"` // in which it appeared; a prompt is none
	First       time.Time `json:"first"`
	Last        time.Time `json:"last"`
}

// Filter returns the value of Filter.Secret that finds the secret's calls.
func (s Secret) Filter() string { return cmp.Or(s.Fingerprint, s.Kind+":") }

// Secrets returns up to limit secrets (0 for all), the last seen first. Of the
// filter it heeds the times, User, Host, Session and Secret.
func (c Client) Secrets(ctx context.Context, f Filter, limit int) ([]Secret, End, error) {
	return collect[Secret](ctx, c, Question{Topic: topicSecrets, Filter: f, Page: Page{Limit: limit}})
}

func (s *Store) secrets(ctx context.Context, q Question, out *answer) error {
	p, err := s.plan(ctx, q.Filter)
	if err != nil {
		return err
	}
	var row Secret
	_, into := columnsOf(&row)
	return s.rows(ctx, `WITH splitByChar(':', marker) AS parts
		SELECT parts[2] AS fingerprint, argMin(parts[1], time),
			arraySort(groupUniqArray(if(user = '', toString(uid), user))), arraySort(groupUniqArray(host)),
			uniqExact(cityHash64(uid, session)), uniqExactIf(`+callKey+`, `+clickhouse.OfCall+` AND kind != 'UserPromptSubmit'), min(time), max(time)
		FROM (SELECT *, arrayJoin(secrets) AS marker FROM events`+where("notEmpty(secrets)", p.whose, during(p.since, p.until))+`)`+
		where(holdsSecret("[marker]", q.Filter.Secret))+
		"GROUP BY fingerprint, if(fingerprint = '', parts[1], '') ORDER BY max(time) DESC, fingerprint"+limitOf(q.Page),
		into, out.upTo(q.Page.Limit, func() any { return row }))
}

// limitOf asks for a row more than the page takes, to tell whether the list is cut.
func limitOf(page Page) string {
	if page.Limit == 0 {
		return ""
	}
	return fmt.Sprintf(" LIMIT %d", page.Limit+1)
}

// Fingerprint asks a collector what its markers carry for a secret. It is for auditors.
func (c Client) Fingerprint(ctx context.Context, secret string) (string, error) {
	rows, _, err := collect[string](ctx, c, Question{Topic: topicFingerprint, Text: secret})
	return strings.Join(rows, ""), err
}

func (s *Store) fingerprint(_ context.Context, q Question, out *answer) error {
	if s.Fingerprint == nil {
		return badRequest(errors.New("only a collector has the key that fingerprints are made with"))
	}
	return out.row(s.Fingerprint(q.Text))
}
