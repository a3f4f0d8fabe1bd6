package config

// Redact holds a site's additions to the built-in redaction.
type Redact struct{}

func (Redact) check() error { return nil }
