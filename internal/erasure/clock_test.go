package erasure

import (
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/internal/config"
)

func TestAJumpIsDoubtedForOneRetentionPeriod(t *testing.T) {
	const day = 24 * time.Hour
	retention := config.Retention{Content: config.Duration(40 * day)}
	now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	var c clock
	step := func(by, doubted time.Duration) {
		t.Helper()
		now = now.Add(by)
		if c = c.advance(now, retention); c.Doubted != doubted.Milliseconds() {
			t.Fatalf("at %v: doubted %v, want %v", now, time.Duration(c.Doubted)*time.Millisecond, doubted)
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
}
