// Package collector wires the parts of `tooltrail serve` together, and keeps their schedule.
package collector

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/tooltrail/tooltrail/collector/removals"
	"github.com/tooltrail/tooltrail/sinks/journal"

	"github.com/tooltrail/tooltrail/collector/ingest"
	"github.com/tooltrail/tooltrail/collector/logbook"
	"github.com/tooltrail/tooltrail/collector/server"
	"github.com/tooltrail/tooltrail/collector/signing"
	"github.com/tooltrail/tooltrail/collector/storage"
	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/erasure"
	"github.com/tooltrail/tooltrail/internal/host/places"
	"github.com/tooltrail/tooltrail/internal/host/state"
	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/store"
	"github.com/tooltrail/tooltrail/sinks/alert"

	"github.com/tooltrail/tooltrail/internal/capture/spool"
)

// How long a stop waits for the store to take the last records, which otherwise
// wait in the ledger, and for each stage's goroutines.
const stopWait = 5 * time.Second

// Options say what to run.
type Options struct {
	Places  places.Places
	Load    func() (config.Config, error) // called at the start and at each reload
	Reload  <-chan os.Signal
	Version string
	Log     *slog.Logger
}

// A collector is one run's parts. Each uses only those before it.
type collector struct {
	Options
	logbook  *logbook.Writer
	storage  *storage.Storage
	ingest   *ingest.Ingest
	notary   *signing.Notary
	removals *removals.Removals
	metrics  *metrics
	lines    *journal.Sink
	alerts   *alert.Sink
}

