// Package config reads the settings: a YAML file, then TOOLTRAIL_* variables, then flags.
// Each section is a type with its own defaults and checks.
package config

import (
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/tooltrail/tooltrail/internal/record"
)

// Config is every setting.
type Config struct {
	Host        string         `mapstructure:"host"` // the name on records; by default the kernel's
	Heartbeat   Duration       `mapstructure:"heartbeat"`
	Alerts      Alerts         `mapstructure:"alerts"`
	Capture     record.Capture `mapstructure:"capture"`
	Checkpoint  Checkpoint     `mapstructure:"checkpoint"`
	ClickHouse  ClickHouse     `mapstructure:"clickhouse"`
	Journal     Journal        `mapstructure:"journal"`
	Limits      Limits         `mapstructure:"limits"`
	Metrics     Metrics        `mapstructure:"metrics"`
	Redact      Redact         `mapstructure:"redact"`
	Retention   Retention      `mapstructure:"retention"`
	Rules       Rules          `mapstructure:"rules"`
	Transcripts Transcripts    `mapstructure:"transcripts"`
}

// Default returns the settings of an empty file.
func Default() Config {
	return Config{
		Heartbeat:   Duration(5 * time.Minute),
		Alerts:      defaultAlerts(),
		Capture:     record.Capture{Diffs: true},
		Checkpoint:  defaultCheckpoint(),
		ClickHouse:  defaultClickHouse(),
		Journal:     Journal{Input: true},
		Limits:      defaultLimits(),
		Transcripts: Transcripts{Interval: Duration(5 * time.Minute)},
	}
}

func (c Config) check() error {
	return errors.Join(
		atLeast("heartbeat", c.Heartbeat, Duration(time.Second)),
		c.Alerts.check(),
		c.Checkpoint.check(),
		c.ClickHouse.check(),
		c.Limits.check(),
		c.Metrics.check(),
		c.Redact.check(),
		c.Retention.check(),
	)
}

// Journal says what goes into the lines under the tag claude-code.
type Journal struct {
	Input bool `mapstructure:"input"`
}

// Transcripts says how often a personal collector imports its owner's; 0 is never.
type Transcripts struct {
	Interval Duration `mapstructure:"interval"`
}

// Metrics says where to serve Prometheus metrics besides the query socket.
type Metrics struct {
	Listen string `mapstructure:"listen"`
}

func (m Metrics) check() error {
	if _, _, err := net.SplitHostPort(m.Listen); m.Listen != "" && err != nil {
		return fmt.Errorf("metrics.listen: %q is not an address such as 127.0.0.1:9464", m.Listen)
	}
	return nil
}

func atLeast[N ~int | ~int64](key string, value, least N) error {
	if value < least {
		return fmt.Errorf("%s: %v is too small; the least is %v", key, value, least)
	}
	return nil
}

func between[N ~int | ~int64](key string, value, least, most N) error {
	if value > most {
		return fmt.Errorf("%s: %v is too large; the most is %v", key, value, most)
	}
	return atLeast(key, value, least)
}
