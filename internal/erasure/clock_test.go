package erasure

import (
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/internal/config"
)

func TestAJumpIsDoubtedForOneRetentionPeriod(t *testing.T) {
	const day = 24 * time.Hour
	retention := config.Retention{Content: config.Duration(40 * day), Facts: config.Duration(700 * day)}
	now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	var c clock
	step := func(by, doubted time.Duration) {
		t.Helper()
		now = now.Add(by)
		c = c.advance(now, retention)
		if got, want := c.limit(retention.Content), now.Add(-40*day-doubted); !got.Equal(want) {
			t.Fatalf("at %v content expires before %v, want %v", now, got, want)
		}
	}
	step(0, 0)
	step(3*day, 0) // a long weekend
	step(3650*day, 3650*day)
	step(-3650*day, 0) // the clock is put right
	step(100*day, 100*day)
	for range 40 {
		step(day, 100*day)
	}
	step(day, 0)
	if got := c.limit(retention.Facts); !got.Equal(now.Add(-800 * day)) {
		t.Error("facts expire before", got)
	}
}
