package record

import (
	"cmp"
	"slices"
)

// A Range is the records of a log from From up to, but not including, To.
type Range struct {
	From uint64 `json:"from"`
	To   uint64 `json:"to"`
}

// Extend adds a seq to some ranges, as part of the last if it follows that.
func Extend(ranges []Range, seq uint64) []Range {
	if n := len(ranges) - 1; n >= 0 && ranges[n].To == seq {
		ranges[n].To++
		return ranges
	}
	return append(ranges, Range{seq, seq + 1})
}

// Without returns what others leave of some ranges, which must be in order and apart. It sorts others.
func Without(ranges, others []Range) (left []Range) {
	slices.SortFunc(others, func(a, b Range) int { return cmp.Compare(a.From, b.From) })
	var covered uint64 // the end of the others that have been passed
	for _, r := range ranges {
		for r.From = max(r.From, covered); len(others) > 0 && others[0].From < r.To; others = others[1:] {
			if others[0].From > r.From {
				left = append(left, Range{r.From, others[0].From})
			}
			covered = max(covered, others[0].To)
			r.From = max(r.From, covered)
		}
		if r.From < r.To {
			left = append(left, r)
		}
	}
	return left
}
