package config

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"
)

// Alerts says who is told of findings and of trouble in the pipeline.
type Alerts struct {
	Webhook     string `mapstructure:"webhook"` // a secret: never print it
	WebhookFile string `mapstructure:"webhook_file"`
	Format      string `mapstructure:"format"`  // json or slack; by default the webhook's host decides
	Command     string `mapstructure:"command"` // for sh -c, with the JSON on stdin
	Severity    string `mapstructure:"severity"`
	Digest      string `mapstructure:"digest"` // the local time of day, or "" for none
	// An auditor's account, with which this collector watches a fleet for silent hosts.
	FleetDSN          string `mapstructure:"fleet_dsn"`
	FleetPasswordFile string `mapstructure:"fleet_password_file"`
}

// DigestTime returns when the digest is due on now's day, and whether there is one.
func (a Alerts) DigestTime(now time.Time) (time.Time, bool) {
	clock, err := time.Parse("15:04", a.Digest)
	return time.Date(now.Year(), now.Month(), now.Day(), clock.Hour(), clock.Minute(), 0, 0, now.Location()), err == nil
}

func defaultAlerts() Alerts { return Alerts{Severity: "high"} }

func (a Alerts) check() error {
	switch _, digest := a.DigestTime(time.Time{}); {
	case a.Digest != "" && !digest:
		return fmt.Errorf("alerts.digest: %q is not a time of day such as 08:00", a.Digest)
	case a.FleetDSN != "" && !isDSN(a.FleetDSN):
		return errors.New("alerts.fleet_dsn: " + notDSN)
	case !slices.Contains([]string{"low", "medium", "high"}, strings.ToLower(a.Severity)):
		return fmt.Errorf("alerts.severity: %q is not low, medium or high", a.Severity)
	case !slices.Contains([]string{"", "json", "slack"}, strings.ToLower(a.Format)):
		return errors.New("alerts.format: it is neither json nor slack")
	case a.Webhook != "" && a.WebhookFile != "":
		return errors.New("alerts.webhook and alerts.webhook_file are both set; keep one")
	case a.Webhook != "":
		_, err := a.URL()
		return err
	}
	return nil // webhook_file is for the collector's eyes, and other commands load the config too
}

// URL returns the webhook's address. An error never quotes it.
func (a Alerts) URL() (*url.URL, error) {
	key, text := "alerts.webhook", a.Webhook
	if a.WebhookFile != "" {
		b, err := os.ReadFile(a.WebhookFile)
		if key, text = "alerts.webhook_file", string(b); err != nil {
			// Without the name, in case that is the URL itself.
			return nil, fmt.Errorf("%s: cannot read it: %w", key, errors.Unwrap(err))
		}
	}
	u, err := url.Parse(strings.Trim(text, " \t\r\n\ufeff"))
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("%s: not a URL that starts with https:// or http://", key)
	}
	return u, nil
}
