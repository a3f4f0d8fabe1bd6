package collector

import (
	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/event"
	"github.com/tooltrail/tooltrail/internal/ledger"
	"github.com/tooltrail/tooltrail/sinks/alert"
)

func (c *Collector) newAlerts() *alert.Sink {
	return alert.NewSink(alert.Options{
		Ledger: c.ledger, Log: c.Log, Host: c.host,
		Settings: func() config.Alerts { return c.settings().Alerts },
		Reason: func(id string) string {
			if rule := c.pipeline.Load().rules.Rule(id); rule != nil {
				return rule.Reason
			}
			return "" // a reload has removed it
		},
	})
}

// alert says that the pipeline needs attention. It goes out at once, even if the
// ledger cannot be written, and its record lets it outlast an outage and a restart.
func (c *Collector) alert(name, detail string) {
	c.Log.Error(detail, "alert", name)
	r := c.own(event.Alert, event.AlertNote{Name: name, Detail: detail})
	c.alerts.Raise(alert.Of(r))
	c.queue(ledger.Seal(r, nil))
}
