package history

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"
)

// A Secret is a value that an agent wrote in a call, or was shown.
type Secret struct {
	// Fingerprint is empty if it was found without the key, as on the hook's fallback, and no
	// transcript has brought one. It then has a row for each call, and may be another row's secret.
	Fingerprint string    `json:"fingerprint"`
	Kind        string    `json:"kind"`
	Users       []string  `json:"users"`
	Hosts       []string  `json:"hosts"`
	Sessions    uint64    `json:"sessions"`
	Calls       uint64    `json:"calls"` // in which it appeared; a prompt is none
	First       time.Time `json:"first"`
	Last        time.Time `json:"last"`
	Sources     []string  `json:"sources"`     // call, file, output or prompt
	Files       []string  `json:"files"`       // up to 10 that were being read when it was shown
	SessionIDs  []string  `json:"session_ids"` // the latest, and up to 20 others
	LastCall    string    `json:"last_call"`   // empty if it was last seen outside a call
}

// LastSession returns the session in which the secret was last seen.
func (s Secret) LastSession() string {
	if len(s.SessionIDs) == 0 {
		return ""
	}
	return s.SessionIDs[0]
}

// Filter returns the value of Filter.Secret that finds the secret's calls.
func (s Secret) Filter() string { return cmp.Or(s.Fingerprint, s.Kind+":") }

// Secrets returns up to limit secrets (0 for all), the last seen first. Of the
// filter it heeds the times, User, Host, Session and Secret. The End's Notice says
// what was not searched.
func (c Client) Secrets(ctx context.Context, f Filter, limit int) ([]Secret, End, error) {
	return collect[Secret](ctx, c, Question{Topic: OfSecrets, Filter: f, Page: Page{Limit: limit}})
}

// Fingerprint asks a collector what its markers carry for a secret. It is for auditors.
func (c Client) Fingerprint(ctx context.Context, secret string) (string, error) {
	rows, _, err := collect[string](ctx, c, Question{Topic: OfFingerprint, Text: secret})
	return strings.Join(rows, ""), err
}

// Notices joins those that are not empty, so that none hides another.
func Notices(notices ...string) string {
	return strings.Join(slices.DeleteFunc(notices, func(n string) bool { return n == "" }), "; ")
}