// Run serves until ctx ends, and then stops cleanly.
func Run(ctx context.Context, o Options) error {
	settings, err := o.Load()
	if err != nil {
		return err
	}
	if err := storage.Check(settings.ClickHouse); err != nil {
		return err
	}
	shared := os.Getuid() == 0 || o.Places.IsSystem()
	lock, err := state.Prepare(o.Places, shared)
	if err != nil {
		return err
	}
	defer lock.Close()
	l, recovery, err := ledger.Open(filepath.Join(o.Places.State, "ledger"), int64(settings.Limits.Ledger))
	if err != nil {
		return err
	}
	defer l.Close()
	c := &collector{Options: o}
	var lost []string
	if l.Head().Seq > 0 {
		lost = state.Lost(o.Places)
	}
	if err := c.wire(l, settings, shared); err != nil {
		return err
	}
	c.recordStart(recovery, lost)
	_, _ = c.notary.Sign() // KeepSigning tries again
	events, queries, err := state.Listen(o.Places)
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	routes := &server.Server{
		Version: o.Version, Limit: int64(settings.Limits.Ledger), Metrics: c.metrics.handler,
		Ingest: c.ingest, Logbook: c.logbook, Storage: c.storage, Notary: c.notary, Removals: c.removals,
	}

	// Stages stop in the order that data flows, so each drains into a live one.
	store := start(func(ctx context.Context) { fail(c.storage.Attach(ctx)) })
	sinks := start(c.storage.Sink.Run, c.storage.Follower.Run, c.lines.Run, c.alerts.Run, c.logbook.Run)
	sources := start(
		func(ctx context.Context) { c.ingest.ServeSocket(ctx, events) }, c.ingest.FollowSpool, c.ingest.FollowJournal, c.importTranscripts,
		func(ctx context.Context) { routes.Serve(ctx, queries) }, c.serveMetrics,
		c.storage.TrimLedger, c.storage.KeepIndex, c.storage.Compact, func(ctx context.Context) { c.storage.Inspect(ctx, c.removals) },
		func(ctx context.Context) { fail(c.maintain(ctx)) }, c.watchStore, c.notary.KeepSigning, c.notary.KeepAnnouncing,
		func(ctx context.Context) {
			c.removals.Run(ctx, func() config.Retention { return c.settings().Retention })
		},
	)
	c.Log.Info("collecting", "socket", o.Places.EventSocket(), "log", l.Head().Log, "every_user", shared)
	_, _ = daemon.SdNotify(false, daemon.SdNotifyReady)

	<-ctx.Done()
	_, _ = daemon.SdNotify(false, daemon.SdNotifyStopping)
	sources.stop()
	broken := errors.Is(context.Cause(ctx), ledger.ErrBroken)
	if broken {
		c.logbook.Alert("ledger", context.Cause(ctx).Error())
		// The state folder may be gone, so the next start is told through the spool.
		_ = spool.LeaveWord(o.Places.Spool, context.Cause(ctx).Error())
	}
	c.finish(broken || errors.Is(context.Cause(ctx), context.Canceled))
	sinks.stop()
	store.cancel()
	store.Wait()
	if err := context.Cause(ctx); broken {
		return fmt.Errorf("%w; events wait in the spool, so put the state folder back if it was moved, and start the collector again", err)
	} else if !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func (c *collector) wire(l *ledger.Ledger, settings config.Config, shared bool) error {
	host, err := store.HostName(settings)
	if err != nil {
		return err
	}
	keys, err := state.LoadKeys(c.Places)
	if err != nil {
		return err
	}
	book, err := erasure.OpenBook(filepath.Join(c.Places.State, state.BookFile))
	if err != nil {
		return err
	}
	c.metrics = c.newMetrics()
	c.lines = journal.NewSink(l, c.Log, func() bool { return c.settings().Journal.Input })
	c.alerts = alert.NewSink(alert.Options{
		Ledger: l, Log: c.Log, Host: host,
		Settings: func() config.Alerts { return c.settings().Alerts }, Reason: func(id string) string { return c.ingest.Reason(id) },
	})
	c.logbook = logbook.New(logbook.Options{
		Ledger: l, Host: host, Log: c.Log, CountGap: c.metrics.countGap, Raise: func(r *record.Record) { c.alerts.Raise(alert.Of(r)) },
	})
	c.storage = storage.New(storage.Options{Server: settings.ClickHouse, Dir: c.Places.State, Logbook: c.logbook, Log: c.Log})
	c.ingest, err = ingest.New(ingest.Options{
		Places: c.Places, Shared: shared, Started: time.Now(), Resumed: l.Head().Seq > 0,
		Keys: keys, Logbook: c.logbook, Book: book, Counts: c.metrics, Log: c.Log, Journaled: c.lines.Written,
	}, settings)
	if err != nil {
		return err
	}
	c.notary, err = signing.New(c.Places.State, c.logbook, c.storage, func() config.Checkpoint { return c.settings().Checkpoint })
	c.removals = &removals.Removals{Book: book, Logbook: c.logbook, Storage: c.storage, Notary: c.notary}
	return err
}

func (c *collector) settings() *config.Config { return c.ingest.Settings() }

// runningFile exists from a start to its clean stop.
func (c *collector) runningFile() string { return filepath.Join(c.Places.State, "running") }

func (c *collector) recordStart(found ledger.Recovery, lost []string) {
	if _, err := os.Stat(c.runningFile()); !errors.Is(err, fs.ErrNotExist) {
		c.Log.Warn("the last run did not stop cleanly")
		c.logbook.Note(record.UncleanStop, record.RunNote{})
	} else if err := os.WriteFile(c.runningFile(), nil, 0o600); err != nil {
		c.Log.Warn("an unclean stop will go unnoticed", "error", err)
	}
	c.logbook.Note(record.Start, record.RunNote{Version: c.Version})
	if found.TornBytes > 0 {
		c.logbook.Gap(record.GapNote{Cause: record.GapTornTail, Detail: fmt.Sprintf("cut %d bytes that were no whole record from the ledger's end", found.TornBytes)})
	}
	if found.DamagedBytes > 0 {
		c.logbook.Gap(record.GapNote{Cause: record.GapDamage, Detail: fmt.Sprintf("passed over %d damaged bytes in the ledger", found.DamagedBytes)})
	}
	if found.LostLog != "" {
		lost = append(lost, fmt.Sprintf("the ledger's folder of log %s is gone, with whatever it had not delivered", found.LostLog))
	}
	if word := spool.TakeWord(c.Places.Spool); word != "" {
		lost = append(lost, "the last run had to stop: "+word)
	}
	for _, detail := range lost {
		c.logbook.Gap(record.GapNote{Cause: record.GapState, Detail: detail})
	}
	c.logbook.Flush()
}

// finish writes the last records and lets the store take them.
func (c *collector) finish(waitForStore bool) {
	c.logbook.Flush()
	if err := c.logbook.Record(record.Stop, record.RunNote{}); err == nil {
		_ = os.Remove(c.runningFile())
	}
	_, _ = c.notary.Sign() // or else the next start does
	defer c.notary.AnnounceLast()
	ctx, cancel := context.WithTimeout(context.Background(), stopWait)
	defer cancel()
	if waitForStore && c.storage.Sink.State().Err == nil && (c.storage.Sink.Await(ctx) != nil || c.storage.Follower.State().Err == nil && c.storage.Follower.Await(ctx) != nil) {
		c.Log.Warn("stopping before ClickHouse has every record; the rest wait in the ledger")
	}
}

// A stage is a group of goroutines that stop together.
type stage struct {
	sync.WaitGroup
	cancel context.CancelFunc
}

func start(tasks ...func(context.Context)) *stage {
	ctx, cancel := context.WithCancel(context.Background())
	s := &stage{cancel: cancel}
	for _, task := range tasks {
		s.Go(func() { task(ctx) })
	}
	return s
}

// stop does not wait for ever, because a write to a stopped journald cannot be cancelled.
func (s *stage) stop() {
	s.cancel()
	done := make(chan struct{})
	go func() { s.Wait(); close(done) }()
	select {
	case <-done:
	case <-time.After(stopWait):
	}
}
