// Package intake makes an event fit to be written down: it redacts it, and then
// cuts it to the limits. The collector and the hook's fallback share it.
package intake

import (
	"hash/maphash"
	"unsafe"

	"github.com/tooltrail/tooltrail/internal/config"
	"github.com/tooltrail/tooltrail/internal/recent"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/redact"

	"github.com/tooltrail/tooltrail/internal/client/claude"
)

// A Cleaner is safe for concurrent use.
type Cleaner struct {
	claude.Parser
	Redactor *redact.Redactor
	lookout  lookout

	// A call's input comes three times, and a session's other fields far more
	// often, so values that held no secret are remembered.
	seed  maphash.Seed
	clean *recent.Map[Digest, struct{}]
}

// A Digest stands for some bytes within one process. Its seed is secret, so
// nobody can make two inputs collide.
type Digest uint64

// New returns a cleaner for the settings. With a nil key, markers have no fingerprint.
func New(c config.Config, key []byte) (*Cleaner, error) {
	options := c.Redact.Options()
	options.Key = key
	redactor, err := redact.New(options)
	if err != nil {
		return nil, err
	}
	lookout, err := newLookout(options, int(c.Limits.Scan))
	if err != nil {
		return nil, err
	}
	cleaner := &Cleaner{
		Parser:   claude.Parser{Capture: c.Capture, MaxInput: int(c.Limits.Input), MaxDepth: c.Limits.Nesting},
		Redactor: redactor,
		lookout:  lookout,
		seed:     maphash.MakeSeed(),
		clean:    recent.New[Digest, struct{}](2 << 10),
	}
	cleaner.Familiar = func(value []byte) bool {
		_, known := cleaner.clean.Get(cleaner.Digest(value))
		return known
	}
	return cleaner, nil
}

// Digest returns the digest of b.
func (c *Cleaner) Digest(b []byte) Digest {
	return Digest(maphash.Bytes(c.seed, b))
}

// Clean redacts and bounds e in place. It reports whether it found a secret.
func (c *Cleaner) Clean(e *record.Event) (found bool) {
	found = c.look(e)
	found = c.redactContent(e) || found
	for _, name := range e.Names() {
		limit := record.MaxName
		if name == &e.Cwd {
			limit = record.MaxPath
		}
		if *name != "" {
			*name = record.Head(c.Redactor.Name(*name), limit)
		}
	}
	e.Error = record.Tail(e.Error, record.MaxError)
	if e.Kind == record.Malformed {
		e.Text = record.Head(e.Text, record.MaxRaw)
	}
	e.Trim(c.MaxInput)
	return found
}

func (c *Cleaner) redactContent(e *record.Event) (found bool) {
	patch := &e.AddedContent.Patch
	if e.Error == "" && e.Text == "" && len(*patch) == 0 {
		input := c.alone(e.Input)
		if input.Found == 0 && c.alone(e.Detail).Found == 0 {
			return false
		}
	}
	result := c.Redactor.Together([]redact.Part{jsonPart(e.Input), jsonPart(e.Detail), {Data: e.Error}, {Data: e.Text}, jsonPart(*patch)})
	if result.Found > 0 {
		// Appending to nil keeps an absent value absent; an empty one is not JSON.
		e.Input, e.Detail = append([]byte(nil), result.Parts[0]...), append([]byte(nil), result.Parts[1]...)
		e.Error, e.Text = result.Parts[2], result.Parts[3]
		*patch = append([]byte(nil), result.Parts[4]...)
	}
	return result.Found > 0
}

func (c *Cleaner) alone(value []byte) (result redact.Result) {
	if len(value) == 0 {
		return result
	}
	digest := c.Digest(value)
	if _, known := c.clean.Get(digest); known {
		return result
	}
	if result = c.Redactor.Together([]redact.Part{jsonPart(value)}); result.Found == 0 {
		c.clean.Put(digest, struct{}{}, 1)
	}
	return result
}

// jsonPart shares value's memory, which no one changes once an event is parsed.
func jsonPart(value []byte) redact.Part {
	return redact.Part{Data: unsafe.String(unsafe.SliceData(value), len(value)), JSON: len(value) > 0}
}
