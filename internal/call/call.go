// Package call defines a call and a session as pure functions of their events, in
// any order. The derived tables, the journal's lines and tail all use it.
package call

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/record"
)

// Derivation is the version of this definition. Raise it with any change to what
// the same events give, and each store's derived tables are made again.
const Derivation = 1

// A Call is one use of a tool, as its best witnesses tell it. Its JSON names are
// columns of calls, which docs/queries.md explains.
type Call struct {
	Time           time.Time      `json:"time"`
	Host           string         `json:"host"`
	UID            uint32         `json:"uid"`
	User           string         `json:"user"`
	LoginUser      string         `json:"login_user"`
	Session        string         `json:"session"`
	PromptID       string         `json:"prompt_id"`
	ToolUseID      string         `json:"tool_use_id"`
	AgentID        string         `json:"agent_id"`
	AgentType      string         `json:"agent_type"`
	Cwd            string         `json:"cwd"`
	Tool           string         `json:"tool"`
	Input          jsontext.Value `json:"input"` // an object, which may repeat a name
	Outcome        string         `json:"outcome"`
	Error          string         `json:"error"`
	ExitCode       int32          `json:"exit_code"`
	DurationMS     uint32         `json:"duration_ms"`
	Background     bool           `json:"background"`
	PermissionMode string         `json:"permission_mode"`
	Approval       string         `json:"approval"`
	Verdict        string         `json:"verdict"`
	Rules          []string       `json:"rules"` // the most severe first
	Severities     []string       `json:"severities"`
	Programs       []string       `json:"programs"`
	FilesRead      []string       `json:"files_read"`
	FilesWritten   []string       `json:"files_written"`
	Remotes        []string       `json:"remotes"`
	MCPServer      string         `json:"mcp_server"`
	Secrets        []string       `json:"secrets"` // kind:fingerprint
	SpawnedAgent   string         `json:"spawned_agent"`
	SeenBy         string         `json:"seen_by"`
	Disputed       bool           `json:"disputed"`
	CutBytes       uint32         `json:"cut_bytes"`
	Erased         bool           `json:"erased"`
	Activity
}

// Who saw a call.
const (
	ByHooks      = "hooks"
	ByTranscript = "transcript"
	ByBoth       = "both"
	ByShell      = "shell" // a person's ! command, or @ attachment
)

// A Row is a call with what it takes to find it, and to derive it again.
type Row struct {
	Call
	Log        string
	Seq        uint64   // of its first event
	Seqs       []uint64 // of all, in order
	InputBytes uint64   // of them together
	ParentCall string   // that started its subagent, where a witness says so

	// What other witnesses say that it did, if that differs. Long inputs are left
	// in their events, and Overflow says so.
	OtherInputs string
	Other       record.Description
	OtherRuns   []string
	Overflow    bool

	Described bool   // some witness has its Activity
	Reach     string // words for the index of paths

	Certainty   Certainty
	Contextual  bool   // events that are not its own can change it
	Stopped     bool   // a hook saw an Interrupt of its prompt
	Hidden      bool   // it is no call after all
	Full        bool   // it takes no more events
	From, Until uint64 // the seqs of all that it rests on lie from From up to Until
}

// MostEvents bounds a call. Further events with its id make another.
const MostEvents = 100

// A Certainty says whether a better witness of a call's end may be on its way.
type Certainty uint8

// The certainties.
const (
	Open     Certainty = iota // no end has been seen
	Doubtful                  // its end is inferred
	Likely                    // a refusal or an interrupt ended it
	Certain
)

// Wait is how long to hold back the news of an end, since hooks run side by side.
func (c Certainty) Wait() time.Duration {
	return [...]time.Duration{Doubtful: 10 * time.Second, Likely: time.Second, Certain: 0}[c]
}

// A Key names a call within a log.
type Key struct {
	Owner
	ToolUseID string
	Alone     record.ID // of an event with no tool_use_id, which is a call of its own
}

// An Owner is one user's session. Users choose their ids.
type Owner struct {
	UID     uint32
	Session string
}

// KeyOf returns the key of the call that an event tells of, if it tells of one.
func KeyOf(r *record.Record) (key Key, ok bool) {
	switch {
	case r.Route == record.RouteCollector, r.Tool == "" && r.ToolUseID == "":
		return key, false
	case r.Kind == record.PermissionRequest, r.Kind == record.Malformed, r.Kind == record.LoggerEcho:
		return key, false
	case r.ToolUseID == "":
		key.Alone = r.ID
	}
	key.Owner, key.ToolUseID = Owner{r.UID, r.Session}, r.ToolUseID
	return key, true
}
