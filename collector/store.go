package collector

import (
	"context"
	"errors"
	"time"

	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/engine"
	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/sinks/clickhouse"
)

// How long a read waits for the store to take what has been acknowledged.
const readWait = 3 * time.Second

// storeRunner returns the task that keeps the store attached until ctx ends. It
// fails early only for what no retry can mend.
func (c *Collector) storeRunner(settings config.ClickHouse) (func(context.Context) error, error) {
	if settings.DSN != "" {
		_, err := clickhouse.Outside(settings)
		return func(ctx context.Context) error { return c.runOutside(ctx, settings) }, err
	}
	options, err := engineOptions(c.Places, settings)
	options.Log = c.Log
	return func(ctx context.Context) error { return c.runEmbedded(ctx, options) }, err
}

func (c *Collector) runOutside(ctx context.Context, settings config.ClickHouse) error {
	err := c.attach(ctx, func() (own, reader clickhouse.Target, err error) {
		own, err = clickhouse.Outside(settings) // anew, in case the password file has changed
		return own, own, err
	})
	if err == nil {
		<-ctx.Done()
	}
	c.store.Detach(ledger.ErrClosed)
	return err
}

func (c *Collector) runEmbedded(ctx context.Context, options engine.Options) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var attaching *stage
	err := engine.Supervise(ctx, options, func(e engine.Endpoint) {
		attaching = start(func(ctx context.Context) {
			if err := c.attach(ctx, func() (own, reader clickhouse.Target, err error) {
				return clickhouse.Embedded(e.Addr, e.AdminUser, e.AdminPassword), clickhouse.Embedded(e.Addr, e.ReaderUser, e.ReaderPassword), nil
			}); err != nil {
				fail(err)
			}
		})
	}, func() {
		attaching.stop()
		c.store.Detach(errors.New("the embedded engine is restarting"))
	})
	if cause := context.Cause(ctx); err == nil && !errors.Is(cause, context.Canceled) {
		return cause
	}
	return err
}

// attach tries until the store is attached or ctx ends.
func (c *Collector) attach(ctx context.Context, targets func() (own, reader clickhouse.Target, err error)) error {
	for wait, said := 100*time.Millisecond, false; ; wait = min(2*wait, 5*time.Second) {
		own, reader, err := targets()
		if err == nil {
			attempt, cancel := context.WithTimeout(ctx, time.Minute)
			err = c.store.Attach(attempt, own, reader)
			cancel()
		}
		switch {
		case errors.Is(err, clickhouse.ErrTooOld) || errors.Is(err, clickhouse.ErrNewerSchema):
			return err
		case err == nil || !pause(ctx, wait):
			return nil
		case !said:
			said = true
			c.Log.Warn("cannot use ClickHouse yet; records wait in the ledger", "error", err)
		}
	}
}

func (c *Collector) newSink(settings config.ClickHouse) *clickhouse.Sink {
	options := clickhouse.Options{
		Ledger: c.ledger, Store: &c.store, Dir: c.Places.State, Host: c.host, Log: c.Log, Gap: c.gap,
		Link: c.link,
	}
	if settings.DSN != "" {
		options.Patience = 30 * time.Second
	}
	return clickhouse.NewSink(options)
}

// readable waits briefly for the store to hold what has been acknowledged, so
// that callers read their own writes. It returns how far the store still lags.
func (c *Collector) readable(ctx context.Context) (conns clickhouse.Conns, lag time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, readWait)
	defer cancel()
	if c.sink.Await(ctx) != nil {
		lag = max(time.Since(c.sink.State().CaughtUp), time.Second)
	}
	conns, err = c.store.Conns(ctx)
	return conns, lag, err
}

// storeError returns why the store takes no records, or nil.
func (c *Collector) storeError() error {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	if _, err := c.store.Conns(ended); err != nil {
		return err
	}
	return c.sink.State().Err
}
