package history

import (
	"cmp"
	"context"
	"strings"
	"time"
)

// A Secret is a value that was redacted, and so was seen by an agent.
type Secret struct {
	// Fingerprint is empty for markers that were made without the key, such as on
	// the hook's fallback. Those of one kind share a row.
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
	return collect[Secret](ctx, c, Question{Topic: OfSecrets, Filter: f, Page: Page{Limit: limit}})
}

// Fingerprint asks a collector what its markers carry for a secret. It is for auditors.
func (c Client) Fingerprint(ctx context.Context, secret string) (string, error) {
	rows, _, err := collect[string](ctx, c, Question{Topic: OfFingerprint, Text: secret})
	return strings.Join(rows, ""), err
}
