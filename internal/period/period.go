// Package period reads lengths of time as people write them: 90m, 1h30m, 2 weeks, 7y.
package period

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

// The units that package time lacks. Without a date to count from, months and years have these lengths.
const (
	Day   = 24 * time.Hour
	Month = 30 * Day
	Year  = 365 * Day
)

// A Term is so many of a unit.
type Term struct {
	N    float64
	Unit time.Duration
}

var units = map[time.Duration]string{
	time.Nanosecond: "ns", time.Microsecond: "us µs μs", time.Millisecond: "ms",
	time.Second: "s sec secs second seconds", time.Minute: "m min mins minute minutes", time.Hour: "h hr hrs hour hours",
	Day: "d day days", 7 * Day: "w week weeks", Month: "mo month months", Year: "y year years",
}

// Parse returns the terms of a text, or nil if it is no length of time.
func Parse(text string) (terms []Term) {
	pattern := regexp.MustCompile(`^ *(\d+\.?\d*|\.\d+) *(\pL+) *`)
	for text != "" {
		m := pattern.FindStringSubmatch(text)
		if m == nil {
			return nil
		}
		var term Term
		term.N, _ = strconv.ParseFloat(m[1], 64) // too many digits give infinity
		for unit, names := range units {
			if strings.Contains(" "+names+" ", " "+m[2]+" ") {
				term.Unit = unit
			}
		}
		if term.Unit == 0 {
			return nil
		}
		terms, text = append(terms, term), text[len(m[0]):]
	}
	return terms
}
