// Package when reads times as people type them.
package when

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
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
	s = strings.TrimPrefix(strings.TrimSuffix(s, " ago"), "-")
	term := regexp.MustCompile(`^(\d{1,6}(?:\.\d+)?) ?([a-z]+) ?`)
	for first := true; first || s != ""; first = false {
		m := term.FindStringSubmatch(s)
		if m == nil {
			return now, false
		}
		s = s[len(m[0]):]
		n, _ := strconv.ParseFloat(m[1], 64)
		const day = 24 * time.Hour
		var unit time.Duration
		switch m[2] {
		case "s", "sec", "secs", "second", "seconds":
			unit = time.Second
		case "m", "min", "mins", "minute", "minutes":
			unit = time.Minute
		case "h", "hr", "hrs", "hour", "hours":
			unit = time.Hour
		case "d", "day", "days":
			unit = day
		case "w", "week", "weeks":
			unit = 7 * day
		case "mo", "month", "months":
			now, n, unit = now.AddDate(0, -int(n), 0), n-float64(int(n)), 30*day
		case "y", "year", "years":
			now, n, unit = now.AddDate(-int(n), 0, 0), n-float64(int(n)), 365*day
		default:
			return now, false
		}
		const longest = 200 * 365 * day
		now = now.Add(-time.Duration(min(n*float64(unit), float64(longest))))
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
