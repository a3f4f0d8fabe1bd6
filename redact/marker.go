package redact

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
)

const (
	markerOpen = "[REDACTED:"
	maxKind    = 64

	// A fingerprint is hashDigits of HMAC-SHA256(key, "secret\0" + secret), then
	// sealDigits of HMAC-SHA256(key, "seal\0" + those digits), in hex. The seal
	// tells our markers from text that imitates one.
	hashDigits = 12
	sealDigits = 4

	// mask stands in for each byte of a marker while rules run. It is no letter,
	// space or punctuation, so it starts no match and ends no value.
	mask = '\x1a'
)

// The kinds of the built-in rules. A provider's token has its rule's name.
const (
	kindPassword   = "password"
	kindToken      = "token"
	kindSecret     = "secret"
	kindKey        = "key"
	kindPrivateKey = "private-key"
	kindCookie     = "cookie"
	kindCard       = "card"
)

// Marker is what stands where a secret was.
type Marker struct {
	Kind string
	// Fingerprint is empty if the redactor had no key.
	Fingerprint string
}

// Markers lists the markers in redacted text or JSON, in order.
func Markers(text string) []Marker {
	var markers []Marker
	eachMarker(text, func(m Marker, _, _ int) { markers = append(markers, m) })
	return markers
}

func eachMarker(text string, visit func(m Marker, from, to int)) {
	for at := 0; ; {
		i := strings.Index(text[at:], markerOpen)
		if i < 0 {
			return
		}
		from := at + i
		at = from + len(markerOpen)
		body, _, closed := strings.Cut(ahead(text, at, maxKind+hashDigits+sealDigits+2), "]")
		kind, fingerprint, keyed := strings.Cut(body, ":")
		if closed && validKind(kind) && (!keyed || fingerprint != "" && all(fingerprint, hexDigit)) {
			visit(Marker{kind, fingerprint}, from, at+len(body)+1)
		}
	}
}

// cutMarkerSize is the length of the [CUT:bytes] that ends a shortened value, or
// 0. It is no part of a secret before it, and must stay to show what is missing.
func cutMarkerSize(text string) int {
	const open, maxDigits = "[CUT:", 10
	body, closed := strings.CutSuffix(text, "]")
	if !closed {
		return 0
	}
	head := strings.TrimRight(body, "0123456789")
	if !strings.HasSuffix(head, open) || len(body)-len(head) > maxDigits {
		return 0
	}
	return len(text) - len(head) + len(open)
}

func validKind(kind string) bool {
	return kind != "" && len(kind) <= maxKind && strings.Trim(kind, "abcdefghijklmnopqrstuvwxyz0123456789-_") == ""
}

// Fingerprint is the keyed hash that markers carry for secret, which is given
// without quotes or escapes. It is empty if the redactor has no key.
func (r *Redactor) Fingerprint(secret string) string {
	if len(r.key) == 0 {
		return ""
	}
	hash := r.digest("secret", secret, hashDigits)
	return hash + r.digest("seal", hash, sealDigits)
}

func (r *Redactor) digest(purpose, text string, digits int) string {
	h := hmac.New(sha256.New, r.key)
	h.Write([]byte(purpose + "\x00" + text))
	return hex.EncodeToString(h.Sum(nil)[:digits/2])
}

func (r *Redactor) marker(kind, secret string) string {
	if len(r.key) == 0 {
		return markerOpen + kind + "]"
	}
	return markerOpen + kind + ":" + r.Fingerprint(secret) + "]"
}

// genuine reports whether r could have written m, which then has no room for a secret.
func (r *Redactor) genuine(m Marker) bool {
	if f := m.Fingerprint; f != "" {
		if len(r.key) == 0 || len(f) != hashDigits+sealDigits || f[hashDigits:] != r.digest("seal", f[:hashDigits], sealDigits) {
			return false
		}
	}
	switch m.Kind {
	case kindPassword, kindToken, kindSecret, kindKey, kindPrivateKey, kindCookie, kindCard:
		return true
	}
	return slices.ContainsFunc(r.patterns, func(p pattern) bool { return p.name == m.Kind }) || providers().kinds[m.Kind]
}

// masked is text with its genuine markers masked, and where those are.
func (r *Redactor) masked(text string) (string, []span) {
	var buf []byte
	var spans []span
	eachMarker(text, func(m Marker, from, to int) {
		if !r.genuine(m) {
			return
		}
		if buf == nil {
			buf = []byte(text)
		}
		fill(buf[from:to], mask)
		spans = append(spans, span{from, to})
	})
	if buf == nil {
		return text, nil
	}
	return string(buf), spans
}

func fill(buf []byte, c byte) {
	for i := range buf {
		buf[i] = c
	}
}
