package collector

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/dustin/go-humanize"

	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/event"
	"github.com/tooltrail/tooltrail/internal/importer"
)

const (
	houseInterval = time.Second
	lagAlert      = 5 * time.Minute
	diskAlert     = 256 << 20
	clockJump     = time.Minute
)

// keepHouse does the collector's chores: the watchdog, heartbeats, reloads,
// trimming the ledger, and watching the clock, the lag and the disk.
func (c *Collector) keepHouse(ctx context.Context) {
	ticker := time.NewTicker(houseInterval)
	defer ticker.Stop()
	var lagging, cramped bool
	last, beat, seq, burst := time.Now(), time.Now(), c.ledger.Head().Seq, uint64(100)
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.Reload:
			c.reload()
		case <-ticker.C:
		}
		now, state, free := time.Now(), c.sink.State(), c.diskFree()
		// This waits for the ledger's own goroutine, so the watchdog notices if that hangs.
		if err := c.ledger.Release(state.Held, free < diskAlert || c.writeError.Load() != nil); err != nil && free >= diskAlert {
			c.Log.Warn("cannot trim the ledger", "error", err)
		}
		_, _ = daemon.SdNotify(false, daemon.SdNotifyWatchdog)

		if jump := now.Round(0).Sub(last.Round(0)) - now.Sub(last); jump.Abs() > clockJump {
			c.gap(event.GapNote{Cause: event.GapClock, Detail: fmt.Sprintf("the clock jumped by %v, or the machine slept", jump.Round(time.Second))})
		}
		if last = now; now.Sub(beat) >= time.Duration(c.settings().Heartbeat) {
			beat = now
			c.note(event.Heartbeat, event.RunNote{})
			go c.markJournal("heartbeat")
		}
		lag := now.Sub(state.CaughtUp)
		c.alertOnce(&lagging, lag > lagAlert, "lag", func() string {
			return fmt.Sprintf("ClickHouse is %v behind the ledger: %v", lag.Round(time.Second), c.storeError())
		})
		c.alertOnce(&cramped, free < diskAlert, "disk", func() string {
			return fmt.Sprintf("only %s is free under %s", humanize.IBytes(free), c.Places.State)
		})
		// After a burst, give its memory back.
		head := c.ledger.Head().Seq
		if burst += head - seq; head == seq && burst >= 100 {
			burst = 0
			debug.FreeOSMemory()
		}
		seq = head
	}
}

// alertOnce alerts when a condition begins to hold.
func (c *Collector) alertOnce(held *bool, holds bool, name string, detail func() string) {
	if holds && !*held {
		c.alert(name, detail())
	}
	*held = holds
}

func (c *Collector) diskFree() uint64 {
	var stat syscall.Statfs_t
	_ = syscall.Statfs(c.Places.State, &stat)
	return stat.Bavail * uint64(stat.Bsize)
}

// These settings are read once, at the start.
var needRestart = []string{
	"host", "clickhouse.", "metrics.", "limits.payload", "limits.connections", "limits.in_flight", "limits.user_budget", "limits.ledger",
}

// reload applies the config and rules as they now are, or keeps the old ones whole.
func (c *Collector) reload() {
	before := *c.settings()
	after, err := c.Load()
	if err == nil {
		err = c.configure(after)
	}
	if err != nil {
		c.Log.Error("the reload failed, and the old settings and rules stay", "error", err)
		c.note(event.Alert, event.AlertNote{Name: "reload", Detail: "a reload failed, and the old settings and rules stay; the collector's log says why"})
		return
	}
	changed := config.Changed(before, after)
	c.note(event.Reconfigured, event.RunNote{Changed: changed})
	c.Log.Info("reloaded the settings and rules", "changed", changed)
	for _, key := range changed {
		if slices.ContainsFunc(needRestart, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
			c.Log.Warn("this setting takes effect at the next start", "key", key)
		}
	}
}

// importTranscripts keeps a personal collector's second witness up to date. The
// system service has a timer for each user instead, and --dir reads nothing unasked.
func (c *Collector) importTranscripts(ctx context.Context) {
	if c.Places.Explicit || c.Places.IsSystem() {
		return
	}
	for wait := 5 * time.Second; pause(ctx, wait); {
		settings := c.settings()
		if wait = time.Duration(settings.Transcripts.Interval); wait == 0 {
			wait = time.Minute
			continue
		}
		run := importer.Importer{Places: c.Places, MaxInput: int(settings.Limits.Input)}
		if _, err := run.Own(ctx); err != nil && ctx.Err() == nil {
			c.Log.Warn("cannot import transcripts", "error", err)
		}
	}
}
