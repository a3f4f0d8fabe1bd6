// Package journal writes one JSON line for each finished call under the tag claude-code.
package journal

import (
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/event"
	"github.com/tooltrail/tooltrail/internal/table"
)

// Tag is the syslog identifier of the lines.
const Tag = "claude-code"

// MaxLine keeps a line whole in `journalctl -o json`, which hides a field of
// 4,096 bytes, its name included.
const MaxLine = 4080

// Line returns the line for a call that r ends: valid JSON of at most MaxLine
// bytes, with no character that a terminal would act on.
func Line(r *event.Record, withInput bool) string {
	for shrink := 1; ; shrink *= 2 {
		b := append(make([]byte, 0, 1024), `{"time":"`...)
		b = append(r.Time.UTC().AppendFormat(b, "2006-01-02T15:04:05.000Z"), '"')
		text := func(name, value string, limit int) {
			b, _ = jsontext.AppendQuote(append(append(append(b, `,"`...), name...), `":`...), event.Head(value, limit/shrink))
		}
		number := func(name string, value int64) {
			if value != 0 {
				b = strconv.AppendInt(append(append(append(b, `,"`...), name...), `":`...), value, 10)
			}
		}
		text("user", r.User, event.MaxName)
		text("session", r.Session, event.MaxName)
		text("cwd", r.Cwd, 1024)
		text("tool", r.Tool, event.MaxName)
		text("outcome", r.Outcome, MaxLine)
		text("tool_use_id", r.ToolUseID, event.MaxName)
		if r.AgentID != "" {
			text("agent_id", r.AgentID, event.MaxName)
		}
		number("exit_code", int64(r.ExitCode))
		number("duration_ms", int64(r.DurationMS))
		if withInput {
			input, cut := r.Input, 0
			if room := max(64, (MaxLine-len(b)-48)/shrink); len(input) > room {
				input, cut = event.Shorten(input, room, 32)
			} else if len(input) == 0 {
				input = []byte("{}")
			}
			b = append(append(b, `,"input":`...), input...)
			number("cut_bytes", int64(cut)+int64(r.CutBytes))
		}
		if b = table.AppendSafeJSON(nil, append(b, '}')); len(b) <= MaxLine {
			return string(b)
		}
	}
}
