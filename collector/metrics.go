package collector

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Labels take their values from the code, never from a user.
type metrics struct {
	handler               http.Handler
	events, repeats, gaps *prometheus.CounterVec
	turnedAway            prometheus.Counter
	commit                prometheus.Histogram
}

func (c *collector) newMetrics() *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(prometheus.WrapRegistererWithPrefix("tooltrail_", registry))
	gauge := func(name, help string, value func() float64) {
		with.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, value)
	}
	counter := func(name, help, label string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
	}
	up := func(ok bool) float64 {
		if ok {
			return 1
		}
		return 0
	}
	gauge("store_up", "Whether ClickHouse takes records.", func() float64 { return up(c.storage.Err() == nil) })
	gauge("ledger_up", "Whether the ledger takes records.", func() float64 { return up(c.logbook.WriteError() == nil) })
	gauge("lag_seconds", "Time since ClickHouse last had every record.", func() float64 { return c.storage.Lag().Seconds() })
	gauge("waiting_records", "Records acknowledged and not yet in ClickHouse.", func() float64 { return float64(c.storage.Waiting()) })
	gauge("set_aside_records", "Records that ClickHouse refused.", func() float64 { return float64(c.storage.Sink.Quarantined()) })
	gauge("ledger_bytes", "Size of the ledger's segments.", func() float64 { return float64(c.logbook.Ledger.Bytes()) })
	gauge("disk_free_bytes", "Free space under the state folder.", func() float64 { return float64(c.storage.DiskFree()) })
	return &metrics{
		handler:    promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		events:     counter("events_total", "Events recorded.", "route"),
		repeats:    counter("repeats_total", "Events dropped because they were already recorded.", "route"),
		gaps:       counter("gaps_total", "Gap records written.", "cause"),
		turnedAway: with.NewCounter(prometheus.CounterOpts{Name: "turned_away_total", Help: "Connections closed at limits.connections."}),
		commit: with.NewHistogram(prometheus.HistogramOpts{
			Name: "commit_seconds", Help: "Time to make a batch durable.", Buckets: prometheus.ExponentialBuckets(0.00025, 4, 8),
		}),
	}
}

func (m *metrics) Committed(route string, added, repeats int, took time.Duration) {
	m.events.WithLabelValues(route).Add(float64(added))
	if repeats > 0 {
		m.repeats.WithLabelValues(route).Add(float64(repeats))
	}
	m.commit.Observe(took.Seconds())
}

func (c *collector) serveMetrics(ctx context.Context) {
	server := &http.Server{Addr: c.settings().Metrics.Listen, Handler: c.metrics.handler, ReadHeaderTimeout: 2 * time.Second}
	if server.Addr == "" {
		return
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		c.logbook.Alert("metrics", "cannot serve metrics.listen: "+err.Error())
	}
}

func (m *metrics) TurnedAway() { m.turnedAway.Inc() }

func (m *metrics) countGap(cause string) { m.gaps.WithLabelValues(cause).Inc() }
