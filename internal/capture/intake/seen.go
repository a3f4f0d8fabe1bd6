package intake

import (
	"crypto/rand"
	"slices"

	"github.com/tooltrail/tooltrail/internal/recent"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/redact"
)

// A lookout lists the secrets in what the model was shown. It keeps nothing of the text.
type lookout struct {
	// redactor always has a key. If the cleaner has none, that one only tells
	// the secrets of an event apart, and its fingerprints are dropped.
	redactor *redact.Redactor
	keyless  bool
	limit    int
	searched *recent.Map[Digest, struct{}] // calls, whose batch repeats the output
}

func newLookout(options redact.Options, limit int) (lookout, error) {
	l := lookout{keyless: len(options.Key) == 0, limit: limit, searched: recent.New[Digest, struct{}](2 << 10)}
	if l.keyless {
		options.Key = []byte(rand.Text())
	}
	var err error
	l.redactor, err = redact.New(options)
	return l, err
}

// look replaces e.Shown with the secrets in it. It comes before redaction.
func (c *Cleaner) look(e *record.Event) (found bool) {
	l, shown := &c.lookout, e.Shown
	e.Shown = record.Shown{}
	seen := l.admitted(e.AddedContent.Seen)
	if shown.Text == "" && e.Error != "" && e.Kind != record.Malformed {
		shown = record.Shown{Text: e.Error, Source: record.InOutput}
	}
	var secrets []redact.Marker
	unread := shown.Lost
	if shown.Text != "" && !c.repeats(e) {
		var n int
		secrets, n = l.redactor.Seen(redact.Shown{Part: redact.Part{Data: shown.Text, JSON: shown.JSON}, Input: about(e), Limit: l.limit})
		if unread += n; len(secrets) > record.MaxSecrets {
			secrets, unread = secrets[:record.MaxSecrets], shown.Lost+len(shown.Text)
		}
	}
	// A marker with a fingerprint speaks for itself. Those without one have to be counted here.
	var written []redact.Marker
	if l.keyless || len(secrets) > 0 {
		written = l.redactor.Together([]redact.Part{jsonPart(e.Input)}).Secrets
		written = written[:min(len(written), record.MaxSecrets)]
	}
	for _, m := range secrets {
		if !slices.Contains(written, m) {
			seen = append(seen, l.sighting(m, shown.Source))
		}
	}
	for i := 0; l.keyless && i < len(written); i++ {
		seen = append(seen, l.sighting(written[i], record.InCall))
	}
	e.AddedContent.Seen, e.AddedFacts.Unscanned = seen, record.Size(int(e.AddedFacts.Unscanned)+unread)
	return len(secrets) > 0
}

// about is the JSON that names the file or the command whose text was shown.
func about(e *record.Event) string {
	if e.Kind == record.TranscriptContext {
		return jsonPart(e.Detail).Data
	}
	return jsonPart(e.Input).Data
}

// repeats reports whether e is a batch's copy of output that was searched.
func (c *Cleaner) repeats(e *record.Event) bool {
	if e.ToolUseID == "" || e.Kind != record.PostToolUse && e.Kind != record.PostToolBatch {
		return false
	}
	call := c.Digest([]byte(e.Session + "\x00" + e.ToolUseID))
	if e.Kind == record.PostToolUse {
		c.lookout.searched.Put(call, struct{}{}, 1)
		return false
	}
	_, searched := c.lookout.searched.Get(call)
	return searched
}

func (l *lookout) sighting(m redact.Marker, source string) record.Sighting {
	if l.keyless {
		m.Fingerprint = ""
	}
	return record.Sighting{Kind: m.Kind, Fingerprint: m.Fingerprint, Source: source}
}

// admitted keeps what a sender, who has no key, can have seen. Nothing in it is free text.
func (l *lookout) admitted(claimed []record.Sighting) (seen []record.Sighting) {
	for _, s := range claimed[:min(len(claimed), 2*record.MaxSecrets)] {
		if l.redactor.Knows(s.Kind) && !l.redactor.Private(s.Kind) && slices.Contains([]string{record.InCall, record.InFile, record.InOutput, record.InPrompt}, s.Source) {
			seen = append(seen, record.Sighting{Kind: s.Kind, Source: s.Source})
		}
	}
	return seen
}
