package claude

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/jsonscan"
	"github.com/tooltrail/tooltrail/internal/record"
)

// event finishes the fields: it says what this witness claims of the call's
// end, and reduces output and prose to their sizes unless they are captured.
func (f *fields) event() record.Event {
	switch f.Kind {
	case record.PostToolUse, record.LoggerCall:
		f.Outcome = record.OK
		f.outputFacts()
		f.failureEcho()
		Changes(&f.Event, f.output, f.Capture.Diffs)
	case record.PostToolUseFailure:
		f.Outcome, f.ExitCode = record.Failed, ExitCode(f.Error)
		if f.stopped {
			f.Outcome = record.Interrupted
		}
		Changes(&f.Event, nil, false) // a commit may have come before the failure
	case record.PreSkillShellCommand: // it has passed the permission check, and has no event of its end
		f.Outcome = record.Unknown
	case record.PermissionDenied:
		f.Outcome, f.Error = record.Denied, f.reason
	case record.PostToolBatch:
		f.batchOutcome()
	case record.Interrupt:
		if f.Outcome = record.Interrupted; f.reason == "permission_denied" {
			f.Outcome = record.Denied
		}
	case record.UserPromptSubmit:
		f.taskNotice()
	}
	f.Shown = f.shown()
	f.bulk(f.prose, f.Capture.Prompts)
	f.bulk(f.output, f.Capture.Output && f.Kind != record.PostToolBatch) // a batch repeats the output
	f.closeDetail()
	return f.Event
}

func (f *fields) bulk(value []byte, capture bool) {
	if len(value) == 0 {
		return
	}
	f.TextBytes = record.Size(len(value))
	switch {
	case !capture:
	case value[0] == '"':
		text, _ := jsonscan.Unquote(value[:min(len(value), f.MaxInput+record.Margin)])
		f.Text = string(text)
	default:
		text, _ := jsonscan.Shorten(value, f.MaxInput+record.Margin, f.MaxDepth)
		f.Text = string(text)
	}
}

// outputFacts keeps the small facts of a command's or an agent's result.
func (f *fields) outputFacts() {
	if f.Tool != "Bash" && f.Tool != "PowerShell" && f.Tool != "Agent" && f.Tool != "Task" {
		return
	}
	s := jsonscan.Scanner{Src: f.output}
	s.Members(func(name []byte) {
		value := s.Value()
		if len(value) == 0 || len(value) > record.MaxName {
			return
		}
		switch string(name) {
		case `"interrupted"`:
			if string(value) == "true" {
				f.Outcome = record.Interrupted
			}
		case `"backgroundTaskId"`:
			f.Background = true
			f.keep([]byte(`"background_task"`), value)
		case `"timedOutAfterMs"`:
			f.keep([]byte(`"timed_out_after_ms"`), value)
		case `"agentId"`:
			f.keep([]byte(`"spawned_agent"`), value)
		case `"isAsync"`:
			f.Background = string(value) == "true"
		}
	})
}

// How a managed hook's PostToolUse starts its response, for a call that did not succeed.
var echoes = []string{
	`"Error: `, `"InputValidationError: `, `"User rejected tool use`, `"The user doesn't want to `,
	`"Cancelled`, `"Sibling tool call`, `"Streaming fallback`, `"Conversation ended by`, `"[Request interrupted`,
}

// failureEcho reads the PostToolUse that a managed hook gets after a PostToolUseFailure, and
// from some clients for a call that never ran. An MCP tool may succeed with such a text.
func (f *fields) failureEcho() {
	if !slices.ContainsFunc(echoes, func(start string) bool { return bytes.HasPrefix(f.output, []byte(start)) }) {
		return
	}
	if f.Outcome = record.Unknown; strings.HasPrefix(f.Tool, "mcp__") {
		return
	}
	text, isError := strings.CutPrefix(errorText(f.output), "Error: ")
	f.Error, f.ExitCode, f.output = text, ExitCode(text), nil
	switch {
	case isError && f.DurationMS > 0:
		f.Outcome = record.Failed
	case isError:
		f.Outcome = cmp.Or(Refusal(text), record.Failed)
	case strings.HasPrefix(text, "InputValidationError"):
		f.Outcome = record.Invalid
	}
}

