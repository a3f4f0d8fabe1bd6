// Package spool holds redacted events on disk until a collector takes them.
//
// Each user has a folder in the spool, and each event is a file in it, which
// holds one Envelope. Whose event it is comes from the file's owner alone.
package spool

import (
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/record"
)

// Format is the version of an Envelope.
const Format = 1

// An Envelope is an event that no collector acknowledged, in the spool or in the journal.
// The collector trusts it no more than a payload, and redacts it again.
type Envelope struct {
	Format    int          `json:"format"`
	ID        record.ID    `json:"id"` // base64
	UnixMS    int64        `json:"unix_ms"`
	Journaled bool         `json:"journaled,omitzero"` // the sender wrote the call's line
	Blocked   bool         `json:"blocked,omitzero"`   // a strict guard denied the call
	Told      string       `json:"told,omitzero"`      // what a guard told the client: a wire.Verdict
	Shortened bool         `json:"shortened,omitzero"` // there may be a whole copy in the spool
	Event     record.Event `json:"event"`
}

// Errors of Decode. They never quote the bytes.
var (
	ErrNotEnvelope = errors.New("not an event")
	ErrNewerFormat = errors.New("written by a later tooltrail")
)

// Encode returns the envelope's bytes.
func (e Envelope) Encode() ([]byte, error) {
	e.Format = Format
	return json.Marshal(e, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// Decode reads an envelope.
func Decode(b []byte) (e Envelope, err error) {
	err = json.Unmarshal(b, &e, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	switch {
	case e.Format > Format:
		return e, ErrNewerFormat
	case err != nil || e.Format != Format:
		return e, ErrNotEnvelope
	}
	return e, nil
}

// Shorten returns a copy with at most limit bytes each of input, text and detail.
func (e Envelope) Shorten(limit int) Envelope {
	if cut := e.Event.Trim(limit); cut > 0 {
		e.Shortened = true
	}
	return e
}
