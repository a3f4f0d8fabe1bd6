// Package wire is the protocol of the event socket, version 1. The hook imports
// it, so it has no start-up work and no heavy imports.
//
// A client sends frames: a 40-byte header, then Length bytes of body. The
// collector answers each frame that lacks More with an ack, which covers every
// frame since the last ack and follows their fsync. Integers are big-endian.
//
//	header  "TTv1" type(1) flags(1) zero(2) id(16) unix-ms(8) length(4) cut(4)
//	ack     status(1) added(4) repeats(4) with-secrets(4) length(2) text
package wire

import (
	"encoding/binary"
	"errors"
	"io"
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
	More    Flags = 1 << iota // another frame follows before the ack
	Guard                     // the hook prints the ack's text as its verdict
	Blocked                   // on the second route: a strict guard denied the call
)

// A Header starts a frame.
type Header struct {
	Type   Type
	Flags  Flags
	ID     [16]byte
	UnixMS int64
	Length uint32
	Cut    uint32 // bytes left out before the body's last TailBytes
}

// Append appends the header's bytes to b.
func (h *Header) Append(b []byte) []byte {
	b = append(append(b, magic...), byte(h.Type), byte(h.Flags), 0, 0)
	b = binary.BigEndian.AppendUint64(append(b, h.ID[:]...), uint64(h.UnixMS))
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(b, h.Length), h.Cut)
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
		Type: Type(b[4]), Flags: Flags(b[5]), ID: [16]byte(b[8:24]),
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
	Stored      bool   // they are on disk; if not, Text says why
	Added       uint32 // new records
	Repeats     uint32 // events that were already stored
	WithSecrets uint32 // events, new or not, in which something was redacted
	Text        string // for a guard, what to print
}

// Append appends the ack's bytes to b.
func (a *Ack) Append(b []byte) []byte {
	status := byte('R')
	if a.Stored {
		status = 'K'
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
	if b[0] != 'K' && b[0] != 'R' {
		return Ack{}, ErrProtocol
	}
	text := make([]byte, binary.BigEndian.Uint16(b[13:]))
	if _, err := io.ReadFull(r, text); err != nil {
		return Ack{}, err
	}
	return Ack{
		Stored: b[0] == 'K', Added: binary.BigEndian.Uint32(b[1:]), Repeats: binary.BigEndian.Uint32(b[5:]),
		WithSecrets: binary.BigEndian.Uint32(b[9:]), Text: string(text),
	}, nil
}
