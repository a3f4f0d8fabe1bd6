package call

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/record"

	"github.com/tooltrail/tooltrail/internal/jsonscan"
)

// Lenient lets stored JSON through as it is: redaction can make two names the same.
var Lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// text returns a JSON string's text, and any other value as it is written.
func text(value jsontext.Value) string {
	if value.Kind() != '"' {
		return string(value)
	}
	decoded, _ := jsonscan.Unquote(value)
	return string(decoded)
}

func (c Call) members() (members map[string]jsontext.Value) {
	_ = json.Unmarshal(c.Input, &members, Lenient) // it is an object
	return members
}

// Summary returns what the call did, in short: its command, path or address, or
// else its whole input. It is stored text, not yet safe to print.
func (c Call) Summary() string {
	if c.Erased && len(c.Input) <= len("{}") {
		return "(erased)"
	}
	members := c.members()
	if pattern := members["pattern"]; pattern.Kind() == '"' && (c.Tool == "Grep" || c.Tool == "Glob") {
		return strings.TrimSpace(text(pattern) + " " + text(members["path"]))
	}
	for _, name := range []string{"command", "file_path", "notebook_path", "url", "query", "skill", "description"} {
		if value := members[name]; value.Kind() == '"' && !strings.HasPrefix(c.Tool, "mcp__") {
			return text(value)
		}
	}
	return string(c.Input)
}

// Why returns the call's error without the client's tags. It is not yet safe to print.
func (c Call) Why() string {
	return strings.NewReplacer("<tool_use_error>", "", "</tool_use_error>", "").Replace(strings.TrimSpace(c.Error))
}

// Notes returns what a reader of the call should also know, in a few words each.
func (c Call) Notes() (notes []string) {
	add := func(holds bool, note string) {
		if holds {
			notes = append(notes, note)
		}
	}
	by := cmp.Or(map[string]string{"person": "a person", "config": "a rule", "hook": "a hook", "mode": "the mode", "classifier": "the classifier"}[c.Approval], c.Approval)
	add(c.Approval != "" && c.Outcome == record.Denied, "by "+by)
	add(c.Approval == "person" && c.Outcome != record.Denied && c.SeenBy != ByShell, "approved by a person")
	add(c.SeenBy == ByShell && c.Tool != record.Attachment, "typed by a person")
	add(c.SeenBy == ByShell && c.Tool == record.Attachment, "attached to a prompt")
	add(c.Outcome == record.Unknown, "the client does not say how it ended")
	add(c.Background, "in the background")
	add(c.ExitCode != 0, fmt.Sprint("exit ", c.ExitCode))
	add(c.DurationMS >= 1000, (time.Duration(c.DurationMS) * time.Millisecond).Round(100*time.Millisecond).String())
	add(c.SeenBy == ByTranscript, "seen by the transcript alone")
	add(c.Disputed, "witnesses disagree")
	add(c.CutBytes > 0, fmt.Sprint(c.CutBytes, " bytes not kept"))
	return notes
}
