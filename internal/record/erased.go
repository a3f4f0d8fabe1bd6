package record

import (
	"crypto/rand"
	"crypto/sha256"
	"strings"
)

// A note is a fact, so the leaf vouches for this mark and nobody can add it later.
const sealedErased = `{"erased":true`

// SealErased removes the content of a record that is not yet in its log, and
// marks it as one that never had any there.
func (r *Record) SealErased() {
	if !r.Erased() {
		r.Erase()
		var nothing [sha256.Size]byte
		rand.Read(nothing[:])
		r.Commitment = string(nothing[:])
	}
	switch {
	case r.SealedErased():
	case len(r.Note) <= len("{}"):
		r.Note = sealedErased + "}"
	default:
		r.Note = sealedErased + "," + r.Note[1:]
	}
}

// SealedErased reports whether the record was already erased when it was sealed.
func (r *Record) SealedErased() bool { return strings.HasPrefix(r.Note, sealedErased) }
