// Package config reads the settings: a YAML file, then TOOLTRAIL_* variables, then flags.
// Each section is a type with its own defaults and checks.
package config

// Config is every setting.
type Config struct {
	Redact Redact `mapstructure:"redact"`
}
