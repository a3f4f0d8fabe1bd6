package config

import (
	"fmt"

	"github.com/tooltrail/tooltrail/redact"
)

// Redact holds a site's additions to the built-in redaction.
type Redact struct {
	Patterns []RedactPattern `mapstructure:"patterns"`
	// Keys are further names whose values are secret.
	Keys []string `mapstructure:"keys"`
	// Exceptions are regular expressions for whole values that are not secret.
	Exceptions []string `mapstructure:"exceptions"`
}

// RedactPattern is a regular expression for a secret, and the kind its marker shows.
type RedactPattern struct {
	Name   string `mapstructure:"name"`
	Regexp string `mapstructure:"regexp"`
	// Private marks data that is removed, but is nothing to rotate.
	Private bool `mapstructure:"private"`
}

// Options leaves the fingerprint key for the caller to set.
func (r Redact) Options() redact.Options {
	o := redact.Options{Keys: r.Keys, Exceptions: r.Exceptions}
	for _, p := range r.Patterns {
		o.Patterns = append(o.Patterns, redact.Pattern(p))
	}
	return o
}

func (r Redact) check() error {
	if _, err := redact.New(r.Options()); err != nil {
		return fmt.Errorf("redact.%w", err)
	}
	return nil
}
