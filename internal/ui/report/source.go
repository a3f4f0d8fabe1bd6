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

// Rule returns a rule as it is defined now, or a blank one if it is not known here.
func (s Source) Rule(id string) *rules.Rule {
	if s.Rules != nil && s.Rules.Rule(id) != nil {
		return s.Rules.Rule(id)
	}
	return &rules.Rule{ID: id}
}
