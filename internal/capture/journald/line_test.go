package journald

import (
	"strings"
	"testing"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/tooltrail/tooltrail/internal/record"

	"github.com/tooltrail/tooltrail/internal/call"
)

func TestLineIsShortValidAndInert(t *testing.T) {
	text := rapid.Custom(func(t *rapid.T) string {
		return strings.Repeat(rapid.StringOf(rapid.SampledFrom([]rune("a\"\\\n\x1b\x7f\u009b\u202eé😀"))).Draw(t, "part"), rapid.IntRange(1, 500).Draw(t, "times"))
	})
	rapid.Check(t, func(t *rapid.T) {
		input, _ := json.Marshal(map[string]string{"command": text.Draw(t, "command")})
		r := record.Record{User: text.Draw(t, "user"), Event: record.Event{
			Session: text.Draw(t, "session"), Cwd: text.Draw(t, "cwd"), Tool: text.Draw(t, "tool"), Outcome: record.OK, Input: input,
		}}
		line := Message(call.Alone(&r), true)
		var got struct {
			Outcome string         `json:"outcome"`
			Input   jsontext.Value `json:"input"`
		}
		err := json.Unmarshal([]byte(line), &got)
		if err != nil || len(line) > MaxLine || got.Outcome != record.OK || got.Input.Kind() != '{' || strings.ContainsFunc(line, func(c rune) bool { return !unicode.IsGraphic(c) }) {
			t.Fatalf("%d bytes, %v: %q", len(line), err, line)
		}
	})
}
