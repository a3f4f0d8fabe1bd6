// Package claude reads Claude Code's hook payloads into events. It is pure: no clock, no files.
package claude

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/jsonscan"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/wide"
)

const maxBatch = 1024 // calls in one PostToolBatch

// A Parser reduces hook payloads to events. The events are not yet redacted,
// and up to Margin longer than their bounds.
type Parser struct {
	Capture  record.Capture
	MaxInput int // bytes of tool_input, and of captured text
	MaxDepth int
	// Familiar may report that an earlier event had this very input or detail, which then needs no checking.
	Familiar func([]byte) bool
}

// Parse returns the events in a payload, at least one, whatever the bytes are:
// one for each call of a PostToolBatch, otherwise one. It also returns the
// payload's own time, which only payloads that people logged have. A payload
// over the size limit comes as its head and tail, with cut bytes left out
// between. Only their Shown shares memory with the payload.
func (p Parser) Parse(head, tail []byte, cut int) ([]record.Event, time.Time) {
	if encoding := wide.Of(head); encoding != nil {
		head, _ = encoding.NewDecoder().Bytes(head) // what is not valid is replaced
	}
	f := fields{Parser: p, Scanner: jsonscan.Scanner{Src: bytes.TrimPrefix(head, []byte("\xef\xbb\xbf"))}}
	f.Members(f.read)
	f.Broken = f.Broken || f.Peek() != 0 || f.Pos < len(f.Src)
	if cut > 0 {
		f.CutBytes = record.Size(int(f.CutBytes) + cut + len(tail))
		f.salvage(tail)
	}
	if f.Kind == "" && f.recipe {
		f.Kind = record.LoggerCall
	}
	if f.Broken && cut == 0 || f.Kind == "" {
		return []record.Event{f.malformed()}, f.time
	}
	var events []record.Event
	if f.Kind != record.PostToolBatch || f.calls == nil {
		events = []record.Event{f.event()}
	} else {
		events = f.batch()
	}
	if last := &events[len(events)-1].Shown; last.Text != "" {
		last.Lost = cut + len(tail)
	}
	return events, f.time
}

// fields collects the members of a payload, or of one call in a batch.
type fields struct {
	Parser
	jsonscan.Scanner
	record.Event
	time     time.Time
	output   []byte // tool_response, undecoded
	prose    []byte // a prompt or assistant text, undecoded
	calls    []byte
	reason   string
	stopped  bool // is_interrupt
	recipe   bool // it has the member names of the jq | logger recipe
	leftOver int  // bytes of unknown fields past MaxDetail
}

func (f *fields) read(quotedName []byte) {
	name, _ := jsonscan.Unquote(quotedName[:min(len(quotedName), record.MaxField)])
	value := f.Value()
	if len(value) == 0 || f.known(name, value) {
		return
	}
	if len(value) > record.MaxField || !mayKeep(f.Capture, name, value) {
		value = sizeOf(value)
	}
	f.keep(quotedName, value)
}

// known takes a member that has a column or is left out on purpose. A repeated
// member, or one of the wrong type, is not known, and so is kept in Detail.
func (f *fields) known(name, value []byte) bool {
	switch string(name) {
	case "hook_event_name":
		return f.name(&f.Kind, value)
	case "session_id", "session":
		return f.name(&f.Session, value)
	case "prompt_id":
		return f.name(&f.PromptID, value)
	case "agent_id":
		return f.name(&f.AgentID, value)
	case "agent_type":
		return f.name(&f.AgentType, value)
	case "tool_use_id":
		return f.name(&f.ToolUseID, value)
	case "tool_name":
		return f.name(&f.Tool, value)
	case "tool":
		f.recipe = true
		return f.name(&f.Tool, value)
	case "permission_mode":
		return f.name(&f.PermissionMode, value)
	case "cwd":
		return f.name(&f.Cwd, value)
	case "tool_input", "input":
		return f.input(value)
	case "error":
		if f.Error != "" || value[0] != '"' {
			return false
		}
		f.Error = errorText(value)
	case "reason":
		f.name(&f.reason, value)
		return false
	case "duration_ms":
		ms, err := strconv.ParseFloat(string(value), 64)
		if err != nil || !(ms >= 0 && ms <= math.MaxUint32) {
			return false
		}
		f.DurationMS = uint32(ms)
	case "is_interrupt":
		f.stopped = string(value) == "true"
	case "time", "timestamp", "ts":
		f.time = parseTime(value)
		return !f.time.IsZero()
	case "tool_calls":
		f.calls = value
	case "tool_response":
		f.output = value
	case "prompt", "last_assistant_message", "compact_summary", "delta", "message":
		f.prose = value
	default:
		return false
	}
	return true
}

func (f *fields) name(into *string, value []byte) bool {
	if *into != "" || value[0] != '"' {
		return false
	}
	text, valid := jsonscan.Unquote(value[:min(len(value), record.Margin)])
	f.Broken = f.Broken || !valid && len(value) <= record.Margin
	*into = string(text)
	return true
}

