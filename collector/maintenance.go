package collector

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/dustin/go-humanize"

	"github.com/tooltrail/tooltrail/internal/capture/importer"
	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/record"

	"github.com/tooltrail/tooltrail/internal/pace"

	"github.com/tooltrail/tooltrail/collector/storage"
	"github.com/tooltrail/tooltrail/internal/ledger"
)

const (
	maintenanceInterval = time.Second
	lagAlert            = 5 * time.Minute
	clockJump           = time.Minute
)

// maintain does the collector's maintenance: the watchdog, heartbeats, reloads,
// and watching the ledger, the clock, the lag and the disk. It returns an error if the collector must stop.
func (c *collector) maintain(ctx context.Context) error {
	ticker := time.NewTicker(maintenanceInterval)
	defer ticker.Stop()
	var lagging, cramped bool
	last, beat, seq, burst := time.Now(), time.Now(), c.logbook.Ledger.Head().Seq, uint64(100)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-c.Reload:
			c.reload()
		case <-ticker.C:
		}
		now, state, free := time.Now(), c.storage.Sink.State(), c.storage.DiskFree()
		// This waits for the ledger's own goroutine, so the watchdog notices if that hangs.
		if err := c.logbook.Ledger.Check(); errors.Is(err, ledger.ErrBroken) {
			return err
		}
		_, _ = daemon.SdNotify(false, daemon.SdNotifyWatchdog)

		if jump := now.Round(0).Sub(last.Round(0)) - now.Sub(last); jump.Abs() > clockJump {
			c.logbook.Gap(record.GapNote{Cause: record.GapClock, Detail: fmt.Sprintf("the clock jumped by %v, or the machine slept", jump.Round(time.Second))})
		}
		if last = now; now.Sub(beat) >= time.Duration(c.settings().Heartbeat) {
			beat = now
			c.logbook.Note(record.Heartbeat, record.RunNote{})
			go c.ingest.MarkJournal("heartbeat")
		}
		lag := now.Sub(state.CaughtUp)
		c.logbook.AlertOnce(&lagging, lag > lagAlert, "lag", func() string {
			return fmt.Sprintf("ClickHouse is %v behind the ledger: %v", lag.Round(time.Second), c.storage.Err())
		})
		c.logbook.AlertOnce(&cramped, free < storage.LowDisk, "disk", func() string {
			return fmt.Sprintf("only %s is free under %s", humanize.IBytes(free), c.Places.State)
		})
		// After a burst, give its memory back.
		head := c.logbook.Ledger.Head().Seq
		if burst += head - seq; head == seq && burst >= 100 {
			burst = 0
			debug.FreeOSMemory()
		}
		seq = head
	}
}

// These settings are read once, at the start.
var needRestart = []string{
	"host", "clickhouse.", "metrics.", "limits.payload", "limits.connections", "limits.in_flight", "limits.user_budget", "limits.ledger",
}

// reload applies the config and rules as they now are, or keeps the old ones whole.
func (c *collector) reload() {
	before := *c.settings()
	after, err := c.Load()
	if err == nil {
		err = c.ingest.Configure(after)
	}
	if err != nil {
		c.Log.Error("the reload failed, and the old settings and rules stay", "error", err)
		c.logbook.Note(record.Alert, record.AlertNote{Name: "reload", Detail: "a reload failed, and the old settings and rules stay; the collector's log says why"})
		return
	}
	changed := config.Changed(before, after)
	c.logbook.Note(record.Reconfigured, record.RunNote{Changed: changed})
	c.Log.Info("reloaded the settings and rules", "changed", changed)
	for _, key := range changed {
		if slices.ContainsFunc(needRestart, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
			c.Log.Warn("this setting takes effect at the next start", "key", key)
		}
	}
}

// importTranscripts keeps a personal collector's copy of the transcripts up to date. The
// system service has a timer for each user instead, and --dir reads nothing unasked.
func (c *collector) importTranscripts(ctx context.Context) {
	if c.Places.Explicit || c.Places.IsSystem() {
		return
	}
	for wait := 5 * time.Second; pace.Sleep(ctx, wait); {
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
