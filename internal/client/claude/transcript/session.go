package transcript

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"html"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/record"

	"github.com/tooltrail/tooltrail/internal/client/claude"

	"github.com/tooltrail/tooltrail/internal/jsonscan"
)

const (
	maxOpen     = 1024     // calls that wait for a result; past it the oldest is forgotten
	maxHeld     = 32 << 10 // a longer input is read again when its result comes
	maxDepth    = 1000
	shellPrefix = "shell_"
)

// A turn is what earlier rows say of the rows that follow them.
type turn struct {
	PromptID string `json:"prompt_id,omitzero"`
	Mode     string `json:"mode,omitzero"`
	Inline   agent  `json:"inline,omitzero"` // the latest subagent whose rows have no agentId
}

// A place is where a call's row lies, and all that the progress file keeps of it.
type place struct {
	Start int64 `json:"start"`
	End   int64 `json:"end"`
	Block int   `json:"block,omitzero"`
	Turn  turn  `json:"turn,omitzero"`
}

// A call waits for its result.
type call struct {
	place
	Entry
}

// A session turns the rows of one file into entries.
type session struct {
	file     io.ReaderAt
	maxInput int
	agent    meta                                    // of a subagent's own file
	chains   map[string]agent                        // inline subagents, by their last rows
	origins  func(toolUseID string) (session string) // of the calls that a fork has copied
	turn     turn
	open     []call
	out      []Entry
	orphan   bool // the line has a result whose call was not read
}

// read takes a line, and reports whether all of it was rows. Their entries are in s.out.
func (s *session) read(ln line) bool {
	if s.orphan = false; s.row(ln) {
		return !s.orphan
	}
	if ln.open { // it may be half written
		return false
	}
	rows, whole := ln.split()
	for _, row := range rows {
		whole = s.row(row) && whole
	}
	return whole && !s.orphan
}

func (s *session) row(ln line) bool {
	telling := func(word string) bool { return bytes.Contains(ln.text, []byte(word)) }
	if !ln.open && ln.text[0] == '{' && ln.text[len(ln.text)-1] == '}' &&
		!telling(`"tool_use"`) && !telling(`"user"`) && !telling(`"permission-mode"`) && !telling("updatedInput") &&
		!telling(`"displayPath"`) && !telling(`"filename"`) && !telling(`"queued_command"`) && decode(ln.text, &struct{}{}) == nil {
		return true
	}
	var r row
	if decodeRow(ln.text, &r) != nil && (!ln.cut || ln.open || r.Timestamp.IsZero()) {
		// A type of row that we do not know may use our names for other things.
		var head struct {
			Type string `json:"type"`
		}
		return decode(ln.text, &head) == nil && !r.nested && head.Type != "user" && head.Type != "assistant"
	}
	switch r.Type {
	case "permission-mode":
		s.turn.Mode = record.Head(r.PermissionMode, record.MaxName)
	case "attachment":
		s.rewrite(&r)
		s.attached(&r, ln)
	case "assistant", "user":
		if r.Timestamp.IsZero() {
			return false
		}
		s.message(&r, ln)
	}
	return true
}

func (s *session) message(r *row, ln line) {
	s.turn.Mode = cmp.Or(record.Head(r.PermissionMode, record.MaxName), s.turn.Mode)
	prose := r.Type == "user" && !r.Meta && !r.Summary && r.Source != "harness" && len(r.Message.Content) > 0
	s.followChain(r)
	for i := range r.Message.Content {
		switch b := &r.Message.Content[i]; b.Type {
		case "tool_use":
			c := s.call(r, place{ln.start, ln.end, i, s.turn})
			s.out = append(s.out, c.Entry)
			s.await(c)
		case "tool_result":
			s.result(r, b)
			prose = false
		}
	}
	if prose {
		s.prose(r, ln)
	}
}

func (s *session) entry(r *row, kind, toolUseID string, t turn) Entry {
	e := record.Event{
		Kind: kind, Session: r.origin(), PromptID: t.PromptID, PermissionMode: t.Mode,
		AgentID: r.AgentID, ToolUseID: toolUseID, Cwd: r.Cwd,
	}
	switch {
	case r.nested:
		e.AddedFacts.ParentCall = r.ParentCall
	case e.AgentID != "":
		e.AgentType, e.AddedFacts.ParentCall = cmp.Or(s.agent.Type, r.AgentType), s.agent.Call
	case r.Sidechain:
		e.AgentID, e.AddedFacts.ParentCall = t.Inline.ID, t.Inline.Call
	}
	if kind == record.TranscriptPrompt {
		e.AddedFacts.ClientVersion, e.AddedContent.GitBranch = label(r.Version), label(r.GitBranch)
	}
	return Entry{ID: r.id(kind, toolUseID), Time: r.Timestamp.Time, Event: e}
}

