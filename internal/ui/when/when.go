// Package when reads times as people type them.
package when

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/period"
)

// Parse reads a time in now's zone. A day or a month is a stretch, from start up
// to end, so that "since yesterday" and "until yesterday" both include all of it.
// For a moment the two are equal.
func Parse(text string, now time.Time) (start, end time.Time, err error) {
	s := strings.Join(strings.Fields(text), " ")
	day := func(offset int) time.Time {
		return time.Date(now.Year(), now.Month(), now.Day()+offset, 0, 0, 0, 0, now.Location())
	}
	switch word := strings.ToLower(s); word {
	case "now":
		return now, now, nil
	case "today":
		return day(0), day(1), nil
	case "yesterday":
		return day(-1), day(0), nil
	default:
		for back := range 7 {
			if name := strings.ToLower(day(-back).Weekday().String()); word == name || word == name[:3] {
				return day(-back), day(1 - back), nil
			}
		}
		if t, ok := ago(word, now); ok {
			return t, t, nil
		}
		for name, offset := range map[string]int{"": 0, "today ": 0, "yesterday ": -1} {
			if clock, ok := strings.CutPrefix(word, name); ok && regexp.MustCompile(`^\d\d?:\d\d(:\d\d)?$`).MatchString(clock) {
				s = day(offset).Format(time.DateOnly) + " " + clock
			}
		}
	}
	if seconds, err := strconv.ParseInt(strings.TrimPrefix(s, "@"), 10, 64); err == nil && seconds >= 1e9 && seconds < 1e10 {
		return time.Unix(seconds, 0), time.Unix(seconds, 0), nil
	}
	if start, end, ok := calendar(s, now.Location()); ok {
		return start, end, nil
	}
	if regexp.MustCompile(`^\d\d?[/.-]\d\d?[/.-]\d\d(\d\d)?\b`).MatchString(s) {
		return start, end, fmt.Errorf("%q could have the day or the month first; write it as YYYY-MM-DD", text)
	}
	return start, end, fmt.Errorf("%q is not a time such as 2h, 7d, yesterday, 2026-03-01, '2026-03-01 14:30' or 2026-03-01T14:30:00Z", text)
}

// ago reads a length of time before now, such as "90m", "1h30m" or "2 days ago".
func ago(s string, now time.Time) (time.Time, bool) {
	terms := period.Parse(strings.TrimPrefix(strings.TrimSuffix(s, " ago"), "-"))
	if terms == nil {
		return now, false
	}
	for _, term := range terms {
		switch whole := int(min(term.N, 1e6)); term.Unit {
		case period.Month:
			now, term.N = now.AddDate(0, -whole, 0), term.N-float64(whole)
		case period.Year:
			now, term.N = now.AddDate(-whole, 0, 0), term.N-float64(whole)
		}
		const longest = 200 * period.Year
		now = now.Add(-time.Duration(min(term.N*float64(term.Unit), float64(longest))))
	}
	return now, now.Year() > 1
}

func calendar(s string, zone *time.Location) (start, end time.Time, ok bool) {
	s = strings.ToUpper(s)
	for _, layout := range []string{"2006-1", "Jan 2006", "January 2006"} {
		if t, err := time.ParseInLocation(layout, s, zone); err == nil {
			return t, t.AddDate(0, 1, 0), true
		}
	}
	for _, date := range []string{"2006-1-2", "2006/1/2", "2006.1.2", "20060102", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "Jan 2, 2006", "January 2, 2006"} {
		if t, err := time.ParseInLocation(date, s, zone); err == nil {
			return t, t.AddDate(0, 0, 1), true
		}
		for _, clock := range []string{"T15:04:05", " 15:04:05", "T15:04", " 15:04"} {
			for _, offset := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " Z07", " MST"} {
				t, err := time.ParseInLocation(date+clock+offset, s, zone)
				// Go takes the name of any other zone to mean UTC.
				if name, _ := t.Zone(); err == nil && (offset != " MST" || t.Location() == zone || name == "UTC" || name == "GMT") {
					return t, t, true
				}
			}
		}
	}
	return start, end, false
}
