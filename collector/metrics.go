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

func (c *Collector) newMetrics() *metrics {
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
	gauge("store_up", "Whether ClickHouse takes records.", func() float64 { return up(c.storeError() == nil) })
	gauge("ledger_up", "Whether the ledger takes records.", func() float64 { return up(c.writeError.Load() == nil) })
	gauge("lag_seconds", "Time since ClickHouse last had every record.", func() float64 { return time.Since(c.sink.State().CaughtUp).Seconds() })
	gauge("waiting_records", "Records acknowledged and not yet in ClickHouse.", func() float64 { return float64(c.waiting()) })
	gauge("set_aside_records", "Records that ClickHouse refused.", func() float64 { return float64(c.sink.Aside()) })
	gauge("ledger_bytes", "Size of the ledger's segments.", func() float64 { return float64(c.ledger.Bytes()) })
	gauge("disk_free_bytes", "Free space under the state folder.", func() float64 { return float64(c.diskFree()) })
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

func (m *metrics) committed(route string, added, repeats int, took time.Duration) {
	m.events.WithLabelValues(route).Add(float64(added))
	if repeats > 0 {
		m.repeats.WithLabelValues(route).Add(float64(repeats))
	}
	m.commit.Observe(took.Seconds())
}

func (c *Collector) serveMetrics(ctx context.Context) {
	server := &http.Server{Addr: c.settings().Metrics.Listen, Handler: c.metrics.handler, ReadHeaderTimeout: frameWait}
	if server.Addr == "" {
		return
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		c.alert("metrics", "cannot serve metrics.listen: "+err.Error())
	}
}