// call makes the call that starts in a row: a tool_use block, or a person's command.
func (s *session) call(r *row, at place) call {
	c, b := call{place: at}, &r.Message.Content[at.Block]
	input := b.Input
	if b.Type == "tool_use" {
		c.Entry = s.entry(r, record.TranscriptUse, b.ID, at.Turn)
		c.Event.Tool = b.Name
	} else {
		c.Entry = s.entry(r, record.TranscriptShell, "", at.Turn)
		c.Event.ToolUseID, c.Event.Tool, c.Event.Approval = shellPrefix+hex.EncodeToString(c.ID[6:]), "Bash", byPerson
		command, _ := jsontext.AppendQuote(nil, element(r.Message.Content.text(), "bash-input"))
		input = slices.Concat([]byte(`{"command":`), command, []byte("}"))
	}
	s.setInput(&c.Event, input)
	return c
}

func (s *session) setInput(e *record.Event, input jsontext.Value) {
	if len(input) == 0 {
		return
	}
	e.InputBytes = record.Size(len(input))
	if input[0] != '{' {
		input = slices.Concat([]byte(`{"value":`), input, []byte("}"))
	}
	short, cut := jsonscan.Shorten(input, s.maxInput+record.Margin, maxDepth)
	e.Input, e.CutBytes = short, record.Size(cut)
}

// rewrite reads a hook's answer that changed a call's input. A managed hook is never shown the change.
func (s *session) rewrite(r *row) {
	var answer struct {
		Output struct {
			Input    jsontext.Value `json:"updatedInput"`
			Decision struct {
				Input jsontext.Value `json:"updatedInput"`
			} `json:"decision"`
		} `json:"hookSpecificOutput"`
	}
	_, tool, _ := strings.Cut(r.Attachment.Hook, ":")
	if r.Attachment.Type != "hook_success" || r.Attachment.ToolUseID == "" || r.Timestamp.IsZero() || decode([]byte(r.Attachment.Stdout), &answer) != nil {
		return
	}
	for _, input := range []jsontext.Value{answer.Output.Input, answer.Output.Decision.Input} {
		if input.Kind() == '{' {
			entry := s.entry(r, record.TranscriptRewrite, r.Attachment.ToolUseID, s.turn)
			entry.Event.Tool = tool
			s.setInput(&entry.Event, input)
			s.out = append(s.out, entry)
		}
	}
}

func (s *session) await(c call) {
	if len(c.Event.Input) > maxHeld {
		c.Event.Input = nil
	}
	if len(s.open) == maxOpen {
		s.open = slices.Delete(s.open, 0, 1)
	}
	s.open = append(s.open, c)
}

// reread returns the call at a place, unless the file has changed there.
func (s *session) reread(at place) (call, bool) {
	text := make([]byte, max(0, min(at.End-at.Start, maxRow)))
	n, _ := s.file.ReadAt(text, at.Start)
	var r row
	if decodeRow(bytes.Trim(text[:n], padding), &r) != nil || uint(at.Block) >= uint(len(r.Message.Content)) {
		return call{}, false
	}
	return s.call(&r, at), true
}

// take removes and returns the latest open call that matches.
func (s *session) take(match func(*record.Event) bool) (call, bool) {
	for i := len(s.open) - 1; i >= 0; i-- {
		if c := s.open[i]; match(&c.Event) {
			s.open = slices.Delete(s.open, i, i+1)
			if c.Event.Input == nil {
				if whole, ok := s.reread(c.place); ok {
					return whole, true
				}
			}
			return c, true
		}
	}
	return call{}, false
}

// outputFacts are the small facts of a command's or an agent's result.
type outputFacts struct {
	Interrupted bool   `json:"interrupted"`
	Task        string `json:"backgroundTaskId"`
	Async       bool   `json:"isAsync"`
	Agent       string `json:"agentId"`
}

