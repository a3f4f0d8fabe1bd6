package transcript

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/record"

	"github.com/tooltrail/tooltrail/internal/capture/wire"
)

// A row is what we read of one line. Members whose form has changed between
// releases of the client, or may, stay undecoded until they are needed.
type row struct {
	Type           string         `json:"type"`
	UUID           string         `json:"uuid"`
	Timestamp      stamp          `json:"timestamp"`
	Cwd            string         `json:"cwd"`
	PermissionMode string         `json:"permissionMode"`
	Version        jsontext.Value `json:"version"`
	AgentID        string         `json:"agentId"`
	AgentType      string         `json:"attributionAgent"`

	// A fork rewrites sessionId, promptId and cwd in the rows that it copies.
	Session        string `json:"sessionId"`
	RequestSession string `json:"requestSessionId"`
	ForkedFrom     struct {
		Session string `json:"sessionId"`
		UUID    string `json:"messageUuid"`
	} `json:"forkedFrom"`
	PromptID     string `json:"promptId"`
	TurnPromptID string `json:"turnPromptId"`

	Meta         bool   `json:"isMeta"`
	Summary      bool   `json:"isCompactSummary"`
	Source       string `json:"rowSource"`
	PromptSource string `json:"promptSource"`
	Message      struct {
		Content content `json:"content"`
	} `json:"message"`

	// Older clients write a subagent's rows into its session's file: as they are, or inside rows of progress.
	Sidechain  bool           `json:"isSidechain"`
	Parent     string         `json:"parentUuid"`
	Progress   jsontext.Value `json:"data"`
	ParentCall string         `json:"parentToolUseID"`
	GitBranch  jsontext.Value `json:"gitBranch"`
	nested     bool

	Attachment struct {
		Type      string         `json:"type"`
		Hook      string         `json:"hookName"` // the event and the tool
		ToolUseID string         `json:"toolUseID"`
		Stdout    string         `json:"stdout"`
		File      jsontext.Value `json:"filename"`
		Folder    jsontext.Value `json:"path"`
	} `json:"attachment"`

	Result jsontext.Value `json:"toolUseResult"`
	ending
}

// content is a message's or a result's blocks. Plain text is one text block.
type content []block

type block struct {
	Type string `json:"type"`
	Text string `json:"text"`

	ID    string         `json:"id"`
	Name  string         `json:"name"`
	Input jsontext.Value `json:"input"`

	ToolUseID string  `json:"tool_use_id"`
	Content   content `json:"content"`
	IsError   bool    `json:"is_error"`
}

func (c *content) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	switch dec.PeekKind() {
	case '"':
		*c = content{{Type: "text"}}
		return json.UnmarshalDecode(dec, &(*c)[0].Text)
	case '[':
		return json.UnmarshalDecode(dec, (*[]block)(c))
	}
	return dec.SkipValue()
}

func (c content) text() string {
	var parts []string
	for i := range c {
		if c[i].Type == "text" {
			parts = append(parts, c[i].Text)
		}
	}
	return strings.Join(parts, "\n")
}

// A stamp is a row's time, or zero if it has none that we can read.
type stamp struct{ time.Time }

func (s *stamp) UnmarshalJSON(b []byte) error {
	s.Time, _ = time.Parse(time.RFC3339Nano, string(bytes.Trim(b, `"`)))
	return nil
}

// decode reads JSON as the client writes it, which includes lone surrogates.
// After an error, v holds the members that came before it.
func decode(data []byte, v any) error {
	return json.Unmarshal(data, v, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

// decodeRow reads a row. For a subagent's progress, that is the message inside it.
func decodeRow(data []byte, r *row) error {
	if err := decode(data, r); err != nil || r.Type != "progress" {
		return err
	}
	var progress struct {
		AgentID string         `json:"agentId"`
		Message jsontext.Value `json:"message"`
	}
	if decode(r.Progress, &progress) != nil || progress.Message.Kind() != '{' {
		return nil // of a command, a hook or a search
	}
	r.AgentID, r.nested = cmp.Or(progress.AgentID, r.ParentCall), true
	return decode(progress.Message, r)
}

// label returns a member's text, if it is one.
func label(value jsontext.Value) (text string) {
	_ = decode(value, &text)
	return record.Head(text, record.MaxName)
}

// origin returns the session in which the row was first written. A row's
// session_id is no guide: after /clear it still names the session before.
func (r *row) origin() string {
	return cmp.Or(r.RequestSession, r.ForkedFrom.Session, r.Session)
}

// id names the event of the given role that the row makes. A row's uuid and
// time survive a fork, whereas a tool_use_id is unique only if the API makes it so.
func (r *row) id(role, toolUseID string) record.ID {
	name := cmp.Or(r.ForkedFrom.UUID, r.UUID)
	if name == "" {
		name = r.origin() + r.Timestamp.UTC().Format(time.RFC3339Nano)
	}
	sum := sha256.Sum256([]byte(role + "\x00" + name + "\x00" + toolUseID))
	return wire.NewID(r.Timestamp.Time, [10]byte(sum[:]))
}
