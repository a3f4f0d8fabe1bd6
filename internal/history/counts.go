package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/ui/when"
)

// A Grouping names the dimensions to count by. With none, it is the total.
type Grouping []string

// Dimensions returns the names that a Grouping may hold. Where a Filter field has
// one's name, a group's key is the value that finds the group's calls.
func Dimensions() []string {
	return strings.Fields(`user login host session prompt agent cwd tool outcome mode approval coverage
		program runs file read written deleted package commit branch remote network mcp rule severity secret hour day week month`)
}

// Check returns an error if the grouping names something unknown, or anything twice.
func (g Grouping) Check() error {
	for i, name := range g {
		if !slices.Contains(Dimensions(), name) {
			return fmt.Errorf("cannot group by %q; choose from %s", name, strings.Join(Dimensions(), ", "))
		} else if slices.Contains(g[:i], name) {
			return fmt.Errorf("cannot group by %s twice", name)
		}
	}
	return nil
}

func checkGroupings(groupings []Grouping, zone string) error {
	const most = 32
	if len(groupings) > most {
		return fmt.Errorf("more than %d groupings", most)
	}
	for _, g := range groupings {
		if err := g.Check(); err != nil {
			return err
		}
	}
	if len(zone) > 64 {
		return fmt.Errorf("the time zone's name is too long")
	}
	return nil
}

// A Count is a group of calls.
type Count struct {
	// Keys has a value for each dimension. That of a time is its start in the
	// asker's zone: "2026-03-01 14:00", "2026-03-01" (for a week, Monday) or "2026-03".
	Keys []string `json:"keys"`
	Tally
}

// A Tally counts calls by outcome.
type Tally struct {
	Calls       uint64    `json:"calls"`
	OK          uint64    `json:"ok"`
	Failed      uint64    `json:"failed"`
	Denied      uint64    `json:"denied"`
	Invalid     uint64    `json:"invalid"`
	Interrupted uint64    `json:"interrupted"`
	Unfinished  uint64    `json:"unfinished"`
	Unknown     uint64    `json:"unknown"`
	First       time.Time `json:"first"`
	Last        time.Time `json:"last"`
}

// Of returns the count of one of Outcomes.
func (t *Tally) Of(outcome string) *uint64 {
	switch outcome {
	case record.OK:
		return &t.OK
	case record.Failed:
		return &t.Failed
	case record.Denied:
		return &t.Denied
	case record.Invalid:
		return &t.Invalid
	case record.Interrupted:
		return &t.Interrupted
	case record.Unknown:
		return &t.Unknown
	}
	return &t.Unfinished
}

// Groups are the counts of one grouping: in order of time if its first dimension
// is one, and otherwise the largest first.
type Groups struct {
	Counts []Count `json:"counts"`
	Total  int     `json:"total"` // how many groups there are, whatever the limit
}

// A CountRow is a row of the answer: one group of one grouping.
type CountRow struct {
	Grouping int `json:"grouping"`
	Total    int `json:"total"`
	Count
}

// Counts groups the calls in several ways, and returns up to limit groups of
// each (0 for all; of times, the latest). Days are those of the local zone.
func (c Client) Counts(ctx context.Context, f Filter, limit int, groupings ...Grouping) ([]Groups, End, error) {
	all := make([]Groups, len(groupings))
	end, err := stream(ctx, c, Question{Topic: OfCounts, Filter: f, Page: Page{Limit: limit}, Groupings: groupings, Zone: when.Zone()}, func(row CountRow) error {
		groups := &all[row.Grouping]
		groups.Counts, groups.Total = append(groups.Counts, row.Count), row.Total
		return nil
	})
	for i, g := range groupings {
		if g.Timed() {
			slices.SortStableFunc(all[i].Counts, func(a, b Count) int { return cmp.Compare(a.Keys[0], b.Keys[0]) })
		}
	}
	return all, end, err
}

// Timed reports whether the grouping's first dimension is a stretch of time.
func (g Grouping) Timed() bool {
	return len(g) > 0 && slices.Contains([]string{"hour", "day", "week", "month"}, g[0])
}
