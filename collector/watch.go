package collector

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/internal/analysis/rules"
	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/recent"
	"github.com/tooltrail/tooltrail/sinks/alert"

	"github.com/tooltrail/tooltrail/internal/pace"
	"github.com/tooltrail/tooltrail/internal/store"
)

const (
	watchInterval = time.Minute // or the heartbeat's, if that is shorter
	// Transcripts come in on a timer, so misses are looked for this far back.
	missedWithin = 24 * time.Hour
	// A host is silent after this many heartbeats, and forgotten after a week.
	silentBeats  = 3
	silentWithin = 7 * 24 * time.Hour
)

// A watch asks the store about what no single record tells.
type watch struct {
	*collector
	missed    *recent.Map[[2]string, uint64] // how many misses were told of, by user and session
	silent    map[string]bool
	unchecked bool // transcripts have come since misses were last looked for
}

func (c *collector) watchStore(ctx context.Context) {
	w := watch{collector: c, missed: recent.New[[2]string, uint64](16 << 10), silent: map[string]bool{}}
	failing := map[string]bool{}
	for pace.Sleep(ctx, min(watchInterval, time.Duration(c.settings().Heartbeat))) {
		for name, check := range map[string]func(context.Context) error{"missed calls": w.missedCalls, "silent hosts": w.silentHosts, "the digest": w.digest} {
			attempt, cancel := context.WithTimeout(ctx, 2*time.Minute)
			err := check(attempt)
			if cancel(); err != nil && !failing[name] && ctx.Err() == nil {
				c.Log.Warn("cannot look into "+name, "error", err)
			}
			failing[name] = err != nil
		}
	}
}

// reader returns the collector's own view of this host since some time ago.
func (w *watch) reader(ctx context.Context, ago time.Duration) (history.Client, history.Filter, error) {
	conns, _, err := w.storage.Readable(ctx, true)
	reader := &store.Reader{DB: conns.Own, Host: w.storage.Scope(), Refresh: func(context.Context) {}}
	return history.Client{Source: reader}, history.Filter{Since: time.Now().Add(-ago)}, cmp.Or(err, w.storage.CallsErr())
}

func (w *watch) missedCalls(ctx context.Context) error {
	if w.unchecked = w.ingest.NewTranscripts() || w.unchecked; !w.unchecked {
		return nil
	}
	client, f, err := w.reader(ctx, missedWithin)
	var sessions []history.Coverage
	if err == nil {
		f.Coverage = []string{history.Missed}
		sessions, _, err = client.Coverage(ctx, f)
	}
	if w.unchecked = err != nil; err != nil {
		return err
	}
	var calls, affected int
	for _, s := range sessions {
		key := [2]string{s.User, s.Session}
		if told, _ := w.missed.Get(key); s.Missed > told {
			calls, affected = calls+int(s.Missed-told), affected+1
			w.missed.Put(key, s.Missed, 1)
		}
	}
	if calls > 0 { // an alert's record is never erased, so it names nobody
		w.logbook.Alert("missed-calls", fmt.Sprintf("hooks missed %s in %s; `tooltrail coverage` says whose",
			english.Plural(calls, "call", ""), english.Plural(affected, "session", "")))
	}
	return nil
}

func (w *watch) silentHosts(ctx context.Context) error {
	settings := w.settings()
	if settings.Alerts.FleetDSN == "" {
		return nil
	}
	target, err := store.Outside(config.ClickHouse{DSN: settings.Alerts.FleetDSN, PasswordFile: settings.Alerts.FleetPasswordFile, CAFile: w.storage.Server.CAFile})
	var db *store.DB
	if err == nil {
		db, err = target.Open()
	}
	if err != nil {
		return err
	}
	defer db.Close()
	hosts, err := db.LastHeard(ctx, time.Now().Add(-silentWithin))
	for host, last := range hosts {
		held := w.silent[host]
		w.logbook.AlertOnce(&held, time.Since(last) > silentBeats*time.Duration(settings.Heartbeat), "silent-host", func() string {
			return fmt.Sprintf("the store has had nothing from the host %q since %s", host, last.UTC().Format(time.RFC3339))
		})
		w.silent[host] = held
	}
	return err
}

// digest sends a summary of the last 24 hours, once a day from alerts.digest on.
func (w *watch) digest(ctx context.Context) error {
	now, file := time.Now(), filepath.Join(w.Places.State, "digest")
	sent, _ := os.ReadFile(file)
	if at, on := w.settings().Alerts.DigestTime(now); !on || now.Before(at) || string(sent) == now.Format(time.DateOnly) {
		return nil
	}
	client, f, err := w.reader(ctx, 24*time.Hour)
	if err != nil {
		return err
	}
	text, err := client.Digest(ctx, f)
	if err == nil {
		err = os.WriteFile(file, []byte(now.Format(time.DateOnly)), 0o600)
	}
	if err == nil {
		w.alerts.Raise(alert.Alert{Rule: "digest", Severity: rules.Low, Reason: "The last 24 hours: " + strings.Join(text, " ")})
	}
	return err
}