// batchOutcome reads a PostToolBatch result, which has no error flag. Its text
// is kept only when it is a refusal, since otherwise it is the tool's output.
func (f *fields) batchOutcome() {
	if len(f.output) == 0 {
		return
	}
	if f.output[0] == '[' { // content blocks come only from a tool that ran
		f.Outcome = record.OK
	}
	if f.output[0] != '"' {
		return
	}
	// The words that are looked for have few escapes, so the first line is not decoded.
	start, _, _ := bytes.Cut(f.output[1:min(len(f.output), refusalWindow)], []byte(`\n`))
	line := strings.ReplaceAll(strings.ReplaceAll(string(start), `\u003c`, "<"), `\u003e`, ">")
	if f.ExitCode = ExitCode(line); f.ExitCode != 0 {
		f.Outcome = record.Failed
	} else if f.Outcome = Refusal(line); f.Outcome != "" {
		f.Error = errorText(f.output)
	}
}

// taskNotice reads the prompt by which the client reports a background command's end.
func (f *fields) taskNotice() {
	if !bytes.HasPrefix(f.prose, []byte(`"<task-notification>`)) {
		return
	}
	notice := errorText(f.prose)
	element := func(name string) string {
		_, rest, _ := strings.Cut(notice, "<"+name+">")
		text, _, _ := strings.Cut(rest, "</"+name+">")
		return text
	}
	f.ToolUseID, f.Background = element("tool-use-id"), true
	f.keep([]byte(`"task_status"`), quote(record.Head(element("status"), record.MaxName)))
	summary := element("summary")
	if n := strings.LastIndex(summary, "exit code "); n >= 0 {
		f.ExitCode = leadingNumber(summary[n+len("exit code "):])
	}
}

func quote(s string) []byte {
	b, _ := jsontext.AppendQuote(nil, s) // s is valid UTF-8
	return b
}

// ExitCode returns the code at the start of a failure's text, or 0.
func ExitCode(text string) int32 {
	if rest, ok := strings.CutPrefix(text, "Exit code "); ok {
		return leadingNumber(rest)
	}
	return 0
}

func leadingNumber(s string) int32 {
	n, _ := strconv.ParseInt(s[:len(s)-len(strings.TrimLeft(s, "-0123456789"))], 10, 32)
	return int32(n)
}

const refusalWindow = 400

// How the client's messages for a call that did not run begin.
var refusals = []struct{ prefix, contains, outcome string }{
	{"<tool_use_error>", "InputValidationError", record.Invalid},
	{"<tool_use_error>File does not exist", "", record.Failed},
	{"<tool_use_error>Path does not exist", "", record.Failed},
	{"<tool_use_error>Directory does not exist", "", record.Failed},
	{"<tool_use_error>Cancelled", "", record.Interrupted},
	{"<tool_use_error>Sibling tool call", "", record.Interrupted},
	{"<tool_use_error>Blocked", "", record.Denied},
	{"<tool_use_error>", "denied by", record.Denied},
	{"<tool_use_error>", "deny rule", record.Denied},
	{"<tool_use_error>", "has been denied", record.Denied},
	{"<tool_use_error>", "", record.Invalid},
	{"[Request interrupted", "", record.Interrupted},
	{"Permission to ", "", record.Denied},
	{"Permission for this ", "", record.Denied},
	{"", "needs approval. The path is outside", record.Denied},
	{"Claude requested permissions", "", record.Denied},
	{"PreToolUse:", "hook", record.Denied},
	{"Hook PreToolUse:", "", record.Denied},
	{"Permission denied by ", "hook", record.Denied},
	{"The user doesn't want to ", "", record.Denied},
	{"Auto mode ", "", record.Denied},
	{"This Bash command contains multiple operations", "", record.Denied},
	{"This command ", "approval", record.Denied},
	{"", "was blocked. For security, Claude Code", record.Denied},
	{"tooltrail guard:", "", record.Denied},
}

// Refusal returns Denied, Invalid or Interrupted if a result's text is the
// client's word that the call did not run, Failed for a missing file, and otherwise "".
func Refusal(text string) string {
	line, _, _ := strings.Cut(record.Head(text, refusalWindow), "\n")
	for _, r := range refusals {
		if strings.HasPrefix(line, r.prefix) && strings.Contains(line, r.contains) {
			return r.outcome
		}
	}
	return ""
}