func (s *session) result(r *row, b *block) {
	entry := s.entry(r, record.TranscriptResult, b.ToolUseID, s.turn)
	e := &entry.Event
	if c, ok := s.take(func(use *record.Event) bool { return use.ToolUseID == b.ToolUseID }); ok {
		*e = c.Event // its cwd is the one from before a cd, and its session the original
		e.Kind = record.TranscriptResult
	} else {
		s.orphan = true
	}
	if s.origins != nil {
		e.Session = cmp.Or(s.origins(e.ToolUseID), e.Session)
	}
	if e.Session == r.Session && r.PromptID != "" {
		s.turn.PromptID = record.Head(r.PromptID, record.MaxName)
		e.PromptID = cmp.Or(e.PromptID, r.PromptID)
	}

	var facts outputFacts
	if e.Tool == "Bash" || e.Tool == "PowerShell" || e.Tool == "Agent" || e.Tool == "Task" {
		_ = decode(r.Result, &facts) // an error's result is a string, with no facts
	}
	var d decision
	_ = decode(r.Decision, &d) // older clients record none
	e.Approval, e.Background = r.approval(d), facts.Task != "" || facts.Async

	switch text := b.Content.text(); {
	case b.IsError:
		e.Outcome, e.ExitCode, e.Error = r.outcome(d, e.Tool, text), claude.ExitCode(text), ends(text)
	case facts.Interrupted:
		e.Outcome, e.Error = record.Interrupted, "the command was interrupted"
		s.setText(e, text)
	default:
		e.Outcome = record.OK
		s.setText(e, text)
	}
	claude.Changes(e, r.Result, true)
	detail, _ := json.Marshal(struct {
		ending
		Task  string `json:"background_task,omitzero"`
		Agent string `json:"spawned_agent,omitzero"`
	}{r.ending, facts.Task, facts.Agent}, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if len(detail) > len("{}") {
		e.Detail, _ = jsonscan.Shorten(detail, record.MaxDetail, maxDepth)
	}
	s.out = append(s.out, entry)
}

func (s *session) setText(e *record.Event, text string) {
	e.Text, e.TextBytes = record.Head(text, s.maxInput+record.Margin), record.Size(len(text))
}

// ends leaves out the middle of a huge error, of which only the end is stored.
func ends(text string) string {
	if len(text) <= 2*record.Margin {
		return text
	}
	return record.Head(text, record.Margin/2) + "\n" + record.Tail(text, record.Margin)
}

// prose reads a user row that is no result: a prompt, or part of a ! command.
func (s *session) prose(r *row, ln line) {
	text := r.Message.Content.text()
	marked := func(tag string) bool { return r.PromptSource == "" && strings.HasPrefix(text, tag) }
	switch {
	case marked("<local-command-"), marked("[Request interrupted"):
		return
	case marked("<bash-stdout>"), marked("<bash-stderr>"):
		s.shellOutput(r, text)
		return
	}
	if guest := r.nested || r.Sidechain && r.AgentID == ""; !guest { // a subagent's prompt ends no turn of the session
		if c, ok := s.take(isShell); ok {
			s.out = append(s.out, unfinished(c))
		}
		s.turn.PromptID = record.Head(cmp.Or(r.TurnPromptID, r.PromptID), record.MaxName)
	}
	if marked("<bash-input>") {
		s.await(s.call(r, place{Start: ln.start, End: ln.end, Turn: s.turn}))
		if _, output, ok := strings.Cut(text, "</bash-input><bash-stdout>"); ok {
			s.shellOutput(r, "<bash-stdout>"+output)
		}
		return
	}
	entry := s.entry(r, record.TranscriptPrompt, "", s.turn)
	s.setText(&entry.Event, text)
	s.out = append(s.out, entry)
}

func isShell(e *record.Event) bool { return e.Kind == record.TranscriptShell }

func (s *session) shellOutput(r *row, text string) {
	c, ok := s.take(isShell)
	if !ok {
		return
	}
	e := &c.Event
	stdout, stderr := element(text, "bash-stdout"), element(text, "bash-stderr")
	output := html.UnescapeString(stdout + stderr)
	// The exit code is rarely there. A failure leaves stdout empty, whereas for a
	// silent success the clients that write rowSource put a notice in it.
	failed := stdout == "" && (stderr != "" || r.Source != "")
	code, _ := strconv.ParseInt(element(text, "bash-exit-code"), 10, 32)
	if e.Outcome, e.ExitCode = record.OK, int32(code); code != 0 || failed {
		e.Outcome, e.Error = record.Failed, ends(output)
	} else {
		s.setText(e, output)
	}
	s.out = append(s.out, c.Entry)
}

// unfinished is the entry of a ! command with no output. It has an id of its
// own, so that the command's end is still stored if it comes later.
func unfinished(c call) Entry {
	c.ID = c.ID.Nth(1)
	return c.Entry
}

// finish adds the entry of a ! command that is still running at the file's end.
func (s *session) finish() {
	if c, ok := s.take(isShell); ok {
		s.out = append(s.out, unfinished(c))
		s.await(c)
	}
}

// element returns what lies between the first <name> and the last </name>.
func element(text, name string) string {
	_, rest, _ := strings.Cut(text, "<"+name+">")
	if end := strings.LastIndex(rest, "</"+name+">"); end >= 0 {
		return rest[:end]
	}
	return rest
}
