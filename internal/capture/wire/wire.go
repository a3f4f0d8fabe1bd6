// Package wire is the protocol of the event socket, version 1. The hook imports
// it, so it has no start-up work and no heavy imports.
//
// A client sends frames: a 40-byte header, then Length bytes of body. The
// collector answers each frame that lacks More with an ack, which covers every
// frame since the last ack and follows their fsync. Integers are big-endian.
//
//	header  "TTv1" type(1) flags(1) told(1) zero(1) id(16) unix-ms(8) length(4) cut(4)
//	ack     status(1) added(4) repeats(4) with-secrets(4) length(2) text
//
// For a frame with Confirms, a verdict in the form of an ack may come first. The
// hook answers with one byte, a Verdict: what it told the client. Only then is
// the event sealed, so that a verdict that came too late is never on record.
package wire

import (
	"encoding/binary"
	"errors"
	"io"
	"time"
)

// Sizes.
const (
	HeaderBytes = 40
	MaxBody     = 64 << 20
	// TailBytes is how much of a cut body is the payload's end, where the ids are.
	TailBytes = 16 << 10

	ackBytes = 15
	magic    = "TTv1"
)

// A Type says what a frame's body is.
type Type byte

// The frame types.
const (
	Hook       Type = 1 // a hook's stdin
	Imported   Type = 2 // a payload from a file; the id is a hash of it
	Transcript Type = 3 // an event.Event as JSON
	// OldRecipe is a jq | logger line from the journal, after the four bytes of
	// its sender's uid. Only an admin may name a uid that is not their own.
	OldRecipe Type = 4
)

// Flags qualify a frame.
type Flags byte

// The flags.
const (
	More     Flags = 1 << iota // another frame follows before the ack
	Guard                      // the hook prints the reply's text as its verdict
	Blocked                    // in the fallback: a strict guard denied the call
	Strict                     // the guard denies what is not understood
	Confirms                   // the hook takes a verdict before the ack, and confirms it
)

// A Verdict is what a guard tells the client. Zero is nothing, or not known.
type Verdict byte

// The verdicts.
const (
	Pass Verdict = 'P'
	Ask  Verdict = 'A'
	Deny Verdict = 'D'
	// Unanswered means that the hook gave up waiting. A strict guard then denied the call.
	Unanswered Verdict = 'U'
)

// NewID returns an event id: the Unix minute of at in six bytes, and then ten that are random or a hash.
func NewID(at time.Time, rest [10]byte) (id [16]byte) {
	binary.BigEndian.PutUint64(id[:], uint64(max(0, at.Unix()/60))<<16)
	copy(id[6:], rest[:])
	return id
}

// A Header starts a frame.
type Header struct {
	Type   Type
	Flags  Flags
	Told   Verdict // in the fallback: what a guard told the client
	ID     [16]byte
	UnixMS int64
	Length uint32
	Cut    uint32 // bytes left out before the body's last TailBytes
}

// Append appends the header's bytes to b.
func (h *Header) Append(b []byte) []byte {
	b = append(append(b, magic...), byte(h.Type), byte(h.Flags), byte(h.Told), 0)
	b = binary.BigEndian.AppendUint64(append(b, h.ID[:]...), uint64(h.UnixMS))
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(b, h.Length), h.Cut)
}

// Patience is how long a hook waits for its ack before it falls back to the spool.
// The client kills a hook 1.5 s after it exits, and the fallback needs some of that.
// It does wait for a guard, so a large command gets the time to be read.
func (h *Header) Patience() time.Duration {
	const least, most = 300 * time.Millisecond, 10 * time.Second
	perMiB := 4 * time.Millisecond
	if h.Flags&Guard != 0 {
		perMiB = 2 * time.Second
	}
	return min(least+perMiB*time.Duration(h.Length)>>20, most)
}

// ErrProtocol means that the peer does not speak this version.
var ErrProtocol = errors.New("not a frame of tooltrail's protocol version 1")

// ReadHeader reads a header. It returns io.EOF if the stream ends before one.
func ReadHeader(r io.Reader) (Header, error) {
	var b [HeaderBytes]byte
	if _, err := io.ReadFull(r, b[:]); err != nil {
		return Header{}, err
	}
	h := Header{
		Type: Type(b[4]), Flags: Flags(b[5]), Told: Verdict(b[6]), ID: [16]byte(b[8:24]),
		UnixMS: int64(binary.BigEndian.Uint64(b[24:])),
		Length: binary.BigEndian.Uint32(b[32:]), Cut: binary.BigEndian.Uint32(b[36:]),
	}
	if string(b[:4]) != magic || h.Type < Hook || h.Type > OldRecipe || h.Length > MaxBody || h.Cut > 0 && h.Length < TailBytes {
		return Header{}, ErrProtocol
	}
	return h, nil
}

// Split returns the two parts of a body; the tail is empty unless it was cut.
func (h *Header) Split(body []byte) (head, tail []byte) {
	if h.Cut == 0 {
		return body, nil
	}
	return body[:len(body)-TailBytes], body[len(body)-TailBytes:]
}

// An Ack answers frames.
type Ack struct {
	Verdict     Verdict // if set, this is no ack but the verdict before it, with its Text
	Stored      bool    // they are on disk; if not, Text says why
	Added       uint32  // new records
	Repeats     uint32  // events that were already stored
	WithSecrets uint32  // events, new or not, in which something was redacted
	Text        string  // for a guard, what to print
}

// Append appends the ack's bytes to b.
func (a *Ack) Append(b []byte) []byte {
	status := byte('R')
	if a.Stored {
		status = 'K'
	} else if a.Verdict != 0 {
		status = byte(a.Verdict)
	}
	b = append(b, status)
	for _, n := range [...]uint32{a.Added, a.Repeats, a.WithSecrets} {
		b = binary.BigEndian.AppendUint32(b, n)
	}
	text := a.Text[:min(len(a.Text), 1<<16-1)]
	return append(binary.BigEndian.AppendUint16(b, uint16(len(text))), text...)
}

// ReadAck reads an ack.
func ReadAck(r io.Reader) (Ack, error) {
	var b [ackBytes]byte
	if _, err := io.ReadFull(r, b[:]); err != nil {
		return Ack{}, err
	}
	verdict := Verdict(b[0])
	switch verdict {
	case 'K', 'R':
		verdict = 0
	case Pass, Ask, Deny:
	default:
		return Ack{}, ErrProtocol
	}
	text := make([]byte, binary.BigEndian.Uint16(b[13:]))
	if _, err := io.ReadFull(r, text); err != nil {
		return Ack{}, err
	}
	return Ack{
		Verdict: verdict, Stored: b[0] == 'K', Added: binary.BigEndian.Uint32(b[1:]), Repeats: binary.BigEndian.Uint32(b[5:]),
		WithSecrets: binary.BigEndian.Uint32(b[9:]), Text: string(text),
	}, nil
}
