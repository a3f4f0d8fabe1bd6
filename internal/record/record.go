package record

import (
	"encoding/binary"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Routes by which an event reaches the collector. The collector sets the route,
// so only a record with RouteCollector is the collector's own, whatever its kind.
const (
	RouteSocket     = "socket"
	RouteSpool      = "spool"
	RouteJournal    = "journal"
	RouteLogger     = "logger"     // the jq | logger recipe
	RouteImport     = "import"     // a file of hook payloads, or old recipe lines
	RouteTranscript = "transcript" // the second witness
	RouteCollector  = "collector"
)

// Kinds of the collector's own records. What they say is in Note.
const (
	Start        = "tooltrail.start"
	Stop         = "tooltrail.stop"
	UncleanStop  = "tooltrail.unclean_stop"
	Heartbeat    = "tooltrail.heartbeat"
	Reconfigured = "tooltrail.config"
	Gap          = "tooltrail.gap"
	Alert        = "tooltrail.alert"
	Link         = "tooltrail.link" // the first record of a log that continues another
	Read         = "tooltrail.read"
	Checkpoint   = "tooltrail.checkpoint"
	Erasure      = "tooltrail.erasure"
	Expiry       = "tooltrail.expiry"
	Removed      = "tooltrail.removed" // an erasure or expiry is complete
	Hold         = "tooltrail.hold"
	Release      = "tooltrail.release"
)

// Unset is the login uid and audit session of a process that has none.
const Unset = -1

// An ID names an event among those of one uid. Its first six bytes are shared
// by events that arrive together (the Unix minute, for a hook's), which keeps
// the index of seen events compact. The other ten are random, or a hash.
type ID [16]byte

// Nth returns the id of the nth event made from one payload; the 0th keeps id.
func (id ID) Nth(n int) ID {
	binary.BigEndian.PutUint32(id[12:], binary.BigEndian.Uint32(id[12:])+uint32(n))
	return id
}

// A Record is an event as stored: redacted, described and attributed.
// Columns says which fields are facts and which are erasable content.
type Record struct {
	Log      string
	Seq      uint64 // from 0 without gaps; the record's index in its log's tree
	ID       ID
	Received time.Time // the collector's clock; stored to the millisecond
	Time     time.Time // the sender's clock
	Route    string

	Host         string
	UID          uint32
	LoginUID     int64 // the person who logged in, or Unset
	AuditSession int64
	User         string
	LoginUser    string

	Event
	Description
	Secrets    []string // kind:fingerprint of each marker
	Rules      []string // ids of the rules that match
	Severities []string // of those rules, in order
	Verdict    string   // the guard's: deny, ask or pass; empty if it was not asked
	Repeated   bool     // an earlier record of this call has the same input
	Journaled  bool     // the sender wrote the call's journal line
	Note       string   // JSON; what a collector's record says, never erased

	MoreFacts, MoreContent jsontext.Value // of format 2

	Salt       string // 16 random bytes, until the content is erased
	Commitment string // 32 bytes, once it is
}

// Live reports whether the record tells of something that has just happened,
// and is not backfill or the collector's own.
func (r *Record) Live() bool {
	return r.Route == RouteSocket || r.Route == RouteSpool || r.Route == RouteJournal || r.Route == RouteLogger
}

// Erased reports whether the content has been replaced by its commitment.
func (r *Record) Erased() bool { return r.Commitment != "" }

// A Column is one stored field of a record.
type Column struct {
	Name string
	// Field points into the record: at a string, jsontext.Value, []string,
	// bool, int32, int64, uint32, uint64, time.Time or ID.
	Field func(*Record) any
}

// The stored columns, in the order of the leaf. Changing a list is a new format.
var (
	// Position says where a record stands.
	Position = []Column{
		{"log", func(r *Record) any { return &r.Log }},
		{"seq", func(r *Record) any { return &r.Seq }},
	}
	// Facts are in the leaf directly, and outlive erasure.
	Facts = []Column{
		{"id", func(r *Record) any { return &r.ID }},
		{"received", func(r *Record) any { return &r.Received }},
		{"time", func(r *Record) any { return &r.Time }},
		{"route", func(r *Record) any { return &r.Route }},
		{"host", func(r *Record) any { return &r.Host }},
		{"uid", func(r *Record) any { return &r.UID }},
		{"login_uid", func(r *Record) any { return &r.LoginUID }},
		{"audit_session", func(r *Record) any { return &r.AuditSession }},
		{"kind", func(r *Record) any { return &r.Kind }},
		{"session", func(r *Record) any { return &r.Session }},
		{"prompt_id", func(r *Record) any { return &r.PromptID }},
		{"agent_id", func(r *Record) any { return &r.AgentID }},
		{"agent_type", func(r *Record) any { return &r.AgentType }},
		{"tool_use_id", func(r *Record) any { return &r.ToolUseID }},
		{"tool", func(r *Record) any { return &r.Tool }},
		{"permission_mode", func(r *Record) any { return &r.PermissionMode }},
		{"outcome", func(r *Record) any { return &r.Outcome }},
		{"exit_code", func(r *Record) any { return &r.ExitCode }},
		{"duration_ms", func(r *Record) any { return &r.DurationMS }},
		{"background", func(r *Record) any { return &r.Background }},
		{"approval", func(r *Record) any { return &r.Approval }},
		{"input_bytes", func(r *Record) any { return &r.InputBytes }},
		{"text_bytes", func(r *Record) any { return &r.TextBytes }},
		{"cut_bytes", func(r *Record) any { return &r.CutBytes }},
		{"rules", func(r *Record) any { return &r.Rules }},
		{"severities", func(r *Record) any { return &r.Severities }},
		{"verdict", func(r *Record) any { return &r.Verdict }},
		{"repeated", func(r *Record) any { return &r.Repeated }},
		{"journaled", func(r *Record) any { return &r.Journaled }},
		{"note", func(r *Record) any { return &r.Note }},
	}
	// Content is in the leaf through a salted commitment, so it can be erased.
	Content = []Column{
		{"salt", func(r *Record) any { return &r.Salt }},
		{"user", func(r *Record) any { return &r.User }},
		{"login_user", func(r *Record) any { return &r.LoginUser }},
		{"cwd", func(r *Record) any { return &r.Cwd }},
		{"input", func(r *Record) any { return &r.Input }},
		{"error", func(r *Record) any { return &r.Error }},
		{"text", func(r *Record) any { return &r.Text }},
		{"detail", func(r *Record) any { return &r.Detail }},
		{"programs", func(r *Record) any { return &r.Programs }},
		{"files_read", func(r *Record) any { return &r.FilesRead }},
		{"files_written", func(r *Record) any { return &r.FilesWritten }},
		{"remotes", func(r *Record) any { return &r.Remotes }},
		{"mcp_server", func(r *Record) any { return &r.MCPServer }},
		{"secrets", func(r *Record) any { return &r.Secrets }},
	}
	// Remains stand in for erased content.
	Remains = []Column{
		{"commitment", func(r *Record) any { return &r.Commitment }},
	}
)

// A Stored is a record as the store gives it back.
type Stored struct {
	Record
	Check uint32 // the LeafCheck that was stored beside it
}

// A LogSummary is what the store says of a log. None of it is proved.
type LogSummary struct {
	Log, Host    string
	Rows         uint64
	Last         uint64 // its highest seq
	LastReceived time.Time
	Checkpoint   uint64 // the seq of its last checkpoint, or 0
	Key          string // which that checkpoint names
	Hosts        []string
}