func (f *fields) input(value []byte) bool {
	if f.Input != nil {
		return false
	}
	if len(value) <= f.MaxInput && f.Familiar != nil && f.Familiar(value) {
		f.Input, f.InputBytes = bytes.Clone(value), record.Size(len(value))
		return true
	}
	input, cut, broken := jsonscan.Clip(value, f.MaxInput+record.Margin, f.MaxDepth)
	if input[0] != '{' {
		input = fmt.Appendf(nil, `{"value":%s}`, []byte(input))
	}
	f.Input, f.InputBytes, f.CutBytes = input, record.Size(len(value)), record.Size(cut)
	f.Broken = f.Broken || broken
	return true
}

// keep adds a member to Detail, which is left open and is not yet checked.
func (f *fields) keep(quotedName, value []byte) {
	if len(f.Detail)+len(quotedName) > record.MaxDetail {
		f.leftOver += len(quotedName) + len(value)
		return
	}
	if f.Detail == nil {
		f.Detail = make([]byte, 0, 320)
	}
	f.Detail = append(append(append(append(f.Detail, ','), quotedName...), ':'), value...)
}

func (f *fields) closeDetail() {
	if f.Detail != nil {
		f.Detail = append(f.Detail, '}')
		f.Detail[0] = '{'
		cut := 0
		if f.Familiar == nil || !f.Familiar(f.Detail) {
			f.Detail, cut = jsonscan.Shorten(f.Detail, record.MaxDetail+record.Margin, f.MaxDepth)
		}
		f.CutBytes = record.Size(int(f.CutBytes) + cut + f.leftOver)
	}
}

func sizeOf(value []byte) []byte { return fmt.Appendf(nil, `{"bytes":%d}`, len(value)) }

// errorText decodes an error, leaving out the middle of a huge one.
func errorText(quoted []byte) string {
	if len(quoted) <= 2*record.Margin {
		text, _ := jsonscan.Unquote(quoted)
		return string(text)
	}
	head, _ := jsonscan.Unquote(quoted[:record.Margin/2])
	start := len(quoted) - record.Margin
	for start < len(quoted)-1 && quoted[start-1] == '\\' {
		start++
	}
	tail, _ := jsonscan.Unquote(append([]byte{'"'}, quoted[start:]...))
	return string(head) + "\n" + string(tail)
}

func parseTime(value []byte) time.Time {
	text := strings.Trim(string(value[:min(len(value), 64)]), `"`)
	if n, err := strconv.ParseFloat(text, 64); err == nil && n > 1e9 && n < 1e13 {
		if n < 1e11 {
			n *= 1000
		}
		return time.UnixMilli(int64(n))
	}
	text = strings.Replace(text, " ", "T", 1)
	for _, layout := range []string{time.RFC3339Nano, "2006-01-02T15:04:05Z0700"} {
		if t, err := time.Parse(layout, text); err == nil {
			return t
		}
	}
	return time.Time{} // it has no zone, or is no time: the text stays in Detail
}

// salvage finds the members that the client writes after a huge one.
func (f *fields) salvage(tail []byte) {
	for _, name := range []string{"hook_event_name", "session_id", "tool_name", "tool_use_id", "duration_ms"} {
		if n := bytes.LastIndex(tail, []byte(`"`+name+`"`)); n >= 0 {
			s := jsonscan.Scanner{Src: tail, Pos: n + len(name) + 2}
			if s.Eat(':') {
				if value := s.Value(); len(value) > 0 {
					f.known([]byte(name), value)
				}
			}
		}
	}
}

// malformed keeps what could be read, and as text what could not.
func (f *fields) malformed() record.Event {
	rest := f.Src[f.Pos:]
	switch {
	case len(f.Src) == 0:
		f.Error = "the payload is empty"
	case f.Broken:
		f.Error = "the payload is not a valid JSON object"
	default:
		f.Error = "the payload has no hook_event_name"
	}
	if f.Kind != "" {
		f.keep([]byte(`"hook_event_name"`), quote(f.Kind))
	}
	f.closeDetail()
	f.Kind, f.TextBytes = record.Malformed, record.Size(len(f.Src))
	f.Text = strings.ToValidUTF8(string(rest[:min(len(rest), record.MaxRaw+record.Margin)]), "\uFFFD")
	return f.Event
}

func (f *fields) batch() []record.Event {
	var events []record.Event
	calls := jsonscan.Scanner{Src: f.calls}
	skipped, room := 0, 2*f.MaxInput
	calls.Elements(func() {
		value := calls.Value()
		if len(events) == maxBatch {
			skipped += len(value)
			return
		}
		call := fields{Parser: f.Parser, Scanner: jsonscan.Scanner{Src: value}, Event: f.Event}
		call.Detail = slices.Clip(f.Detail)                         // each call closes a copy of its own
		call.MaxInput = min(f.MaxInput, max(room, record.MaxField)) // the calls' own events have the rest
		call.Members(call.read)
		room -= len(call.Input)
		events = append(events, call.event())
	})
	if len(events) == 0 {
		f.keep([]byte(`"tool_calls"`), sizeOf(f.calls))
		return []record.Event{f.event()}
	}
	last := &events[len(events)-1]
	last.CutBytes = record.Size(int(last.CutBytes) + skipped)
	return events
}
