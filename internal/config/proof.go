package config

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"
)

// Checkpoint says how often the log is signed, and where else the signatures go.
type Checkpoint struct {
	Interval Duration `mapstructure:"interval"`
	Publish  string   `mapstructure:"publish"` // a URL to POST to, or a command for sh -c; may hold a secret
}

func defaultCheckpoint() Checkpoint { return Checkpoint{Interval: Duration(5 * time.Minute)} }

// PublishesToURL reports whether Publish is a URL, and not a command.
func (c Checkpoint) PublishesToURL() bool {
	scheme, _, ok := strings.Cut(c.Publish, "://")
	return ok && !strings.ContainsAny(scheme, " \t\n")
}

func (c Checkpoint) check() error {
	if c.PublishesToURL() {
		u, err := url.Parse(c.Publish)
		if err != nil || u.Host == "" || u.Scheme != "https" && (u.Scheme != "http" || u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback()) {
			return errors.New("checkpoint.publish: a URL must start with https://, or with http:// for this machine")
		}
	}
	return atLeast("checkpoint.interval", c.Interval, Duration(time.Second))
}

// Retention says how long after its receipt a record is kept; 0 is for ever.
type Retention struct {
	Content Duration `mapstructure:"content"` // input, errors, paths and names
	Facts   Duration `mapstructure:"facts"`   // the whole record
}

func (r Retention) check() error {
	switch second := Duration(time.Second); {
	case r.Content != 0 && r.Content < second:
		return atLeast("retention.content", r.Content, second)
	case r.Facts != 0 && r.Facts < second:
		return atLeast("retention.facts", r.Facts, second)
	case r.Facts != 0 && r.Content > r.Facts:
		return fmt.Errorf("retention.content (%v) is longer than retention.facts (%v), which deletes whole records; raise retention.facts", r.Content, r.Facts)
	}
	return nil
}
