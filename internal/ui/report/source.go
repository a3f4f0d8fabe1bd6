// Package report sums up a stretch of history, for the console's overview and for
// a document that is handed to other people.
package report

import (
	"context"

	"github.com/tooltrail/tooltrail/internal/analysis/rules"
	"github.com/tooltrail/tooltrail/internal/api"
	"github.com/tooltrail/tooltrail/internal/history"
)

// A Source answers with one reader's rights.
type Source struct {
	history.Client
	Collector *api.Client // nil for a fleet's ClickHouse server
	Rules     *rules.Set  // explains findings; may be nil
}

// Status returns the collector's status, or nil for a fleet.
func (s Source) Status(ctx context.Context) (*api.Status, error) {
	if s.Collector == nil {
		return nil, nil
	}
	var status api.Status
	if err := s.Collector.Get(ctx, "/v1/status", nil, &status); err != nil {
		return nil, err
	}
	return &status, nil
}

// Secrets are those to rotate.
type Secrets struct {
	List[history.Secret] `json:",inline"`
	Notice               string `json:"notice,omitzero"` // what was not searched
}

// Keyless counts those without a fingerprint, of which several may be one.
func (s Secrets) Keyless() (n int) {
	for _, row := range s.Rows {
		if row.Fingerprint == "" {
			n++
		}
	}
	return n
}

// ToRotate returns the latest secrets.
func (s Source) ToRotate(ctx context.Context, f history.Filter, limit int) (Secrets, error) {
	rows, end, err := s.Secrets(ctx, f, limit)
	return Secrets{List[history.Secret]{rows, end.Next != ""}, end.Notice}, err
}

// Rule returns a rule as it is defined now, or a blank one if it is not known here.
func (s Source) Rule(id string) *rules.Rule {
	if s.Rules != nil && s.Rules.Rule(id) != nil {
		return s.Rules.Rule(id)
	}
	return &rules.Rule{ID: id}
}
