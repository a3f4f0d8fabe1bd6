package event

import (
	"fmt"
	"slices"
)

// Admit makes an event that came as JSON keep the promises of one that Parse
// made: bounded, with objects for input and detail, and no uncaptured text.
func (p Parser) Admit(e *Event) {
	cut := 0
	object := func(v []byte, limit int) []byte {
		if len(v) == 0 {
			return nil
		}
		short, n := Shorten(v, limit+Margin, p.MaxDepth)
		if cut += n; short[0] != '{' {
			return fmt.Appendf(nil, `{"value":%s}`, []byte(short))
		}
		return short
	}
	e.Input, e.Detail = object(e.Input, p.MaxInput), object(e.Detail, MaxDetail)
	e.CutBytes = Size(int(e.CutBytes) + cut)
	e.Error = Tail(e.Error, 2*Margin)
	switch {
	case e.Kind == Malformed:
		e.Text = Head(e.Text, MaxRaw+Margin)
	case e.Tool != "" && p.Capture.Output || e.Tool == "" && p.Capture.Prompts:
		e.Text = Head(e.Text, p.MaxInput+Margin)
	default:
		e.Text = ""
	}
	for _, name := range e.Names() {
		*name = Head(*name, Margin)
	}
	if !slices.Contains([]string{OK, Failed, Denied, Invalid, Interrupted, Unfinished, Unknown}, e.Outcome) {
		e.Outcome = ""
	}
}

// Names returns the event's short texts, cwd last.
func (e *Event) Names() [10]*string {
	return [...]*string{&e.Kind, &e.Session, &e.PromptID, &e.AgentID, &e.AgentType, &e.ToolUseID, &e.Tool, &e.PermissionMode, &e.Approval, &e.Cwd}
}

// Trim cuts the input, text and detail to limit bytes each, and returns how
// much that removed. Redact first: a cut secret is hard to recognise.
func (e *Event) Trim(limit int) (cut int) {
	const anyDepth = 1 << 10
	for _, v := range [...]*[]byte{(*[]byte)(&e.Input), (*[]byte)(&e.Detail)} {
		if len(*v) > limit {
			short, n := Shorten(*v, limit, anyDepth)
			*v, cut = short, cut+n
		}
	}
	text := Head(e.Text, limit)
	e.Text, cut = text, cut+len(e.Text)-len(text)
	e.CutBytes = Size(int(e.CutBytes) + cut)
	return cut
}
