package history

import (
	"context"
	"fmt"
	"strings"

	"github.com/tooltrail/tooltrail/internal/record"
)

// Digest sums up what the filter picks in a few sentences, which hold no input. It is for auditors.
func (c Client) Digest(ctx context.Context, f Filter) ([]string, error) {
	const named = 5
	groups, _, err := c.Counts(ctx, f, named, Grouping{}, Grouping{"user"}, Grouping{"severity"}, Grouping{"rule"})
	if err != nil {
		return nil, err
	}
	secrets, searched, err := c.Secrets(ctx, f, 0)
	if err != nil {
		return nil, err
	}
	sessions, _, err := c.Coverage(ctx, f)
	if err != nil {
		return nil, err
	}
	gaps, _, err := c.Records(ctx, f, 0, record.Gap, record.UncleanStop)
	var total Tally
	for _, count := range groups[0].Counts {
		total = count.Tally
	}
	var coverage Coverage
	for _, s := range sessions {
		coverage.Add(s)
	}
	top := func(g Groups) string {
		var parts []string
		for _, count := range g.Counts {
			parts = append(parts, fmt.Sprint(count.Keys[0], " ", count.Calls))
		}
		if g.Total > len(parts) {
			parts = append(parts, fmt.Sprint(g.Total-len(parts), " more"))
		} else if parts == nil {
			return "none"
		}
		return strings.Join(parts, ", ")
	}
	toRotate := fmt.Sprint(len(secrets))
	if searched.Notice != "" { // which may quote ids that a user chose
		toRotate += " (the search is incomplete; `tooltrail secrets` says where)"
	}
	return []string{
		fmt.Sprintf("Calls: %d (%d failed, %d denied). Sessions: %d.", total.Calls, total.Failed, total.Denied, len(sessions)),
		"By user: " + top(groups[1]) + ".",
		"Flagged: " + top(groups[2]) + ". By rule: " + top(groups[3]) + ".",
		fmt.Sprintf("Secrets to rotate: %s. Calls that hooks missed: %d. Gaps and unclean stops: %d.", toRotate, coverage.Missed, len(gaps)),
	}, err
}
