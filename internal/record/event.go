// Package record holds the stored formats: an event, the sealed record that it
// becomes, its columns and its leaf. It is pure: no clock, no files.
package record

import "github.com/go-json-experiment/json/jsontext"

// Claude Code's hook events that tooltrail subscribes to.
const (
	PreToolUse           = "PreToolUse"
	PostToolUse          = "PostToolUse"
	PostToolUseFailure   = "PostToolUseFailure"
	PostToolBatch        = "PostToolBatch"
	PreSkillShellCommand = "PreSkillShellCommand"
	PermissionRequest    = "PermissionRequest"
	PermissionDenied     = "PermissionDenied"
	Interrupt            = "Interrupt"
	SessionStart         = "SessionStart"
	SessionEnd           = "SessionEnd"
	SubagentStart        = "SubagentStart"
	SubagentStop         = "SubagentStop"
	UserPromptSubmit     = "UserPromptSubmit"
	ConfigChange         = "ConfigChange"
	DirectoryAdded       = "DirectoryAdded"
	Elicitation          = "Elicitation"
	ElicitationResult    = "ElicitationResult"
	PostModelSwitch      = "PostModelSwitch"
)

// Guarded reports whether an event of this kind comes before its call runs, so that a guard can stop it.
func Guarded(kind string) bool { return kind == PreToolUse || kind == PreSkillShellCommand }

// Kinds that are not hook events.
const (
	Malformed            = "malformed"            // input that is not a JSON object
	Probe                = "TooltrailProbe"       // what doctor sends
	LoggerCall           = "LoggerCall"           // a line of the jq | logger recipe
	LoggerEcho           = "LoggerEcho"           // the same, of a call that the hook reports too
	TranscriptUse        = "TranscriptUse"        // a transcript's tool_use block
	TranscriptResult     = "TranscriptResult"     // its result, with the input again
	TranscriptRewrite    = "TranscriptRewrite"    // the input as a hook changed it
	TranscriptShell      = "TranscriptShell"      // a person's ! command
	TranscriptAttachment = "TranscriptAttachment" // a file that a prompt attached with @
	TranscriptPrompt     = "TranscriptPrompt"     // a prompt
	TranscriptContext    = "TranscriptContext"    // a prompt typed in mid-turn, or the lines of a file that changed
)

// Outcomes of a call. An event's own outcome is empty if it does not end the call.
const (
	OK          = "ok"
	Failed      = "failed"
	Denied      = "denied"
	Invalid     = "invalid"
	Interrupted = "interrupted"
	Unfinished  = "unfinished"
	Unknown     = "unknown" // it was let run, and the client does not say how it ended
)

// An Event is one witness's statement, with tool output already reduced to its
// size. Everything in it is the sender's claim. Its JSON form is what the spool,
// the journal route and the transcript import carry.
type Event struct {
	Kind           string `json:"kind"`
	Session        string `json:"session,omitzero"`
	PromptID       string `json:"prompt_id,omitzero"`
	AgentID        string `json:"agent_id,omitzero"`
	AgentType      string `json:"agent_type,omitzero"`
	ToolUseID      string `json:"tool_use_id,omitzero"`
	Tool           string `json:"tool,omitzero"`
	PermissionMode string `json:"permission_mode,omitzero"`
	Cwd            string `json:"cwd,omitzero"`

	Outcome    string `json:"outcome,omitzero"`
	ExitCode   int32  `json:"exit_code,omitzero"`
	DurationMS uint32 `json:"duration_ms,omitzero"`
	Background bool   `json:"background,omitzero"` // the command went on after the call returned
	Approval   string `json:"approval,omitzero"`   // who decided: person, config, hook, mode, classifier

	Input  jsontext.Value `json:"input,omitzero"`  // tool_input
	Error  string         `json:"error,omitzero"`  // why it failed or did not run
	Text   string         `json:"text,omitzero"`   // tool output or prompt, if captured
	Detail jsontext.Value `json:"detail,omitzero"` // an object of every other field

	InputBytes uint32 `json:"input_bytes,omitzero"` // size of tool_input as sent
	TextBytes  uint32 `json:"text_bytes,omitzero"`  // size of the output or prompt, captured or not
	CutBytes   uint32 `json:"cut_bytes,omitzero"`   // how much a limit removed

	// These are stored in a record's MoreFacts and MoreContent, which Pack fills.
	AddedFacts   AddedFacts   `json:"more_facts,omitzero"`
	AddedContent AddedContent `json:"more_content,omitzero"`

	Shown Shown `json:"-"`
}

// Capture says which bulky text to keep. By default that is patches, and of the rest only its size.
type Capture struct {
	Output  bool `mapstructure:"output" json:"output"`
	Prompts bool `mapstructure:"prompts" json:"prompts"`
	Diffs   bool `mapstructure:"diffs" json:"diffs"`
}

// Description holds the searchable facts of a call, taken from its redacted input.
type Description struct {
	Programs     []string
	FilesRead    []string
	FilesWritten []string
	Remotes      []string // hosts contacted
	MCPServer    string
}
