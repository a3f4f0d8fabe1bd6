package ingest

import (
	"hash/maphash"
	"slices"

	"github.com/tooltrail/tooltrail/internal/analysis/describe"
	"github.com/tooltrail/tooltrail/internal/analysis/drafts"
	"github.com/tooltrail/tooltrail/internal/analysis/rules"
	"github.com/tooltrail/tooltrail/internal/capture/intake"
	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/recent"
	"github.com/tooltrail/tooltrail/internal/record"
)

// A pipeline redacts, describes and judges events under one config. It is safe
// for concurrent use.
type pipeline struct {
	*intake.Cleaner
	settings config.Config
	rules    *rules.Set
	drafts   *drafts.Memory
	turns    turns

	seed     maphash.Seed
	reviews  *recent.Map[reviewKey, *review] // so that a call is described once, not three times
	inputs   *recent.Map[uint64, witness]    // by call
	sessions *recent.Map[uint64, struct{}]   // that hooks report on
}

// A witness is the first event of a call to bring some input.
type witness struct {
	id    record.ID
	input intake.Digest
}

type reviewKey struct {
	input   intake.Digest
	context uint64
	cut     bool
	call    uint64 // if the review rests on what the session wrote before it
}

// A review is all that follows from a call's tool, input, cwd and mode.
type review struct {
	record.Description
	activity        record.Activity
	drafts          []describe.Draft
	wanted          []string
	understood      bool
	matched         []*rules.Rule
	ids, severities []string
}

// Configure applies settings and their rules, or keeps the old ones whole.
func (c *Ingest) Configure(settings config.Config) error {
	cleaner, err := intake.New(settings, c.Keys.Fingerprint)
	if err != nil {
		return err
	}
	set, err := rules.Load(settings.Rules, c.Places.Config)
	if err != nil {
		return err
	}
	c.pipeline.Store(&pipeline{
		Cleaner: cleaner, settings: settings, rules: set.WithPrivate(cleaner.Redactor.Private), drafts: c.drafts, turns: c.turns, seed: maphash.MakeSeed(),
		reviews:  recent.New[reviewKey, *review](2 << 20),
		inputs:   recent.New[uint64, witness](4 << 10),
		sessions: recent.New[uint64, struct{}](4 << 10),
	})
	return nil
}

func (p *pipeline) hash(uid uint32, a, b, c string) uint64 {
	return maphash.Comparable(p.seed, struct {
		uid     uint32
		a, b, c string
	}{uid, a, b, c})
}

// process completes a record, and reports whether it redacted anything.
func (p *pipeline) process(r *record.Record) (found bool, v *review) {
	lane := p.turns.take(len(r.Input) + len(r.Text) + len(r.Shown.Text))
	defer lane.leave()
	found = p.Clean(&r.Event)
	r.AddedContent.Activity, r.AddedFacts.Described = record.Activity{}, false // not the sender's to say
	r.Secrets = p.secrets(r)
	p.spotEcho(r)
	if r.Tool == "" || r.Kind == record.Malformed {
		return found, &unread
	}
	digest := p.Digest(r.Input)
	key := reviewKey{input: digest, context: p.hash(0, r.Tool, r.Cwd, r.PermissionMode), cut: r.Kind == record.PreToolUse && r.CutBytes > 0}
	v = p.review(&r.Event, key, nil)
	if p.drafts.Knows(r, v.wanted) {
		v = p.reviewRun(r, key, lane)
	}
	r.Description, r.Rules, r.Severities = v.Description, v.ids, v.severities
	r.AddedContent.Activity, r.AddedFacts.Described = v.activity, !slices.Contains(v.matched, &notDescribed)
	if r.ToolUseID != "" && r.Kind != record.PermissionRequest {
		call := p.hash(r.UID, r.Session, r.ToolUseID, "")
		earlier, _ := p.inputs.Get(call)
		if r.Repeated = earlier.input == digest && earlier.id != r.ID; !r.Repeated {
			p.inputs.Put(call, witness{r.ID, digest}, 1)
		}
	}
	return found, v
}

var (
	// unread is the review of an event in which no call can be made out.
	unread review
	// notDescribed is the finding on a call that made the analysis crash.
	notDescribed = rules.Rule{ID: "not-described", Severity: rules.High, Guard: rules.Ask, Reason: "tooltrail's analysis failed on the call"}
)

// reviewRun reviews a call that runs a file which its session wrote. Its later
// events get the same review, whatever has become of the file by then.
func (p *pipeline) reviewRun(r *record.Record, key reviewKey, held lane) *review {
	if held == nil { // a short command can run a long script
		defer p.turns.take(describe.MaxDraft).leave()
	}
	id := r.ToolUseID
	if id == "" {
		id = string(r.ID[:])
	}
	key.call = p.hash(r.UID, r.Session, id, r.Route)
	return p.review(&r.Event, key, p.drafts.Before(r))
}

func (p *pipeline) review(e *record.Event, key reviewKey, earlier describe.Earlier) (v *review) {
	v, ok := p.reviews.Get(key)
	if ok {
		return v
	}
	// An input that crashed the collector would come back from the spool and crash
	// it again. It is stored undescribed, and flagged so that it cannot hide.
	defer func() {
		if recover() != nil {
			v = &review{matched: []*rules.Rule{&notDescribed}, ids: []string{notDescribed.ID}, severities: []string{notDescribed.Severity}}
		}
	}()
	facts := describe.CallAfter(e, earlier)
	v = &review{
		Description: facts.Description, activity: facts.Activity, drafts: facts.Drafts, wanted: facts.Wanted,
		understood: facts.Understood(), matched: p.rules.Match(e, facts),
	}
	for _, rule := range v.matched {
		v.ids, v.severities = append(v.ids, rule.ID), append(v.severities, rule.Severity)
	}
	p.reviews.Put(key, v, 512+len(e.Input)+facts.Followed()) // its strings may hold their memory
	return v
}

// spotEcho keeps a call from being listed twice where both the hook and the old
// recipe are registered. The recipe's lines have no call id to join on.
func (p *pipeline) spotEcho(r *record.Record) {
	if r.Route == record.RouteTranscript || r.Session == "" {
		return
	}
	session := p.hash(r.UID, r.Session, "", "")
	_, hooked := p.sessions.Get(session)
	switch {
	case r.Kind == record.LoggerCall && hooked:
		r.Kind = record.LoggerEcho
	case r.Kind == record.PreToolUse && !hooked:
		p.sessions.Put(session, struct{}{}, 1)
	}
}
