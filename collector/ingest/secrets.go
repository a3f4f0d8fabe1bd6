package ingest

import (
	"slices"
	"unsafe"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/redact"
)

// secrets returns kind:fingerprint for each different secret to rotate: those that
// have a marker in the record, and those that the model was shown. A patch is neither written by it nor shown.
func (p *pipeline) secrets(r *record.Record) (secrets []string) {
	// Text that we redacted first, with the key, can only be quoting a marker that has no fingerprint.
	keyed := r.Route == record.RouteSocket || r.Route == record.RouteTranscript
	text := func(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
	for _, part := range [...]string{text(r.Input), r.Error, r.Text, text(r.Detail), r.Cwd} {
		for _, m := range redact.Markers(part) {
			if !p.Redactor.Private(m.Kind) && (m.Fingerprint != "" || !keyed) {
				secrets = append(secrets, m.Kind+":"+m.Fingerprint)
			}
		}
	}
	slices.Sort(secrets)
	secrets = slices.Compact(secrets)
	secrets = secrets[:min(len(secrets), record.MaxSecrets)]
	for _, s := range r.AddedContent.Seen {
		secrets = append(secrets, s.Kind+":"+s.Fingerprint)
	}
	slices.Sort(secrets)
	return slices.Compact(secrets)
}
