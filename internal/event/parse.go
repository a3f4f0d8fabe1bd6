package event

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Bounds on what an event keeps.
const (
	MaxName   = 256      // an id, a tool's name and the like
	MaxPath   = 4096     // cwd
	MaxError  = 2 << 10  // the end of an error
	MaxField  = 2 << 10  // an unknown field; of a larger one, the name and size
	MaxDetail = 16 << 10 // all unknown fields
	MaxRaw    = 16 << 10 // the unreadable part of a malformed payload
	maxBatch  = 1024     // calls in one PostToolBatch

	// Margin is how far past a bound text is read, so that redaction sees the
	// whole of a secret that the bound would cut.
	Margin = 32 << 10
)

// A Parser reduces hook payloads to events. The events are not yet redacted,
// and up to Margin longer than their bounds.
type Parser struct {
	Capture  Capture
	MaxInput int // bytes of tool_input, and of captured text
	MaxDepth int
	// Familiar may report that an earlier event had this very input or detail, which then needs no checking.
	Familiar func([]byte) bool
}

// Parse returns the events in a payload, at least one, whatever the bytes are:
// one for each call of a PostToolBatch, otherwise one. It also returns the
// payload's own time, which only payloads that people logged have. A payload
// over the size limit comes as its head and tail, with cut bytes left out
// between. The events share no memory with the payload.
func (p Parser) Parse(head, tail []byte, cut int) ([]Event, time.Time) {
	f := fields{Parser: p, scanner: scanner{src: bytes.TrimPrefix(head, []byte("\xef\xbb\xbf"))}}
	f.members(f.read)
	f.broken = f.broken || f.peek() != 0 || f.pos < len(f.src)
	if cut > 0 {
		f.CutBytes = Size(int(f.CutBytes) + cut + len(tail))
		f.salvage(tail)
	}
	if f.Kind == "" && f.recipe {
		f.Kind = LoggerCall
	}
	if f.broken && cut == 0 || f.Kind == "" {
		return []Event{f.malformed()}, f.time
	}
	if f.Kind != PostToolBatch || f.calls == nil {
		return []Event{f.event()}, f.time
	}
	return f.batch(), f.time
}

// fields collects the members of a payload, or of one call in a batch.
type fields struct {
	Parser
	scanner
	Event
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
	name, _ := unquote(quotedName[:min(len(quotedName), MaxField)])
	value := f.value()
	if len(value) == 0 || f.known(name, value) {
		return
	}
	if len(value) > MaxField || !f.Capture.mayKeep(name, value) {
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
	text, valid := unquote(value[:min(len(value), Margin)])
	f.broken = f.broken || !valid && len(value) <= Margin
	*into = string(text)
	return true
}

func (f *fields) input(value []byte) bool {
	if f.Input != nil {
		return false
	}
	if len(value) <= f.MaxInput && f.Familiar != nil && f.Familiar(value) {
		f.Input, f.InputBytes = bytes.Clone(value), Size(len(value))
		return true
	}
	input, cut, broken := clip(value, f.MaxInput+Margin, f.MaxDepth)
	if input[0] != '{' {
		input = fmt.Appendf(nil, `{"value":%s}`, []byte(input))
	}
	f.Input, f.InputBytes, f.CutBytes = input, Size(len(value)), Size(cut)
	f.broken = f.broken || broken
	return true
}

// keep adds a member to Detail, which is left open and is not yet checked.
func (f *fields) keep(quotedName, value []byte) {
	if len(f.Detail)+len(quotedName) > MaxDetail {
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
			f.Detail, cut = Shorten(f.Detail, MaxDetail+Margin, f.MaxDepth)
		}
		f.CutBytes = Size(int(f.CutBytes) + cut + f.leftOver)
	}
}

func sizeOf(value []byte) []byte { return fmt.Appendf(nil, `{"bytes":%d}`, len(value)) }

// Size returns n as the type that sizes are stored in.
func Size(n int) uint32 { return uint32(min(uint64(n), math.MaxUint32)) }

// errorText decodes an error, leaving out the middle of a huge one.
func errorText(quoted []byte) string {
	if len(quoted) <= 2*Margin {
		text, _ := unquote(quoted)
		return string(text)
	}
	head, _ := unquote(quoted[:Margin/2])
	start := len(quoted) - Margin
	for start < len(quoted)-1 && quoted[start-1] == '\\' {
		start++
	}
	tail, _ := unquote(append([]byte{'"'}, quoted[start:]...))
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
			s := scanner{src: tail, pos: n + len(name) + 2}
			if s.eat(':') {
				if value := s.value(); len(value) > 0 {
					f.known([]byte(name), value)
				}
			}
		}
	}
}

// malformed keeps what could be read, and as text what could not.
func (f *fields) malformed() Event {
	rest := f.src[f.pos:]
	switch {
	case len(f.src) == 0:
		f.Error = "the payload is empty"
	case f.broken:
		f.Error = "the payload is not a valid JSON object"
	default:
		f.Error = "the payload has no hook_event_name"
	}
	if f.Kind != "" {
		f.keep([]byte(`"hook_event_name"`), quote(f.Kind))
	}
	f.closeDetail()
	f.Kind, f.TextBytes = Malformed, Size(len(f.src))
	f.Text = strings.ToValidUTF8(string(rest[:min(len(rest), MaxRaw+Margin)]), "\uFFFD")
	return f.Event
}

func (f *fields) batch() []Event {
	var events []Event
	calls := scanner{src: f.calls}
	skipped, room := 0, 2*f.MaxInput
	calls.elements(func() {
		value := calls.value()
		if len(events) == maxBatch {
			skipped += len(value)
			return
		}
		call := fields{Parser: f.Parser, scanner: scanner{src: value}, Event: f.Event}
		call.Detail = slices.Clip(f.Detail)                  // each call closes a copy of its own
		call.MaxInput = min(f.MaxInput, max(room, MaxField)) // the calls' own events have the rest
		call.members(call.read)
		room -= len(call.Input)
		events = append(events, call.event())
	})
	if len(events) == 0 {
		f.keep([]byte(`"tool_calls"`), sizeOf(f.calls))
		return []Event{f.event()}
	}
	last := &events[len(events)-1]
	last.CutBytes = Size(int(last.CutBytes) + skipped)
	return events
}
