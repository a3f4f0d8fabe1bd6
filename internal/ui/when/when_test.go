package when

import (
	"strings"
	"testing"
	"time"
)

func TestParse(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.FixedZone("CET", 3600)) // a Tuesday
	for text, want := range map[string]string{
		"2h": "03-10 10:00", "1h30m": "03-10 10:30", " 2 Days  ago": "03-08 12:00", "1w": "03-03 12:00", "1mo": "02-10 12:00", "-1.5h": "03-10 10:30",
		"today": "03-10 00:00 03-11 00:00", "Yesterday": "03-09 00:00 03-10 00:00", "sunday": "03-08 00:00 03-09 00:00",
		"9:30": "03-10 09:30", "yesterday 23:00": "03-09 23:00", "2026-02": "02-01 00:00 03-01 00:00",
		"2026-03-01": "03-01 00:00 03-02 00:00", "2026/3/1": "03-01 00:00 03-02 00:00", "1 Mar 2026": "03-01 00:00 03-02 00:00",
		"2026-03-01 14:30": "03-01 14:30", "2026-03-01t14:30:00.5z": "03-01 15:30", "2026-03-01 14:30:00 UTC": "03-01 15:30",
		"2026-03-01 14:30 CET": "03-01 14:30", "2026-03-01T14:30:00-05:00": "03-01 20:30", "@1772375400": "03-01 15:30",
		"03/04/2026": "day or the month", "2026-03-01 14:30 PST": "not a time", "2026-02-30": "not a time", "7": "not a time", "": "not a time", "2x": "not a time",
	} {
		start, end, err := Parse(text, now)
		got := start.In(now.Location()).Format("01-02 15:04")
		if !end.Equal(start) {
			got += end.Format(" 01-02 15:04")
		}
		if err != nil && !strings.Contains(err.Error(), want) || err == nil && got != want {
			t.Errorf("%q: got %s, %v; want %s", text, got, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("999999y 1h")
	f.Add("yesterday 25:00")
	f.Fuzz(func(t *testing.T, text string) {
		if start, end, err := Parse(text, time.Unix(1.8e9, 0)); err == nil && end.Before(start) {
			t.Errorf("%q ends before it starts", text)
		}
	})
}
