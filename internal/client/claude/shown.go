package claude

import (
	"strings"
	"unsafe"

	"github.com/tooltrail/tooltrail/internal/record"
)

// shown returns what the payload's event gave the model, other than an error.
func (f *fields) shown() record.Shown {
	value, source := f.output, sourceOf(f.Tool)
	switch {
	case f.Kind == record.UserPromptSubmit && f.Background:
		value = f.prose
	case f.Kind == record.UserPromptSubmit:
		value, source = f.prose, record.InPrompt
	case f.Kind == record.PostToolUse && edits(f.Tool):
		return record.Shown{} // its response has the whole file; the batch has what the model was told
	}
	return record.Shown{Text: unsafe.String(unsafe.SliceData(value), len(value)), JSON: true, Source: source}
}

func edits(tool string) bool {
	return tool == "Edit" || tool == "MultiEdit" || tool == "Write" || tool == "NotebookEdit"
}

// sourceOf says where a secret lay that a tool showed.
func sourceOf(tool string) string {
	if tool == "Read" || tool == "Grep" || tool == record.Attachment || edits(tool) {
		return record.InFile
	}
	return record.InOutput
}

// shownIn returns what a transcript's event gave the model. Other events that come as JSON were searched by their sender.
func shownIn(e *record.Event) record.Shown {
	if !strings.HasPrefix(e.Kind, "Transcript") {
		return record.Shown{}
	}
	shown := record.Shown{Text: e.Text, Source: sourceOf(e.Tool), Lost: max(0, int(e.TextBytes)-len(e.Text))}
	switch {
	case e.Kind == record.TranscriptContext && len(e.Detail) > 0:
		shown.Source = record.InFile
	case e.Tool == "" && e.ToolUseID == "":
		shown.Source = record.InPrompt
	}
	return shown
}
