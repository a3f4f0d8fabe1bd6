package journald

import (
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/ui/table"

	"github.com/tooltrail/tooltrail/internal/jsonscan"

	"github.com/tooltrail/tooltrail/internal/call"
)

// Tag is the syslog identifier of the lines.
const Tag = "claude-code"

// MaxLine keeps a line whole in `journalctl -o json`, which hides a field of
// 4,096 bytes, its name included.
const MaxLine = 4080

// Message returns the line for a call that has ended: valid JSON of at most MaxLine
// bytes, with no character that a terminal would act on.
func Message(r call.Call, withInput bool) string {
	for shrink := 1; ; shrink *= 2 {
		b := append(make([]byte, 0, 1024), `{"time":"`...)
		b = append(r.Time.UTC().AppendFormat(b, "2006-01-02T15:04:05.000Z"), '"')
		text := func(name, value string, limit int) {
			b, _ = jsontext.AppendQuote(append(append(append(b, `,"`...), name...), `":`...), record.Head(value, limit/shrink))
		}
		number := func(name string, value int64) {
			if value != 0 {
				b = strconv.AppendInt(append(append(append(b, `,"`...), name...), `":`...), value, 10)
			}
		}
		text("user", r.User, record.MaxName)
		text("session", r.Session, record.MaxName)
		text("cwd", r.Cwd, 1024)
		text("tool", r.Tool, record.MaxName)
		text("outcome", r.Outcome, MaxLine)
		text("tool_use_id", r.ToolUseID, record.MaxName)
		if r.AgentID != "" {
			text("agent_id", r.AgentID, record.MaxName)
		}
		number("exit_code", int64(r.ExitCode))
		number("duration_ms", int64(r.DurationMS))
		if withInput {
			input, cut := r.Input, 0
			if room := max(64, (MaxLine-len(b)-48)/shrink); len(input) > room {
				input, cut = jsonscan.Shorten(input, room, 32)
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
