package web

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/ui/report"
)

// A chart has calls over time, stacked by outcome. Its places are percentages, so
// that it fits any width while its text keeps its size.
type chart struct {
	Bars         []bar
	Slot, Width  string // of a period, and of its bar
	Lines, Ticks []label
}

type bar struct {
	report.Period
	Left, X, Title string
	Parts          []part
}

type part struct{ Outcome, Y, Height string }

type label struct{ At, Text string }

func place(fraction float64) string { return fmt.Sprintf("%.3f%%", 100*fraction) }

func percent(part, whole uint64) string { return place(float64(part) / float64(max(whole, 1))) }

// gridStep returns a round number, of which six reach most.
func gridStep(most uint64) uint64 {
	for power := uint64(1); ; power *= 10 {
		for _, step := range []uint64{power, 2 * power, 5 * power} {
			if 6*step >= most {
				return step
			}
		}
	}
}

func chartOf(a report.Activity) chart {
	const filled = 0.76
	slot, most := 1/float64(len(a.Periods)), uint64(1)
	for _, p := range a.Periods {
		most = max(most, p.Calls)
	}
	c, step := chart{Slot: place(slot), Width: place(filled * slot)}, gridStep(most)
	top := (most + step - 1) / step * step
	for n := uint64(0); n <= top; n += step {
		c.Lines = append(c.Lines, label{percent(top-n, top), strings.ReplaceAll(humanize.SIWithDigits(float64(n), 1, ""), " ", "")})
	}
	var ticks []label
	for i, p := range a.Periods {
		left := float64(i) * slot
		if text := tick(a, p); text != "" {
			ticks = append(ticks, label{place(left + slot/2), text})
		}
		if p.Calls == 0 {
			continue
		}
		b := bar{Period: p, Left: place(left), X: place(left + (1-filled)/2*slot), Title: p.Name}
		var below uint64
		for _, outcome := range history.Outcomes {
			if n := *p.Of(outcome); n > 0 {
				below += n
				b.Parts = append(b.Parts, part{outcome, percent(top-below, top), percent(n, top)})
				b.Title += ", " + report.Number(n) + " " + outcome
			}
		}
		c.Bars = append(c.Bars, b)
	}
	for i := 0; i < len(ticks); i += (len(ticks) + 7) / 8 {
		c.Ticks = append(c.Ticks, ticks[i])
	}
	return c
}

// tick returns what a period may be labelled with, if anything.
func tick(a report.Activity, p report.Period) string {
	switch {
	case a.Unit == "month":
		return p.Since.Format("Jan 2006")
	case a.Unit == "day":
		return p.Since.Format("2 Jan")
	case p.Since.Hour() == 0:
		return p.Since.Format("Mon 2")
	case len(a.Periods) <= 50:
		return p.Since.Format("15:00")
	}
	return ""
}
