package identity

import (
	"crypto/rand"
	"os"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/capture/wire"
	"github.com/tooltrail/tooltrail/internal/record"
)

// Attribute says whose a record is.
func (peer Peer) Attribute(r *record.Record) {
	r.UID, r.User, r.LoginUID, r.AuditSession = peer.UID, Name(peer.UID), peer.LoginUID, peer.AuditSession
	if peer.LoginUID != record.Unset {
		r.LoginUser = Name(uint32(peer.LoginUID))
	}
}

// OwnRecord returns a record of the collector's own, which this process is. The note
// is never erased, so it must hold nothing of a user's.
func OwnRecord(host, kind string, note any) *record.Record {
	var random [10]byte
	rand.Read(random[:])
	now := time.Now()
	r := &record.Record{ID: wire.NewID(now, random), Received: now, Time: now, Route: record.RouteCollector, Host: host}
	Owner(uint32(os.Getuid())).Attribute(r)
	text, err := json.Marshal(note, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(err) // notes are plain structs
	}
	r.Kind, r.Note = kind, string(text)
	return r
}
