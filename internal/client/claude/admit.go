package claude

import (
	"fmt"
	"slices"

	"github.com/tooltrail/tooltrail/internal/jsonscan"
	"github.com/tooltrail/tooltrail/internal/record"
)

// Admit makes an event that came as JSON keep the promises of one that Parse
// made: bounded, with objects for input and detail, and no uncaptured text.
func (p Parser) Admit(e *record.Event) {
	cut := 0
	object := func(v []byte, limit int) []byte {
		if len(v) == 0 {
			return nil
		}
		short, n := jsonscan.Shorten(v, limit+record.Margin, p.MaxDepth)
		if cut += n; short[0] != '{' {
			return fmt.Appendf(nil, `{"value":%s}`, []byte(short))
		}
		return short
	}
	e.Input, e.Detail = object(e.Input, p.MaxInput), object(e.Detail, record.MaxDetail)
	e.CutBytes = record.Size(int(e.CutBytes) + cut)
	e.Error, e.Shown = record.Tail(e.Error, 2*record.Margin), shownIn(e)
	switch {
	case e.Kind == record.Malformed:
		e.Text = record.Head(e.Text, record.MaxRaw+record.Margin)
	case e.Kind == record.TranscriptContext && len(e.Detail) > 0 && !p.Capture.Output: // a file's text
		e.Text = ""
	case e.Tool != "" && p.Capture.Output || e.Tool == "" && p.Capture.Prompts:
		e.Text = record.Head(e.Text, p.MaxInput+record.Margin)
	default:
		e.Text = ""
	}
	p.admitChanges(e)
	for _, name := range e.Names() {
		*name = record.Head(*name, record.Margin)
	}
	if !slices.Contains([]string{record.OK, record.Failed, record.Denied, record.Invalid, record.Interrupted, record.Unfinished, record.Unknown}, e.Outcome) {
		e.Outcome = ""
	}
}
