package history

import (
	"context"
	"path"
	"slices"

	"github.com/tooltrail/tooltrail/internal/call"
)

// A Finding is a call and one rule that flagged it.
type Finding struct {
	Rule     string `json:"rule"`
	Severity string `json:"severity"`
	call.Call
}

// EachFinding passes take the findings of a page of calls; those of one call, the
// most severe first. The filter's Rule and Severity pick among them too.
func (c Client) EachFinding(ctx context.Context, f Filter, page Page, take func(Finding) error) (End, error) {
	if len(f.Rule)+len(f.Severity) == 0 {
		f.Severity = Severities
	}
	return stream(ctx, c, Question{Topic: OfFindings, Filter: f, Page: page}, func(c call.Call) error {
		for i, rule := range c.Rules {
			if matches(f.Rule, rule) && matches(f.Severity, c.Severities[i]) {
				if err := take(Finding{rule, c.Severities[i], c}); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// Findings returns the findings of a page of calls, by default the newest first.
func (c Client) Findings(ctx context.Context, f Filter, page Page) (findings []Finding, end End, err error) {
	end, err = c.EachFinding(ctx, f, page, func(finding Finding) error { findings = append(findings, finding); return nil })
	return findings, end, err
}

func matches(patterns []string, name string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, _ := path.Match(pattern, name)
		return ok || pattern == name
	})
}
