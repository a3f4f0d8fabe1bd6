// Package journald reads entries from the systemd journal, through journalctl,
// which needs no cgo.
package journald

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/record"

	"github.com/tooltrail/tooltrail/internal/capture/wire"
)

// MaxField is the size of the largest field that is read; larger ones are left out.
const MaxField = 24 << 20

// Fields that tooltrail's own entries carry.
const (
	// SpoolField names the set-up that an entry is meant for, by its spool.
	SpoolField = "TOOLTRAIL_SPOOL"
	// EventField holds a spool.Envelope.
	EventField = "TOOLTRAIL_EVENT"
)

// An Entry holds the fields that tooltrail uses. Those that journald sets itself
// start with an underscore in the journal, and a sender cannot forge them.
type Entry struct {
	Cursor, Realtime, Boot, Transport string
	UID, PID, LoginUID, AuditSession  string

	Message, Raw, Tag, MessageID, Dropped, Spool, Event string
}

func (e *Entry) field(name []byte) *string {
	switch string(name) {
	case "__CURSOR":
		return &e.Cursor
	case "__REALTIME_TIMESTAMP":
		return &e.Realtime
	case "_BOOT_ID":
		return &e.Boot
	case "_TRANSPORT":
		return &e.Transport
	case "_UID":
		return &e.UID
	case "_PID":
		return &e.PID
	case "_AUDIT_LOGINUID":
		return &e.LoginUID
	case "_AUDIT_SESSION":
		return &e.AuditSession
	case "MESSAGE":
		return &e.Message
	case "SYSLOG_RAW":
		return &e.Raw
	case "SYSLOG_IDENTIFIER":
		return &e.Tag
	case "MESSAGE_ID":
		return &e.MessageID
	case "N_DROPPED":
		return &e.Dropped
	case SpoolField:
		return &e.Spool
	case EventField:
		return &e.Event
	}
	return nil
}

// Time returns when journald received the entry.
func (e *Entry) Time() time.Time {
	micros, _ := strconv.ParseInt(e.Realtime, 10, 64)
	return time.UnixMicro(micros)
}

// place returns the part of a cursor that stays when journald moves an entry from /run to /var.
func place(cursor string) string {
	_, place, _ := strings.Cut(cursor, ";b=")
	return place
}

// SameEntry reports whether two cursors name one entry.
func SameEntry(a, b string) bool { return place(a) == place(b) }

// ID returns an event id that is the same each time the entry is read.
func (e *Entry) ID() record.ID {
	sum := sha256.Sum256([]byte(place(e.Cursor)))
	return wire.NewID(e.Time(), [10]byte(sum[:]))
}

// Sender returns the uid that the kernel gave for the sender.
func (e *Entry) Sender() (uid uint32, ok bool) {
	n, err := strconv.ParseUint(e.UID, 10, 32)
	return uint32(n), err == nil
}

// ErrExport means that the stream is not in the journal's export format.
var ErrExport = errors.New("journalctl's output is not in the export format")

// ReadEntry reads one entry of `journalctl -o export`. It returns io.EOF at the
// end, and never an entry that was cut.
func ReadEntry(r *bufio.Reader) (e Entry, err error) {
	for started := false; ; started = true {
		line, err := r.ReadSlice('\n')
		switch {
		case errors.Is(err, io.EOF) && (started || len(line) > 0):
			return Entry{}, io.ErrUnexpectedEOF
		case err != nil && !errors.Is(err, bufio.ErrBufferFull):
			return Entry{}, err
		case len(line) == 1:
			return e, nil
		}
		name, start, isText := bytes.Cut(line, []byte("="))
		var value string
		var into *string
		switch {
		case isText:
			into = e.field(name)
			value, err = textValue(r, start, into != nil)
		case err == nil:
			into = e.field(line[:len(line)-1])
			value, err = binaryValue(r, into != nil)
		default:
			err = ErrExport
		}
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return Entry{}, err
		}
		if into != nil {
			*into = value
		}
	}
}

// textValue reads to the end of the line whose first part is start.
func textValue(r *bufio.Reader, start []byte, keep bool) (string, error) {
	var value []byte
	for part := start; ; {
		rest, ended := bytes.CutSuffix(part, []byte("\n"))
		if keep = keep && len(value)+len(rest) <= MaxField; !keep {
			value, rest = nil, nil
		}
		if ended && value == nil {
			return string(rest), nil
		}
		if value = append(value, rest...); ended {
			return string(value), nil
		}
		var err error
		if part, err = r.ReadSlice('\n'); err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return "", err
		}
	}
}

func binaryValue(r *bufio.Reader, keep bool) (string, error) {
	var size int64
	if err := binary.Read(r, binary.LittleEndian, &size); err != nil {
		return "", err
	}
	var value bytes.Buffer
	to := io.Discard
	if keep && size <= MaxField {
		to = &value
	}
	if _, err := io.CopyN(to, r, size); err != nil {
		return "", err
	}
	if end, err := r.ReadByte(); err != nil || end != '\n' || size < 0 {
		return "", errors.Join(ErrExport, err)
	}
	return value.String(), nil
}
