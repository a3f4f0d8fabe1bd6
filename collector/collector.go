// Package collector takes events from the socket, the spool and the journal,
// passes them through one pipeline into the ledger, and runs the sinks that
// follow it and the query socket.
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
	"sync/atomic"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/erasure"
	"github.com/tooltrail/tooltrail/internal/event"
	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/places"
	"github.com/tooltrail/tooltrail/internal/spool"
	"github.com/tooltrail/tooltrail/sinks/alert"
	"github.com/tooltrail/tooltrail/sinks/clickhouse"
	"github.com/tooltrail/tooltrail/sinks/journal"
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

// A Collector is one run of `tooltrail serve`.
type Collector struct {
	Options
	uid     uint32
	shared  bool // it serves every user
	host    string
	started time.Time
	keys    keys

	pipeline atomic.Pointer[pipeline] // replaced whole by a reload
	ledger   *ledger.Ledger
	store    clickhouse.Store
	sink     *clickhouse.Sink
	lines    *journal.Sink
	alerts   *alert.Sink
	lanes    *lanes
	metrics  *metrics

	spooling   sync.Mutex // one round of the drain at a time
	drain      *spool.Drain
	notes      chan ledger.Entry // the collector's own records, waiting for the ledger
	writeError atomic.Pointer[error]
	hasJournal atomic.Bool

	server      config.ClickHouse // as at the start, since a reload does not change the store
	checkpoints *checkpoints
	book        *erasure.Book
	removing    sync.RWMutex // held for reading by whatever must not see records change

	newTranscripts atomic.Bool // since coverage was last looked at
}

// Run serves until ctx ends, and then stops cleanly.
func Run(ctx context.Context, o Options) error {
	c := &Collector{Options: o, uid: uint32(os.Getuid()), started: time.Now(), notes: make(chan ledger.Entry, 1024)}
	c.shared = c.uid == 0 || o.Places.IsSystem()
	settings, err := o.Load()
	if err != nil {
		return err
	}
	runStore, err := c.storeRunner(settings.ClickHouse)
	if err != nil {
		return err
	}
	lock, err := c.prepareFolders()
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := c.open(settings); err != nil {
		return err
	}
	defer c.ledger.Close()
	events, queries, err := c.listen()
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)

	// Stages stop in the order that data flows, so each drains into a live one.
	store := start(func(ctx context.Context) { fail(runStore(ctx)) })
	sinks := start(c.sink.Run, c.lines.Run, c.alerts.Run, c.writeNotes)
	sources := start(
		func(ctx context.Context) { c.serveEvents(ctx, events) },
		func(ctx context.Context) { c.serveQueries(ctx, queries) },
		c.serveMetrics, c.followSpool, c.followJournal, c.importTranscripts, c.keepHouse, c.watchStore,
		c.keepSigning, c.keepAnnouncing, c.keepRemoving,
	)
	c.Log.Info("collecting", "socket", o.Places.EventSocket(), "log", c.ledger.Head().Log, "every_user", c.shared)
	_, _ = daemon.SdNotify(false, daemon.SdNotifyReady)

	<-ctx.Done()
	_, _ = daemon.SdNotify(false, daemon.SdNotifyStopping)
	sources.stop()
	c.finish(errors.Is(context.Cause(ctx), context.Canceled))
	sinks.stop()
	store.cancel()
	store.Wait()
	if err := context.Cause(ctx); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func (c *Collector) open(settings config.Config) (err error) {
	if c.host, err = hostName(settings); err != nil {
		return err
	}
	if c.keys, err = loadKeys(filepath.Join(c.Places.State, "keys")); err != nil {
		return err
	}
	if err := c.configure(settings); err != nil {
		return err
	}
	c.server = settings.ClickHouse
	if c.book, err = erasure.OpenBook(filepath.Join(c.Places.State, bookFile)); err != nil {
		return err
	}
	var recovery ledger.Recovery
	if c.ledger, recovery, err = ledger.Open(filepath.Join(c.Places.State, "ledger"), int64(settings.Limits.Ledger)); err != nil {
		return err
	}
	c.lanes, c.drain = newLanes(settings.Limits), spool.NewDrain(c.Places.Spool)
	c.lines = journal.NewSink(c.ledger, c.Log, func() bool { return c.settings().Journal.Input })
	c.alerts = c.newAlerts()
	c.sink = c.newSink(settings.ClickHouse)
	c.metrics = c.newMetrics()
	if c.checkpoints, err = c.newCheckpoints(); err != nil {
		return errors.Join(err, c.ledger.Close())
	}
	c.recordStart(recovery)
	_, _ = c.sign() // keepSigning tries again
	return nil
}

func (c *Collector) settings() *config.Config { return &c.pipeline.Load().settings }

// runningFile exists from a start to its clean stop.
func (c *Collector) runningFile() string { return filepath.Join(c.Places.State, "running") }

func (c *Collector) recordStart(found ledger.Recovery) {
	if _, err := os.Stat(c.runningFile()); !errors.Is(err, fs.ErrNotExist) {
		c.Log.Warn("the last run did not stop cleanly")
		c.note(event.UncleanStop, event.RunNote{})
	} else if err := os.WriteFile(c.runningFile(), nil, 0o600); err != nil {
		c.Log.Warn("an unclean stop will go unnoticed", "error", err)
	}
	c.note(event.Start, event.RunNote{Version: c.Version})
	if found.TornBytes > 0 {
		c.gap(event.GapNote{Cause: event.GapTornTail, Detail: fmt.Sprintf("cut %d bytes that were no whole record from the ledger's end", found.TornBytes)})
	}
	if found.DamagedBytes > 0 {
		c.gap(event.GapNote{Cause: event.GapDamage, Detail: fmt.Sprintf("passed over %d damaged bytes in the ledger", found.DamagedBytes)})
	}
	if found.IndexRebuilt {
		c.gap(event.GapNote{Cause: event.GapIndexLost, Detail: "the index of seen events was rebuilt from the ledger; importing older history again would repeat it"})
	}
	c.flushNotes()
}

// finish writes the last records and lets the store take them.
func (c *Collector) finish(waitForStore bool) {
	c.flushNotes()
	if err := c.record(event.Stop, event.RunNote{}); err == nil {
		_ = os.Remove(c.runningFile())
	}
	_, _ = c.sign() // or else the next start does
	defer c.announceLast()
	ctx, cancel := context.WithTimeout(context.Background(), stopWait)
	defer cancel()
	if waitForStore && c.sink.State().Err == nil && c.sink.Await(ctx) != nil {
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

// pause sleeps, and reports whether ctx is still live.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
