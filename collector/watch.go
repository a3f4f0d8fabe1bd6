package collector

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/recent"
	"github.com/tooltrail/tooltrail/internal/rules"
	"github.com/tooltrail/tooltrail/sinks/alert"
	"github.com/tooltrail/tooltrail/sinks/clickhouse"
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
	*Collector
	missed *recent.Map[[2]string, uint64] // how many misses were told of, by user and session
	silent map[string]bool
}

func (c *Collector) watchStore(ctx context.Context) {
	w := watch{Collector: c, missed: recent.New[[2]string, uint64](16 << 10), silent: map[string]bool{}}
	failing := map[string]bool{}
	for pause(ctx, min(watchInterval, time.Duration(c.settings().Heartbeat))) {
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
func (w watch) reader(ctx context.Context, ago time.Duration) (history.Client, history.Filter, error) {
	conns, _, err := w.readable(ctx)
	f := history.Filter{Since: time.Now().Add(-ago)}
	if w.server.DSN != "" {
		f.Host = []string{w.host}
	}
	return history.Fleet(conns.Own), f, err
}

func (w watch) missedCalls(ctx context.Context) error {
	if !w.newTranscripts.Swap(false) {
		return nil
	}
	client, f, err := w.reader(ctx, missedWithin)
	var sessions []history.Coverage
	if err == nil {
		sessions, _, err = client.Coverage(ctx, f)
	}
	if err != nil {
		w.newTranscripts.Store(true)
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
		w.alert("missed-calls", fmt.Sprintf("hooks missed %s in %s; `tooltrail coverage` says whose",
			english.Plural(calls, "call", ""), english.Plural(affected, "session", "")))
	}
	return nil
}

func (w watch) silentHosts(ctx context.Context) error {
	settings := w.settings()
	if settings.Alerts.FleetDSN == "" {
		return nil
	}
	target, err := clickhouse.Outside(config.ClickHouse{DSN: settings.Alerts.FleetDSN, PasswordFile: settings.Alerts.FleetPasswordFile, CAFile: w.server.CAFile})
	var conn driver.Conn
	if err == nil {
		conn, err = target.Open()
	}
	if err != nil {
		return err
	}
	defer conn.Close()
	var hosts []struct {
		Name string    `ch:"name"`
		Last time.Time `ch:"last"`
	}
	err = conn.Select(ctx, &hosts, "SELECT toString(host) AS name, max(received) AS last FROM events WHERE route = 'collector' AND received > ? GROUP BY host", time.Now().Add(-silentWithin))
	for _, h := range hosts {
		held := w.silent[h.Name]
		w.alertOnce(&held, time.Since(h.Last) > silentBeats*time.Duration(settings.Heartbeat), "silent-host", func() string {
			return fmt.Sprintf("the store has had nothing from the host %q since %s", h.Name, h.Last.UTC().Format(time.RFC3339))
		})
		w.silent[h.Name] = held
	}
	return err
}

// digest sends a summary of the last 24 hours, once a day from alerts.digest on.
func (w watch) digest(ctx context.Context) error {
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
