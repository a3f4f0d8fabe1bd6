// Package ingest takes events from the socket, the spool and the journal, within each
// user's quota, and passes them through one pipeline into the ledger: parse, redact,
// describe, judge, seal.
package ingest

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tooltrail/tooltrail/redact"

	"github.com/tooltrail/tooltrail/collector/logbook"
	"github.com/tooltrail/tooltrail/internal/analysis/drafts"
	"github.com/tooltrail/tooltrail/internal/call"
	"github.com/tooltrail/tooltrail/internal/capture/spool"
	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/erasure"
	"github.com/tooltrail/tooltrail/internal/host/places"
	"github.com/tooltrail/tooltrail/internal/host/state"
)

// Options are what an Ingest needs.
type Options struct {
	Places  places.Places
	Shared  bool // it serves every user
	Started time.Time
	Resumed bool // a collector has run on the state folder before
	Keys    state.Keys
	Logbook *logbook.Writer
	Book    *erasure.Book // says which arrivals an erasure covers
	Counts  Counts
	Log     *slog.Logger
	// Journaled is told of a call whose hook has gone without its ack, and so writes the journal's line itself.
	Journaled func(call.Key)
}

// Counts takes the figures of the metrics.
type Counts interface {
	Committed(route string, added, repeats int, took time.Duration)
	TurnedAway()
}

// An Ingest is safe for concurrent use.
type Ingest struct {
	Options
	pipeline atomic.Pointer[pipeline] // replaced whole by a reload
	quotas   *quotas
	drafts   *drafts.Memory
	turns    turns

	spooling sync.Mutex // one round of the drain at a time
	drain    *spool.Drain

	hasJournal, newTranscripts atomic.Bool
}

// New returns an ingest whose sources do nothing until they are run.
func New(o Options, settings config.Config) (*Ingest, error) {
	c := &Ingest{Options: o, quotas: newQuotas(settings.Limits), drain: spool.NewDrain(o.Places.Spool), turns: newTurns()}
	c.drafts = drafts.New(c.isGone)
	if err := c.Configure(settings); err != nil {
		return nil, err
	}
	c.recall()
	return c, nil
}

// Settings returns those in force.
func (c *Ingest) Settings() *config.Config { return &c.pipeline.Load().settings }

// Redactor returns the one in force.
func (c *Ingest) Redactor() *redact.Redactor { return c.pipeline.Load().Redactor }

// Reason returns that of a rule, or "" if a reload has removed it.
func (c *Ingest) Reason(id string) string {
	if rule := c.pipeline.Load().rules.Rule(id); rule != nil {
		return rule.Reason
	}
	return ""
}

// HasJournal reports whether the host has a journald.
func (c *Ingest) HasJournal() bool { return c.hasJournal.Load() }

// NewTranscripts reports whether a transcript has brought anything since it was last asked.
func (c *Ingest) NewTranscripts() bool { return c.newTranscripts.Swap(false) }
